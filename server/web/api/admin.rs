//! Administration: repositories, tokens, and why something did not happen.

use super::params::{Paging, RepoPath};
use crate::{
    service::{repo_changes, retrying},
    store::{
        access,
        repos::{self, Repo},
    },
    web::{
        administration::{check_settings, check_text, revoke},
        app::State,
        auth::{Readable, readable_repos},
        diagnosis::diagnose,
        error::{HttpError, Result},
        tokens::RecentGrants,
        viewer::Viewer,
    },
    wire::{
        CreatedToken, Diagnosis, NewToken, Paged, RepoSettings, RepoSummary, Role, Token, TokenId,
    },
};
use axum::{
    Json,
    extract::{Path, Query},
    http::StatusCode,
};

impl From<Repo> for RepoSummary {
    fn from(repo: Repo) -> Self {
        Self {
            github: repo.use_github && !repo.name.is_demo(),
            alerts: repo.has_alert_url,
            name: repo.name,
            public: repo.public,
            default_branch: repo.default_branch,
            one_off_tags: repo.one_off_tags,
            is_new: false,
        }
    }
}

/// The repositories that the caller may read.
#[utoipa::path(
    get,
    path = "/api/v1/repos",
    tag = "administration",
    params(Paging),
    responses((status = 200, body = Paged<RepoSummary>))
)]
pub(super) async fn list_repos(
    app: State,
    viewer: Viewer,
    Query(paging): Query<Paging>,
) -> Result<Json<Paged<RepoSummary>>> {
    let repos = readable_repos(&app, &viewer).await?;
    paging.slice(repos.into_iter().map(RepoSummary::from).collect())
}

/// Change a repository's settings, creating it if it is new.
#[utoipa::path(
    patch,
    path = "/api/v1/repos/{owner}/{repo}",
    tag = "administration",
    security(("bearer" = [])),
    params(RepoPath),
    request_body = RepoSettings,
    responses((status = 200, body = RepoSummary))
)]
pub(super) async fn set_repo(
    app: State,
    viewer: Viewer,
    Path((owner, name)): Path<(String, String)>,
    Json(settings): Json<RepoSettings>,
) -> Result<Json<RepoSummary>> {
    viewer.require_admin()?;
    let name = format!("{owner}/{name}")
        .parse()
        .map_err(|takes| HttpError::invalid("repo", takes))?;
    check_settings(&settings)?;
    let mut tx = app.service.pool.begin().await?;
    let is_new = repos::by_name(&mut *tx, &name).await?.is_none();
    let id = repos::find_or_create(&mut tx, &name).await?.id;
    repo_changes::set(&mut tx, id, &settings).await?;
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
#[utoipa::path(
    delete,
    path = "/api/v1/repos/{owner}/{repo}",
    tag = "administration",
    security(("bearer" = [])),
    params(RepoPath),
    responses((status = 204, description = "Deleted"))
)]
pub(super) async fn delete_repo(
    app: State,
    viewer: Viewer,
    Readable(repo): Readable,
) -> Result<StatusCode> {
    viewer.require_admin()?;
    let mut tx = app.service.pool.begin().await?;
    repos::delete(&mut tx, repo.id).await?;
    tx.commit().await?;
    RecentGrants::expired().await;
    Ok(StatusCode::NO_CONTENT)
}

/// Create a token.
#[utoipa::path(
    post,
    path = "/api/v1/tokens",
    tag = "administration",
    security(("bearer" = [])),
    request_body = NewToken,
    responses((status = 200, body = CreatedToken))
)]
pub(super) async fn create_token(
    app: State,
    viewer: Viewer,
    Json(new): Json<NewToken>,
) -> Result<Json<CreatedToken>> {
    viewer.require_admin()?;
    check_text("name", &new.name)?;
    let mut db = app.service.pool.acquire().await?;
    let mut repo_is_new = false;
    let repo = match (&new.repo, new.role) {
        (None, Role::Write) => {
            return Err(HttpError::invalid(
                "repo",
                "is required for a token that writes",
            ));
        }
        (Some(_), Role::Admin) => {
            return Err(HttpError::invalid(
                "repo",
                "must be left out of an administrator's token",
            ));
        }
        (Some(name), _) => {
            repo_is_new = repos::by_name(&mut *db, name).await?.is_none();
            Some(repos::find_or_create(&mut db, name).await?.id)
        }
        (None, _) => None,
    };
    let created = access::create_token(&mut *db, repo, new.role, &new.name).await?;
    Ok(Json(CreatedToken {
        repo_is_new,
        ..created
    }))
}

/// The tokens, without their secrets.
#[utoipa::path(
    get,
    path = "/api/v1/tokens",
    tag = "administration",
    security(("bearer" = [])),
    params(Paging),
    responses((status = 200, body = Paged<Token>))
)]
pub(super) async fn list_tokens(
    app: State,
    viewer: Viewer,
    Query(paging): Query<Paging>,
) -> Result<Json<Paged<Token>>> {
    viewer.require_admin()?;
    paging.slice(access::tokens(&app.service.pool).await?)
}

/// Revoke a token, and end the sessions that were opened with it.
#[utoipa::path(
    delete,
    path = "/api/v1/tokens/{id}",
    tag = "administration",
    security(("bearer" = [])),
    params(("id" = i64, Path)),
    responses((status = 204, description = "Revoked"))
)]
pub(super) async fn revoke_token(
    app: State,
    viewer: Viewer,
    Path(id): Path<TokenId>,
) -> Result<StatusCode> {
    viewer.require_admin()?;
    revoke(&app, id).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Recent deliveries, failed tasks, and pull requests that could not be commented on.
#[utoipa::path(
    get,
    path = "/api/v1/status",
    tag = "administration",
    security(("bearer" = [])),
    responses((status = 200, body = Diagnosis))
)]
pub(super) async fn status(app: State, viewer: Viewer) -> Result<Json<Diagnosis>> {
    viewer.require_admin()?;
    Ok(Json(diagnose(&app).await?))
}

/// Try all failed tasks, and all that GitHub refused, again now.
#[utoipa::path(
    post,
    path = "/api/v1/tasks/retry",
    tag = "administration",
    security(("bearer" = [])),
    responses((status = 204, description = "Scheduled"))
)]
pub(super) async fn retry_tasks(app: State, viewer: Viewer) -> Result<StatusCode> {
    viewer.require_admin()?;
    retrying::retry_all(&app.service.pool).await?;
    Ok(StatusCode::NO_CONTENT)
}
