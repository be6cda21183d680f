//! Known issues.

use super::marking::NewKnownIssue;
use super::matches::CountedIssue;
use crate::access::extractors::{Readable, ReadableOrOwn, UpToDate};
use crate::access::maintainer::Maintainer;
use crate::access::viewer::Viewer;
use crate::history::cache::Recency;
use crate::http::{HttpError, Paging, RepoPath, Result};
use crate::{State, compute};
use axum::Json;
use axum::body::Body;
use axum::extract::{Path, Query};
use axum::http::{HeaderMap, StatusCode};
use matrixlens_core::model::{Document, KnownIssueId, limits};
use matrixlens_core::wire::{Paged, QuarantineAnswer};

/// The known issues and the tests in quarantine, newest first, each with how often it has matched.
#[utoipa::path(get, path = "/api/v1/repos/{owner}/{repo}/known", tag = "known issues",
    params(RepoPath, Paging), responses((status = 200, body = Paged<CountedIssue>)))]
pub async fn list_known(
    app: State,
    UpToDate(repo): UpToDate,
    Query(paging): Query<Paging>,
) -> Result<Json<Paged<CountedIssue>>> {
    app.service.update_quarantine(&repo, Recency::Exact).await?;
    let Json(Paged { items, next }) = paging.slice(app.service.known_issues(repo.id).await?)?;
    let items = app.service.count_matches(repo.id, items).await?;
    Ok(Json(Paged { items, next }))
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
    let marked = app
        .service
        .mark_known(repo.id, &[new], &maintainer.name)
        .await?;
    let counted = app.service.count_matches(repo.id, marked).await?.pop();
    counted.map(Json).ok_or_else(HttpError::not_found)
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

/// Ask whether the only failures of a job are quarantined tests. The document has that one job, and
/// nothing is stored. Anyone who may read the repository may ask, and so may its own jobs.
#[utoipa::path(post, path = "/api/v1/repos/{owner}/{repo}/quarantine", tag = "known issues",
    params(RepoPath), request_body = Document, responses((status = 200, body = QuarantineAnswer)))]
pub async fn ask_quarantine(
    app: State,
    ReadableOrOwn(repo): ReadableOrOwn,
    body: Body,
) -> Result<Json<QuarantineAnswer>> {
    let body = app.question_memory.read(body, limits::PLAN_BYTES).await?;
    let Document { run, jobs } = compute(|| Document::parse(&body.bytes))?.document;
    let [job] = jobs
        .try_into()
        .map_err(|_| HttpError::invalid("jobs", "takes one job"))?;
    Ok(Json(app.service.ask_quarantine(&repo, &run, job).await?))
}
