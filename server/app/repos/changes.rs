//! Changes to a repository. History depends on its config and on its default branch, so a change
//! of either reaches every stored run.

use super::Repo;
use super::configs::{self, ConfigChange};
use crate::alerts::{self, WatchFleet};
use crate::database::{Result, locks};
use crate::forge::troubles::{self, Subject};
use crate::forge::{ForgeRepo, Source};
use crate::history::{DigestStaleRuns, FindOneOffTags, digests};
use crate::imports::{self, ImportHistory};
use crate::incidents::{self, SendAlerts, notifications};
use crate::publishing::RecheckPulls;
use crate::{branches, queue, repos};
use matrixlens_core::model::{RepoId, default_branch};
use matrixlens_core::wire::RepoSettings;
use sqlx::{PgConnection, PgPool};
use std::collections::BTreeSet;
use std::time::Duration;

pub enum Observed {
    Recorded(Box<Repo>),
    /// The repository is new, and another forge's has its name. The text says so.
    NameTaken(String),
}

/// Records what the forge says of a repository, and creates the repository if it is new. A name
/// never passes from one forge's repository to another's.
pub async fn observe(tx: &mut PgConnection, seen: &ForgeRepo, source: Source) -> Result<Observed> {
    locks::names(tx).await?;
    let before = repos::by_forge_id(&mut *tx, seen.id).await?;
    let mut seen = seen.clone();
    if let Some(holder) = repos::by_name(&mut *tx, &seen.name).await?
        && let Some(why) = holder.forge_id.and_then(|id| seen.name_taken_by(id))
    {
        troubles::note(&mut *tx, holder.id, Subject::Name, Some(&why)).await?;
        let Some(before) = &before else {
            return Ok(Observed::NameTaken(why));
        };
        seen.name = before.name.clone();
    }
    let repo = repos::observe(tx, &seen, source).await?;
    if before
        .as_ref()
        .is_none_or(|before| !before.name.same_as(&repo.name))
    {
        troubles::note(&mut *tx, repo.id, Subject::Name, None).await?;
    }
    if let Some(before) = before.filter(|before| before.default_branch != repo.default_branch) {
        // A name that we only guessed may have been any branch's.
        if !before.default_branch_is_assumed
            || default_branch::is_usual_name(&before.default_branch)
        {
            branches::rename(tx, repo.id, &before.default_branch, &repo.default_branch).await?;
        }
        digest_again(tx, repo.id).await?;
    }
    Ok(Observed::Recorded(repo.into()))
}

pub async fn set(tx: &mut PgConnection, repo: RepoId, settings: &RepoSettings) -> Result<()> {
    locks::digests(tx, repo).await?;
    let before = repos::default_branch(&mut *tx, repo).await?;
    repos::set(tx, repo, settings).await?;
    if let Some(url) = &settings.alert_url {
        notifications::forget_refused(&mut *tx, repo).await?;
        match &settings.owner {
            Some(owner) => alerts::set_owner_address(&mut *tx, repo, owner, url).await?,
            None => troubles::note(&mut *tx, repo, Subject::Alerts, None).await?,
        }
        queue::add(&mut *tx, &SendAlerts { repo }).await?;
        queue::add_after(&mut *tx, &WatchFleet { repo }, Duration::ZERO).await?;
    }
    if settings.default_branch.is_some() || settings.follow_default_branch {
        follow_usual_renaming(tx, repo, &before).await?;
        digest_again(tx, repo).await?;
    }
    Ok(())
}

pub async fn change_config(
    tx: &mut PgConnection,
    repo: RepoId,
    change: ConfigChange<'_>,
) -> Result<()> {
    locks::digests(tx, repo).await?;
    let before = configs::in_force(&mut *tx, repo).await?;
    configs::change(tx, repo, change).await?;
    if configs::in_force(&mut *tx, repo).await?.source != before.source {
        // New rules may give other tags, so the one-off tags are found afresh.
        configs::set_one_off_tags(&mut *tx, repo, &[]).await?;
        if !before.one_off_tags.is_empty() {
            queue::add(&mut *tx, &FindOneOffTags { repo }).await?;
        }
        // The new config may ask for issues, for alerts or for a blocking check.
        incidents::tell_again(tx, repo).await?;
        queue::add_after(&mut *tx, &WatchFleet { repo }, Duration::ZERO).await?;
        queue::add(&mut *tx, &RecheckPulls { repo }).await?;
        digest_again(tx, repo).await?;
    }
    Ok(())
}

/// Starts the import of recent runs, unless it has already finished.
pub async fn import_history(tx: &mut PgConnection, repo: RepoId) -> Result<()> {
    if imports::begin(&mut *tx, repo).await? {
        queue::add(tx, &ImportHistory { repo }).await?;
    }
    Ok(())
}

pub async fn add_one_off_tags(pool: &PgPool, repo: RepoId, found: &[String]) -> Result<()> {
    let mut tx = pool.begin().await?;
    locks::digests(&mut tx, repo).await?;
    let known = configs::in_force(&mut *tx, repo).await?.one_off_tags;
    let all: BTreeSet<String> = known.iter().chain(found).cloned().collect();
    if all.len() > known.len() {
        configs::set_one_off_tags(&mut *tx, repo, &Vec::from_iter(all)).await?;
        digest_again(&mut tx, repo).await?;
    }
    Ok(tx.commit().await?)
}

/// Where neither the forge nor the administrator has named the default branch, the runs may show
/// it.
pub async fn guess_default_branch(pool: &PgPool, repo: RepoId) -> Result<()> {
    let Some(before) = branches::guess(pool, repo).await? else {
        return Ok(());
    };
    let uses = if before.has_main {
        Vec::new()
    } else {
        branches::uses(pool, repo).await?
    };
    let guess = default_branch::guess(&uses).filter(|branch| *branch != default_branch::ASSUMED);
    if guess == before.branch.as_deref() {
        return Ok(());
    }
    let mut tx = pool.begin().await?;
    locks::digests(&mut tx, repo).await?;
    let old_name = repos::default_branch(&mut *tx, repo).await?;
    branches::set_guess(&mut *tx, repo, guess).await?;
    follow_usual_renaming(&mut tx, repo, &old_name).await?;
    digest_again(&mut tx, repo).await?;
    Ok(tx.commit().await?)
}

/// Without the forge's word, only a change between two usual names, such as from `master` to `main`,
/// is taken for a renaming.
async fn follow_usual_renaming(tx: &mut PgConnection, repo: RepoId, old_name: &str) -> Result<()> {
    let new_name = repos::default_branch(&mut *tx, repo).await?;
    let are_usual = [old_name, &new_name]
        .into_iter()
        .all(default_branch::is_usual_name);
    if are_usual && old_name != new_name {
        branches::rename(tx, repo, old_name, &new_name).await?;
    }
    Ok(())
}

async fn digest_again(tx: &mut PgConnection, repo: RepoId) -> Result<()> {
    digests::mark_stale(&mut *tx, repo, None).await?;
    queue::add(tx, &DigestStaleRuns { repo }).await
}
