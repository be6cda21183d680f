//! Extractors: who sends a request, and the repository and the run that they may read.

use super::viewer::Viewer;
use super::{SecretHash, session};
use crate::http::{HttpError, RepoPath, Result};
use crate::platform::logging;
use crate::repos::{self, Repo};
use crate::{App, mcp, runs};
use axum::extract::{FromRequestParts, Path};
use axum::http::header;
use axum::http::request::Parts;
use matrixlens_core::model::{RepoName, RunKey};
use std::collections::HashMap;
use std::sync::Arc;

async fn with_bearer(app: &App, token: &str) -> Result<Viewer> {
    let hash = SecretHash::of(token);
    if let Some(grant) = app.grant(&hash).await? {
        app.rate.admit(hash)?;
        return Ok(Viewer::Token(grant));
    }
    let job = app.service.forges.verify_job(token).await?;
    let job =
        job.ok_or_else(|| HttpError::unauthorized("The token is unknown, revoked or expired."))?;
    app.rate
        .admit(SecretHash::of(&job.repository_id.to_string()))?;
    Ok(Viewer::Job(job))
}

impl FromRequestParts<Arc<App>> for Viewer {
    type Rejection = HttpError;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self> {
        if let Some(viewer) = parts.extensions.get::<Self>() {
            return Ok(viewer.clone());
        }
        let authorization = parts
            .headers
            .get(header::AUTHORIZATION)
            .and_then(|value| value.to_str().ok()?.split_once(' '));
        let is_for_programs =
            parts.uri.path().starts_with("/api/") || parts.uri.path() == mcp::PATH;
        let viewer = match authorization.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
        {
            Some((_, token)) => with_bearer(app, token.trim()).await?,
            // A cookie never writes through the API, where no form token could guard it.
            None if is_for_programs && !parts.method.is_safe() => Self::Anonymous,
            None => session::viewer(app, &parts.headers).await?,
        };
        parts.extensions.insert(viewer.clone());
        Ok(viewer)
    }
}

async fn path_value(parts: &mut Parts, name: &str) -> Result<String> {
    let Path(mut values) = Path::<HashMap<String, String>>::from_request_parts(parts, &())
        .await
        .map_err(|_| HttpError::not_found())?;
    values.remove(name).ok_or_else(HttpError::not_found)
}

async fn viewer_and_repo_name(parts: &mut Parts, app: &Arc<App>) -> Result<(Viewer, RepoName)> {
    let viewer = Viewer::from_request_parts(parts, app).await?;
    let path = Path::<RepoPath>::from_request_parts(parts, app).await.ok();
    let name = path
        .and_then(|path| path.name().ok())
        .ok_or_else(HttpError::not_found)?;
    Ok((viewer, name))
}

async fn allowed_repo(
    app: &App,
    viewer: &Viewer,
    name: &RepoName,
    is_allowed: fn(&Viewer, &Repo) -> bool,
) -> Result<Repo> {
    let repo = find_repo(app, viewer, name).await?;
    if is_allowed(viewer, &repo) {
        Ok(repo)
    } else {
        Err(viewer.refusal())
    }
}

/// Finds a repository without checking access. For a stranger, refreshes its visibility first.
pub async fn find_repo(app: &App, viewer: &Viewer, name: &RepoName) -> Result<Repo> {
    let repo = repos::by_name(&app.pool, name).await?;
    let mut repo = repo.ok_or_else(|| viewer.refusal())?;
    logging::name_repo(&repo.name);
    if !viewer.may_read_in_private(&repo) {
        app.service.confirm_public([&mut repo]).await?;
    }
    Ok(repo)
}

/// The repositories that the viewer may read, sorted by name.
pub async fn readable_repos(app: &App, viewer: &Viewer) -> Result<Vec<Repo>> {
    let mut all = repos::all(&app.pool).await?;
    let read_as_a_stranger: Vec<&mut Repo> = all
        .iter_mut()
        .filter(|repo| !viewer.may_read_in_private(repo))
        .collect();
    app.service.confirm_public(read_as_a_stranger).await?;
    all.retain(|repo| viewer.may_read(repo));
    Ok(all)
}

/// The repository in the path, which the viewer may read.
pub struct Readable(pub Repo);

impl FromRequestParts<Arc<App>> for Readable {
    type Rejection = HttpError;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self> {
        let (viewer, name) = viewer_and_repo_name(parts, app).await?;
        allowed_repo(app, &viewer, &name, Viewer::may_read)
            .await
            .map(Self)
    }
}

/// A repository that the viewer may read, or that the calling CI job belongs to.
pub struct ReadableOrOwn(pub Repo);

impl FromRequestParts<Arc<App>> for ReadableOrOwn {
    type Rejection = HttpError;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self> {
        let is_allowed =
            |viewer: &Viewer, repo: &Repo| viewer.may_read(repo) || viewer.is_a_job_of(repo);
        let (viewer, name) = viewer_and_repo_name(parts, app).await?;
        allowed_repo(app, &viewer, &name, is_allowed)
            .await
            .map(Self)
    }
}

/// A readable repository whose history includes every acknowledged upload.
pub struct UpToDate(pub Repo);

impl UpToDate {
    pub async fn named(app: &App, viewer: &Viewer, name: &RepoName) -> Result<Self> {
        let repo = allowed_repo(app, viewer, name, Viewer::may_read).await?;
        app.service.digest_stale(&repo, None).await?;
        Ok(Self(repo))
    }
}

impl FromRequestParts<Arc<App>> for UpToDate {
    type Rejection = HttpError;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self> {
        let (viewer, name) = viewer_and_repo_name(parts, app).await?;
        Self::named(app, &viewer, &name).await
    }
}

/// The run in the path, and its repository.
pub struct ReadableRun {
    pub repo: Repo,
    pub key: RunKey,
}

impl FromRequestParts<Arc<App>> for ReadableRun {
    type Rejection = HttpError;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self> {
        let Readable(repo) = Readable::from_request_parts(parts, app).await?;
        let id = path_value(parts, "id").await?.into();
        let key = runs::find(&app.pool, repo.id, &id)
            .await?
            .ok_or_else(HttpError::not_found)?;
        Ok(Self { repo, key })
    }
}
