//! Computes the state of a branch from its latest runs.

use super::BranchRun;
use crate::database::Result;
use crate::repos::Repo;
use crate::runs::Filter;
use crate::{Service, branches, history};
use indexmap::IndexMap;
use matrixlens_core::model::runs::superseding::{RUNS_UNTIL_GONE, RunResults, RunsOf, what_counts};
use matrixlens_core::model::{CommitSha, Counterparts, Outcome, PastRun, RunId, Time, Totals};
use matrixlens_core::report::Witness;

/// A workflow that has not run for this long is taken to be gone.
pub const DAYS_READ: i32 = 90;
const RUNS_READ: i64 = 500;
/// The larger limit is tried if the smaller one reaches no passing run.
const RUNS_FOR_STREAKS: [usize; 2] = [20, 200];
/// This many streaks that go back further still are followed to their start, one query each.
const LONG_STREAKS_FOLLOWED: usize = 20;

/// The latest result of each job of each of the branch's workflows.
pub struct BranchState {
    /// The newest run with a failure that still counts, else the newest.
    pub run: RunId,
    pub sha: Option<CommitSha>,
    pub totals: Totals,
    /// Red workflows come first.
    pub workflows: Vec<WorkflowState>,
}

pub struct WorkflowState {
    pub workflow: String,
    pub totals: Totals,
    /// The failures that still count.
    pub red: Vec<RedJob>,
}

pub struct RedJob {
    pub run: RunId,
    pub outcome: Outcome,
}

/// The consecutive failures of a job that is red now.
#[derive(Clone)]
pub struct Streak {
    pub first_bad: Witness,
    pub began_at: Time,
    /// `None` if no pass is among the runs that were read.
    pub last_good: Option<Witness>,
    /// The branch has earlier runs, which were not read.
    pub may_be_older: bool,
}

impl Service {
    /// Finds the streak of each of the workflow's red jobs.
    pub async fn streaks(
        &self,
        repo: &Repo,
        branch: &str,
        state: &WorkflowState,
    ) -> Result<Vec<Option<Streak>>> {
        if state.red.is_empty() {
            return Ok(Vec::new());
        }
        let outcomes: Vec<Outcome> = state.red.iter().map(|job| job.outcome.clone()).collect();
        let counterparts = Counterparts::of(&outcomes);
        let mut streaks = Vec::new();
        for limit in RUNS_FOR_STREAKS {
            let runs = history::runs(
                &self.pool,
                repo.id,
                &Filter::baseline(branch, &state.workflow),
                limit,
            )
            .await?;
            streaks = vec![None; outcomes.len()];
            for run in &runs {
                for (outcome, index) in run.outcomes().zip(counterparts.pair(&run.digest.outcomes))
                {
                    if let Some(index) = index {
                        extend_streak(&mut streaks[index], run, outcome);
                    }
                }
            }
            if !history::is_cut_short(&runs, limit)
                || streaks
                    .iter()
                    .flatten()
                    .all(|streak| streak.last_good.is_some())
            {
                return Ok(streaks);
            }
        }
        for streak in streaks.iter_mut().flatten() {
            streak.may_be_older = streak.last_good.is_none();
        }
        let long = streaks.iter_mut().zip(&outcomes);
        let long = long.filter(|(streak, _)| streak.as_ref().is_some_and(|one| one.may_be_older));
        for (streak, outcome) in long.take(LONG_STREAKS_FOLLOWED) {
            let whole = self
                .long_streak(repo, branch, &state.workflow, outcome)
                .await?;
            let began_at = streak.as_ref().map(|known| known.began_at);
            if whole
                .as_ref()
                .is_some_and(|whole| Some(whole.began_at) <= began_at)
            {
                *streak = whole;
            }
        }
        Ok(streaks)
    }

    async fn long_streak(
        &self,
        repo: &Repo,
        branch: &str,
        workflow: &str,
        outcome: &Outcome,
    ) -> Result<Option<Streak>> {
        let start =
            branches::start_of_streak(&self.pool, repo.id, branch, workflow, outcome.key_hash);
        let Some(start) = start.await? else {
            return Ok(None);
        };
        let numbers = Vec::from_iter(start.last_good.into_iter().chain([start.first_bad]));
        let runs = history::numbered(&self.pool, repo.id, &numbers).await?;
        Ok(runs.first().map(|first_bad| Streak {
            first_bad: Witness::of(first_bad),
            began_at: first_bad.created_at,
            last_good: runs.get(1).map(Witness::of),
            may_be_older: false,
        }))
    }

