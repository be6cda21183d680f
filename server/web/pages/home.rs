//! The list of repositories, and the administrator's page.

use super::{
    Page,
    table::{Cell, Table},
};
use crate::{
    demo,
    report::Totals,
    store::{
        deliveries::Delivery,
        repos,
        runs::{self, Filter},
    },
    web::{State, error::Result, login},
};
use askama::Template;
use axum::{
    Form,
    http::HeaderMap,
    response::{Redirect, Response},
};

#[derive(Template)]
#[template(path = "home.html")]
struct Home<'a> {
    repos: &'a Table,
    examples: &'a Table,
    is_admin: bool,
    url: &'a str,
}

pub async fn home(app: State, page: Page) -> Result<Response> {
    let (pool, mut own, mut examples) = (&app.service.pool, Vec::new(), Vec::new());
    for repo in repos::all(pool).await?.into_iter().filter(|repo| page.viewer.may_read(repo)) {
        app.service.digest_latest(&repo).await?;
        let latest = runs::list::<Totals>(pool, &repo, &Filter::default(), 1).await?.pop();
        let mut row = vec![Cell::new(repo.name.as_str()).to(format!("/r/{}", repo.name))];
        row.push(latest.as_ref().map_or(Cell::new("no runs yet"), |latest| Cell::outcome(&latest.run, &latest.totals)));
        match demo::note(&repo.name) {
            Some(note) => examples.push([row, vec![Cell::new(note).class("prose")]].concat()),
            None => {
                let seen = Cell::new(if repo.public { "public" } else { "private" });
                own.push([row, vec![Cell::time(latest.map(|latest| latest.created_at)), seen]].concat());
            }
        }
    }
    let repos = Table::new(
        &page.params,
        "repositories",
        "On this server",
        &["Repository", "Latest run", "When (UTC)", "Visibility"],
        own,
    )
    .showing(200);
    let examples =
        Table::new(&page.params, "examples", "Examples", &["Repository", "Latest run", "What it is"], examples);
    let body = Home {
        repos: &repos,
        examples: &examples,
        is_admin: page.viewer.is_admin(),
        url: &app.service.settings.public_url,
    };
    page.show("Repositories", None, body, &[&repos, &examples])
}

#[derive(Template)]
#[template(path = "status.html")]
struct Status<'a> {
    setup: &'a [String],
    troubles: &'a Table,
    tasks: &'a Table,
    deliveries: &'a Table,
    /// For the form, if there is anything to try again.
    retry_token: Option<&'a str>,
}

pub async fn status(app: State, page: Page) -> Result<Response> {
    page.viewer.require_admin()?;
    let found = app.diagnosis().await?;
    let troubles = found.troubles.iter().map(|trouble| {
        vec![
            Cell::new(&trouble.repo),
            Cell::maybe(trouble.pr.map(|pr| format!("#{pr}"))),
            Cell::new(&trouble.reason).class("prose"),
        ]
    });
    let troubles = Table::new(
        &page.params,
        "troubles",
        "What GitHub refused",
        &["Repository", "Pull request", "Reason"],
        troubles,
    )
    .or_say("Nothing.");
    let tasks = found.failed_tasks.iter().map(|task| {
        let next = Cell::new(if task.set_aside { "set aside" } else { "will be tried again" });
        vec![
            Cell::new(&task.task),
            Cell::maybe(task.repo.as_ref()),
            Cell::count(task.tries),
            next,
            Cell::new(&task.error).class("prose"),
        ]
    });
    let tasks =
        Table::new(&page.params, "tasks", "Failed tasks", &["Task", "Repository", "Tries>", "State", "Reason"], tasks)
            .or_say("None.");
    let deliveries = found.deliveries.iter().map(|delivery| {
        vec![
            Cell::new(&delivery.label),
            Cell::time(Some(delivery.received_at)),
            Cell::new(&delivery.outcome),
            Cell::new(&delivery.guid).class("code"),
        ]
    });
    let deliveries = Table::new(
        &page.params,
        "deliveries",
        "Recent deliveries",
        &["Event", "Received (UTC)", "Outcome", "Delivery"],
        deliveries,
    )
    .or_say("None has arrived. Check the webhook's address in GitHub's settings.");
    let has_failures = !found.failed_tasks.is_empty() || found.deliveries.iter().any(Delivery::is_set_aside);
    let body = Status {
        setup: &found.setup,
        troubles: &troubles,
        tasks: &tasks,
        deliveries: &deliveries,
        retry_token: page.csrf.as_deref().filter(|_| has_failures),
    };
    page.show("Status", None, body, &[&troubles, &tasks, &deliveries])
}

pub async fn retry(app: State, page: Page, headers: HeaderMap, Form(fields): Form<login::Fields>) -> Result<Redirect> {
    page.viewer.require_admin()?;
    fields.check(login::form_token(&headers))?;
    crate::tasks::retry_failed(&app.service).await?;
    Ok(Redirect::to("/status"))
}
