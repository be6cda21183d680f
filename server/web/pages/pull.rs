//! A pull request: its pushes side by side, and what each fixed or broke.

use super::{
    Page,
    compare::job_table,
    repo::runs_table,
    table::{Cell, Table},
};
use crate::{
    render::words,
    report::{Matrix, Totals, compare::Comparison},
    service::encoded,
    store::{
        pulls,
        runs::{self, Filter},
    },
    web::{
        State,
        auth::UpToDate,
        error::{Problem, Result},
    },
};
use askama::Template;
use axum::{extract::Path, response::Response};

/// The latest runs that are compared with the one before them. Each is read in full.
const RUNS_COMPARED: usize = 6;

#[derive(Template)]
#[template(path = "pull.html")]
struct PullPage<'a> {
    title: &'a str,
    trouble: Option<String>,
    pushes: &'a [Push],
    runs: &'a Table,
}

struct Push {
    heading: Cell,
    result: Cell,
    facts: String,
    compare: Option<String>,
    tables: Vec<Table>,
}

pub async fn pull(
    app: State,
    page: Page,
    UpToDate(repo): UpToDate,
    Path((_, _, number)): Path<(String, String, i32)>,
) -> Result<Response> {
    let (service, params) = (&app.service, &page.params);
    let listed =
        runs::list::<Totals>(&service.pool, &repo, &Filter { pr: Some(number), ..Filter::default() }, 500).await?;
    let latest = listed.first().ok_or_else(Problem::not_found)?;
    let config = service.config(repo.id).await?;

    let mut pushes = Vec::new();
    let mut kept: Option<(usize, Matrix)> = None;
    for (place, this) in listed.iter().enumerate().take(RUNS_COMPARED) {
        let matrix = match kept.take().filter(|(at, _)| *at == place) {
            Some((_, matrix)) => matrix,
            None => service.matrix(this.key, &config).await?,
        };
        let table = |id: &str, title: &str, indexes: &[usize]| {
            job_table(params, &format!("{id}-{}", this.key.run), title, &matrix, indexes)
        };
        let before =
            listed.iter().enumerate().skip(place + 1).find(|(_, other)| other.run.workflow == this.run.workflow);
        let tables = match before {
            Some((at, before)) => {
                let earlier = &kept.insert((at, service.matrix(before.key, &config).await?)).1;
                let Comparison { mut newly_failing, fixed, still_failing, added, .. } =
                    Comparison::of(earlier, &matrix);
                newly_failing.extend(added.into_iter().filter(|&index| matrix.jobs[index].job.broke()));
                vec![
                    table("broke", "Broke", &newly_failing),
                    table("fixed", "Fixed", &fixed),
                    table("still", "Still failing", &still_failing),
                ]
            }
            None => vec![table(
                "failed",
                "Failed",
                &(0..matrix.jobs.len()).filter(|&index| matrix.jobs[index].job.broke()).collect::<Vec<_>>(),
            )],
        };
        let commit = this.run.sha.as_deref().map_or(this.run.id.clone(), words::short_sha);
        let facts = [
            this.run.workflow.clone(),
            this.wall_s.map(words::duration),
            Some(this.created_at.format("%F %R UTC").to_string()),
        ];
        pushes.push(Push {
            heading: Cell { text: commit, ..Cell::run(&repo.name, &this.run.id) },
            result: Cell::outcome(&this.run, &this.totals),
            facts: facts.into_iter().flatten().collect::<Vec<_>>().join(" · "),
            compare: before.map(|(_, before)| {
                format!("/r/{}/compare?base={}&head={}", repo.name, encoded(&before.run.id), encoded(&this.run.id))
            }),
            tables: tables.into_iter().map(|table| table.class("brief")).collect(),
        });
    }

    let title = format!(
        "Pull request #{number}{}",
        latest.run.title.as_ref().map_or(String::new(), |title| format!(": {title}"))
    );
    let runs = runs_table(params, &listed);
    let trouble = pulls::pull(&service.pool, repo.id, number).await?.trouble;
    let tables: Vec<&Table> = pushes.iter().flat_map(|push| &push.tables).chain([&runs]).collect();
    page.show(&title, Some(&repo), PullPage { title: &title, trouble, pushes: &pushes, runs: &runs }, &tables)
}
