//! Failures across runs.

use super::params::{Paging, RepoPath};
use crate::{
    store::search::{self, FoundFailure, Place, Sought},
    web::{app::State, auth::UpToDate, error::Result, search::FailureFilter},
    wire::Paged,
};
use axum::{Json, extract::Query};

/// Each distinct error and each failed test of each attempt, newest first.
#[utoipa::path(get, path = "/api/v1/repos/{owner}/{repo}/failures", tag = "history",
    params(RepoPath, FailureFilter, Paging), responses((status = 200, body = Paged<FoundFailure>)))]
pub(super) async fn list_failures(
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
