//! The administrator's page: why is there no comment?

use super::api::diagnose;
use super::retrying;
use crate::State;
use crate::access::session::GuardedForm;
use crate::access::viewer::Viewer;
use crate::forge::refuses_deliveries;
use crate::http::Result;
use crate::pages::{Cell, Column, Frame, Page, Params, Table};
use askama::Template;
use axum::http::HeaderMap;
use axum::response::{Redirect, Response};
use matrixlens_core::wire::{Delivery, DeliveryState, FailedTask, Trouble};

#[derive(Template)]
#[template(path = "operations/status.html")]
struct StatusPage<'a> {
    frame: Frame<'a>,
    setup: &'a [String],
    troubles: &'a Table,
    tasks: &'a Table,
    deliveries: &'a Table,
    has_failures: bool,
    refusals_title: String,
    /// What to say if there are no deliveries.
    no_deliveries: String,
}

pub async fn status(app: State, page: Page) -> Result<Response> {
    page.viewer.require_admin()?;
    let found = diagnose(&app).await?;
    let troubles = trouble_table(&page.params, &found.troubles);
    let tasks = task_table(&page.params, &found.failed_tasks);
    let deliveries = delivery_table(&page.params, &found.deliveries);
    let any_set_aside = found
        .deliveries
        .iter()
        .any(|delivery| delivery.state == DeliveryState::SetAside);
    let forges = app.service.forge_names();
    let body = StatusPage {
        frame: page.frame(None),
        setup: &found.setup,
        troubles: &troubles,
        tasks: &tasks,
        deliveries: &deliveries,
        has_failures: any_set_aside || !found.failed_tasks.is_empty() || !found.troubles.is_empty(),
        refusals_title: format!("What {forges} refused"),
        no_deliveries: if refuses_deliveries(&app.service) {
            "None was accepted, for the reason above.".to_owned()
        } else {
            format!(
                "None has arrived. Check the webhook's address and events in the settings at {forges}."
            )
        },
    };
    page.show(body, [&troubles, &tasks, &deliveries])
}

pub async fn retry(
    app: State,
    viewer: Viewer,
    headers: HeaderMap,
    form: axum::Form<GuardedForm>,
) -> Result<Redirect> {
    viewer.require_admin()?;
    form.check(&headers)?;
    retrying::retry_all(&app.pool).await?;
    Ok(Redirect::to("/status"))
}

fn trouble_table(params: &Params, troubles: &[Trouble]) -> Table {
    let rows = troubles.iter().map(|trouble| {
        vec![
            Cell::new(&trouble.repo),
            Cell::maybe(trouble.pr.map(|pr| format!("#{pr}"))),
            Cell::new(&trouble.reason).class("prose"),
        ]
    });
    let columns = [
        Column::text("Repository"),
        Column::text("Pull request"),
        Column::text("Reason"),
    ];
    Table::new(params, "troubles", columns, rows)
}

fn task_table(params: &Params, tasks: &[FailedTask]) -> Table {
    let rows = tasks.iter().map(|task| {
        vec![
            Cell::new(&task.task),
            Cell::maybe(task.repo.as_ref()),
            Cell::count(task.tries),
            Cell::new(task.state()),
            Cell::new(&task.error).class("prose"),
        ]
    });
    let columns = [
        Column::text("Task"),
        Column::text("Repository"),
        Column::number("Tries"),
        Column::text("State"),
        Column::text("Reason"),
    ];
    Table::new(params, "tasks", columns, rows)
}

fn delivery_table(params: &Params, deliveries: &[Delivery]) -> Table {
    let rows = deliveries.iter().map(|delivery| {
        vec![
            Cell::new(&delivery.label),
            Cell::time(Some(delivery.received_at)),
            Cell::new(&delivery.outcome),
            Cell::new(&delivery.guid).class("code"),
        ]
    });
    let columns = [
        Column::text("Event"),
        Column::text("Received (UTC)"),
        Column::text("Outcome"),
        Column::text("Delivery"),
    ];
    Table::new(params, "deliveries", columns, rows)
}
