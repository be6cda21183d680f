//! The results that a run's failed jobs had in other runs.

use crate::model::{Counterparts, Outcome, PastRun};
use crate::report::Matrix;

/// Of jobs that cannot be told apart, only this many are compared with history.
const MAX_TWINS: usize = 100;
/// With fewer tags, as for `build (linux)`, two workflows' jobs may be alike by chance.
const DISTINCTIVE_TAGS: usize = 3;

/// A job's result in one other run. It has several outcomes only if jobs cannot be told apart.
#[derive(Clone)]
pub struct PastResult<'a> {
    pub run: &'a PastRun,
    pub outcomes: Vec<&'a Outcome>,
}

impl PastResult<'_> {
    pub fn passed(&self) -> bool {
        self.outcomes.iter().any(|outcome| outcome.passed())
    }
}

/// For each failed job of a run, its results in the order of the other runs.
pub struct PastResults<'a>(Vec<Vec<PastResult<'a>>>);

impl<'a> PastResults<'a> {
    /// Looks in those of `runs` that are of the same workflow.
    pub fn of(matrix: &Matrix, runs: &'a [PastRun]) -> Self {
        let own = runs.iter().filter(|run| is_same_workflow(matrix, run));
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
        for ((past_results, ours), job) in found.0.iter_mut().zip(outcomes).zip(matrix.latest()) {
            past_results.retain(
                |PastResult {
                     run,
                     outcomes: theirs,
                 }| {
                    let runners = matrix.digest.runner(ours).zip(run.digest.runner(theirs[0]));
                    let is_surely_it = job.tags.only(|name| name != crate::model::RUNNER).count()
                        >= DISTINCTIVE_TAGS
                        || alike.iter().any(|other| std::ptr::eq(*other, *run));
                    (is_surely_it && runners.is_none_or(|(ours, theirs)| ours == theirs))
                        || has_same_error(ours, theirs[0])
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
        let mut found: Vec<Vec<PastResult>> = vec![Vec::new(); ours.len()];
        for run in runs {
            for theirs in run.outcomes().filter(|theirs| theirs.status.is_result()) {
                let twins = counterparts.find(theirs).iter().take(MAX_TWINS);
                for &index in twins.filter(|&&index| is_usable_evidence(theirs, &ours[index])) {
                    match found[index].last_mut() {
                        Some(last) if std::ptr::eq(last.run, run) => last.outcomes.push(theirs),
                        _ => found[index].push(PastResult {
                            run,
                            outcomes: vec![theirs],
                        }),
                    }
                }
            }
        }
        Self(found)
    }

    pub fn of_job(&self, index: usize) -> &[PastResult<'a>] {
        &self.0[index]
    }
}

fn is_same_workflow(matrix: &Matrix, run: &PastRun) -> bool {
    run.workflow.as_deref().unwrap_or_default() == matrix.run.workflow()
}

/// Ignore gate failures. Ignore infrastructure failures too, unless this job has the same error.
fn is_usable_evidence(theirs: &Outcome, ours: &Outcome) -> bool {
    let is_usable = match &theirs.failure {
        None => true,
        Some(failure) if failure.only_follows => false,
        Some(failure) => !failure.symptom.infrastructure || has_same_error(ours, theirs),
    };
    ours.failure.is_some() && is_usable
}

fn has_same_error(ours: &Outcome, theirs: &Outcome) -> bool {
    let failures = ours.failure.as_ref().zip(theirs.failure.as_ref());
    failures.is_some_and(|(ours, theirs)| {
        ours.symptom.compare(&theirs.symptom) == crate::model::Likeness::Same
    })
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
        .filter(|&index| !past_results.of_job(index).iter().any(PastResult::passed))
        .count()
}

fn broken(matrix: &Matrix) -> impl Iterator<Item = usize> {
    let outcomes = matrix.outcomes().enumerate();
    outcomes
        .filter(|(_, outcome)| outcome.broke().is_some())
        .map(|(index, _)| index)
}
