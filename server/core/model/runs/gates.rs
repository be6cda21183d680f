//! Recognises the jobs that only sum up others, such as "all checks passed".

use crate::model::text::built_in;
use crate::model::{Counted, Failure, Job, Status, Time};
use chrono::TimeDelta;
use regex::Regex;
use serde::{Deserialize, Serialize};
use std::sync::LazyLock;

/// A gate only reads some results, so it takes no longer than this.
const LONGEST_S: f64 = 90.0;
/// The share of a run's jobs that a gate waits for. It may leave a few optional jobs out.
const WAITS_FOR_SHARE: f64 = 0.8;
/// Times are given in whole seconds, and by several clocks.
const SLACK: TimeDelta = TimeDelta::seconds(2);

static GATE_NAME: LazyLock<Regex> = LazyLock::new(|| {
    built_in(
        r"(?xi) ^ (?: .* \x20/\x20 )? (?:
            all [\x20_-] (?: required [\x20_-] )? (?: checks|jobs|tests|builds ) [\x20_-] (?: pass(?:ed)?|green|succeeded|ok|done )
          | alls? [\x20_-]? green | (?: ci|merge|pr ) [\x20_-] (?: gate|ok|passed|success|status|result|complete )
          | required [\x20_-] checks
        ) $",
    )
});

/// What gates print: that other jobs failed.
static SPEAKS_OF_OTHERS: LazyLock<Regex> = LazyLock::new(|| {
    built_in(
        r"(?i)\b(?:jobs|checks|(?:required|needed|dependent|upstream) (?:\w+ )?(?:job|check))\b.*\b(?:fail|cancel|skip|not (?:succe|pass))|^(?:error: )?job \S+ (?:failed|was cancel)|\bjob\b.*\b(?:needs|cancell?ed|skipped)\b",
    )
});

/// A gate's script may also print the results that it was given.
static IS_A_RESULT: LazyLock<Regex> = LazyLock::new(|| {
    built_in(
        r#"(?i)\b(?:jobs?|needs|results?|ci|dependenc\w+)\b.*\bfail|[:=] *"?(?:failure|cancelled)\b"#,
    )
});

/// Why we take a job for a gate. Stored.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Gate {
    /// The document or the config says so.
    Declared,
    /// By its name.
    Named,
    /// By when and how long the job ran, which a quick final check could share with a gate.
    ByTiming,
}

/// For each job, whether it is a gate.
pub fn find(jobs: &[Counted]) -> Vec<Option<Gate>> {
    let timetable = Timetable::of(jobs);
    let gate = |counted: &Counted| match counted.job.gate {
        Some(true) => Some(Gate::Declared),
        Some(false) => None,
        None => {
            let job = &counted.job;
            let is_short = job.is_short_enough_for_a_gate();
            if is_short && GATE_NAME.is_match(&job.name) {
                return Some(Gate::Named);
            }
            let is_last = counted
                .attempts()
                .any(|job| timetable.is_short_and_last(job));
            let sums_up_skips = timetable.ran_only_one_job && speaks_of_other_jobs(job);
            let has_no_results = timetable.is_after_cancellations(job) || sums_up_skips;
            let sums_up_no_results = is_short && job.status().is_failure() && has_no_results;
            (is_last || sums_up_no_results).then_some(Gate::ByTiming)
        }
    };
    jobs.iter().map(gate).collect()
}

/// What went wrong in a run's other jobs, which a gate would pass on.
pub struct RunProblems {
    /// For each attempt in which a job that is no gate broke or was cancelled, the earliest end.
    first_end_by_attempt: std::collections::BTreeMap<i32, Option<Time>>,
    /// The earliest such end among the jobs' latest attempts.
    first_end_that_counts: Option<Option<Time>>,
    /// When the first cancelled job ended, if no job broke.
    only_cancelled_at: Option<Time>,
    were_all_skipped: bool,
}

