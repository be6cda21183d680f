//! The administrator's page: why is there no comment?

use super::api::diagnose;
use super::retrying;
use crate::State;
use crate::access::session::GuardedForm;
use crate::access::viewer::Viewer;
use crate::forge::diagnose_setup;
use crate::http::Result;
use crate::pages::{Ago, Cell, Column, Frame, Page, Params, Table, Tone};
use askama::Template;
use axum::http::HeaderMap;
use axum::response::{Redirect, Response};
use matrixlens_core::model::TimeSpan;
use matrixlens_core::wire::{Delivery, DeliveryState, FailedTask, Trouble};

#[derive(Template)]
#[template(path = "operations/status.html")]
struct StatusPage<'a> {
    frame: Frame<'a>,
    setup: &'a [String],
    troubles: &'a Table,
    tasks: &'a Table,
    deliveries: &'a Table,
    missed: Option<TimeSpan>,
    has_failures: bool,
    refusals_title: String,
    /// What to say if there are no deliveries.
    no_deliveries: String,
}

impl StatusPage<'_> {
    fn tone(&self) -> Tone {
        if !self.setup.is_empty() || !self.troubles.rows.is_empty() || !self.tasks.rows.is_empty() {
            Tone::Failed
        } else if self.has_failures {
            Tone::Warning
        } else {
            Tone::Passed
        }
    }
}

pub async fn status(app: State, page: Page) -> Result<Response> {
    page.viewer.require_admin()?;
    let setup = diagnose_setup(&app.service).await?;
    let found = diagnose(&app, setup.problems).await?;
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
        missed: setup.missed,
        has_failures: setup.has_refused_some
            || any_set_aside
            || !found.failed_tasks.is_empty()
            || !found.troubles.is_empty(),
        refusals_title: format!("What {forges} refused"),
        no_deliveries: if setup.refuses_deliveries {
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
    retrying::retry_all(&app.service).await?;
    Ok(Redirect::to("/status?retried=1"))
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
            Cell::new(&delivery.label).class("name"),
            Cell::time(Some(delivery.received_at)),
            Cell::new(&delivery.outcome).class("brief-prose"),
            Cell::new(&delivery.guid).class("code quiet"),
        ]
    });
    let columns = [
        Column::text("Event"),
        Column::text("Received (UTC)"),
        Column::text("Outcome"),
        Column::below(0, "Delivery"),
    ];
    Table::new(params, "deliveries", columns, rows)
}
