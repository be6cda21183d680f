//! Renews a repository's roll-ups and cached analyses.

use super::cache::Recency;
use super::{cache_store, digests};
use crate::queue::{self, Lane, Outcome, Priority, Task};
use crate::repos::{Repo, changes};
use crate::slowdowns::FindSlowCommits;
use crate::tests::durations;
use crate::{Result, Service, database};
use matrixlens_core::model::RepoId;
use serde::{Deserialize, Serialize};
use std::time::Duration;

/// With this many runs awaiting their digest, a result would be out of date before it was saved.
const BACKLOG: usize = 20;
/// Runs with pending jobs don't invalidate the cache and some never end, so entries expire.
const CACHE_LIFETIME: Duration = Duration::from_secs(600);

#[derive(Debug, Serialize, Deserialize)]
pub struct RefreshAnalyses {
    pub repo: RepoId,
}

impl Task for RefreshAnalyses {
    const KIND: &str = "roll_up";
    const PRIORITY: Priority = Priority::Upkeep;
    const DEBOUNCE: Duration = Duration::from_secs(10);

    fn lane(&self) -> Option<(RepoId, Lane)> {
        Some((self.repo, Lane::History))
    }

    async fn run(&self, service: &Service) -> Result<Outcome> {
        changes::guess_default_branch(&service.pool, self.repo).await?;
        service
            .refresh_analyses(&service.repo(self.repo).await?)
            .await?;
        Ok(Outcome::Done)
    }
}

impl Service {
    /// Works out ahead of time what the next reader would otherwise wait for.
    async fn refresh_analyses(&self, repo: &Repo) -> database::Result<()> {
        self.roll_up(repo).await?;
        durations::sum_up(&self.pool, repo.id).await?;
        cache_store::invalidate_if_older_than(&self.pool, repo.id, CACHE_LIFETIME).await?;
        if digests::stale(&self.pool, repo.id, None, BACKLOG)
            .await?
            .len()
            < BACKLOG
        {
            self.regressions(repo, Recency::Exact).await?;
            if self.calls_forge_for(repo) && self.regression_wanting_suspects(repo).await?.is_some()
            {
                queue::add_unless_waiting(&self.pool, &FindSlowCommits { repo: repo.id }).await?;
            }
            self.surveyed_flakes(repo, Recency::Exact).await?;
            self.follow_tests(repo, Recency::Exact).await?;
            self.advice(repo, None, None, Recency::Exact).await?;
            self.refresh_statistics(repo).await?;
            self.machines(repo, Recency::Exact).await?;
            self.refresh_pull_summaries(repo).await?;
        }
        Ok(())
    }
}
