//! Findings over history.

use super::params::{Paging, RepoPath};
use crate::{
    report::{advice::Advice, flaky::Flaky, machines::Machine, regressions::Regression},
    service::Recency,
    web::{app::State, auth::UpToDate, error::Result},
    wire::Paged,
};
use axum::{Json, extract::Query};

/// The commits of the default branch after which jobs stayed slower, or their cache stayed cold.
/// Newest first.
#[utoipa::path(
    get,
    path = "/api/v1/repos/{owner}/{repo}/regressions",
    tag = "history",
    params(RepoPath, Paging),
    responses((status = 200, body = Paged<Regression>))
)]
pub(super) async fn regressions(
    app: State,
    UpToDate(repo): UpToDate,
    Query(paging): Query<Paging>,
) -> Result<Json<Paged<Regression>>> {
    paging.slice(app.service.regressions(&repo, Recency::Exact).await?.value)
}

/// Flaky configurations and tests, by the time that they wasted.
#[utoipa::path(
    get,
    path = "/api/v1/repos/{owner}/{repo}/flaky",
    tag = "history",
    params(RepoPath, Paging),
    responses((status = 200, body = Paged<Flaky>))
)]
pub(super) async fn flaky(
    app: State,
    UpToDate(repo): UpToDate,
    Query(paging): Query<Paging>,
) -> Result<Json<Paged<Flaky>>> {
    paging.slice(app.service.flaky(&repo, Recency::Exact).await?.value)
}

/// A smaller matrix for pull requests, and how it would have done.
#[utoipa::path(get, path = "/api/v1/repos/{owner}/{repo}/advice", tag = "history", params(RepoPath),
    responses((status = 200, body = Advice)))]
pub async fn advice(app: State, UpToDate(repo): UpToDate) -> Result<Json<Advice>> {
    Ok(Json(app.service.advice(&repo, Recency::Exact).await?.value))
}

/// Each machine's jobs and failures in the 14 days up to the latest run, the suspects first.
#[utoipa::path(get, path = "/api/v1/repos/{owner}/{repo}/machines", tag = "history",
    params(RepoPath, Paging), responses((status = 200, body = Paged<Machine>)))]
pub(super) async fn machines(
    app: State,
    UpToDate(repo): UpToDate,
    Query(paging): Query<Paging>,
) -> Result<Json<Paged<Machine>>> {
    paging.slice(app.service.machines(&repo, Recency::Exact).await?.value)
}
