//! The results that a run's failed jobs had in other runs.

use crate::model::{Counterparts, Outcome, PastRun, ShardGroup};
use crate::report::Matrix;
use crate::report::failure_history::JobResult;
use std::collections::HashMap;

/// Of jobs that cannot be told apart, only this many are compared with history.
const MAX_TWINS: usize = 100;
/// With fewer tags, as for `build (linux)`, two workflows' jobs may be alike by chance.
const DISTINCTIVE_TAGS: usize = 3;

/// For each failed job of a run, its results in the order of the other runs.
pub struct PastResults<'a> {
    /// The position of each job's results. The failed shards of one job share theirs.
    slots: Vec<usize>,
    results: Vec<Vec<JobResult<'a>>>,
}

impl<'a> PastResults<'a> {
    /// Looks in those of `runs` that are of the same workflow.
    pub fn of(matrix: &Matrix, runs: impl IntoIterator<Item = &'a PastRun>) -> Self {
        let own = runs.into_iter().filter(|run| is_same_workflow(matrix, run));
        Self::collect(matrix, own, &Counterparts::of(&matrix.digest.outcomes))
    }

    /// Looks in those of `runs` that are of other workflows, and keeps the results that are surely
    /// of the same job.
    pub fn in_other_workflows(matrix: &Matrix, runs: &'a [PastRun]) -> Self {
        let outcomes = &matrix.digest.outcomes;
        let counterparts = Counterparts::across_workflows(outcomes);
        let others = runs.iter().filter(|run| !is_same_workflow(matrix, run));
        let mut found = Self::collect(matrix, others.clone(), &counterparts);
        let alike: Vec<&PastRun> = others
            .filter(|run| shares_most_jobs(outcomes, run, &counterparts))
            .collect();
        for ((past_results, ours), job) in
            found.results.iter_mut().zip(outcomes).zip(matrix.latest())
        {
            past_results.retain(
                |JobResult {
                     run,
                     outcomes: theirs,
                 }| {
                    let runners = matrix.digest.runner(ours).zip(run.digest.runner(theirs[0]));
                    let is_surely_it = job.tags.only(|name| name != crate::model::RUNNER).count()
                        >= DISTINCTIVE_TAGS
                        || alike.iter().any(|other| std::ptr::eq(*other, *run));
                    (is_surely_it && runners.is_none_or(|(ours, theirs)| ours == theirs))
                        || theirs.iter().any(|theirs| has_same_error(ours, theirs))
                },
            );
        }
        found
    }

    fn collect(
        matrix: &Matrix,
        runs: impl Iterator<Item = &'a PastRun>,
        counterparts: &Counterparts,
    ) -> Self {
        let ours = &matrix.digest.outcomes;
        let mut by_shards: HashMap<ShardGroup, usize> = HashMap::new();
        let mut slot = |(index, outcome): (usize, &Outcome)| {
            // Without an error to compare, another shard's failure says nothing about this one's.
            let symptom = outcome.broke().map(|attempt| &attempt.symptom);
            let can_be_sought = symptom.is_some_and(|one| one.is_known() && !one.infrastructure);
            match outcome.shards {
                Some(shards) if can_be_sought => *by_shards.entry(shards).or_insert(index),
                _ => index,
            }
        };
        let slots: Vec<usize> = ours.iter().enumerate().map(&mut slot).collect();
        let mut results: Vec<Vec<JobResult>> = vec![Vec::new(); ours.len()];
        for run in runs {
            for theirs in run.outcomes() {
                let twins = counterparts.find(theirs).iter().take(MAX_TWINS);
                let of_shards = theirs.shards.and_then(|shards| by_shards.get(&shards));
                let wanted = twins.map(|&index| &slots[index]).chain(of_shards);
                for &slot in wanted.filter(|&&slot| ours[slot].failure.is_some()) {
                    add(&mut results[slot], run, theirs);
                }
            }
        }
        for (results, ours) in results.iter_mut().zip(ours) {
            let is_usable = |theirs: &&Outcome| is_usable_evidence(theirs, ours);
            results.retain(|result| result.outcomes.iter().any(is_usable));
        }
        Self { slots, results }
    }

    pub fn of_job(&self, index: usize) -> &[JobResult<'a>] {
        &self.results[self.slots[index]]
    }
}

fn add<'a>(results: &mut Vec<JobResult<'a>>, run: &'a PastRun, outcome: &'a Outcome) {
    match results.last_mut() {
        Some(last) if std::ptr::eq(last.run, run) => {
            if !last
                .outcomes
                .last()
                .is_some_and(|known| std::ptr::eq(*known, outcome))
            {
                last.outcomes.push(outcome);
            }
        }
        _ => results.push(JobResult {
            run,
            outcomes: vec![outcome],
        }),
    }
}

fn is_same_workflow(matrix: &Matrix, run: &PastRun) -> bool {
    run.workflow.as_deref().unwrap_or_default() == matrix.run.workflow()
}

/// Ignore gate failures. Ignore infrastructure failures too, unless this job has the same error.
fn is_usable_evidence(theirs: &Outcome, ours: &Outcome) -> bool {
    match &theirs.failure {
        None => theirs.passed(),
        Some(failure) if failure.only_follows => false,
        Some(failure) => !failure.symptom.infrastructure || has_same_error(ours, theirs),
    }
}

fn has_same_error(ours: &Outcome, theirs: &Outcome) -> bool {
    let failures = ours.failure.as_ref().zip(theirs.failure.as_ref());
    failures.is_some_and(|(ours, theirs)| ours.has_the_error_of(theirs))
}

/// Whether the runs share more than one job, and at least half of the smaller run's jobs.
fn shares_most_jobs(ours: &[Outcome], run: &PastRun, counterparts: &Counterparts) -> bool {
    let theirs = &run.digest.outcomes;
    let shared = theirs
        .iter()
        .filter(|outcome| !counterparts.find(outcome).is_empty())
        .count();
    shared > 1 && 2 * shared >= ours.len().min(theirs.len())
}

/// How many of the failed jobs have no result in `runs`, in any workflow.
pub fn without_result(matrix: &Matrix, runs: &[PastRun]) -> usize {
    let own = PastResults::of(matrix, runs);
    let others = PastResults::in_other_workflows(matrix, runs);
    broken(matrix)
        .filter(|&index| own.of_job(index).is_empty() && others.of_job(index).is_empty())
        .count()
}

/// How many of the failed jobs did not pass in any of `runs`.
pub fn without_pass(matrix: &Matrix, runs: &[PastRun]) -> usize {
    let past_results = PastResults::of(matrix, runs);
    broken(matrix)
        .filter(|&index| {
            !past_results
                .of_job(index)
                .iter()
                .any(|one| !one.has_failed())
        })
        .count()
}

fn broken(matrix: &Matrix) -> impl Iterator<Item = usize> {
    let outcomes = matrix.outcomes().enumerate();
    outcomes
        .filter(|(_, outcome)| outcome.broke().is_some())
        .map(|(index, _)| index)
}
