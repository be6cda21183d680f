//! Findings over a repository's history, kept until the history changes.

use super::{
    configurations,
    finding_store::{self, FindingKey, Kept},
};
use crate::{Service, history, platform::database::Result, repos::Repo};
use matrixlens_core::model::{Configurations, Outcome, PastRun, RepoId};
use serde::{Serialize, de::DeserializeOwned};

const MOST_RUNS_IN_A_FINDING: usize = 1000;

/// A finding over more jobs than these takes longer than a page should.
const QUICK_JOBS: i64 = 50_000;
/// More are an import or a new config, after which the last finding says little.
const MOST_CHANGES_BEHIND: i64 = 20;

#[derive(Clone, Copy, PartialEq)]
pub enum Recency {
    Exact,
    /// For pages: the last one will do for the seconds until the worker has renewed it.
    WithoutLongWait,
}

pub struct Finding<T> {
    pub value: T,
    /// It lacks the latest runs.
    pub is_behind: bool,
}

impl<T> Finding<T> {
    pub fn current(value: T) -> Self {
        Self {
            value,
            is_behind: false,
        }
    }
}

impl Service {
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
        key: FindingKey<'_>,
        recency: Recency,
        work: impl Future<Output = Result<T>>,
    ) -> Result<Finding<T>> {
        let read = |kept: &Kept| {
            Some(Finding {
                value: serde_json::from_str(kept.json.as_ref()?).ok()?,
                is_behind: kept.changes_behind > 0,
            })
        };
        let kept = finding_store::read(&self.pool, repo.id, key).await?;
        let will_do = kept.changes_behind == 0
            || (recency == Recency::WithoutLongWait
                && kept.changes_behind <= MOST_CHANGES_BEHIND
                && history::count_jobs(&self.pool, repo.id, MOST_RUNS_IN_A_FINDING).await?
                    > QUICK_JOBS);
        if will_do && let Some(finding) = read(&kept) {
            return Ok(finding);
        }
        let _turn = self.finding_turns.take(repo.id).await;
        // Whoever had the turn before may have made one that is as new as we asked for.
        let asked_for = kept.history_version;
        let kept = finding_store::read(&self.pool, repo.id, key).await?;
        if kept.history_version - kept.changes_behind >= asked_for
            && let Some(finding) = read(&kept)
        {
            return Ok(finding);
        }
        let value = work.await?;
        let json = serde_json::to_string(&value)?;
        finding_store::save(&self.pool, repo.id, key, kept.history_version, &json).await?;
        Ok(Finding::current(value))
    }
}
