//! A run as the analyses see it.

use super::tests_in_errors;
use crate::model::runs::superseding::{Counting, RunResults};
use crate::model::{
    Config, Counted, Digest, Document, Job, Moment, Origin, Outcome, PastRun, Run, Status, Target,
    TestedCode, TimeSpan, Totals, count_once, seconds_between,
};
use std::collections::BTreeMap;

const UNSEEN_ATTEMPT: i32 = 0;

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

    /// Makes a run of a pull request's head be judged against the pull request's current base
    /// branch.
    pub fn aim_at(&mut self, target: &Target) {
        let run = &mut self.run;
        if target.has_head(run.sha.as_ref()) && run.is_for_another_base(target) {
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

    /// For each attempt, the first start and the last end of its jobs that still count.
    fn attempts(&self) -> BTreeMap<i32, TimeSpan> {
        let mut attempts = BTreeMap::new();
        for job in self.latest() {
            let Some(span) = job.span() else { continue };
            // A job that was queued after it ended is the forge's copy from an attempt that we
            // never saw.
            let is_copy =
                job.attempt() > 1 && job.queued_at.is_some_and(|queued| queued > span.end);
            let attempt = if is_copy {
                UNSEEN_ATTEMPT
            } else {
                job.attempt()
            };
            let whole = attempts.entry(attempt).or_insert(span);
            *whole = span.covering(*whole);
        }
        attempts
    }

    /// The attempt that took longest, which after a retry of a few jobs is seldom the latest.
    pub fn main_attempt(&self) -> Option<i32> {
        let longest = self
            .attempts()
            .into_iter()
            .filter(|(attempt, _)| *attempt != UNSEEN_ATTEMPT)
            .max_by_key(|(_, span)| span.end - span.start);
        longest
            .map(|(attempt, _)| attempt)
            .or_else(|| self.latest().map(Job::attempt).max())
    }

    /// From the first start to the last end, without the wait between attempts.
    pub fn wall_seconds(&self) -> Option<f64> {
        let mut spans: Vec<_> = self.attempts().into_values().collect();
        spans.sort();
        let mut reached = spans.first()?.start;
        let mut seconds = 0.0;
        for span in spans {
            let from = span.start.max(reached);
            reached = span.end.max(reached);
            seconds += seconds_between(from, reached);
        }
        Some(seconds)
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
    fn the_wait_for_a_retry_is_no_wall_time() {
        let retry = Job {
            attempt: Some(2),
            ..between("b", 50, 55)
        };
        let matrix = matrix([between("a", 0, 20), retry]);
        assert_eq!(matrix.wall_seconds(), Some(25.0 * 60.0));
        assert_eq!(matrix.main_attempt(), Some(1));
    }
}
