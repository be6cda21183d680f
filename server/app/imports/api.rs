//! Importing past runs from the forge, one request at a time, so that the command can show progress
//! and resume.

use super::backfill;
use crate::access::extractors::Readable;
use crate::access::viewer::Viewer;
use crate::http::{HttpError, RepoPath, Result};
use crate::repos::Repo;
use crate::{App, State};
use axum::Json;
use axum::extract::{Path, Query};
use axum::http::StatusCode;
use chrono::{TimeDelta, Utc};
use matrixlens_core::model::{ForgeRunId, RunId, TimeSpan};
use matrixlens_core::wire::Missing;
use serde::Deserialize;

#[derive(Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Period {
    days: u16,
}

fn require_forge(app: &App, viewer: &Viewer, repo: &Repo) -> Result<()> {
    viewer.require_admin()?;
    let why = format!(
        "matrixlens does not call {} for this repository: it has no credentials, or the repository is set not to.",
        app.service.forge_of(repo)
    );
    app.service
        .calls_forge_for(repo)
        .then_some(())
        .ok_or_else(|| HttpError::new(StatusCode::CONFLICT, why))
}

/// The finished runs of the last days that the forge has and we don't.
#[utoipa::path(get, path = "/api/v1/repos/{owner}/{repo}/backfill", tag = "administration",
    security(("bearer" = [])), params(RepoPath, Period), responses((status = 200, body = Missing)))]
pub async fn missing_runs(
    app: State,
    viewer: Viewer,
    Readable(repo): Readable,
    Query(period): Query<Period>,
) -> Result<Json<Missing>> {
    require_forge(&app, &viewer, &repo)?;
    let end = Utc::now();
    let start = end - TimeDelta::days(period.days.min(3650).into());
    let runs = backfill::missing_runs(&app.service, &repo, TimeSpan { start, end }).await?;
    Ok(Json(Missing {
        runs: runs.into_iter().map(RunId::from).collect(),
    }))
}

/// Import one run, without commenting on it.
#[utoipa::path(put, path = "/api/v1/repos/{owner}/{repo}/backfill/{id}", tag = "administration",
    security(("bearer" = [])), params(RepoPath, ("id" = i64, Path)),
    responses((status = 204, description = "Imported")))]
pub async fn import_run(
    app: State,
    viewer: Viewer,
    Readable(repo): Readable,
    Path((_, _, id)): Path<(String, String, ForgeRunId)>,
) -> Result<StatusCode> {
    require_forge(&app, &viewer, &repo)?;
    let imported = backfill::import(&app.service, &repo, id).await;
    app.service.share_quotas().await?;
    imported?;
    Ok(StatusCode::NO_CONTENT)
}
