//! The administrator's routes for finding and retrying what went wrong.

use super::retrying;
use crate::access::viewer::Viewer;
use crate::database::shards::{self, Unreachable};
use crate::forge::{self, troubles};
use crate::http::Result;
use crate::ingest::deliveries;
use crate::{App, State, queue};
use axum::Json;
use axum::http::StatusCode;
use matrixlens_core::render::words;
use matrixlens_core::wire::Diagnosis;

/// Recent deliveries, failed tasks, and pull requests that could not be commented on.
#[utoipa::path(get, path = "/api/v1/status", tag = "administration", security(("bearer" = [])),
    responses((status = 200, body = Diagnosis)))]
pub async fn status(app: State, viewer: Viewer) -> Result<Json<Diagnosis>> {
    viewer.require_admin()?;
    let setup = forge::diagnose_setup(&app.service).await?;
    Ok(Json(diagnose(&app, setup.problems).await?))
}

/// Try all failed tasks, and all that a forge refused, again now.
#[utoipa::path(post, path = "/api/v1/tasks/retry", tag = "administration",
    security(("bearer" = [])), responses((status = 204, description = "Scheduled")))]
pub async fn retry_tasks(app: State, viewer: Viewer) -> Result<StatusCode> {
    viewer.require_admin()?;
    retrying::retry_all(&app.service).await?;
    Ok(StatusCode::NO_CONTENT)
}

pub async fn diagnose(app: &App, mut setup: Vec<String>) -> Result<Diagnosis> {
    let pool = &app.pool;
    let unreachable = shards::unreachable_repos(pool).await?;
    setup.extend(
        unreachable
            .chunk_by(|a, b| a.worker == b.worker)
            .map(silent_worker),
    );
    Ok(Diagnosis {
        setup,
        troubles: troubles::all(pool).await?,
        failed_tasks: queue::failed(pool).await?,
        deliveries: deliveries::recent(pool).await?,
    })
}

/// `repos` are those of one worker, and there is at least one.
fn silent_worker(repos: &[Unreachable]) -> String {
    let names = repos.iter().map(|repo| repo.name.clone());
    format!(
        "The Citus worker {} does not answer. It holds the results of {}.",
        repos[0].worker,
        words::some_of(names, 10)
    )
}
