//! Roll-ups for the days up to the latest run, and the bill for them.

use super::rollups::{self, Grain, Scope};
use crate::database::Result;
use crate::history::configurations;
use crate::repos::Repo;
use crate::{Service, runs};
use chrono::{Days, NaiveDate};
use matrixlens_core::model::history::rollup::{DatedRollup, Rollup, RollupSum};
use matrixlens_core::report::usage::bill::{Bill, Periods};

/// The roll-ups of the days that end with the latest run.
pub struct Period {
    pub first: NaiveDate,
    pub last: NaiveDate,
    pub grain: Grain,
    pub rollups: Vec<DatedRollup>,
}

impl Period {
    pub fn total(self) -> Rollup {
        total(self.rollups)
    }
}

fn total(rollups: Vec<DatedRollup>) -> Rollup {
    let mut sum = RollupSum::default();
    for DatedRollup { rollup, .. } in rollups {
        sum.add(Rollup {
            sampled_ends: Vec::new(),
            ..rollup
        });
    }
    sum.finish()
}

impl Service {
    pub async fn roll_up(&self, repo: &Repo) -> Result<()> {
        while rollups::any_stale(&self.pool, repo.id).await? {
            let mut tx = self.pool.begin().await?;
            rollups::refresh_one(&mut tx, repo).await?;
            tx.commit().await?;
        }
        Ok(())
    }

    pub async fn period(&self, repo: &Repo, scope: Scope, days: u64) -> Result<Period> {
        self.roll_up(repo).await?;
        let last = runs::latest_time(&self.pool, repo.id).await?.date_naive();
        let mut first = last - Days::new(days - 1);
        let grain = if days > 90 { Grain::Week } else { Grain::Day };
        if grain == Grain::Week {
            first = first.week(chrono::Weekday::Mon).first_day();
        }
        Ok(Period {
            first,
            last,
            grain,
            rollups: rollups::read(&self.pool, repo.id, scope, grain, first, last).await?,
        })
    }

    pub async fn bill(&self, repo: &Repo, days: u64) -> Result<Bill> {
        self.roll_up(repo).await?;
        let last_day = runs::latest_time(&self.pool, repo.id).await?.date_naive();
        let sum_up_to = async |last: NaiveDate| {
            let first = last - Days::new(days - 1);
            rollups::covering(&self.pool, repo.id, first, last)
                .await
                .map(total)
        };
        let periods = Periods {
            first_day: last_day - Days::new(days - 1),
            last_day,
            now: sum_up_to(last_day).await?,
            before: sum_up_to(last_day - Days::new(days)).await?,
        };
        let cells = periods.now.cells.iter().chain(&periods.before.cells);
        let ids = cells.map(|cell| cell.configuration).collect();
        let configurations = configurations::read(&self.pool, repo.id, ids).await?;
        Ok(Bill::of(
            &periods,
            &configurations,
            &*self.config(repo.id).await?,
        ))
    }
}
