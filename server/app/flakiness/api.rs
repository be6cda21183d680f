//! The routes for flaky jobs and for machines.

use crate::State;
use crate::access::extractors::UpToDate;
use crate::history::cache::Recency;
use crate::http::{Paging, RepoPath, Result};
use axum::Json;
use axum::extract::Query;
use matrixlens_core::report::flakiness::flaky::Flaky;
use matrixlens_core::report::flakiness::machines::Machine;
use matrixlens_core::report::owners;
use matrixlens_core::wire::Paged;

#[derive(serde::Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
pub struct FlakyFilter {
    /// Only this owner's.
    owner: Option<String>,
}

/// Flaky configurations and tests, by the time that they wasted.
#[utoipa::path(get, path = "/api/v1/repos/{owner}/{repo}/flaky", tag = "history",
    params(RepoPath, FlakyFilter, Paging), responses((status = 200, body = Paged<Flaky>)))]
pub async fn flaky(
    app: State,
    UpToDate(repo): UpToDate,
    Query(filter): Query<FlakyFilter>,
    Query(paging): Query<Paging>,
) -> Result<Json<Paged<Flaky>>> {
    let mut rows = app.service.flaky(&repo, Recency::Exact).await?.value;
    rows.retain(|row| owners::include(&row.owners, filter.owner.as_deref()));
    paging.slice(rows)
}

/// Each machine's jobs and failures in the 14 days up to the latest run, the suspects first.
#[utoipa::path(get, path = "/api/v1/repos/{owner}/{repo}/machines", tag = "history",
    params(RepoPath, Paging), responses((status = 200, body = Paged<Machine>)))]
pub async fn machines(
    app: State,
    UpToDate(repo): UpToDate,
    Query(paging): Query<Paging>,
) -> Result<Json<Paged<Machine>>> {
    paging.slice(
        app.service
            .machines(&repo, Recency::Exact)
            .await?
            .value
            .machines,
    )
}
