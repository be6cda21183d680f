//! What became slower, and where the runners' time goes.

use crate::State;
use crate::access::extractors::UpToDate;
use crate::history::cache::{Cached, Recency};
use crate::http::Result;
use crate::incidents::tables::suspect_table;
use crate::pages::{Ago, Cell, Column, Form, Frame, Page, Params, Table, Tone, tables};
use askama::Template;
use axum::response::Response;
use matrixlens_core::model::{RepoName, StepTotal};
use matrixlens_core::render::words;
use matrixlens_core::report::is_setup;
use matrixlens_core::report::regressions::Regression;
use matrixlens_core::report::usage::costs::{self, QueueCost};
use matrixlens_core::report::usage::date_range::DateRange;

#[derive(Template)]
#[template(path = "slowdowns/slow.html")]
struct SlowPage<'a> {
    frame: Frame<'a>,
    is_behind: bool,
    one_off_tags: &'a [String],
    branch: &'a str,
    form: Form,
    range: DateRange,
    /// The lasting slowdown that costs most.
    worst: Option<&'a Regression>,
    /// What they all cost in each run.
    lost_s: f64,
    runner_s: f64,
    setup_s: f64,
    queue_s: f64,
    regressions: &'a Table,
    suspects: &'a [Suspects],
    ended: &'a Table,
    steps: &'a Table,
    queues: &'a Table,
}

pub async fn slow(app: State, page: Page, UpToDate(repo): UpToDate) -> Result<Response> {
    let params = &page.params;
    let latest = app.service.latest_day(&repo).await?;
    let (range, _) = params.range(latest);
    let total = app.service.total(&repo, range).await?;
    let Cached {
        value: found,
        is_behind,
    } = app
        .service
        .regressions(&repo, Recency::WithoutLongWait)
        .await?;
    let (lasting, over): (Vec<_>, Vec<_>) =
        found.into_iter().partition(|one| one.ended_at.is_none());
    let regressions = tables::regressions(params, "regressions", &repo, &lasting);
    let ended = tables::regressions(params, "ended", &repo, &over).showing(10);
    let suspects = suspects(params, &repo.name, &lasting);
    let steps = step_table(params, &total.steps);
    let queues = queue_table(params, &costs::queues(&total));
    let setup_steps = total.steps.iter().filter(|step| is_setup(&step.name));
    let body = SlowPage {
        frame: page.frame(Some(&repo)),
        is_behind,
        one_off_tags: &repo.one_off_tags,
        branch: &repo.default_branch,
        form: Form::new(params, "").range(latest),
        range,
        worst: lasting.iter().max_by(|a, b| a.lost_s.total_cmp(&b.lost_s)),
        lost_s: lasting.iter().map(|one| one.lost_s).sum(),
        runner_s: total.cells.iter().map(|cell| cell.sums.seconds).sum(),
        setup_s: setup_steps.map(|step| step.total_s).sum(),
        queue_s: total.cells.iter().map(|cell| cell.sums.queue_seconds).sum(),
        regressions: &regressions,
        suspects: &suspects,
        ended: &ended,
        steps: &steps,
        queues: &queues,
    };
    let of_suspects = suspects.iter().map(|one| &one.table);
    page.show(
        body,
        [&regressions, &ended, &steps, &queues]
            .into_iter()
            .chain(of_suspects),
    )
}

/// The commits that may have made some jobs slower.
struct Suspects {
    jobs: String,
    table: Table,
}

/// The list of slowdowns itself is enough for a single commit of which only the id is known.
fn suspects(params: &Params, repo: &RepoName, regressions: &[Regression]) -> Vec<Suspects> {
    let tells_more = |one: &&Regression| {
        one.suspects.len() > 1 || one.suspects.iter().any(|only| only.title.is_some())
    };
    let table = |(number, one): (usize, &Regression)| {
        let mut table = suspect_table(params, repo, &one.suspects);
        table.id = format!("suspects-{number}");
        Suspects {
            jobs: words::jobs(one.job.as_deref(), &one.when, &one.ranges, words::unquoted),
            table: table.showing(5),
        }
    };
    (1..)
        .zip(regressions.iter().filter(tells_more))
        .map(table)
        .collect()
}

fn step_table(params: &Params, steps: &[StepTotal]) -> Table {
    let rows = steps.iter().map(|step| {
        vec![
            Cell::new(&step.name).class("name"),
            Cell::step_kind(&step.name),
            Cell::duration(Some(step.total_s)),
            Cell::duration(Some(step.total_s / f64::from(step.jobs.max(1)))),
        ]
    });
    let columns = [
        Column::text("Step"),
        Column::text("Kind"),
        Column::bars("Total"),
        Column::number("Mean"),
    ];
    Table::new(params, "steps", columns, rows).showing(12)
}

fn queue_table(params: &Params, queues: &[QueueCost]) -> Table {
    let rows = queues.iter().map(|QueueCost { label, sums }| {
        vec![
            Cell::new(label),
            Cell::count(sums.queued),
            Cell::duration(Some(sums.queue_seconds)),
            Cell::duration(Some(sums.queue_seconds / sums.queued as f64)),
        ]
    });
    let columns = [
        Column::text("Label"),
        Column::number("Jobs"),
        Column::number("Total"),
        Column::bars("Mean"),
    ];
    Table::new(params, "queues", columns, rows)
}
