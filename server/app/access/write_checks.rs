//! Asks the forge whether a signed-in user may write to a repository, so that pages offer only what
//! that user may do. The action itself always asks afresh.

use super::viewer::Viewer;
use super::{SecretHash, session};
use crate::http::{RepoPath, Result};
use crate::repos::Repo;
use crate::{App, repos};
use axum::extract::{FromRequestParts, Path};
use axum::http::request::Parts;
use matrixlens_core::model::RepoId;
use quick_cache::sync::Cache;
use std::sync::Arc;
use std::time::{Duration, Instant};

const ANSWERS_KEPT: usize = 10_000;
const ASK_AGAIN_AFTER: Duration = Duration::from_secs(120);
const RETRY_AFTER: Duration = Duration::from_secs(5);
/// How long the first page waits for a slow forge. Later pages use the last answer meanwhile.
const MAX_WAIT: Duration = Duration::from_secs(1);

/// By session and repository.
pub struct WriteChecks(Cache<(SecretHash, RepoId), Answer>);

#[derive(Clone, Copy)]
struct Answer {
    may_write: bool,
    ask_again_at: Instant,
}

impl Default for WriteChecks {
    fn default() -> Self {
        Self(Cache::new(ANSWERS_KEPT))
    }
}

/// False unless the viewer has signed in with the forge, and the address names a repository.
pub async fn for_page(app: &Arc<App>, viewer: &Viewer, parts: &mut Parts) -> Result<bool> {
    if !matches!(viewer, Viewer::User(_)) {
        return Ok(false);
    }
    let path = Path::<RepoPath>::from_request_parts(parts, app).await.ok();
    let Some(name) = path.and_then(|path| path.name().ok()) else {
        return Ok(false);
    };
    let repo = repos::by_name(&app.pool, &name).await?;
    let Some(repo) = repo.filter(|repo| viewer.may_read(repo) && app.service.calls_forge_for(repo))
    else {
        return Ok(false);
    };
    let Some(token) = session::user_token(app, &parts.headers).await? else {
        return Ok(false);
    };
    Ok(may_write(app, repo, token).await)
}

async fn may_write(app: &Arc<App>, repo: Repo, token: String) -> bool {
    let key = (SecretHash::of(&token), repo.id);
    let known = app.write_checks.0.get(&key);
    let may_write = known.is_some_and(|answer| answer.may_write);
    if known.is_some_and(|answer| Instant::now() < answer.ask_again_at) {
        return may_write;
    }
    let remember = move |app: &App, may_write, lasts| {
        let ask_again_at = Instant::now() + lasts;
        app.write_checks.0.insert(
            key.clone(),
            Answer {
                may_write,
                ask_again_at,
            },
        );
    };
    remember(app, may_write, RETRY_AFTER);
    let app = app.clone();
    let asking = tokio::spawn(async move {
        let login = app.service.login_if_writer(&repo, &token).await.ok()?;
        remember(&app, login.is_some(), ASK_AGAIN_AFTER);
        login
    });
    if known.is_some() {
        return may_write;
    }
    matches!(
        tokio::time::timeout(MAX_WAIT, asking).await,
        Ok(Ok(Some(_)))
    )
}
