//! The list of repositories.

use crate::access::extractors::readable_repos;
use crate::http::Result;
use crate::pages::{Cell, Column, Frame, Page, Table};
use crate::runs::{self, Filter};
use crate::{State, demo};
use askama::Template;
use axum::response::Response;
use matrixlens_core::render::words;

const REPOS_SHOWN: usize = 200;

#[derive(Template)]
#[template(path = "repos/home.html")]
struct Home<'a> {
    frame: Frame<'a>,
    repos: &'a Table,
    examples: &'a Table,
    url: &'a str,
}

pub async fn home(app: State, page: Page) -> Result<Response> {
    let pool = &app.pool;
    let mut repos = Vec::new();
    let mut examples = Vec::new();
    let is_whole = page.params.get("all").or(page.params.get("csv")).is_some();
    for repo in readable_repos(&app, &page.viewer).await? {
        app.service.digest_latest(&repo).await?;
        let latest = runs::list(pool, &repo, &Filter::default(), 1).await?.pop();
        let name = Cell::new(repo.name.as_str()).to(format!("/r/{}", repo.name));
        let result = latest.as_ref().map_or(Cell::new("no runs yet"), |latest| {
            Cell::tally(&latest.run, &latest.totals)
        });
        if let Some(note) = demo::note(&repo.name) {
            examples.push(vec![name, result, Cell::new(note).class("prose")]);
        } else {
            let mut branch = Cell::default();
            if (repos.len() < REPOS_SHOWN || is_whole)
                && let Some(state) = app
                    .service
                    .branch_state(&repo, &repo.default_branch, None)
                    .await?
            {
                let text = format!("{}: {}", repo.default_branch, words::tally(&state.totals));
                branch = Cell::standing(state.totals.standing(), text);
            }
            let time = Cell::time(latest.map(|latest| latest.created_at));
            let visibility = Cell::new(if repo.is_public() {
                "public"
            } else {
                "private"
            });
            repos.push(vec![name, branch, result, time, visibility]);
        }
    }
    let columns = [
        Column::text("Repository"),
        Column::text("Default branch"),
        Column::text("Latest run"),
        Column::text("When (UTC)"),
        Column::text("Visibility"),
    ];
    let repos = Table::new(&page.params, "repositories", columns, repos).showing(REPOS_SHOWN);
    let columns = [
        Column::text("Repository"),
        Column::text("Latest run"),
        Column::text("What it is"),
    ];
    let examples = Table::new(&page.params, "examples", columns, examples);
    let body = Home {
        frame: page.frame(None),
        repos: &repos,
        examples: &examples,
        url: &app.service.settings.public_url,
    };
    page.show(body, [&repos, &examples])
}
