//! Caches the analyses that read much of a repository's history, such as the flaky list.

use super::cache_store::{self, CacheEntry, CacheKey};
use super::configurations;
use crate::database::Result;
use crate::repos::Repo;
use crate::{Service, history};
use matrixlens_core::model::{Configurations, Outcome, PastRun, RepoId};
use serde::Serialize;
use serde::de::DeserializeOwned;

const MAX_RUNS_ANALYSED: usize = 1000;

/// An analysis of more jobs than this takes longer than a page should.
const QUICK_JOBS: i64 = 50_000;
/// More changes than this mean an import or a new config, which makes an old result useless.
const MAX_CHANGES_BEHIND: i64 = 20;

#[derive(Clone, Copy, PartialEq)]
pub enum Recency {
    Exact,
    /// For pages: a slightly old result will do until the worker has renewed it.
    WithoutLongWait,
}

pub struct Cached<T> {
    pub value: T,
    /// The result lacks the latest runs.
    pub is_behind: bool,
}

impl<T> Cached<T> {
    pub fn current(value: T) -> Self {
        Self {
            value,
            is_behind: false,
        }
    }
}

impl CacheEntry {
    /// Whether the entry will do, if making it again would take long.
    pub fn may_lag(&self, recency: Recency) -> bool {
        recency == Recency::WithoutLongWait && self.changes_behind <= MAX_CHANGES_BEHIND
    }
}

impl Service {
    pub async fn is_slow_to_analyse(&self, repo: &Repo) -> Result<bool> {
        Ok(history::count_jobs(&self.pool, repo.id, MAX_RUNS_ANALYSED).await? > QUICK_JOBS)
    }

    pub async fn configurations_in(
        &self,
        repo: RepoId,
        runs: &[PastRun],
    ) -> Result<Configurations> {
        let ids = runs
            .iter()
            .flat_map(|run| &run.digest.outcomes)
            .map(Outcome::configuration);
        configurations::read(&self.pool, repo, ids.collect()).await
    }

    pub async fn cached<T: Serialize + DeserializeOwned>(
        &self,
        repo: &Repo,
        key: CacheKey<'_>,
        recency: Recency,
        work: impl Future<Output = Result<T>>,
    ) -> Result<Cached<T>> {
        let read = |entry: &CacheEntry| {
            Some(Cached {
                value: serde_json::from_str(entry.json.as_ref()?).ok()?,
                is_behind: entry.changes_behind > 0,
            })
        };
        let entry = cache_store::read(&self.pool, repo.id, key).await?;
        let will_do = entry.changes_behind == 0
            || (entry.may_lag(recency) && self.is_slow_to_analyse(repo).await?);
        if will_do && let Some(cached) = read(&entry) {
            return Ok(cached);
        }
        let _turn = self.analysis_turns.take(repo.id).await;
        // The previous holder of the turn may have stored a result that is new enough.
        let asked_for = entry.history_version;
        let entry = cache_store::read(&self.pool, repo.id, key).await?;
        if entry.history_version - entry.changes_behind >= asked_for
            && let Some(cached) = read(&entry)
        {
            return Ok(cached);
        }
        let value = work.await?;
        let json = serde_json::to_string(&value)?;
        cache_store::save(&self.pool, repo.id, key, entry.history_version, &json).await?;
        Ok(Cached::current(value))
    }
}
