//! Importing past runs from GitHub, one request at a time, so that the command can show progress and resume.

use super::RepoPath;
use crate::{
    store::repos::Repo,
    tasks::sync,
    web::{
        App, State,
        auth::{Readable, Viewer},
        error::{Problem, Result},
    },
};
use axum::{
    Json,
    extract::{Path, Query},
    http::StatusCode,
};
use chrono::{TimeDelta, Utc};
use serde::{Deserialize, Serialize};

#[derive(Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Period {
    days: u16,
}

#[derive(Serialize, Deserialize, utoipa::ToSchema)]
pub struct Missing {
    /// GitHub's ids, newest first.
    pub runs: Vec<String>,
}

fn require_github(app: &App, viewer: &Viewer, repo: &Repo) -> Result<()> {
    viewer.require_admin()?;
    let why =
        "matrixlens does not call GitHub for this repository: it has no credentials, or the repository is set not to.";
    app.service.calls_github_for(repo).then_some(()).ok_or_else(|| Problem::new(StatusCode::CONFLICT, why))
}

/// The finished runs of the last days that GitHub has and we don't.
#[utoipa::path(get, path = "/api/v1/repos/{owner}/{repo}/backfill", tag = "administration", security(("bearer" = [])),
    params(RepoPath, Period), responses((status = 200, body = Missing)))]
pub(super) async fn missing_runs(
    app: State,
    viewer: Viewer,
    Readable(repo): Readable,
    Query(period): Query<Period>,
) -> Result<Json<Missing>> {
    require_github(&app, &viewer, &repo)?;
    let (repo, now) = (sync::repo(&app.service, &repo).await?, Utc::now());
    let runs =
        sync::missing_runs(&app.service, &repo, now - TimeDelta::days(period.days.min(3650).into()), now).await?;
    Ok(Json(Missing { runs: runs.iter().map(i64::to_string).collect() }))
}

/// Import one run, without commenting on it.
#[utoipa::path(put, path = "/api/v1/repos/{owner}/{repo}/backfill/{id}", tag = "administration", security(("bearer" = [])),
    params(RepoPath, ("id" = i64, Path)), responses((status = 204, description = "Imported")))]
pub(super) async fn import_run(
    app: State,
    viewer: Viewer,
    Readable(repo): Readable,
    Path((_, _, id)): Path<(String, String, i64)>,
) -> Result<StatusCode> {
    require_github(&app, &viewer, &repo)?;
    sync::import(&app.service, &repo, id).await?;
    Ok(StatusCode::NO_CONTENT)
}
