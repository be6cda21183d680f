//! Known issues.

use super::marking::{CountedIssue, NewKnownIssue};
use crate::State;
use crate::access::extractors::{Readable, UpToDate};
use crate::access::maintainer::Maintainer;
use crate::access::viewer::Viewer;
use crate::http::{HttpError, Paging, RepoPath, Result};
use axum::Json;
use axum::extract::{Path, Query};
use axum::http::{HeaderMap, StatusCode};
use matrixlens_core::model::KnownIssueId;
use matrixlens_core::wire::Paged;

/// The known issues, newest first, each with how often it has matched.
#[utoipa::path(get, path = "/api/v1/repos/{owner}/{repo}/known", tag = "known issues",
    params(RepoPath, Paging), responses((status = 200, body = Paged<CountedIssue>)))]
pub async fn list_known(
    app: State,
    UpToDate(repo): UpToDate,
    Query(paging): Query<Paging>,
) -> Result<Json<Paged<CountedIssue>>> {
    paging.slice(app.service.known_issues(repo.id).await?)
}

/// Mark an error or a test as known. A job is excused if all its failures are.
#[utoipa::path(post, path = "/api/v1/repos/{owner}/{repo}/known", tag = "known issues",
    security(("bearer" = [])), params(RepoPath), request_body = NewKnownIssue,
    responses((status = 200, body = CountedIssue)))]
pub async fn mark_known(
    app: State,
    viewer: Viewer,
    UpToDate(repo): UpToDate,
    headers: HeaderMap,
    Json(new): Json<NewKnownIssue>,
) -> Result<Json<CountedIssue>> {
    let maintainer = Maintainer::require(&app, &viewer, &headers, &repo).await?;
    Ok(Json(
        app.service
            .mark_known(repo.id, &new, maintainer.name)
            .await?,
    ))
}

#[derive(serde::Deserialize)]
pub struct KnownPath {
    id: KnownIssueId,
}

/// Remove a known issue.
#[utoipa::path(delete, path = "/api/v1/repos/{owner}/{repo}/known/{id}", tag = "known issues",
    security(("bearer" = [])), params(RepoPath, ("id" = i64, Path)),
    responses((status = 204, description = "Removed")))]
pub async fn forget_known(
    app: State,
    viewer: Viewer,
    Readable(repo): Readable,
    Path(KnownPath { id }): Path<KnownPath>,
) -> Result<StatusCode> {
    viewer.require_write(&repo)?;
    if app.service.forget_known(repo.id, id).await? {
        return Ok(StatusCode::NO_CONTENT);
    }
    Err(HttpError::new(
        StatusCode::NOT_FOUND,
        "No known issue has that id.",
    ))
}
