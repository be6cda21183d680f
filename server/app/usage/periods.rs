//! The roll-ups of a range of days, and the bill for them.

use super::rollups::{self, Grain, Scope};
use crate::database::Result;
use crate::history::configurations;
use crate::repos::Repo;
use crate::{Service, compute, runs};
use chrono::NaiveDate;
use matrixlens_core::model::history::rollup::{DatedRollup, Rollup, RollupSum};
use matrixlens_core::report::usage::bill::{Bill, Periods};
use matrixlens_core::report::usage::date_range::DateRange;

impl Service {
    /// Days that become stale meanwhile are left for the next call, since an import would otherwise
    /// keep a reader here for as long as it lasts.
    pub async fn roll_up(&self, repo: &Repo) -> Result<()> {
        for day in rollups::stale_days(&self.pool, repo.id).await? {
            let mut tx = self.pool.begin().await?;
            rollups::refresh(&mut tx, repo, day).await?;
            tx.commit().await?;
        }
        Ok(())
    }

    /// The day of the latest run, with which a range ends by default.
    pub async fn latest_day(&self, repo: &Repo) -> Result<NaiveDate> {
        Ok(runs::latest_time(&self.pool, repo.id).await?.date_naive())
    }

    /// Each of these roll-ups lies within one of the range's periods.
    pub async fn rollups(
        &self,
        repo: &Repo,
        scope: Scope,
        range: DateRange,
    ) -> Result<Vec<DatedRollup>> {
        self.roll_up(repo).await?;
        if range.is_by_week() {
            return rollups::covering(&self.pool, repo.id, scope, range).await;
        }
        rollups::read(
            &self.pool,
            repo.id,
            scope,
            Grain::Day,
            range.first,
            range.last,
        )
        .await
    }

    /// All runs of these days in one roll-up, which leaves out the sums of pull requests.
    pub async fn total(&self, repo: &Repo, range: DateRange) -> Result<Rollup> {
        self.roll_up(repo).await?;
        let parts = rollups::covering(&self.pool, repo.id, Scope::AllRuns, range).await?;
        let mut sum = RollupSum::default();
        compute(|| parts.iter().for_each(|part| sum.add_jobs(&part.rollup)));
        Ok(sum.finish())
    }

    /// `rollups` are those of the range, for all runs.
    pub async fn bill(
        &self,
        repo: &Repo,
        range: DateRange,
        rollups: &[DatedRollup],
    ) -> Result<Bill> {
        let before =
            rollups::covering(&self.pool, repo.id, Scope::AllRuns, range.previous()).await?;
        let periods = compute(|| Periods::of(range, rollups, &before));
        let ids = periods.configurations();
        let configurations = configurations::read(&self.pool, repo.id, ids).await?;
        let config = self.config(repo.id).await?;
        Ok(compute(|| Bill::of(&periods, &configurations, &config)))
    }
}
