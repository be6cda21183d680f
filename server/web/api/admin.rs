//! Administration: repositories, tokens, and why something did not happen.

pub use super::Paged;

use super::{Paging, RepoPath};
use crate::{
    model::{RepoName, limits},
    store::{
        access::{self, Role, Token},
        deliveries::{self, Delivery},
        queue::{self, FailedTask},
        repos::{self, Repo, Settings},
        troubles::{self, Trouble},
    },
    web::{
        App, State,
        auth::{Readable, Viewer},
        error::{Problem, Result},
        tokens::RecentGrants,
    },
};
use axum::{
    Json,
    extract::{Path, Query},
    http::StatusCode,
};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Serialize, Deserialize, ToSchema)]
pub struct RepoSummary {
    pub name: RepoName,
    pub public: bool,
    pub default_branch: String,
    /// Whether we may call GitHub for it.
    pub github: bool,
}

impl From<Repo> for RepoSummary {
    fn from(repo: Repo) -> Self {
        Self {
            github: repo.use_github && !repo.name.is_demo(),
            name: repo.name,
            public: repo.public,
            default_branch: repo.default_branch,
        }
    }
}

fn check_text(field: &str, text: &str) -> Result<()> {
    let is_fine = text.len() <= limits::ID_BYTES && !text.contains(char::is_control);
    is_fine
        .then_some(())
        .ok_or_else(|| Problem::invalid(field, &format!("takes one line of up to {} bytes", limits::ID_BYTES)))
}

/// The repositories that the caller may read.
#[utoipa::path(get, path = "/api/v1/repos", tag = "administration", params(Paging), responses((status = 200, body = Paged<RepoSummary>)))]
pub(super) async fn list_repos(
    app: State,
    viewer: Viewer,
    Query(paging): Query<Paging>,
) -> Result<Json<Paged<RepoSummary>>> {
    let repos = repos::all(&app.service.pool).await?;
    paging.slice(repos.into_iter().filter(|repo| viewer.may_read(repo)).map(RepoSummary::from).collect())
}

/// Change a repository's settings, creating it if it is new.
#[utoipa::path(patch, path = "/api/v1/repos/{owner}/{repo}", tag = "administration", security(("bearer" = [])), params(RepoPath),
    request_body = Settings, responses((status = 200, body = RepoSummary)))]
pub(super) async fn set_repo(
    app: State,
    viewer: Viewer,
    Path((owner, name)): Path<(String, String)>,
    Json(settings): Json<Settings>,
) -> Result<Json<RepoSummary>> {
    viewer.require_admin()?;
    let name = format!("{owner}/{name}").parse().map_err(|takes| Problem::invalid("repo", takes))?;
    check_text("default_branch", settings.default_branch.as_deref().unwrap_or_default())?;
    let mut tx = app.service.pool.begin().await?;
    let id = repos::find_or_create(&mut tx, &name).await?.id;
    repos::set(&mut tx, id, &settings).await?;
    let repo = repos::get(&mut *tx, id).await?.ok_or_else(Problem::not_found)?;
    tx.commit().await?;
    Ok(Json(repo.into()))
}

/// Delete a repository with its runs and tokens.
#[utoipa::path(delete, path = "/api/v1/repos/{owner}/{repo}", tag = "administration", security(("bearer" = [])), params(RepoPath),
    responses((status = 204, description = "Deleted")))]
pub(super) async fn delete_repo(app: State, viewer: Viewer, Readable(repo): Readable) -> Result<StatusCode> {
    viewer.require_admin()?;
    let mut tx = app.service.pool.begin().await?;
    repos::delete(&mut tx, repo.id).await?;
    tx.commit().await?;
    RecentGrants::expired().await;
    Ok(StatusCode::NO_CONTENT)
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewToken {
    /// Created if it is new. Without it, a `read` token reads every repository.
    pub repo: Option<RepoName>,
    #[serde(default)]
    pub role: Role,
    #[serde(default)]
    pub name: String,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct CreatedToken {
    pub id: String,
    /// Shown only this once.
    pub token: String,
}

/// Create a token.
#[utoipa::path(post, path = "/api/v1/tokens", tag = "administration", security(("bearer" = [])), request_body = NewToken,
    responses((status = 200, body = CreatedToken)))]