    /// `None` until a run of the branch has a result.
    pub async fn compute_branch_state(
        &self,
        repo: &Repo,
        branch: &str,
        workflow: Option<&str>,
    ) -> Result<Option<BranchState>> {
        let runs = branches::runs_with_results(
            &self.pool, repo.id, branch, workflow, DAYS_READ, RUNS_READ,
        )
        .await?;
        let mut by_workflow: IndexMap<&str, Vec<&BranchRun>> = IndexMap::new();
        for run in runs
            .iter()
            .filter(|run| !run.is_one_off || run.sha == runs[0].sha)
        {
            by_workflow.entry(&run.workflow).or_default().push(run);
        }
        let mut counted = Vec::new();
        let mut workflows = Vec::new();
        for (workflow, runs) in &by_workflow {
            if !runs.iter().any(|run| is_settled(run)) {
                continue;
            }
            let mut state = WorkflowState {
                workflow: workflow.to_string(),
                totals: Totals::default(),
                red: Vec::new(),
            };
            for mut one in self.count(repo, runs_that_may_count(runs)).await? {
                state.totals.add_counts(&one.totals);
                state.red.append(&mut one.red);
                counted.push(one);
            }
            workflows.push(state);
        }
        workflows.sort_by_key(|state| !state.totals.is_red());
        let mut totals = Totals::default();
        counted
            .iter()
            .for_each(|one| totals.add_counts(&one.totals));
        let shown = counted
            .iter()
            .max_by_key(|one| (one.totals.is_red(), one.run.created_at));
        Ok(shown.map(|CountedRun { run, .. }| BranchState {
            run: run.id.clone(),
            sha: run.sha.clone(),
            totals,
            workflows,
        }))
    }

    /// `runs` must belong to one workflow, newest first.
    async fn count<'a>(&self, repo: &Repo, runs: &[&'a BranchRun]) -> Result<Vec<CountedRun<'a>>> {
        let numbers: Vec<_> = runs.iter().map(|run| run.number).collect();
        let digested = history::numbered(&self.pool, repo.id, &numbers).await?;
        let (runs, results): (Vec<&BranchRun>, Vec<RunResults>) = digested
            .iter()
            .filter_map(|past| {
                let run = runs.iter().find(|run| run.id == past.id)?;
                let failed_itself = run.totals.failed_runs > 0;
                Some((
                    run,
                    RunResults {
                        outcomes: &past.digest.outcomes,
                        finished: run.finished,
                        failed_itself,
                        sha: past.sha.as_ref(),
                        is_child: past.child,
                        ..RunResults::default()
                    },
                ))
            })
            .unzip();
        let mut counted = Vec::new();
        for ((run, results), counting) in runs
            .into_iter()
            .zip(&results)
            .zip(what_counts(&results, RunsOf::Branch))
        {
            let mut totals = Totals {
                failed_runs: counting.failed_itself.into(),
                ..Totals::default()
            };
            let mut red = Vec::new();
            for (outcome, counts) in results.outcomes.iter().zip(counting.jobs) {
                if counts && outcome.status.is_result() {
                    totals.count(outcome);
                    red.extend(outcome.broke().map(|_| RedJob {
                        run: run.id.clone(),
                        outcome: outcome.clone(),
                    }));
                }
            }
            counted.push(CountedRun { run, totals, red });
        }
        Ok(counted)
    }
}

struct CountedRun<'a> {
    run: &'a BranchRun,
    /// Counts only the results that no later run has replaced.
    totals: Totals,
    red: Vec<RedJob>,
}

/// Extends a streak backwards by the job's result in the next older run.
fn extend_streak(streak: &mut Option<Streak>, run: &PastRun, outcome: &Outcome) {
    match streak {
        Some(Streak {
            last_good: Some(_), ..
        }) => {}
        Some(streak) if outcome.passed() => streak.last_good = Some(Witness::of(run)),
        _ if outcome.status.is_failure() => {
            *streak = Some(Streak {
                first_bad: Witness::of(run),
                began_at: run.created_at,
                last_good: None,
                may_be_older: false,
            });
        }
        _ => {}
    }
}

/// Whether the run is red, or is green and complete.
fn is_settled(run: &BranchRun) -> bool {
    let is_complete =
        run.finished && !run.was_cancelled && run.totals.pending + run.totals.cancelled == 0;
    is_complete || run.totals.is_red()
}

/// Leaves out runs that are clearly replaced, so that their digests need not be read.
fn runs_that_may_count<'s, 'a>(runs: &'s [&'a BranchRun]) -> &'s [&'a BranchRun] {
    let results = |run: &BranchRun| run.totals.decided() + run.totals.allowed_failures;
    let largest = runs
        .iter()
        .map(|run| results(run))
        .max()
        .unwrap_or_default();
    let is_whole = |run: &BranchRun| {
        run.finished && results(run) == run.totals.jobs && 2 * results(run) >= largest
    };
    let mut whole = runs.iter().enumerate().filter(|(_, run)| is_whole(run));
    whole
        .nth(RUNS_UNTIL_GONE - 1)
        .map_or(runs, |(position, _)| &runs[..=position])
}
