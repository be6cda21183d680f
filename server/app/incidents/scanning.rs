//! Reads the changed part of the default branch, and groups its failures by cause.

use crate::branches::state::DAYS_READ;
use crate::branches::{self, BranchWorkflow};
use crate::database::Result;
use crate::flakiness::flakes;
use crate::repos::Repo;
use crate::runs::{self, Filter, Order, Position};
use crate::tests::lists;
use crate::{Service, compute, history};
use chrono::{TimeDelta, Utc};
use matrixlens_core::model::{Digest, PastRun, RunNumber, TestLists, Time, TimeSpan};
use matrixlens_core::report::flakiness::bad_machines::{BadMachines, MIN_CHANGES};
use matrixlens_core::report::incidents::{RUNS_REMEMBERED, Streak, StreakGroup, Tracker};

const RUNS_AT_A_TIME: usize = 50;
const FLAKES_REMEMBERED: TimeDelta = TimeDelta::days(30);

/// A machine's failures since a time are judged together with its work of this long before.
const MACHINES_REMEMBERED: TimeDelta = TimeDelta::days(14);
const RUNS_READ_FOR_MACHINES: usize = 20_000;

impl Service {
    /// Runners that live for one job never fail twice, and then no run is read.
    pub async fn bad_machines(&self, repo: &Repo, since: Time) -> Result<BadMachines> {
        let since = since - MACHINES_REMEMBERED;
        let has_candidates = history::any_machine_failed(&self.pool, repo.id, since, MIN_CHANGES);
        if !has_candidates.await? {
            return Ok(BadMachines::default());
        }
        let lately = Filter {
            since: Some(since),
            ..Filter::default()
        };
        let runs = history::runs(&self.pool, repo.id, &lately, RUNS_READ_FOR_MACHINES).await?;
        Ok(compute(|| BadMachines::find(&runs)))
    }

    /// Finds the groups that last at least until `since`. `known` holds the streaks of the stored
    /// incidents that last that long.
    pub async fn groups(
        &self,
        repo: &Repo,
        since: Time,
        known: &[&Streak],
        bad_machines: &BadMachines,
    ) -> Result<Vec<StreakGroup>> {
        let mut workflows = branches::workflows(&self.pool, repo.id, &repo.default_branch).await?;
        let latest = Filter {
            branch: Some(&repo.default_branch),
            only_baseline: true,
            before: Some(Position::just_after(Utc::now())),
            ..Filter::default()
        };
        let latest = history::runs(&self.pool, repo.id, &latest, 1).await?.pop();
        for streak in known {
            // Keep a workflow whose runs retention has deleted.
            if workflows
                .iter()
                .all(|workflow| workflow.key != streak.workflow)
            {
                workflows.push(BranchWorkflow {
                    key: streak.workflow.clone(),
                    last_ran_at: streak.last_bad.at.created_at,
                });
            }
        }
        let mut streaks = Vec::new();
        for workflow in &workflows {
            let its_own: Vec<&Streak> = known
                .iter()
                .copied()
                .filter(|streak| streak.workflow == workflow.key)
                .collect();
            if workflow.last_ran_at >= since || !its_own.is_empty() {
                let is_gone_by = |run: &&PastRun| {
                    run.created_at - workflow.last_ran_at > TimeDelta::days(DAYS_READ.into())
                };
                let gone_by = latest.as_ref().filter(is_gone_by);
                streaks.extend(
                    self.scan_workflow(repo, &workflow.key, since, &its_own, gone_by, bad_machines)
                        .await?,
                );
            }
        }
        let mut found = compute(|| StreakGroup::find(streaks));
        found.retain(|group| group.end().is_none_or(|end| end.at.at.created_at >= since));
        Ok(found)
    }

    /// `gone_by` is a run that shows that the workflow is gone.
    async fn scan_workflow(
        &self,
        repo: &Repo,
        workflow: &str,
        since: Time,
        known: &[&Streak],
        gone_by: Option<&PastRun>,
        bad_machines: &BadMachines,
    ) -> Result<Vec<Streak>> {
        let on_the_branch = Filter::baseline(&repo.default_branch, workflow);
        let first_changed = Position {
            created_at: since,
            run: RunNumber(0),
        };
        let earlier = Filter {
            before: Some(first_changed),
            ..on_the_branch
        };
        let earlier = runs::list(&self.pool, repo, &earlier, RUNS_REMEMBERED).await?;
        let start = earlier.last().map_or(first_changed, |run| run.position());
        let lately = TimeSpan {
            start: start.created_at - FLAKES_REMEMBERED,
            end: Utc::now() + FLAKES_REMEMBERED,
        };
        let flakes = flakes::of_own_code(&self.pool, repo.id, lately, None).await?;

        let mut tracker = Tracker::new(workflow, &flakes, bad_machines);
        let mut test_lists = TestLists::default();
        let mut over = Vec::new();
        let start_moment = start.moment();
        for &streak in known
            .iter()
            .filter(|streak| streak.first_bad.at < start_moment)
        {
            if streak
                .end
                .as_ref()
                .is_some_and(|end| end.at.at < start_moment)
            {
                over.push(streak.clone());
            } else {
                tracker.resume(streak);
            }
        }
        let mut after = Position {
            run: RunNumber(start.run.0 - 1),
            ..start
        };
        loop {
            let next = Filter {
                after: Some(after),
                order: Order::OldestFirst,
                ..on_the_branch
            };
            let runs = history::runs(&self.pool, repo.id, &next, RUNS_AT_A_TIME).await?;
            let Some(newest) = runs.first() else { break };
            after = Position::of(newest);
            let digests: Vec<&Digest> = runs.iter().map(|run| &*run.digest).collect();
            let mut db = self.pool.acquire().await?;
            lists::read_for_failures(&mut db, repo.id, &digests, &digests, &mut test_lists).await?;
            compute(|| {
                runs.iter()
                    .rev()
                    .for_each(|run| tracker.add(run, &test_lists))
            });
        }
        if let Some(run) = gone_by {
            tracker.retire(run);
        }
        over.extend(tracker.finish());
        Ok(over)
    }
}
