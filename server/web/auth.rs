//! Who is asking, and what they may do.

use super::{
    App,
    error::{Problem, Result},
    login,
};
use crate::{
    github::oidc::JobIdentity,
    model::RepoName,
    store::{
        RunKey,
        access::{self, Grant, Role, SecretHash},
        repos::{self, Repo},
        runs,
    },
};
use axum::{
    extract::{FromRequestParts, Path},
    http::{header, request::Parts},
};
use std::{collections::HashMap, sync::Arc, time::Instant};

#[derive(Clone, Default)]
pub enum Viewer {
    #[default]
    Anonymous,
    Token(Grant),
    /// Someone signed in with GitHub, and the ids of the repositories that they may see.
    User(Vec<i64>),
    Job(JobIdentity),
}

impl Viewer {
    pub fn is_admin(&self) -> bool {
        matches!(self, Self::Token(grant) if grant.role == Role::Admin)
    }

    pub fn may_read(&self, repo: &Repo) -> bool {
        repo.public
            || match self {
                Self::Token(grant) => grant.repo_id.is_none_or(|id| id == repo.id),
                Self::User(ids) => repo.github_id.is_some_and(|id| ids.contains(&id)),
                Self::Anonymous | Self::Job(_) => false,
            }
    }

    pub fn require_write(&self, repo: &Repo) -> Result<()> {
        match self {
            Self::Token(grant) if grant.role >= Role::Write && grant.repo_id.is_none_or(|id| id == repo.id) => Ok(()),
            Self::Anonymous => Err(needs_token()),
            _ => Err(Problem::forbidden("This takes a token that may write to this repository.")),
        }
    }

    pub fn require_admin(&self) -> Result<()> {
        match self {
            _ if self.is_admin() => Ok(()),
            Self::Anonymous => Err(needs_token()),
            _ => Err(Problem::forbidden("This takes the administrator's token.")),
        }
    }
}

pub fn needs_token() -> Problem {
    Problem::unauthorized("This takes a token, as in `Authorization: Bearer …`.")
}

impl App {
    pub(super) async fn grant(&self, hash: &SecretHash) -> Result<Option<Grant>> {
        if self.settings.admin_token.as_ref() == Some(hash) {
            return Ok(Some(Grant { role: Role::Admin, repo_id: None, repo_name: None }));
        }
        if let Some(grant) = self.grants.get(hash) {
            return Ok(Some(grant));
        }
        let asked_at = Instant::now();
        let grant = access::grant(&self.service.pool, hash).await?;
        Ok(grant.inspect(|grant| self.grants.put(hash.clone(), grant.clone(), asked_at)))
    }

    async fn bearer(&self, token: &str) -> Result<Viewer> {
        let hash = SecretHash::of(token);
        if let Some(grant) = self.grant(&hash).await? {
            self.rate.admit(hash)?;
            return Ok(Viewer::Token(grant));
        }
        let job = self.oidc.verify(&self.service.github, token).await?;
        let job = job.ok_or_else(|| Problem::unauthorized("The token is unknown, revoked or expired."))?;
        self.rate.admit(SecretHash::of(&job.repository_id.to_string()))?;
        Ok(Viewer::Job(job))
    }
}

impl FromRequestParts<Arc<App>> for Viewer {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self> {
        if let Some(viewer) = parts.extensions.get::<Self>() {
            return Ok(viewer.clone());
        }
        let authorization =
            parts.headers.get(header::AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
        let viewer = match authorization.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")) {
            Some((_, token)) => app.bearer(token.trim()).await?,
            // A cookie never writes through the API, where no form token could guard it.
            None if parts.uri.path().starts_with("/api/") && !parts.method.is_safe() => Self::Anonymous,
            None => login::viewer(app, &parts.headers).await?,
        };
        parts.extensions.insert(viewer.clone());
        Ok(viewer)
    }
}

pub async fn path_value(parts: &mut Parts, name: &str) -> Result<String> {
    let Path(mut values) =
        Path::<HashMap<String, String>>::from_request_parts(parts, &()).await.map_err(|_| Problem::not_found())?;
    values.remove(name).ok_or_else(Problem::not_found)
}

/// The repository in the path, which the viewer may read.
pub struct Readable(pub Repo);

impl FromRequestParts<Arc<App>> for Readable {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self> {
        let viewer = Viewer::from_request_parts(parts, app).await?;
        let name = format!("{}/{}", path_value(parts, "owner").await?, path_value(parts, "repo").await?);
        let name: RepoName = name.parse().map_err(|_| Problem::not_found())?;
        let repo = repos::by_name(&app.service.pool, &name).await?;
        repo.filter(|repo| viewer.may_read(repo)).map(Self).ok_or_else(Problem::not_found)
    }
}

/// The same, once its history holds every upload that was acknowledged.
pub struct UpToDate(pub Repo);

impl FromRequestParts<Arc<App>> for UpToDate {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self> {
        let Readable(repo) = Readable::from_request_parts(parts, app).await?;
        app.service.digest_stale(&repo, None).await?;
        Ok(Self(repo))
    }
}

/// The run in the path, and its repository.
pub struct ReadableRun(pub Repo, pub RunKey);

impl FromRequestParts<Arc<App>> for ReadableRun {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self> {
        let Readable(repo) = Readable::from_request_parts(parts, app).await?;
        let key = runs::find(&app.service.pool, repo.id, &path_value(parts, "id").await?).await?;
        Ok(Self(repo, key.ok_or_else(Problem::not_found)?))
    }
}
