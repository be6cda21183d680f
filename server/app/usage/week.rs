//! Each repository's latest week, cached, since the home page shows many.

use super::rollups::Scope;
use crate::database::Result;
use crate::history::digests;
use crate::repos::Repo;
use crate::{Service, compute};
use matrixlens_core::model::RepoId;
use matrixlens_core::report::usage::week::Week;
use quick_cache::sync::Cache;
use std::sync::Arc;

const REPOS: usize = 500;

/// Each week with the version of the digests that it was made from.
pub struct WeekCache(Cache<RepoId, (i64, Arc<Week>)>);

impl Default for WeekCache {
    fn default() -> Self {
        Self(Cache::new(REPOS))
    }
}

impl Service {
    /// The seven days that end with the latest run.
    pub async fn week(&self, repo: &Repo) -> Result<Arc<Week>> {
        // Read the version first, so that a digest saved meanwhile invalidates the entry.
        let version = digests::version(&self.pool, repo.id).await?;
        if let Some((_, week)) = self
            .weeks
            .0
            .get(&repo.id)
            .filter(|(known, _)| *known == version)
        {
            return Ok(week);
        }
        let last = self.latest_day(repo).await?;
        let days = self
            .rollups(repo, Scope::AllRuns, Week::with_the_one_before(last))
            .await?;
        let config = self.config(repo.id).await?;
        let week = Arc::new(compute(|| Week::of(last, &days, &config)));
        self.weeks.0.insert(repo.id, (version, week.clone()));
        Ok(week)
    }
}
