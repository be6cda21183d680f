//! Incidents on the default branch.

use super::StoredIncident;
use super::corrections::IncidentPatch;
use crate::access::extractors::UpToDate;
use crate::access::maintainer::Maintainer;
use crate::access::viewer::Viewer;
use crate::http::{Paging, RepoPath, Result};
use crate::{State, incidents};
use axum::Json;
use axum::extract::{Path, Query};
use axum::http::HeaderMap;
use matrixlens_core::model::IncidentId;
use matrixlens_core::report::incidents::{Incident, IncidentState};
use matrixlens_core::wire::Paged;
use serde::Deserialize;
use utoipa::IntoParams;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct IncidentFilter {
    /// Default: the open and the closed.
    #[param(inline)]
    pub state: Option<IncidentState>,
    /// Only this owner's.
    pub owner: Option<String>,
}

/// Incidents on the default branch: the open ones, then the others, each newest first.
#[utoipa::path(get, path = "/api/v1/repos/{owner}/{repo}/incidents", tag = "history",
    params(RepoPath, IncidentFilter, Paging), responses((status = 200, body = Paged<Incident>)))]
pub async fn list_incidents(
    app: State,
    UpToDate(repo): UpToDate,
    Query(wanted): Query<IncidentFilter>,
    Query(paging): Query<Paging>,
) -> Result<Json<Paged<Incident>>> {
    let skipped = paging
        .cursor(|cursor| cursor.parse::<u32>().ok())?
        .unwrap_or_default() as usize;
    let limit = paging.limit();
    app.service.catch_up_on_incidents(&repo).await?;
    let stored = incidents::list(
        &app.pool,
        repo.id,
        wanted.state,
        wanted.owner.as_deref(),
        skipped,
        limit + 1,
    )
    .await?;
    Ok(Json(Paged {
        next: (stored.len() > limit).then(|| (skipped + limit).to_string()),
        items: stored
            .iter()
            .take(limit)
            .map(StoredIncident::shown)
            .collect(),
    }))
}

#[derive(Deserialize)]
pub struct IncidentPath {
    pub id: IncidentId,
}

/// Close an incident, merge it into another, name its cause or leave a note.
#[utoipa::path(patch, path = "/api/v1/repos/{owner}/{repo}/incidents/{id}", tag = "history",
    security(("bearer" = [])), params(RepoPath, ("id" = i64, Path)), request_body = IncidentPatch,
    responses((status = 200, body = Incident)))]
pub async fn correct_incident(
    app: State,
    viewer: Viewer,
    UpToDate(repo): UpToDate,
    Path(path): Path<IncidentPath>,
    headers: HeaderMap,
    Json(patch): Json<IncidentPatch>,
) -> Result<Json<Incident>> {
    let maintainer = Maintainer::require(&app, &viewer, &headers, &repo).await?;
    Ok(Json(
        app.service
            .correct_incident(&repo, path.id, patch, &maintainer.name)
            .await?,
    ))
}
