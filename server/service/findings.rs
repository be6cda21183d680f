//! Findings over a repository's history, kept until the history changes.

use super::{Service, compute};
use crate::{
    model::{
        Configurations, Outcome, PastRun, TimeSpan,
        rollup::{DatedRollup, Rollup, RollupSum},
    },
    report::{
        advice::{self, Advice},
        flaky::{self, Flaky},
        intermittent,
        machines::{Machine, Workload},
        regressions::{self, Regression},
    },
    store::{
        RepoId, Result, RunNumber, configurations, digests,
        findings::{self, FindingKind, Kept},
        flakes, history,
        repos::Repo,
        rollups::{self, Grain, Scope},
        runs::{self, Filter},
    },
};
use chrono::{Days, NaiveDate, NaiveTime};
use serde::{Serialize, de::DeserializeOwned};
use std::{collections::HashSet, time::Duration};

pub const FLAKY_DAYS: u64 = 30;
const INTERMITTENT_RUNS: usize = 100;
const REGRESSION_RUNS: usize = 300;
pub const MACHINE_DAYS: u64 = 14;
const MACHINE_RUNS: usize = 1000;
const ADVICE_DAYS: u64 = 90;
const ADVICE_RUNS: usize = 1000;
/// With this many runs waiting for their digest, each finding would be out of date before it was
/// saved.
const BACKLOG: usize = 20;
/// Runs with pending jobs don't void the findings, and some never end.
const FINDINGS_LAST: Duration = Duration::from_secs(600);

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

/// The roll-ups of the days that end with the latest run.
pub struct Period {
    pub first: NaiveDate,
    pub last: NaiveDate,
    pub grain: Grain,
    pub rollups: Vec<DatedRollup>,
}

impl Period {
    pub fn total(self) -> Rollup {
        let mut sum = RollupSum::default();
        for DatedRollup { rollup, .. } in self.rollups {
            sum.add(Rollup {
                sampled_ends: Vec::new(),
                ..rollup
            });
        }
        sum.finish()
    }
}

impl Service {
    /// Works out ahead of time what the next reader would otherwise wait for.
    pub async fn refresh_findings(&self, repo: &Repo) -> Result<()> {
        self.roll_up(repo).await?;
        findings::void_if_older_than(&self.pool, repo.id, FINDINGS_LAST).await?;
        if digests::stale(&self.pool, repo.id, None, BACKLOG)
            .await?
            .len()
            < BACKLOG
        {
            self.regressions(repo, Recency::Exact).await?;
            self.flaky(repo, Recency::Exact).await?;
            self.advice(repo, Recency::Exact).await?;
            self.machines(repo, Recency::Exact).await?;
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

    /// Newest first.
    pub async fn regressions(
        &self,
        repo: &Repo,
        recency: Recency,
    ) -> Result<Finding<Vec<Regression>>> {
        self.cached(repo, FindingKind::Regressions, recency, async {
            let mut found = Vec::new();
            for workflow in history::workflows(&self.pool, repo.id, &repo.default_branch).await? {
                let wanted = Filter::baseline(&repo.default_branch, &workflow);
                let mut runs = history::runs(&self.pool, repo.id, &wanted, REGRESSION_RUNS).await?;
                runs.reverse();
                let configurations = self.configurations_in(repo.id, &runs).await?;
                found.extend(compute(|| regressions::find(&runs, &configurations)));
            }
            found.sort_by_key(|regression| std::cmp::Reverse(regression.created_at));
            Ok(found)
        })
        .await
    }

    pub async fn flaky(&self, repo: &Repo, recency: Recency) -> Result<Finding<Vec<Flaky>>> {
        self.cached(repo, FindingKind::Flaky, recency, async {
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
                let found = compute(|| intermittent::find(&runs)).into_iter();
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

    pub async fn advice(&self, repo: &Repo, recency: Recency) -> Result<Finding<Advice>> {
        self.cached(repo, FindingKind::Advice, recency, async {
            let latest = runs::latest_time(&self.pool, repo.id).await?;
            let since = latest - Days::new(ADVICE_DAYS);
            let wanted = Filter {
                since: Some(since),
                only_finished: true,
                ..Filter::default()
            };
            let mut runs = history::runs(&self.pool, repo.id, &wanted, ADVICE_RUNS).await?;
            runs.reverse();
            let start = runs.first().map_or(since, |run| run.created_at);
            let flakes =
                flakes::during(&self.pool, repo.id, TimeSpan { start, end: latest }, None).await?;
            let configurations = self.configurations_in(repo.id, &runs).await?;
            let config = self.config(repo.id).await?;
            Ok(compute(|| {
                advice::advise(&runs, &flakes, &configurations, &config)
            }))
        })
        .await
    }

    pub async fn machines(&self, repo: &Repo, recency: Recency) -> Result<Finding<Vec<Machine>>> {
        self.cached(repo, FindingKind::Machines, recency, async {
            let since = runs::latest_time(&self.pool, repo.id).await? - Days::new(MACHINE_DAYS);
            let lately = Filter {
                since: Some(since),
                ..Filter::default()
            };
            let runs = history::runs(&self.pool, repo.id, &lately, MACHINE_RUNS).await?;
            let workload = compute(|| Workload::of(&runs));
            let naming = workload.runs_that_name_machines().into_iter();
            let naming: Vec<_> = naming
                .map(|position| RunNumber(runs[position].arrival))
                .collect();
            let names = runs::machine_names(&self.pool, repo.id, &naming).await?;
            Ok(compute(|| workload.machines(&names)))
        })
        .await
    }

    async fn cached<T: Serialize + DeserializeOwned>(
        &self,
        repo: &Repo,
        kind: FindingKind,
        recency: Recency,
        work: impl Future<Output = Result<T>>,
    ) -> Result<Finding<T>> {
        let read = |kept: &Kept| {
            Some(Finding {
                value: serde_json::from_str(kept.json.as_ref()?).ok()?,
                is_behind: kept.changes_behind > 0,
            })
        };
        let kept = findings::read(&self.pool, repo.id, kind).await?;
        let will_do = kept.changes_behind == 0
            || (recency == Recency::WithoutLongWait
                && kept.changes_behind <= MOST_CHANGES_BEHIND
                && history::count_jobs(&self.pool, repo.id, ADVICE_RUNS).await? > QUICK_JOBS);
        if will_do && let Some(finding) = read(&kept) {
            return Ok(finding);
        }
        let _turn = self.finding_turns.take(repo.id).await;
        // Whoever had the turn before may have made one that is as new as we asked for.
        let asked_for = kept.history_version;
        let kept = findings::read(&self.pool, repo.id, kind).await?;
        if kept.history_version - kept.changes_behind >= asked_for
            && let Some(finding) = read(&kept)
        {
            return Ok(finding);
        }
        let value = work.await?;
        let json = serde_json::to_string(&value)?;
        findings::save(&self.pool, repo.id, kind, kept.history_version, &json).await?;
        Ok(Finding {
            value,
            is_behind: false,
        })
    }
}
