//! Findings over a repository's history, kept until the history changes.

use super::{Service, compute, task_kinds::NameSlowCommits};
use crate::{
    model::{Configurations, Outcome, PastRun, TimeSpan},
    report::{
        flaky::{self, Flaky},
        intermittent,
        machines::{Machine, Workload},
    },
    store::{
        RepoId, Result, RunNumber, configurations, digests,
        findings::{self, FindingKey, FindingKind, Kept},
        flakes, history, plans, queue,
        repos::Repo,
        rollups::Scope,
        runs::{self, Filter},
    },
};
use chrono::{Days, NaiveDate, NaiveTime};
use serde::{Serialize, de::DeserializeOwned};
use std::{collections::HashSet, time::Duration};

pub const FLAKY_DAYS: u64 = 30;
const INTERMITTENT_RUNS: usize = 100;
pub const MACHINE_DAYS: u64 = 14;
const MACHINE_RUNS: usize = 1000;
const MOST_RUNS_IN_A_FINDING: usize = 1000;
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

impl<T> Finding<T> {
    pub(super) fn current(value: T) -> Self {
        Self {
            value,
            is_behind: false,
        }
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
            if self.calls_github_for(repo)
                && self.regression_wanting_suspects(repo).await?.is_some()
            {
                queue::add_unless_waiting(&self.pool, &NameSlowCommits { repo: repo.id }).await?;
            }
            self.flaky(repo, Recency::Exact).await?;
            self.advice(repo, None, None, Recency::Exact).await?;
            for workflow in plans::planned_workflows(&self.pool, repo.id).await? {
                self.record(repo, &workflow, Recency::Exact).await?;
            }
            self.machines(repo, Recency::Exact).await?;
        }
        Ok(())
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

    pub async fn flaky(&self, repo: &Repo, recency: Recency) -> Result<Finding<Vec<Flaky>>> {
        self.cached(repo, FindingKind::Flaky.into(), recency, async {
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

    pub async fn machines(&self, repo: &Repo, recency: Recency) -> Result<Finding<Vec<Machine>>> {
        self.cached(repo, FindingKind::Machines.into(), recency, async {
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

    pub(super) async fn cached<T: Serialize + DeserializeOwned>(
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
        let kept = findings::read(&self.pool, repo.id, key).await?;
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
        let kept = findings::read(&self.pool, repo.id, key).await?;
        if kept.history_version - kept.changes_behind >= asked_for
            && let Some(finding) = read(&kept)
        {
            return Ok(finding);
        }
        let value = work.await?;
        let json = serde_json::to_string(&value)?;
        findings::save(&self.pool, repo.id, key, kept.history_version, &json).await?;
        Ok(Finding::current(value))
    }
}