impl RunProblems {
    pub fn of(jobs: &[Counted], gates: &[Option<Gate>]) -> Self {
        let is_trouble = |job: &Job| job.broke() || job.status() == Status::Cancelled;
        let others = jobs.iter().zip(gates).filter(|(_, gate)| gate.is_none());
        let others = others.map(|(counted, _)| counted);
        let mut first_end_by_attempt = std::collections::BTreeMap::new();
        for job in others
            .clone()
            .flat_map(Counted::attempts)
            .filter(|job| is_trouble(job))
        {
            let end = first_end_by_attempt
                .entry(job.attempt())
                .or_insert(job.completed_at);
            *end = job.completed_at.min(*end);
        }
        let latest = others.map(|counted| &counted.job);
        let troubled = latest.clone().filter(|job| is_trouble(job));
        let cancelled_at = troubled.clone().filter_map(|job| job.completed_at).min();
        Self {
            only_cancelled_at: if latest.clone().any(Job::broke) {
                None
            } else {
                cancelled_at
            },
            were_all_skipped: latest.clone().next().is_some()
                && latest.clone().all(|job| job.status() == Status::Skipped),
            first_end_by_attempt,
            first_end_that_counts: troubled.map(|job| job.completed_at).min(),
        }
    }

    /// Whether this failed attempt of a gate only passes on another job's failure or cancellation.
    pub fn are_passed_on_by(&self, job: &Job, gate: Gate) -> bool {
        let in_its_attempt = self.first_end_by_attempt.get(&job.attempt()).copied();
        let mut ends = in_its_attempt.into_iter().chain(self.first_end_that_counts);
        match gate {
            Gate::Declared => ends.next().is_some() || self.were_all_skipped,
            Gate::Named | Gate::ByTiming => {
                let is_earlier = |end: Option<Time>| {
                    end.zip(job.started_at)
                        .is_none_or(|(end, start)| end <= start + SLACK)
                };
                // A gate that starts after a cancellation fails because of it, whatever its error
                // says.
                let follows_cancellation = self.only_cancelled_at.zip(job.started_at).is_some()
                    && is_earlier(self.only_cancelled_at)
                    && job.failed_tests().is_empty();
                let follows_trouble = self.were_all_skipped || ends.any(is_earlier);
                follows_cancellation || (follows_trouble && !has_error_of_its_own(job))
            }
        }
    }
}

impl Job {
    pub fn is_short_enough_for_a_gate(&self) -> bool {
        self.duration().is_none_or(|seconds| seconds <= LONGEST_S)
    }
}

fn speaks_of_other_jobs(job: &Job) -> bool {
    let mut lines = job.all_errors().filter_map(|error| error.line.as_deref());
    lines.any(|line| SPEAKS_OF_OTHERS.is_match(line))
}

fn has_error_of_its_own(job: &Job) -> bool {
    Failure::all_of(job).iter().any(|failure| {
        let speaks_of_others = failure.line.is_some_and(|line| {
            SPEAKS_OF_OTHERS.is_match(line) || (failure.is_guess && IS_A_RESULT.is_match(line))
        });
        failure.test.is_some() || (failure.normalised.is_some() && !speaks_of_others)
    })
}

/// When the jobs of a run's first attempt ended, and how long they usually took.
struct Timetable {
    attempt: i32,
    /// Sorted.
    ends: Vec<Time>,
    median_s: f64,
    /// Some jobs ran in parallel, so a late start was not just a wait for the only runner.
    is_parallel: bool,
    /// Sorted. For each job that was cancelled, its end if that is known.
    cancelled_at: Vec<Option<Time>>,
    /// All jobs but one were skipped.
    ran_only_one_job: bool,
}

impl Timetable {
    fn of(jobs: &[Counted]) -> Self {
        let firsts = jobs.iter().filter_map(|counted| counted.attempts().next());
        let attempt = firsts.clone().map(Job::attempt).min().unwrap_or(1);
        let mut spans: Vec<_> = firsts
            .filter(|job| job.attempt() == attempt)
            .filter_map(Job::span)
            .collect();
        spans.sort_unstable();
        let mut ends: Vec<Time> = spans.iter().map(|span| span.end).collect();
        ends.sort_unstable();
        let mut seconds: Vec<f64> = spans.iter().map(|span| span.seconds()).collect();
        seconds.sort_by(f64::total_cmp);
        let with = |status| jobs.iter().filter(move |one| one.job.status() == status);
        let mut cancelled_at: Vec<_> = with(Status::Cancelled)
            .map(|one| one.job.completed_at)
            .collect();
        cancelled_at.sort_unstable();
        Self {
            cancelled_at,
            ran_only_one_job: jobs.len() > 1 && with(Status::Skipped).count() == jobs.len() - 1,
            attempt,
            ends,
            median_s: seconds.get(seconds.len() / 2).copied().unwrap_or_default(),
            is_parallel: spans
                .windows(2)
                .any(|pair| pair[1].start + SLACK < pair[0].end),
        }
    }

