//! Asking for a re-run.

use super::send_rerun;
use crate::access::extractors::ReadableRun;
use crate::access::maintainer::Maintainer;
use crate::access::viewer::Viewer;
use crate::http::{HttpError, RepoPath, Result};
use crate::repos::Repo;
use crate::{App, State};
use axum::Json;
use axum::http::{HeaderMap, StatusCode};
use matrixlens_core::model::{Asker, Rerun, RerunState, RunKey, Via};

/// Ask the forge to run the failed jobs again. Asking twice for one attempt starts one re-run.
#[utoipa::path(post, path = "/api/v1/repos/{owner}/{repo}/runs/{id}/rerun", tag = "runs",
    security(("bearer" = [])), params(RepoPath, ("id" = String, Path)),
    responses((status = 202, body = Rerun)))]
pub async fn rerun(
    app: State,
    viewer: Viewer,
    ReadableRun { repo, key }: ReadableRun,
    headers: HeaderMap,
) -> Result<(StatusCode, Json<Rerun>)> {
    let maintainer = Maintainer::require(&app, &viewer, &headers, &repo).await?;
    Ok((
        StatusCode::ACCEPTED,
        Json(maintainer.rerun(&app, &repo, key, Via::Api).await?),
    ))
}

impl Maintainer {
    /// A second request for one attempt returns the first request. A refusal is an error.
    pub async fn rerun(self, app: &App, repo: &Repo, key: RunKey, via: Via) -> Result<Rerun> {
        let service = &app.service;
        let conflict =
            |why: &str| HttpError::new(StatusCode::CONFLICT, format!("No re-run: {why}."));
        if let Some(obstacle) = service.obstacle_to_reruns(repo).await {
            return Err(conflict(&obstacle));
        }
        let matrix = service
            .matrix(key, &*service.config(repo.id).await?)
            .await?;
        if service.ran_at_forge(repo, &matrix.run) == Some(false) {
            return Err(conflict(&format!(
                "it is no run of {} Actions",
                service.forge_of(repo)
            )));
        }
        if !matrix.totals().has_jobs_to_run_again() {
            return Err(conflict("no job of this run has failed or was cancelled"));
        }
        let asked = send_rerun::ask(
            service,
            repo,
            key,
            Asker {
                who: Some(self.name),
                via,
            },
            None,
        )
        .await?;
        match asked.state {
            RerunState::Refused => Err(conflict(&asked.refusal.unwrap_or_default())),
            RerunState::Asked | RerunState::Started => Ok(asked),
        }
    }
}
