//! Asks the forge whether a repository is still public before a stranger reads it. The event that
//! tells of a change can be lost, and an idle repository is otherwise asked about only rarely.

use super::{Repo, changes};
use crate::forge::{Purpose, Source, unless_missing};
use crate::{Result, Service, database, repos};
use chrono::Utc;
use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared, join_all};
use matrixlens_core::model::RepoId;
use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;
use tokio::sync::Semaphore;
use tokio::time::{Instant, timeout_at};

/// The forge's answer is trusted for this many times `reconcile_after`: three minutes by default.
const TRUST_FACTOR: u32 = 2;
/// After this long the reader is served by what the forge last said.
const READER_WAITS_FOR: Duration = Duration::from_secs(3);
const REQUESTS_AT_ONCE: usize = 4;

/// The latest check of each repository by this process, answered or not.
pub struct VisibilityChecks {
    latest: Mutex<HashMap<RepoId, Check>>,
    turns: Semaphore,
}

#[derive(Clone)]
struct Check {
    began_at: Instant,
    ended: Shared<BoxFuture<'static, ()>>,
}

impl Default for VisibilityChecks {
    fn default() -> Self {
        Self {
            latest: Mutex::default(),
            turns: Semaphore::new(REQUESTS_AT_ONCE),
        }
    }
}

impl Service {
    /// Makes private any of `repos` that the forge no longer shows to everyone.
    pub async fn confirm_public(
        self: &Arc<Self>,
        repos: impl IntoIterator<Item = &mut Repo>,
    ) -> database::Result<()> {
        let mut awaited = Vec::new();
        for repo in repos {
            awaited.extend(self.check_under_way(repo).map(|check| (repo, check)));
        }
        let answers = awaited
            .iter()
            .map(|(_, check)| timeout_at(check.began_at + READER_WAITS_FOR, check.ended.clone()));
        join_all(answers).await;
        for (repo, _) in awaited {
            *repo = self.repo(repo.id).await?;
        }
        Ok(())
    }

    /// Returns the repository's running check, after starting one if it is due.
    fn check_under_way(self: &Arc<Self>, repo: &Repo) -> Option<Check> {
        let trusted_for = self.settings.reconcile_after * TRUST_FACTOR;
        let is_recent = repo
            .forge_checked_at
            .is_some_and(|at| at + trusted_for > Utc::now());
        let follows_forge = repo.is_public() && repo.forge_public && self.calls_forge_for(repo);
        if is_recent || !follows_forge {
            return None;
        }
        let latest = &self.visibility_checks.latest;
        let mut latest = latest.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(check) = latest.get(&repo.id)
            && check.began_at.elapsed() < trusted_for
        {
            // A check that has just ended may have changed the row since the reader loaded it.
            return (check.began_at.elapsed() < READER_WAITS_FOR).then(|| check.clone());
        }
        let (service, asked_about) = (self.clone(), repo.clone());
        let task = tokio::spawn(async move {
            if let Err(error) = service.ask_whether_public(&asked_about).await {
                tracing::warn!(repo = %asked_about.name, "cannot tell whether it is still public: {error}");
            }
        });
        let check = Check {
            began_at: Instant::now(),
            ended: task.map(drop).boxed().shared(),
        };
        latest.insert(repo.id, check.clone());
        Some(check)
    }

    async fn ask_whether_public(&self, repo: &Repo) -> Result<()> {
        let _turn = self.visibility_checks.turns.acquire().await;
        let api = self.api(repo, Purpose::MissedRuns).await?;
        let found = unless_missing(api.repository().await)?;
        match found.filter(|found| Some(found.id) == repo.forge_id) {
            Some(found) if found.private == Some(false) => {}
            Some(found) => {
                let mut tx = self.pool.begin().await?;
                changes::observe(&mut tx, &found, Source::Api).await?;
                tx.commit().await?;
            }
            None => repos::mark_inaccessible(&self.pool, repo.id).await?,
        }
        Ok(())
    }
}
