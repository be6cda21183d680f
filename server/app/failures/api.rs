//! Failures across runs.

use super::filter::FailureFilter;
use super::search::{self, FailurePosition, FailureQuery, FoundFailure};
use crate::State;
use crate::access::extractors::UpToDate;
use crate::http::{Paging, RepoPath, Result};
use axum::Json;
use axum::extract::Query;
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
    let (pool, limit) = (&app.pool, paging.limit());
    let search = filter.search(pool, repo.id).await?;
    let wanted = FailureQuery {
        before: paging.cursor(FailurePosition::from_cursor)?,
        ..search.query()
    };
    let found = wanted.matches(pool, repo.id, limit).await?;
    let has_more = !found.is_all || found.latest.len() > limit;
    let places: Vec<FailurePosition> = found
        .latest
        .iter()
        .take(limit)
        .map(|one| one.place)
        .collect();
    let last = if has_more { places.last() } else { None };
    Ok(Json(Paged {
        next: last.map(|last| last.as_cursor()),
        items: search::at(pool, repo.id, places).await?,
    }))
}
