//! Jobs counted by result, and how a group of them stands.

use crate::model::{Job, Outcome, Run, Status};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Totals {
    pub jobs: u64,
    pub passed: u64,
    pub failed: u64,
    pub cancelled: u64,
    pub skipped: u64,
    pub pending: u64,
    pub allowed_failures: u64,
    /// The failed jobs that quarantine let pass.
    #[serde(skip_serializing_if = "is_zero")]
    pub quarantined: u64,
    /// Runs that failed though none of their jobs did, as with an invalid workflow file.
    #[serde(skip_serializing_if = "is_zero")]
    pub failed_runs: u64,
    pub total_s: Option<f64>,
    pub avg_s: Option<f64>,
    pub max_s: Option<f64>,
    pub cache_hits: u64,
    pub cache_misses: u64,
    #[serde(skip)]
    pub timed: u64,
}

impl Totals {
    pub fn of<'a>(jobs: impl IntoIterator<Item = &'a Job>) -> Self {
        let mut totals = Self::default();
        jobs.into_iter().for_each(|job| totals.add(job));
        totals
    }

    /// Counts a job of which only the result is known.
    pub fn count(&mut self, outcome: &Outcome) {
        self.count_result(outcome.status, outcome.allowed_to_fail);
        self.quarantined += u64::from(outcome.broke().is_some_and(|failed| failed.let_pass));
    }

    fn count_result(&mut self, status: Status, allowed_to_fail: bool) {
        self.jobs += 1;
        *match status {
            Status::Queued | Status::Running => &mut self.pending,
            Status::Passed => &mut self.passed,
            Status::Failed | Status::TimedOut if allowed_to_fail => &mut self.allowed_failures,
            Status::Failed | Status::TimedOut => &mut self.failed,
            Status::Cancelled => &mut self.cancelled,
            Status::Skipped => &mut self.skipped,
        } += 1;
    }

    pub fn add(&mut self, job: &Job) {
        self.count_result(job.status(), job.allow_failure == Some(true));
        self.quarantined += u64::from(job.quarantined && job.broke());
        if let Some(seconds) = job.duration() {
            self.timed += 1;
            // Round to what we store, or ten times 0.1 would be rounded down to zero seconds.
            let total = ((self.total_s.unwrap_or_default() + seconds) * 1e6).round() / 1e6;
            self.total_s = Some(total);
            self.avg_s = Some(total / self.timed as f64);
            self.max_s = Some(self.max_s.unwrap_or_default().max(seconds));
        }
        self.cache_hits += job.cache.unwrap_or_default().hits;
        self.cache_misses += job.cache.unwrap_or_default().misses;
    }

    /// Adds the other's jobs by result, without their times.
    pub fn add_counts(&mut self, other: &Totals) {
        self.jobs += other.jobs;
        self.passed += other.passed;
        self.failed += other.failed;
        self.cancelled += other.cancelled;
        self.skipped += other.skipped;
        self.pending += other.pending;
        self.allowed_failures += other.allowed_failures;
        self.quarantined += other.quarantined;
        self.failed_runs += other.failed_runs;
    }

    /// Adds the other's jobs, with their times and cache counts.
    pub fn add_all(&mut self, other: &Totals) {
        self.add_counts(other);
        self.cache_hits = self.cache_hits.saturating_add(other.cache_hits);
        self.cache_misses = self.cache_misses.saturating_add(other.cache_misses);
        if let Some(seconds) = other.total_s {
            let total = self.total_s.unwrap_or_default() + seconds;
            self.timed += other.timed;
            self.total_s = Some(total);
            self.avg_s = (self.timed > 0).then(|| total / self.timed as f64);
            self.max_s = other
                .max_s
                .map(|longest| longest.max(self.max_s.unwrap_or_default()));
        }
    }

    /// Like `standing`, but not green while one of the jobs lacks its result.
    pub fn standing_of_all(&self) -> Standing {
        match self.standing() {
            Standing::Passed if self.pending > 0 => Standing::Running,
            Standing::Passed if self.cancelled > 0 => Standing::NoResult,
            standing => standing,
        }
    }

    pub fn is_red(&self) -> bool {
        self.failed + self.failed_runs > 0
    }

    /// The failed jobs that the CI system, too, shows as failed.
    pub fn red_in_ci(&self) -> u64 {
        self.failed.saturating_sub(self.quarantined)
    }

    pub fn has_jobs_to_run_again(&self) -> bool {
        self.red_in_ci() + self.failed_runs + self.cancelled > 0
    }

    /// Jobs that passed or failed.
    pub fn decided(&self) -> u64 {
        self.passed + self.failed
    }

    pub fn cache_calls(&self) -> u64 {
        self.cache_hits + self.cache_misses
    }

    pub fn pass_percent(&self) -> Option<u64> {
        percent(self.passed, self.decided())
    }

    pub fn fail_percent(&self) -> Option<u64> {
        percent(self.failed, self.decided())
    }

    pub fn hit_percent(&self) -> Option<u64> {
        percent(self.cache_hits, self.cache_calls())
    }

    pub fn standing(&self) -> Standing {
        match (self.passed, self.failed + self.failed_runs) {
            (0, 0) if self.pending > 0 => Standing::Running,
            (0, 0) => Standing::NoResult,
            (_, 0) => Standing::Passed,
            (0, _) => Standing::Failed,
            _ => Standing::Mixed,
        }
    }
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}

/// Rounded down, so that one failure in a thousand never reads as 100%.
fn percent(part: u64, whole: u64) -> Option<u64> {
    (u128::from(part) * 100)
        .checked_div(whole.into())
        .map(|percent| percent as u64)
}

/// The overall state of a run or a group of jobs, worst first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Standing {
    Failed,
    Mixed,
    Running,
    /// Cancelled, or nothing ran.
    NoResult,
    Passed,
}

impl Standing {
    pub fn of_run(run: &Run, totals: &Totals) -> Self {
        match totals.standing() {
            failing @ (Self::Mixed | Self::Failed) => failing,
            _ if !run.finished || totals.pending > 0 => Self::Running,
            _ if totals.cancelled > 0 || run.conclusion == Some(Status::Cancelled) => {
                Self::NoResult
            }

            standing => standing,
        }
    }
}
