//! A run's wall time: how long it went on, without the waits between its attempts.

use crate::model::{Counted, Job, Time, TimeSpan, seconds_between};
use std::collections::BTreeMap;

/// The periods in which an attempt of the run was under way, in order and without overlap.
pub struct RunClock(Vec<TimeSpan>);

impl RunClock {
    /// An attempt lasts from its first start to its last end. Cancelled jobs count, and so do jobs
    /// that were run again later.
    pub fn of(jobs: &[Counted]) -> Self {
        let attempts = jobs.iter().flat_map(Counted::attempts);
        Self::over(attempts.filter_map(|job| Some((job, job.time_on_runner()?))))
    }

    /// Like `of`, with the given span for each job.
    pub fn over<'a>(jobs: impl IntoIterator<Item = (&'a Job, TimeSpan)>) -> Self {
        let mut attempts: Vec<TimeSpan> = span_of_each_attempt(jobs).into_values().collect();
        attempts.sort();
        let mut periods: Vec<TimeSpan> = Vec::new();
        for attempt in attempts {
            match periods.last_mut() {
                Some(last) if attempt.start <= last.end => *last = last.covering(attempt),
                _ => periods.push(attempt),
            }
        }
        Self(periods)
    }

    /// `None` if no job has timestamps.
    pub fn start(&self) -> Option<Time> {
        Some(self.0.first()?.start)
    }

    pub fn wall_seconds(&self) -> Option<f64> {
        Some(self.seconds_until(self.0.last()?.end))
    }

    /// The wall time that had passed at this moment.
    pub fn seconds_until(&self, time: Time) -> f64 {
        let passed =
            |period: &TimeSpan| seconds_between(period.start, time.clamp(period.start, period.end));
        self.0.iter().map(passed).sum()
    }
}

/// The key `None` holds the forge's copies of jobs from an attempt that we never saw.
pub fn span_of_each_attempt<'a>(
    jobs: impl IntoIterator<Item = (&'a Job, TimeSpan)>,
) -> BTreeMap<Option<i32>, TimeSpan> {
    let mut attempts = BTreeMap::new();
    for (job, span) in jobs {
        let is_copy = job.attempt() > 1 && job.queued_at.is_some_and(|queued| queued > span.end);
        let attempt = (!is_copy).then_some(job.attempt());
        let whole = attempts.entry(attempt).or_insert(span);
        *whole = span.covering(*whole);
    }
    attempts
}

#[cfg(test)]
mod tests {
    use crate::model::{Job, Status};
    use crate::report::examples::{between, matrix};

    fn minutes(jobs: impl IntoIterator<Item = Job>) -> Option<f64> {
        matrix(jobs).wall_seconds().map(|seconds| seconds / 60.0)
    }

    fn retried(job: Job) -> Job {
        Job {
            attempt: Some(2),
            ..job
        }
    }

    #[test]
    fn the_wait_for_a_retry_is_no_wall_time() {
        let jobs = [between("a", 0, 20), retried(between("b", 50, 55))];
        assert_eq!(minutes(jobs), Some(25.0));
    }

    #[test]
    fn a_cancelled_job_and_an_attempt_that_was_replaced_are_wall_time() {
        let cancelled = Job {
            status: Some(Status::Cancelled),
            ..between("b", 1, 21)
        };
        assert_eq!(minutes([between("a", 0, 1), cancelled]), Some(21.0));
        let jobs = [between("a", 0, 20), retried(between("a", 50, 55))];
        assert_eq!(minutes(jobs), Some(25.0));
    }
}
