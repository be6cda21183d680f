//! What became slower, and where the runners' time goes.

use super::{
    page::{Frame, Page},
    parts::{Cell, Column, Form, Params, Table, tables},
};
use crate::{
    model::StepTotal,
    render::words,
    report::{
        costs::{self, QueueCost},
        is_setup,
    },
    service::{Finding, Recency},
    store::rollups::Scope,
    web::{app::State, auth::UpToDate, error::Result},
};
use askama::Template;
use axum::response::Response;

#[derive(Template)]
#[template(path = "slow.html")]
struct SlowPage<'a> {
    frame: Frame<'a>,
    is_behind: bool,
    one_off_tags: &'a [String],
    branch: &'a str,
    form: Form,
    runner_s: f64,
    setup_s: f64,
    queue_s: f64,
    regressions: &'a Table,
    steps: &'a Table,
    queues: &'a Table,
}

pub async fn slow(app: State, page: Page, UpToDate(repo): UpToDate) -> Result<Response> {
    let params = &page.params;
    let total = app
        .service
        .period(&repo, Scope::AllRuns, params.days())
        .await?
        .total();
    let Finding {
        value: found,
        is_behind,
    } = app
        .service
        .regressions(&repo, Recency::WithoutLongWait)
        .await?;
    let regressions = tables::regressions(params, &repo, &found);
    let steps = step_table(params, &total.steps);
    let queues = queue_table(params, &costs::queues(&total));
    let setup_steps = total.steps.iter().filter(|step| is_setup(&step.name));
    let body = SlowPage {
        frame: page.frame(Some(&repo)),
        is_behind,
        one_off_tags: &repo.one_off_tags,
        branch: &repo.default_branch,
        form: Form::new(params, "").period(),
        runner_s: total.cells.iter().map(|cell| cell.sums.seconds).sum(),
        setup_s: setup_steps.map(|step| step.total_s).sum(),
        queue_s: total.cells.iter().map(|cell| cell.sums.queue_seconds).sum(),
        regressions: &regressions,
        steps: &steps,
        queues: &queues,
    };
    page.show(body, [&regressions, &steps, &queues])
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
