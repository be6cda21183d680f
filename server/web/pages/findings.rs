//! The pages over history: what flakes, where time goes, and what to cut.

use super::{
    Page,
    params::{Form, Params},
    plain,
    table::{Cell, Table},
    trends,
};
use crate::{
    model::digest::Configuration,
    render::words,
    report::{Cause, advice::Advice, costs, regressions::Regression},
    service::{findings::FLAKY_DAYS, run_path},
    store::{repos::Repo, rollups::Scope},
    web::{State, auth::UpToDate, error::Result},
};
use askama::Template;
use axum::response::Response;

#[derive(Template)]
#[template(path = "findings.html")]
struct Findings<'a> {
    title: &'a str,
    lead: String,
    form: Option<Form>,
    figures: Vec<(&'static str, String)>,
    tables: &'a [Table],
}

impl Findings<'_> {
    fn show(self, page: &Page, repo: &Repo) -> Result<Response> {
        let tables: Vec<&Table> = self.tables.iter().collect();
        page.show(self.title, Some(repo), &self, &tables)
    }
}

pub async fn flaky(app: State, page: Page, UpToDate(repo): UpToDate) -> Result<Response> {
    let flaky = app.service.flaky(&repo).await?;
    let rows = flaky.iter().map(|row| {
        let label = Configuration { workflow: None, tags: row.tags.clone(), name: row.name.clone() }.label();
        let names = [
            Cell::new(label).class("name"),
            Cell::maybe(row.test.as_ref()).class("prose code"),
            Cell::maybe(row.workflow.as_ref()),
        ];
        let last = Cell::time(Some(row.last_seen)).to(run_path(&repo.name, &row.last_run));
        names
            .into_iter()
            .chain([Cell::count(row.flakes), Cell::count(row.runs), Cell::duration(Some(row.wasted_s)), last])
            .collect()
    });
    let columns = ["Configuration", "Test", "Workflow", "Flakes>", "Runs>", "Time wasted>", "Last seen (UTC)"];
    let table = Table::new(&page.params, "flaky", "By the time wasted", &columns, rows)
        .with_bars(5)
        .or_say("Nothing has flaked.");
    let wasted = words::duration(flaky.iter().map(|row| row.wasted_s).sum());
    let lead = format!(
        "Jobs and tests that failed and then passed on the same commit, in the {FLAKY_DAYS} days up to the latest run."
    );
    Findings { title: "Flaky", lead, form: None, figures: vec![("Runner time wasted", wasted)], tables: &[table] }
        .show(&page, &repo)
}

pub fn regression_table(params: &Params, repo: &Repo, regressions: &[Regression]) -> Table {
    let row = |found: &Regression| {
        let run = format!("{}{}", run_path(&repo.name, &found.run), Params::selecting(&found.when).link(""));
        vec![
            Cell::new(words::condition(&found.when, plain)).class("prose"),
            Cell::new(if found.cause == Cause::ColdCache { "cold cache" } else { "slower" }),
            Cell::figure(Some(found.ratio), words::ratio),
            Cell::count(found.jobs),
            Cell::duration(Some(found.lost_s)),
            Cell::commit(found.sha.as_deref().or(Some(&found.run))).to(run),
            Cell::time(Some(found.created_at)),
        ]
    };
    let columns = ["Jobs", "Cause", "Change>", "How many>", "Lost in each run>", "First commit", "When (UTC)"];
    Table::new(
        params,
        "regressions",
        &format!("Lasting slowdowns on {}", repo.default_branch),
        &columns,
        regressions.iter().map(row),
    )
    .with_bars(4)
}

