//! Failures across runs.

use super::{
    filter::FailureFilter,
    search::{self, FoundFailure, Place, Sought},
};
use crate::{
    State,
    access::extractors::UpToDate,
    platform::http::{Paging, RepoPath, Result},
};
use axum::{Json, extract::Query};
use matrixlens_core::wire::Paged;

/// Each distinct error and each failed test of each attempt, newest first.
#[utoipa::path(get, path = "/api/v1/repos/{owner}/{repo}/failures", tag = "history",
    params(RepoPath, FailureFilter, Paging), responses((status = 200, body = Paged<FoundFailure>)))]
pub async fn list_failures(
    app: State,
    UpToDate(repo): UpToDate,
    Query(filter): Query<FailureFilter>,
    Query(paging): Query<Paging>,
) -> Result<Json<Paged<FoundFailure>>> {
    let (pool, limit) = (&app.service.pool, paging.limit());
    let sought = Sought {
        before: paging.cursor(Place::from_cursor)?,
        ..filter.sought()?
    };
    let found = sought.matches(pool, repo.id, limit).await?;
    let has_more = !found.is_all || found.latest.len() > limit;
    let places: Vec<Place> = found
        .latest
        .iter()
        .take(limit)
        .map(|one| one.place)
        .collect();
    Ok(Json(Paged {
        next: places
            .last()
            .filter(|_| has_more)
            .map(|last| last.as_cursor()),
        items: search::at(pool, repo.id, places).await?,
    }))
}