    /// Only a job that is set to run whatever happens starts after its run was cancelled.
    fn is_after_cancellations(&self, job: &Job) -> bool {
        let (Some(last_cancelled), Some(span)) = (self.cancelled_at.last(), job.span()) else {
            return false;
        };
        let has_ended = |end: &Time| *end <= span.start + SLACK;
        let others_still_running = self.ends.len() - self.ends.partition_point(has_ended);
        let is_itself_among_them = !has_ended(&span.end);
        // With fail-fast, it is the failure that comes first, and the cancellations follow it.
        let came_first = |end: &Time| has_ended(end) && *end < span.end;
        last_cancelled.as_ref().is_none_or(came_first)
            && others_still_running <= usize::from(is_itself_among_them)
    }

    fn is_short_and_last(&self, job: &Job) -> bool {
        let (Some(span), true) = (job.span(), job.attempt() == self.attempt) else {
            return false;
        };
        let others = self.ends.len().saturating_sub(1);
        if others == 0 || span.seconds() > LONGEST_S.min(self.median_s / 2.0) {
            return false;
        }
        let others_ended_by = |time: Time| {
            let ended = self.ends.partition_point(|end| *end <= time + SLACK);
            ended - usize::from(span.end <= time + SLACK)
        };
        let was_held_back = job.queued_at.is_some_and(|queued| {
            others_ended_by(queued) as f64 >= WAITS_FOR_SHARE * others as f64
        });
        was_held_back || (self.is_parallel && others_ended_by(span.start) == others)
    }
}

#[cfg(test)]
mod tests {
    use crate::model::Job;
    use crate::report::examples::{between, failed, matrix};

    fn failing(name: &str, line: &str, start: i64, end: i64) -> Job {
        let Job { status, error, .. } = failed(name, line);
        Job {
            status,
            error,
            ..between(name, start, end)
        }
    }

    /// Whether the job `z` counts as broken beside these others.
    fn breaks(z: Job, other: Job) -> bool {
        let matrix = matrix([between("a", 0, 20), other, z]);
        matrix.digest.outcomes[2].broke().is_some()
    }

    #[test]
    fn a_gate_that_fails_after_a_cancellation_is_cancelled_too_but_a_cause_of_one_is_not() {
        let status_beside_cancelled = |job: Job| {
            let cancelled = Job {
                status: Some(crate::model::Status::Cancelled),
                ..between("a", 0, 10)
            };
            matrix([cancelled, job]).jobs[1].job.status().word()
        };
        assert_eq!(
            status_beside_cancelled(failing("z", "no artifact", 10, 11)),
            "cancelled"
        );
        assert_eq!(
            status_beside_cancelled(failing("z", "no scan", 9, 10)),
            "failed"
        );
    }

    #[test]
    fn a_short_last_job_with_no_error_of_its_own_only_follows_another_s_failure() {
        let broken = || failing("b", "no scan", 0, 10);
        assert!(!breaks(failing("z", "", 20, 21), broken()));
        assert!(!breaks(
            failing("z", "Error: 1 of the required jobs failed", 20, 21),
            broken()
        ));
        assert!(breaks(failing("z", "a dead link", 20, 21), broken()));
        assert!(breaks(failing("z", "", 20, 21), between("b", 0, 10)));
        assert!(breaks(failing("z", "", 0, 1), broken()));
        assert!(breaks(failing("z", "", 20, 30), broken()));
        assert!(breaks(
            Job {
                gate: Some(false),
                ..failing("z", "", 20, 21)
            },
            broken()
        ));
    }
}
