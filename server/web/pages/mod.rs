//! The pages. Each handler gathers tables and charts, and `Page` puts them in the frame or sends one as CSV.

mod badge;
mod chart;
mod compare;
mod findings;
mod health;
mod home;
mod job;
mod job_list;
mod params;
mod pivot;
mod pull;
mod repo;
mod run;
mod table;
mod timeline;
mod trends;

use super::{
    App, assets,
    auth::Viewer,
    error::{Problem, Result},
    live, login,
};
use crate::{demo, model::RepoName, service::encoded, store::repos::Repo};
use askama::Template;
use axum::{
    Router,
    extract::{FromRequestParts, OriginalUri},
    http::request::Parts,
    response::{Html, IntoResponse, Response},
    routing::{get, post},
};
use params::Params;
use std::sync::Arc;
use table::Table;

/// Below a repository's address.
const TABS: [(&str, &str); 5] =
    [("", "Overview"), ("/trends", "Trends"), ("/flaky", "Flaky"), ("/slow", "Slowness"), ("/advice", "Advice")];

pub fn routes() -> Router<Arc<App>> {
    let repo = Router::new()
        .route("/", get(repo::overview))
        .route("/badge.svg", get(badge::badge))
        .route("/trends", get(trends::trends))
        .route("/flaky", get(findings::flaky))
        .route("/slow", get(findings::slow))
        .route("/advice", get(findings::advice))
        .route("/compare", get(compare::compare))
        .route("/pulls/{number}", get(pull::pull))
        .route("/runs/{id}", get(run::run))
        .route("/runs/{id}/events", get(live::events))
        .route("/runs/{id}/jobs/{job}", get(job::job));
    Router::new()
        .route("/", get(home::home))
        .route("/status", get(home::status))
        .route("/status/retry", post(home::retry))
        .nest("/r/{owner}/{repo}", repo)
}

/// The request, as far as every page needs it.
#[derive(Default)]
pub struct Page {
    pub params: Params,
    path: String,
    viewer: Viewer,
    /// Set if there is a session.
    csrf: Option<String>,
}

impl FromRequestParts<Arc<App>> for Page {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self> {
        let viewer = Viewer::from_request_parts(parts, app).await?;
        Ok(Self {
            params: Params::parse(parts.uri.query().unwrap_or_default()),
            path: parts.extensions.get::<OriginalUri>().map_or(parts.uri.path(), |uri| uri.path()).to_owned(),
            csrf: login::form_token(&parts.headers).filter(|_| !matches!(viewer, Viewer::Anonymous)),
            viewer,
        })
    }
}

#[derive(Template)]
#[template(path = "frame.html")]
struct Frame<'a> {
    page: &'a Page,
    title: &'a str,
    repo: Option<&'a RepoName>,
    body: String,
}

impl Frame<'_> {
    fn asset(&self, name: &str) -> String {
        assets::address(name)
    }

    fn sign_in(&self) -> String {
        if self.page.path.starts_with("/r/") {
            format!("/login?next={}", encoded(&self.page.path))
        } else {
            "/login".to_owned()
        }
    }

    /// Each tab's address, its label, and whether this is it.
    fn tabs(&self, repo: &RepoName) -> Vec<(String, &'static str, bool)> {
        let tab = |(below, label): (&str, _)| {
            let address = format!("/r/{repo}{below}");
            (address.clone(), label, address.eq_ignore_ascii_case(&self.page.path))
        };
        TABS.map(tab).into()
    }

    fn demo_note(&self) -> Option<&'static str> {
        demo::note(self.repo?)
    }
}

impl Page {
    /// With `?csv=ID`, that one of `tables` instead.
    pub(in crate::web) fn show(
        &self,
        title: &str,
        repo: Option<&Repo>,
        body: impl Template,
        tables: &[&Table],
    ) -> Result<Response> {
        if let Some(id) = self.params.get("csv") {
            return tables.iter().find(|table| table.id == id).ok_or_else(Problem::not_found)?.csv();
        }
        let frame = Frame { page: self, title, repo: repo.map(|repo| &repo.name), body: body.render()? };
        Ok(Html(frame.render()?).into_response())
    }
}

#[derive(Template)]
#[template(path = "error.html")]
struct ErrorPage<'a> {
    problem: &'a Problem,
}

pub fn error(problem: &Problem) -> Response {
    Page::default().show(problem.title, None, ErrorPage { problem }, &[]).into_response()
}

/// On a page the template escapes users' text, so it needs no quoting.
fn plain(text: &str) -> String {
    text.to_owned()
}
