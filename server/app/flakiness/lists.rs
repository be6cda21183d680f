//! The flaky list and the list of machines.

use super::flakes;
use crate::database::Result;
use crate::history::cache::{Cached, Recency};
use crate::history::cache_store::CacheKind;
use crate::history::{self, configurations};
use crate::repos::Repo;
use crate::runs::{self, Filter};
use crate::usage::rollups::Scope;
use crate::{Service, compute};
use chrono::{Days, NaiveDate, NaiveTime};
use matrixlens_core::model::{RunNumber, TimeSpan};
use matrixlens_core::report::flakiness::flaky::{self, Flaky};
use matrixlens_core::report::flakiness::intermittent;
use matrixlens_core::report::flakiness::machines::{Attempts, Machine};
use std::collections::HashSet;

pub const FLAKY_DAYS: u64 = 30;
const INTERMITTENT_RUNS: usize = 100;
pub const MACHINE_DAYS: u64 = 14;
const MACHINE_RUNS: usize = 1000;

impl Service {
    pub async fn flaky(&self, repo: &Repo, recency: Recency) -> Result<Cached<Vec<Flaky>>> {
        self.cached(repo, CacheKind::Flaky.into(), recency, async {
            let period = self.period(repo, Scope::AllRuns, FLAKY_DAYS).await?;
            let midnight = |day: NaiveDate| day.and_time(NaiveTime::MIN).and_utc();
            let days = TimeSpan {
                start: midnight(period.first),
                end: midnight(period.last + Days::new(1)),
            };
            let mut flakes = flakes::during(&self.pool, repo.id, days, None).await?;
            let known: HashSet<_> = flakes
                .iter()
                .map(|past| (past.run.clone(), past.flake.configuration))
                .collect();
            for workflow in history::workflows(&self.pool, repo.id, &repo.default_branch).await? {
                let lately = Filter {
                    since: Some(days.start),
                    ..Filter::baseline(&repo.default_branch, &workflow)
                };
                let runs = history::runs(&self.pool, repo.id, &lately, INTERMITTENT_RUNS).await?;
                let found = compute(|| intermittent::find(runs.iter().rev())).into_iter();
                flakes.extend(
                    found.filter(|past| {
                        !known.contains(&(past.run.clone(), past.flake.configuration))
                    }),
                );
            }
            flakes.sort_by_key(|past| std::cmp::Reverse(past.created_at));
            let ids = flakes.iter().map(|past| past.flake.configuration).collect();
            let configurations = configurations::read(&self.pool, repo.id, ids).await?;
            Ok(flaky::rank(&flakes, &period.total(), &configurations))
        })
        .await
    }

    pub async fn machines(&self, repo: &Repo, recency: Recency) -> Result<Cached<Vec<Machine>>> {
        self.cached(repo, CacheKind::Machines.into(), recency, async {
            let since = runs::latest_time(&self.pool, repo.id).await? - Days::new(MACHINE_DAYS);
            let lately = Filter {
                since: Some(since),
                ..Filter::default()
            };
            let runs = history::runs(&self.pool, repo.id, &lately, MACHINE_RUNS).await?;
            let attempts = compute(|| Attempts::of(&runs));
            let naming = attempts.runs_that_name_machines().into_iter();
            let naming: Vec<_> = naming
                .map(|position| RunNumber(runs[position].arrival))
                .collect();
            let names = runs::machine_names(&self.pool, repo.id, &naming).await?;
            Ok(compute(|| attempts.machines(&names)))
        })
        .await
    }
}