pub async fn slow(app: State, page: Page, UpToDate(repo): UpToDate) -> Result<Response> {
    let params = &page.params;
    let (days, form) = trends::days(params);
    let total = app.service.period(&repo, Scope::AllRuns, days).await?.total();
    let steps = costs::steps(&total.steps);
    let step_rows = steps.iter().map(|step| {
        let kind = Cell::new(if step.is_setup { "set-up" } else { "work" }).class("quiet");
        vec![
            Cell::new(&step.name).class("name"),
            kind,
            Cell::duration(Some(step.total_s)),
            Cell::duration(Some(step.total_s / f64::from(step.jobs.max(1)))),
        ]
    });
    let queues = costs::queues(&total);
    let queue_rows = queues.iter().map(|(label, sums)| {
        vec![
            Cell::new(label),
            Cell::count(sums.queued),
            Cell::duration(Some(sums.queue_seconds)),
            Cell::duration(Some(sums.queue_seconds / sums.queued as f64)),
        ]
    });
    let tables = [
        regression_table(params, &repo, &app.service.regressions(&repo).await?)
            .or_say("None found. It takes eight runs of history, and three slow ones."),
        Table::new(params, "steps", "The steps that cost most", &["Step", "Kind", "Total>", "Mean>"], step_rows)
            .with_bars(2)
            .showing(12)
            .or_say("No job has steps."),
        Table::new(params, "queues", "Queue time by runner", &["Label", "Jobs>", "Total>", "Mean>"], queue_rows)
            .with_bars(3)
            .or_say("No job has a queue time."),
    ];
    let figures = [
        ("Runner time", total.cells.iter().map(|cell| cell.sums.seconds).sum()),
        ("Of which set-up", steps.iter().filter(|step| step.is_setup).map(|step| step.total_s).sum()),
        ("Queueing", queues.iter().map(|(_, sums)| sums.queue_seconds).sum()),
    ];
    let figures = figures.into_iter().map(|(label, seconds): (_, f64)| (label, words::duration(seconds))).collect();
    let lead =
        "What became slower and when, and where the runners' time went in the period up to the latest run.".to_owned();
    Findings { title: "Slowness", lead, form: Some(form), figures, tables: &tables }.show(&page, &repo)
}

pub async fn advice(app: State, page: Page, UpToDate(repo): UpToDate) -> Result<Response> {
    let advice = app.service.advice(&repo).await?;
    let Advice { keep, missed, caught, older_runs, newer_runs, .. } = &advice;
    let missed_rows =
        missed.iter().map(|miss| vec![Cell::run(&repo.name, &miss.run), Cell::new(&miss.job).class("name")]);
    let keep_rows = keep.iter().map(|kept| {
        let tags: Vec<String> = kept.tags.iter().map(|(name, value)| format!("{name}={value}")).collect();
        vec![
            Cell::new(kept.label()).class("name"),
            Cell::maybe(kept.workflow.as_ref()),
            Cell::new(tags.join(" ")).class("prose quiet"),
        ]
    });
    let tables = [
        Table::new(&page.params, "missed", "Failures that it would have missed", &["Run", "Job"], missed_rows),
        Table::new(
            &page.params,
            "keep",
            "Keep these on pull requests",
            &["Configuration", "Workflow", "Tags"],
            keep_rows,
        )
        .showing(100),
    ];
    let figures = [
        ("Jobs kept", Some(format!("{} of {}", keep.len(), advice.configurations))),
        ("Failing runs caught", Some(format!("{caught} of {}", caught + missed.len()))),
        (
            "Runner time saved",
            Some(format!("{} ({:.0}%)", words::duration(advice.saved_s), (100.0 * advice.saved_share).floor())),
        ),
        ("Wall time saved a run", advice.saved_wall_s.map(words::duration)),
        ("Money saved", advice.saved_money.map(|money| format!("{money:.2}"))),
    ];
    let figures = figures
        .into_iter()
        .filter_map(|(label, figure)| Some((label, figure.filter(|_| advice.reason.is_none())?)))
        .collect();
    let lead = match &advice.reason {
        Some(reason) => format!("No advice yet: {reason}."),
        None => format!(
            "A smaller matrix for pull requests that keeps every tag value. It was chosen on the {older_runs} older runs; \
             the figures are from the {newer_runs} newer ones, which it had not seen."
        ),
    };
    Findings { title: "Matrix advice", lead, form: None, figures, tables: &tables }.show(&page, &repo)
}