pub(super) async fn create_token(app: State, viewer: Viewer, Json(new): Json<NewToken>) -> Result<Json<CreatedToken>> {
    viewer.require_admin()?;
    check_text("name", &new.name)?;
    let mut db = app.service.pool.acquire().await?;
    let repo = match (&new.repo, new.role) {
        (None, Role::Write) => return Err(Problem::invalid("repo", "is required for a token that writes")),
        (Some(_), Role::Admin) => return Err(Problem::invalid("repo", "must be left out of an administrator's token")),
        (Some(name), _) => Some(repos::find_or_create(&mut db, name).await?.id),
        (None, _) => None,
    };
    let (id, token) = access::create_token(&mut *db, repo, new.role, &new.name).await?;
    Ok(Json(CreatedToken { id: id.to_string(), token }))
}

/// The tokens, without their secrets.
#[utoipa::path(get, path = "/api/v1/tokens", tag = "administration", security(("bearer" = [])), params(Paging),
    responses((status = 200, body = Paged<Token>)))]
pub(super) async fn list_tokens(
    app: State,
    viewer: Viewer,
    Query(paging): Query<Paging>,
) -> Result<Json<Paged<Token>>> {
    viewer.require_admin()?;
    paging.slice(access::tokens(&app.service.pool).await?)
}

/// Revoke a token, and end the sessions that were opened with it.
#[utoipa::path(delete, path = "/api/v1/tokens/{id}", tag = "administration", security(("bearer" = [])), params(("id" = i64, Path)),
    responses((status = 204, description = "Revoked")))]
pub(super) async fn revoke_token(app: State, viewer: Viewer, Path(id): Path<i64>) -> Result<StatusCode> {
    viewer.require_admin()?;
    let found = access::revoke_token(&app.service.pool, id).await?;
    RecentGrants::expired().await;
    found.then_some(StatusCode::NO_CONTENT).ok_or_else(|| Problem::new(StatusCode::NOT_FOUND, "No token has that id."))
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Diagnosis {
    /// What in the settings keeps comments from being written.
    pub setup: Vec<String>,
    pub troubles: Vec<Trouble>,
    pub failed_tasks: Vec<FailedTask>,
    pub deliveries: Vec<Delivery>,
}

impl App {
    pub(in crate::web) async fn diagnosis(&self) -> Result<Diagnosis> {
        let (pool, refused) = (&self.service.pool, self.metrics.bad_signatures());
        let checks = [
            (
                self.settings.webhook_secret.is_none(),
                "MATRIXLENS_GITHUB_WEBHOOK_SECRET is not set, so webhooks are refused.".to_owned(),
            ),
            (
                !self.service.github.has_credentials(),
                "Neither a GitHub token nor an App is set, so no comment is written.".to_owned(),
            ),
            (
                refused > 0,
                format!("{refused} deliveries had a wrong signature since this server started. Compare the secrets."),
            ),
        ];
        Ok(Diagnosis {
            setup: checks.into_iter().filter_map(|(applies, advice)| applies.then_some(advice)).collect(),
            troubles: troubles::all(pool).await?,
            failed_tasks: queue::failed(pool).await?,
            deliveries: deliveries::recent(pool).await?,
        })
    }
}

/// Recent deliveries, failed tasks, and pull requests that could not be commented on.
#[utoipa::path(get, path = "/api/v1/status", tag = "administration", security(("bearer" = [])), responses((status = 200, body = Diagnosis)))]
pub(super) async fn status(app: State, viewer: Viewer) -> Result<Json<Diagnosis>> {
    viewer.require_admin()?;
    Ok(Json(app.diagnosis().await?))
}

/// Try all failed tasks again now.
#[utoipa::path(post, path = "/api/v1/tasks/retry", tag = "administration", security(("bearer" = [])),
    responses((status = 204, description = "Scheduled")))]
pub(super) async fn retry_tasks(app: State, viewer: Viewer) -> Result<StatusCode> {
    viewer.require_admin()?;
    crate::tasks::retry_failed(&app.service).await?;
    Ok(StatusCode::NO_CONTENT)
}
