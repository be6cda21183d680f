//! A repository's config, as TOML.

use super::configs::{self, ConfigChange};
use super::{Repo, changes};
use crate::access::extractors::Readable;
use crate::access::viewer::Viewer;
use crate::http::{RepoPath, Result};
use crate::{App, State, compute};
use axum::body::Body;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use matrixlens_core::model::{Config, limits, text};

/// The config in force, which is empty if there is none.
#[utoipa::path(get, path = "/api/v1/repos/{owner}/{repo}/config", tag = "config", params(RepoPath),
    responses((status = 200, body = String, content_type = "application/toml")))]
pub async fn get_config(app: State, Readable(repo): Readable) -> Result<impl IntoResponse> {
    Ok((
        [(header::CONTENT_TYPE, "application/toml; charset=utf-8")],
        configs::in_force(&app.pool, repo.id).await?.source,
    ))
}

/// The config's JSON Schema, for editors.
#[utoipa::path(get, path = "/api/config.schema.json", tag = "config", security(()),
    responses((status = 200, body = Object)))]
pub async fn config_schema() -> impl IntoResponse {
    let headers = [
        (header::CONTENT_TYPE, "application/json"),
        (header::ACCESS_CONTROL_ALLOW_ORIGIN, "*"),
    ];
    (headers, include_str!("../static/config.schema.json"))
}

/// Set the config. It wins over the repository's own file, and applies to stored runs too.
#[utoipa::path(put, path = "/api/v1/repos/{owner}/{repo}/config", tag = "config",
    security(("bearer" = [])), params(RepoPath),
    request_body(content((String = "application/toml"), (String = "text/plain"))),
    responses((status = 204, description = "Stored")))]
pub async fn put_config(
    app: State,
    viewer: Viewer,
    Readable(repo): Readable,
    body: Body,
) -> Result<StatusCode> {
    viewer.require_write(&repo)?;
    let body = app.upload_memory.read(body, limits::CONFIG_BYTES).await?;
    let source = text::decode(&body.bytes);
    compute(|| Config::parse(&source))?;
    store(&app, &repo, Some(&source)).await
}

/// Remove the config that was put, so that the repository's own file counts again.
#[utoipa::path(delete, path = "/api/v1/repos/{owner}/{repo}/config", tag = "config",
    security(("bearer" = [])), params(RepoPath),
    responses((status = 204, description = "Removed")))]
pub async fn delete_config(
    app: State,
    viewer: Viewer,
    Readable(repo): Readable,
) -> Result<StatusCode> {
    viewer.require_write(&repo)?;
    store(&app, &repo, None).await
}

async fn store(app: &App, repo: &Repo, source: Option<&str>) -> Result<StatusCode> {
    let mut tx = app.pool.begin().await?;
    changes::change_config(&mut tx, repo.id, ConfigChange::Put(source)).await?;
    tx.commit().await?;
    Ok(StatusCode::NO_CONTENT)
}
