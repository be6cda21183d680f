//! A run as the analyses see it.

use super::tests_in_errors;
use crate::model::runs::clock::span_of_each_attempt;
use crate::model::runs::superseding::{Counting, RunResults};
use crate::model::{
    Config, Counted, Digest, Document, Job, Moment, Origin, Outcome, PastRun, Run, RunClock,
    Status, Target, TestedCode, Totals, count_once,
};

/// A run with each job counted once and the config applied.
#[derive(Clone, Debug, Default)]
pub struct Matrix {
    pub run: Run,
    pub jobs: Vec<Counted>,
    pub digest: Digest,
    /// The run failed, though no job did.
    pub failed_itself: bool,
    /// The version of the stored run when its jobs were read.
    pub version: Option<i64>,
    /// Whether the run tested a merge with a base branch that its pull request no longer has.
    pub is_for_another_base: bool,
    /// Whether some jobs were removed because later runs replace them.
    pub is_trimmed: bool,
    /// The commit's other jobs: those in the workflow's other runs, and those removed from this
    /// run.
    pub jobs_elsewhere: Vec<Outcome>,
}

impl Matrix {
    pub fn new(Document { run, jobs }: Document, config: &Config) -> Self {
        let ignored_job_failed = jobs.iter().any(|job| {
            let is_its_failure = job.status().is_failure() && job.attempt() == run.attempt();
            is_its_failure && job.origin != Origin::Untrusted && config.ignores_job(&job.name)
        });
        let mut jobs = count_once(jobs, config);
        for Counted { job, earlier, .. } in &mut jobs {
            earlier.iter_mut().for_each(tests_in_errors::link);
            tests_in_errors::link(job);
            if run.continued_past(job) {
                job.allow_failure = Some(true);
            }
        }
        let job_failed =
            ignored_job_failed || jobs.iter().any(|counted| counted.job.is_red_in_ci());
        let mut digest = Digest::of(&run, &jobs, config);
        if end_gates_like_the_rest(&mut jobs, &digest) {
            digest = Digest::of(&run, &jobs, config);
        }
        Self {
            digest,
            failed_itself: run.conclusion.is_some_and(Status::is_failure) && !job_failed,
            run,
            jobs,
            ..Self::default()
        }
    }

    pub fn needs_aiming_at(&self, target: &Target) -> bool {
        target.has_head(self.run.sha.as_ref()) && self.run.is_for_another_base(target)
    }

    /// Makes a run of a pull request's head be judged against the pull request's current base
    /// branch.
    pub fn aim_at(&mut self, target: &Target) {
        if self.needs_aiming_at(target) {
            let run = &mut self.run;
            self.is_for_another_base = run.may_test_a_merge() && !run.has_unknown_base();
            run.base_branch = target.base_branch.clone();
            run.base_sha = None;
        }
    }

    pub fn totals(&self) -> Totals {
        Totals {
            failed_runs: self.failed_itself.into(),
            ..Totals::of(self.latest())
        }
    }

    pub fn results<'a>(&'a self, code: Option<&'a TestedCode>) -> RunResults<'a> {
        RunResults {
            outcomes: &self.digest.outcomes,
            finished: self.run.finished,
            failed_itself: self.failed_itself,
            sha: self.run.sha.as_ref(),
            code,
            is_child: self.run.child,
            has_unknown_base: self.run.has_unknown_base(),
        }
    }

    /// Drops what other runs have replaced.
    pub fn keep(&mut self, counting: &Counting) {
        self.is_trimmed = counting.jobs.contains(&false);
        let mut counts = counting.jobs.iter();
        self.jobs.retain(|_| counts.next() == Some(&true));
        let mut counts = counting.jobs.iter();
        self.digest
            .outcomes
            .retain(|_| counts.next() == Some(&true));
        self.failed_itself = counting.failed_itself;
    }

    /// The run as later runs will see it, as far as its machines are concerned.
    pub fn as_past(&self, began: Moment) -> PastRun {
        PastRun {
            id: self.run.id.clone(),
            sha: self.run.sha.clone(),
            pr: self.run.pr,
            created_at: began.created_at,
            arrival: began.arrival,
            digest: self.digest.clone().into(),
            ..PastRun::default()
        }
    }

    pub fn outcomes(&self) -> std::slice::Iter<'_, Outcome> {
        self.digest.outcomes.iter()
    }

    pub fn latest(&self) -> impl Iterator<Item = &Job> + Clone {
        self.jobs.iter().map(|counted| &counted.job)
    }

    /// The attempt that took longest, which after a retry of a few jobs is seldom the latest.
    pub fn main_attempt(&self) -> Option<i32> {
        let spans = self.latest().filter_map(|job| Some((job, job.span()?)));
        let attempts = span_of_each_attempt(spans).into_iter();
        attempts
            .filter_map(|(attempt, span)| Some((span.end - span.start, attempt?)))
            .max()
            .map(|(_, attempt)| attempt)
            .or_else(|| self.latest().map(Job::attempt).max())
    }

    pub fn wall_seconds(&self) -> Option<f64> {
        RunClock::of(&self.jobs).wall_seconds()
    }
}

/// A gate that failed only because the other jobs were cancelled or skipped is not a failure, so it
/// takes their status. Returns whether any gate was changed.
fn end_gates_like_the_rest(jobs: &mut [Counted], digest: &Digest) -> bool {
    let outcomes = &digest.outcomes;
    let only_follows = |one: &Outcome| {
        one.failure
            .as_ref()
            .is_some_and(|failed| failed.only_follows)
    };
    if !outcomes.iter().any(only_follows) || outcomes.iter().any(|one| one.broke().is_some()) {
        return false;
    }
    let others = outcomes.iter().filter(|one| one.gate.is_none());
    let status = if others.clone().any(|one| one.status == Status::Cancelled) {
        Status::Cancelled
    } else if others.clone().all(|one| one.status == Status::Skipped) {
        Status::Skipped
    } else {
        return false;
    };
    for (counted, outcome) in jobs.iter_mut().zip(outcomes) {
        if only_follows(outcome) {
            counted.job.status = Some(status);
        }
    }
    true
}

#[cfg(test)]
mod tests {
    use crate::model::Job;
    use crate::report::examples::{between, matrix};

    #[test]
    fn a_short_retry_is_not_the_main_attempt() {
        let retry = Job {
            attempt: Some(2),
            ..between("b", 50, 55)
        };
        let matrix = matrix([between("a", 0, 20), retry]);

        assert_eq!(matrix.main_attempt(), Some(1));
    }
}
