//! Any two runs, side by side.

use super::{
    Page,
    job::Links,
    params::{Form, Params},
    table::{Cell, Table},
};
use crate::{
    report::{
        Matrix, Totals,
        compare::{Comparison, Delta},
    },
    store::runs,
    web::{State, auth::Readable, error::Result},
};
use askama::Template;
use axum::response::Response;

#[derive(Template)]
#[template(path = "compare.html")]
struct ComparePage<'a> {
    form: Form,
    unknown: Vec<&'a str>,
    tables: &'a [Table],
}

pub async fn compare(app: State, page: Page, Readable(repo): Readable) -> Result<Response> {
    let (config, params) = (app.service.config(repo.id).await?, &page.params);
    let (mut matrices, mut unknown) = (Vec::new(), Vec::new());
    for id in [params.get("base"), params.get("head")].into_iter().flatten() {
        match runs::find(&app.service.pool, repo.id, id).await? {
            Some(key) => matrices.push(app.service.matrix(key, &config).await?),
            None => unknown.push(id),
        }
    }
    let tables = if let [before, after] = &matrices[..] { tables(params, before, after) } else { Vec::new() };
    let form = Form::new(params, "").text("Earlier run", "base").text("Later run", "head");
    page.show(
        "Compare runs",
        Some(&repo),
        ComparePage { form, unknown, tables: &tables },
        &tables.iter().collect::<Vec<_>>(),
    )
}

fn tables(params: &Params, before: &Matrix, after: &Matrix) -> Vec<Table> {
    let comparison = Comparison::of(before, after);
    let totals = [before, after].map(|matrix| Totals::of(matrix.latest()));
    let times = |label: &str, [before, after]: [Option<f64>; 2]| {
        vec![
            Cell::new(label),
            Cell::duration(before),
            Cell::duration(after),
            Cell::change(after.zip(before).map(|(after, before)| after - before)),
        ]
    };
    let each = |label: &str, cell: &dyn Fn(&Matrix, &Totals) -> Cell| {
        vec![Cell::new(label), cell(before, &totals[0]), cell(after, &totals[1]), Cell::default()]
    };
    let summary = [
        each("Run", &|matrix, _| Cell::run(&matrix.run.repo, &matrix.run.id).class("number")),
        each("Commit", &|matrix, _| Cell::commit(matrix.run.sha.as_deref()).class("number code")),
        each("Jobs", &|_, totals| Cell::count(totals.jobs)),
        each("Failed", &|_, totals| Cell::count(totals.failed)),
        times("Wall time", [before.wall_seconds(), after.wall_seconds()]),
        times("Runner time", totals.each_ref().map(|totals| totals.total_s)),
        each("Cache hits", &|_, totals| Cell::percent(totals.hit_percent())),
    ];
    let by_tag = comparison.tags.iter().map(|change| {
        let mut row = times(&format!("{}={}", change.tag, change.value), [change.before.avg_s, change.after.avg_s]);
        row.extend([&change.before, &change.after].map(|totals| Cell::percent(totals.hit_percent())));
        row
    });
    let mut by_tag: Vec<Vec<Cell>> = by_tag.collect();
    by_tag.sort_by(|a, b| b[3].number.unwrap_or_default().abs().total_cmp(&a[3].number.unwrap_or_default().abs()));
    let columns = ["Tag", "Before>", "After>", "Change>", "Cache hits before>", "Cache hits after>"];
    vec![
        Table::new(params, "summary", "The two runs", &["Measure", "Before>", "After>", "Change>"], summary),
        job_table(params, "newly-failing", "Newly failing", after, &comparison.newly_failing).or_say("No job."),
        job_table(params, "fixed", "Fixed", after, &comparison.fixed),
        job_table(params, "still-failing", "Still failing", after, &comparison.still_failing),
        job_table(params, "added", "Added", after, &comparison.added),
        job_table(params, "gone", "Gone", before, &comparison.gone),
        Table::new(params, "by-tag", "Average time of the jobs that passed in both, by tag", &columns, by_tag)
            .with_bars(3)
            .showing(15),
        delta_table(params, "steps", "Steps, summed over those jobs", "Step", &comparison.steps),
        delta_table(params, "targets", "Targets, summed over those jobs", "Target", &comparison.targets),
    ]
}

pub fn job_table(params: &Params, id: &str, title: &str, matrix: &Matrix, indexes: &[usize]) -> Table {
    let links = Links::of(matrix);
    let row = |&index: &usize| {
        let job = &matrix.jobs[index].job;
        vec![Cell::new(&job.name).to(links.job(index)).class("name"), Cell::result(job), Cell::duration(job.duration())]
    };
    Table::new(
        params,
        id,
        &format!("{title} ({})", indexes.len()),
        &["Job", "Result", "Duration>"],
        indexes.iter().map(row),
    )
    .showing(8)
}

pub fn delta_table(params: &Params, id: &str, title: &str, kind: &str, deltas: &[Delta]) -> Table {
    let row = |delta: &Delta| {
        vec![
            Cell::new(&delta.name).class("name"),
            Cell::duration(delta.before_s),
            Cell::duration(delta.after_s),
            Cell::change(Some(delta.change_s())),
        ]
    };
    Table::new(params, id, title, &[kind, "Before>", "After>", "Change>"], deltas.iter().map(row))
        .with_bars(3)
        .showing(10)
}
