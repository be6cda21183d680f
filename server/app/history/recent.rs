//! The runs of the last weeks, from which the lists of tests and of flakes are made.

use crate::database::Result;
use crate::flakiness::flakes;
use crate::repos::Repo;
use crate::runs::{self, Filter};
use crate::tests::lists;
use crate::{Service, history};
use chrono::{Days, NaiveTime, TimeDelta};
use matrixlens_core::model::{Digest, PastFlake, PastRun, TestLists, Time, TimeSpan};
use matrixlens_core::report::failure_history::HISTORY_DAYS;
use matrixlens_core::report::flakiness::survey::Records;
use serde::{Deserialize, Serialize};

/// Reading also stops at a number of jobs, which a busy repository reaches first.
const MAX_RUNS: usize = 20_000;

/// The time that an analysis covers. It ends with the latest run.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Coverage {
    pub days: u64,
    /// When the earliest run began, if there were too many jobs to read all of those days.
    pub cut_at: Option<Time>,
}

impl std::fmt::Display for Coverage {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self.cut_at {
            Some(time) => write!(f, "since {}", time.format("%Y-%m-%d %H:%M UTC")),
            None => write!(f, "in the {} days up to the latest run", self.days),
        }
    }
}

pub struct RecentRuns {
    /// Newest first.
    pub runs: Vec<PastRun>,
    /// From the midnight that begins the first day, until after the latest run.
    pub period: TimeSpan,
    pub coverage: Coverage,
}

/// All that a survey of failures reads.
pub struct RecentHistory {
    /// Oldest first.
    pub runs: Vec<PastRun>,
    pub period: TimeSpan,
    pub coverage: Coverage,
    pub flakes: Vec<PastFlake>,
    pub lists: TestLists,
}

impl RecentHistory {
    pub fn records<'a>(&'a self, repo: &'a Repo) -> Records<'a> {
        Records {
            runs: &self.runs,
            flakes: &self.flakes,
            lists: &self.lists,
            default_branch: &repo.default_branch,
        }
    }
}

impl Service {
    pub async fn recent_runs(&self, repo: &Repo, days: u64) -> Result<RecentRuns> {
        let latest = runs::latest_time(&self.pool, repo.id).await?;
        let first_day = latest.date_naive() - Days::new(days - 1);
        let period = TimeSpan {
            start: first_day.and_time(NaiveTime::MIN).and_utc(),
            end: latest + TimeDelta::seconds(1),
        };
        let lately = Filter {
            since: Some(period.start),
            ..Filter::default()
        };
        let runs = history::runs(&self.pool, repo.id, &lately, MAX_RUNS).await?;
        let cut_at = if history::is_cut_short(&runs, MAX_RUNS) {
            runs.last().map(|run| run.created_at)
        } else {
            None
        };
        Ok(RecentRuns {
            runs,
            period,
            coverage: Coverage { days, cut_at },
        })
    }

    pub async fn recent_history(&self, repo: &Repo) -> Result<RecentHistory> {
        let RecentRuns {
            mut runs,
            period,
            coverage,
        } = self.recent_runs(repo, HISTORY_DAYS).await?;
        runs.reverse();
        let digests: Vec<&Digest> = runs.iter().map(|run| &*run.digest).collect();
        let mut lists = TestLists::default();
        let mut db = self.pool.acquire().await?;
        lists::read_for_failures(&mut db, repo.id, &digests, &digests, &mut lists).await?;
        Ok(RecentHistory {
            flakes: flakes::during(&mut *db, repo.id, period).await?,
            runs,
            period,
            coverage,
            lists,
        })
    }
}
