//! Findings over a repository's history, kept until the history changes.

use super::{Service, compute};
use crate::{
    model::{
        digest::{Configuration, ConfigurationId, Outcome, PastRun},
        rollup::{Rollup, RollupSum},
    },
    report::{
        advice::{self, Advice},
        costs::{self, Flaky},
        regressions::{self, Regression},
    },
    store::{
        Result, digests, history,
        repos::Repo,
        rollups::{self, Grain, Scope},
        runs::{self, Filter},
    },
};
use chrono::{Days, NaiveDate};
use serde::{Serialize, de::DeserializeOwned};
use std::collections::HashMap;

pub const FLAKY_DAYS: u64 = 30;
const REGRESSION_RUNS: usize = 300;
const ADVICE_DAYS: u64 = 90;
const ADVICE_RUNS: usize = 1000;
const BACKLOG: usize = 20;

/// The roll-ups of the days that end with the latest run.
pub struct Period {
    pub first: NaiveDate,
    pub last: NaiveDate,
    pub grain: Grain,
    pub rollups: Vec<(NaiveDate, Rollup)>,
}

impl Period {
    pub fn total(self) -> Rollup {
        let mut sum = RollupSum::default();
        self.rollups.into_iter().for_each(|(_, rollup)| sum.add(Rollup { sampled_ends: Vec::new(), ..rollup }));
        sum.finish()
    }
}

impl Service {
    /// Works out ahead of time what the next reader would otherwise wait for.
    pub async fn refresh_findings(&self, repo: &Repo) -> Result<()> {
        self.roll_up(repo).await?;
        history::drop_old_findings(&self.pool, repo.id).await?;
        // While runs pour in, each result would be out of date before it was saved.
        if digests::stale(&self.pool, repo.id, None, BACKLOG as i64).await?.len() < BACKLOG {
            self.regressions(repo).await?;
            self.flaky(repo).await?;
            self.advice(repo).await?;
        }
        Ok(())
    }

    async fn roll_up(&self, repo: &Repo) -> Result<()> {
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
        let (mut first, grain) = (last - Days::new(days - 1), if days > 90 { Grain::Week } else { Grain::Day });
        if grain == Grain::Week {
            first = first.week(chrono::Weekday::Mon).first_day();
        }
        Ok(Period { first, last, grain, rollups: rollups::read(&self.pool, repo.id, scope, grain, first, last).await? })
    }

    pub async fn configurations_in(
        &self,
        repo: &Repo,
        runs: &[PastRun],
    ) -> Result<HashMap<ConfigurationId, Configuration>> {
        let ids = runs.iter().flat_map(|run| &run.digest.outcomes).map(Outcome::configuration);
        history::configurations(&self.pool, repo.id, ids.collect()).await
    }

    /// Newest first.
    pub async fn regressions(&self, repo: &Repo) -> Result<Vec<Regression>> {
        self.cached(repo, "regressions", async {
            let mut found = Vec::new();
            for workflow in history::workflows(&self.pool, repo.id, &repo.default_branch).await? {
                let wanted = Filter::baseline(&repo.default_branch, &workflow);
                let mut runs = history::runs(&self.pool, repo.id, &wanted, REGRESSION_RUNS).await?;
                runs.reverse();
                let configurations = self.configurations_in(repo, &runs).await?;
                found.extend(compute(|| regressions::find(&runs, &configurations)));
            }
            found.sort_by_key(|regression| std::cmp::Reverse(regression.created_at));
            Ok(found)
        })
        .await
    }

    pub async fn flaky(&self, repo: &Repo) -> Result<Vec<Flaky>> {
        self.cached(repo, "flaky", async {
            let period = self.period(repo, Scope::AllRuns, FLAKY_DAYS).await?;
            let [from, to] =
                [period.first, period.last + Days::new(1)].map(|day| day.and_time(Default::default()).and_utc());
            let flakes = history::flakes(&self.pool, repo.id, (from, to), None).await?;
            let ids = flakes.iter().map(|(_, _, flake)| flake.configuration).collect();
            let configurations = history::configurations(&self.pool, repo.id, ids).await?;
            Ok(costs::rank_flakes(&flakes, &period.total(), &configurations))
        })
        .await
    }

    pub async fn advice(&self, repo: &Repo) -> Result<Advice> {
        self.cached(repo, "advice", async {
            let latest = runs::latest_time(&self.pool, repo.id).await?;
            let since = latest - Days::new(ADVICE_DAYS);
            let wanted = Filter { since: Some(since), only_finished: true, ..Filter::default() };
            let mut runs = history::runs(&self.pool, repo.id, &wanted, ADVICE_RUNS).await?;
            runs.reverse();
            let flakes =
                history::flakes(&self.pool, repo.id, (runs.first().map_or(since, |run| run.created_at), latest), None)
                    .await?;
            let flakes: Vec<_> = flakes.iter().map(|(run, _, flake)| (run.as_str(), flake)).collect();
            let (configurations, config) = (self.configurations_in(repo, &runs).await?, self.config(repo.id).await?);
            Ok(compute(|| advice::advise(&runs, &flakes, &configurations, &config)))
        })
        .await
    }

    async fn cached<T: Serialize + DeserializeOwned>(
        &self,
        repo: &Repo,
        kind: &str,
        work: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        // Another release may have found something else in the same history.
        let kind = format!("{kind} {}", env!("CARGO_PKG_VERSION"));
        let look_up = async || {
            let (version, json) = history::finding(&self.pool, repo.id, &kind).await?;
            Result::<_>::Ok((version, json.and_then(|json| serde_json::from_str(&json).ok())))
        };
        if let (_, Some(finding)) = look_up().await? {
            return Ok(finding);
        }
        let _turn = self.finding_turn.lock().await;
        let version = match look_up().await? {
            (_, Some(finding)) => return Ok(finding),
            (version, None) => version,
        };
        let finding = work.await?;
        if let Ok(json) = serde_json::to_string(&finding) {
            history::save_finding(&self.pool, repo.id, &kind, version, &json).await?;
        }
        Ok(finding)
    }
}
