//! The routes for listing, changing and deleting repositories.

use super::validation::check_settings;
use super::{Repo, changes};
use crate::access::extractors::{Readable, readable_repos};
use crate::access::recent_grants::RecentGrants;
use crate::access::viewer::Viewer;
use crate::forge::Forge;
use crate::http::{HttpError, Paging, RepoPath, Result};
use crate::{State, repos};
use axum::Json;
use axum::extract::{Path, Query};
use axum::http::StatusCode;
use matrixlens_core::wire::{Paged, RepoSettings, RepoSummary};

impl From<Repo> for RepoSummary {
    fn from(repo: Repo) -> Self {
        Self {
            github: repo.uses_forge && !repo.name.is_demo(),
            forge: repo.forge_id.map(|id| Forge::of(id).to_string()),
            alerts: repo.has_alert_url,
            public: repo.is_public(),
            name: repo.name,
            alerted_owners: repo.alerted_owners,
            default_branch: repo.default_branch,
            one_off_tags: repo.one_off_tags,
            is_new: false,
        }
    }
}

/// The repositories that the caller may read.
#[utoipa::path(get, path = "/api/v1/repos", tag = "administration", params(Paging),
    responses((status = 200, body = Paged<RepoSummary>)))]
pub async fn list_repos(
    app: State,
    viewer: Viewer,
    Query(paging): Query<Paging>,
) -> Result<Json<Paged<RepoSummary>>> {
    let repos = readable_repos(&app, &viewer).await?;
    paging.slice(repos.into_iter().map(RepoSummary::from).collect())
}

/// Change a repository's settings, creating it if it is new.
#[utoipa::path(patch, path = "/api/v1/repos/{owner}/{repo}", tag = "administration",
    security(("bearer" = [])), params(RepoPath), request_body = RepoSettings,
    responses((status = 200, body = RepoSummary)))]
pub async fn set_repo(
    app: State,
    viewer: Viewer,
    Path(path): Path<RepoPath>,
    Json(settings): Json<RepoSettings>,
) -> Result<Json<RepoSummary>> {
    viewer.require_admin()?;
    let name = path
        .name()
        .map_err(|takes| HttpError::invalid("repo", takes))?;
    check_settings(&settings)?;
    let mut tx = app.pool.begin().await?;
    let is_new = repos::by_name(&mut *tx, &name).await?.is_none();
    let id = repos::find_or_create(&mut tx, &name).await?.id;
    changes::set(&mut tx, id, &settings).await?;
    let repo = repos::get(&mut *tx, id)
        .await?
        .ok_or_else(HttpError::not_found)?;
    tx.commit().await?;
    Ok(Json(RepoSummary {
        is_new,
        ..repo.into()
    }))
}

/// Delete a repository with its runs and tokens.
#[utoipa::path(delete, path = "/api/v1/repos/{owner}/{repo}", tag = "administration",
    security(("bearer" = [])), params(RepoPath),
    responses((status = 204, description = "Deleted")))]
pub async fn delete_repo(
    app: State,
    viewer: Viewer,
    Readable(repo): Readable,
) -> Result<StatusCode> {
    viewer.require_admin()?;
    let mut tx = app.pool.begin().await?;
    repos::delete(&mut tx, repo.id).await?;
    tx.commit().await?;
    RecentGrants::expired().await;
    Ok(StatusCode::NO_CONTENT)
}
