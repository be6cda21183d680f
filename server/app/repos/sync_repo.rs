//! Asks the forge's API for a repository's current state, since events can be late or lost.

use super::configs::ConfigChange;
use super::{Repo, changes};
use crate::database::locks;
use crate::forge::troubles::{self, Subject};
use crate::forge::{self, ForgeRepo, ForgeTask, Purpose, Source, unless_missing};
use crate::owners::{self, ReadCodeOwners};
use crate::queue::{self, Lane, Outcome, Priority};
use crate::{Result, Service, compute, repos};
use chrono::{TimeDelta, Utc};
use matrixlens_core::model::{Config, RepoId};
use serde::{Deserialize, Serialize};

/// How long a config is trusted without a push. Asking for a missing one always costs quota.
const UNPUSHED_CONFIG_LASTS: TimeDelta = TimeDelta::days(1);

#[derive(Debug, Serialize, Deserialize)]
pub struct SyncRepo {
    pub repo: RepoId,
}

impl ForgeTask for SyncRepo {
    const KIND: &str = "sync_repo";
    const PRIORITY: Priority = Priority::Prompt;

    fn lane(&self) -> (RepoId, Lane) {
        (self.repo, Lane::Upkeep)
    }

    async fn run(&self, service: &Service, repo: Repo) -> Result<Outcome> {
        refresh(service, &repo, Purpose::Run).await?;
        Ok(Outcome::Done)
    }
}

/// Like `refresh`, but reads no config while the repository's own record shows no change.
pub async fn refresh_if_changed(service: &Service, repo: &Repo, purpose: Purpose) -> Result<Repo> {
    if let Some(checked_at) = repo.forge_checked_at
        && Utc::now() - checked_at < UNPUSHED_CONFIG_LASTS
        && repo.access_changed_at < Some(checked_at)
    {
        let api = service.api(repo, purpose).await?;
        let is_as_we_have_it = |found: ForgeRepo| {
            Some(found.id) == repo.forge_id
                && found.name == repo.name
                && found.private == Some(!repo.forge_public)
                && found.default_branch == repo.forge_default_branch
                && found.pushed_at < Some(checked_at - TimeDelta::minutes(1))
        };
        if unless_missing(api.repository().await)?.is_some_and(is_as_we_have_it) {
            return Ok(repo.clone());
        }
    }
    refresh(service, repo, purpose).await
}

/// Refreshes the name, visibility, default branch and config, and returns the repository.
pub async fn refresh(service: &Service, repo: &Repo, purpose: Purpose) -> Result<Repo> {
    let api = service.api(repo, purpose).await?;
    // Without these permissions the forge sends no events, so no call would ever be refused.
    let missing = api.missing_permissions().await?;
    troubles::note(
        &service.pool,
        repo.id,
        Subject::Permissions,
        missing.as_deref(),
    )
    .await?;
    let found = unless_missing(api.repository().await)?;
    // The name may have passed to another repository, or lead to one that we know under its new
    // name.
    let is_ours = |found: &ForgeRepo| {
        repo.forge_id
            .map_or(found.name.same_as(&repo.name), |id| id == found.id)
    };
    if repo.forge_id.is_some() && found.as_ref().is_some_and(|found| !is_ours(found)) {
        repos::mark_inaccessible(&service.pool, repo.id).await?;
        return Err(forge::Error::Refused(
            service.forge_of(repo),
            format!("{} is now another repository", repo.name),
        )
        .into());
    }
    let file = api.config().await.map(checked);
    let change = match &file {
        Ok(Ok(source)) => Some(ConfigChange::OnForge(Some(source))),
        Ok(Err(error)) => Some(ConfigChange::BrokenOnForge(error)),
        Err(forge::Error::NotFound(_)) => Some(ConfigChange::OnForge(None)),
        // We lack the optional permission to read files, so keep the config that we have.
        Err(forge::Error::Refused(..)) => None,
        Err(error) => return Err(error.clone().into()),
    };

    let mut tx = service.pool.begin().await?;
    locks::names(&mut tx).await?;
    if let Some(found) = found.filter(is_ours) {
        if let Some(change) = change {
            changes::change_config(&mut tx, repo.id, change).await?;
        }
        changes::observe(&mut tx, &found, Source::Api).await?;
        if owners::note_repo(&mut *tx, repo.id).await? {
            let is_idle = purpose == Purpose::History;
            queue::add(
                &mut *tx,
                &ReadCodeOwners {
                    repo: repo.id,
                    is_idle,
                },
            )
            .await?;
        }
    } else {
        repos::mark_inaccessible(&mut *tx, repo.id).await?;
    }
    tx.commit().await?;
    Ok(service.repo(repo.id).await?)
}

/// The config's text, or why it cannot be used.
fn checked(file: Result<String, String>) -> Result<String, String> {
    let source = file?;
    compute(|| Config::parse(&source)).map_err(|error| error.to_string())?;
    Ok(source)
}
