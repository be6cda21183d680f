//! Recognises the jobs that only sum up others, such as "all checks passed".

use super::{Counted, Failure, Job, Time, text::built_in};
use chrono::TimeDelta;
use regex::Regex;
use serde::{Deserialize, Serialize};
use std::sync::LazyLock;

/// A gate reads some results and ends.
const LONGEST_S: f64 = 90.0;
/// It may leave a few optional jobs out of what it waits for.
const WAITS_FOR_SHARE: f64 = 0.8;
/// Times are given in whole seconds, and by several clocks.
const SLACK: TimeDelta = TimeDelta::seconds(2);

static GATE_NAME: LazyLock<Regex> = LazyLock::new(|| {
    built_in(
        r"(?xi) ^ (?: .* \x20/\x20 )? (?:
            all [\x20_-] (?: required [\x20_-] )? (?: checks|jobs|tests|builds ) [\x20_-] (?: pass(?:ed)?|green|succeeded|ok|done )
          | alls? [\x20_-]? green | (?: ci|merge|pr ) [\x20_-] (?: gate|ok|passed|success|status|result )
          | required [\x20_-] checks
        ) $",
    )
});

/// What gates print: that other jobs failed.
static SPEAKS_OF_OTHERS: LazyLock<Regex> = LazyLock::new(|| {
    built_in(
        r"(?i)\b(?:jobs|checks|(?:required|needed|dependent|upstream) (?:\w+ )?(?:job|check))\b.*\b(?:fail|cancel|not (?:succe|pass))|^(?:error: )?job \S+ (?:failed|was cancel)",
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
    /// By its name, or by when it ran and for how long.
    Recognised,
}

/// For each job, whether it is a gate.
pub fn find(jobs: &[Counted]) -> Vec<Option<Gate>> {
    let timetable = Timetable::of(jobs);
    let gate = |counted: &Counted| match counted.job.gate {
        Some(true) => Some(Gate::Declared),
        Some(false) => None,
        None => {
            let is_short = counted
                .job
                .duration()
                .is_none_or(|seconds| seconds <= LONGEST_S);
            let is_named_so = is_short && GATE_NAME.is_match(&counted.job.name);
            let behaves_so = counted
                .attempts()
                .any(|job| timetable.is_short_and_last(job));
            (is_named_so || behaves_so).then_some(Gate::Recognised)
        }
    };
    jobs.iter().map(gate).collect()
}

/// What went wrong in a run's other jobs, which a gate would pass on.
pub struct Troubles {
    /// For each attempt in which a job that is no gate broke or was cancelled, the earliest end.
    first_end_by_attempt: std::collections::BTreeMap<i32, Option<Time>>,
    /// The same, of the attempts that still count.
    first_end_that_counts: Option<Option<Time>>,
}

impl Troubles {
    pub fn of(jobs: &[Counted], gates: &[Option<Gate>]) -> Self {
        let is_trouble = |job: &Job| job.broke() || job.status() == super::Status::Cancelled;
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
        let troubled = others
            .map(|counted| &counted.job)
            .filter(|job| is_trouble(job));
        Self {
            first_end_by_attempt,
            first_end_that_counts: troubled.map(|job| job.completed_at).min(),
        }
    }

    /// Whether this failed attempt of a gate only passes on another job's trouble.
    pub fn are_passed_on_by(&self, job: &Job, gate: Gate) -> bool {
        let in_its_attempt = self.first_end_by_attempt.get(&job.attempt()).copied();
        let mut ends = in_its_attempt.into_iter().chain(self.first_end_that_counts);
        match gate {
            Gate::Declared => ends.next().is_some(),
            Gate::Recognised => {
                let is_earlier = |end: Option<Time>| {
                    end.zip(job.started_at)
                        .is_none_or(|(end, start)| end <= start + SLACK)
                };
                ends.any(is_earlier) && !has_error_of_its_own(job)
            }
        }
    }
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
    /// Some jobs ran beside each other, so a late start was no mere wait for the one runner.
    is_parallel: bool,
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
        Self {
            attempt,
            ends,
            median_s: seconds.get(seconds.len() / 2).copied().unwrap_or_default(),
            is_parallel: spans
                .windows(2)
                .any(|pair| pair[1].start + SLACK < pair[0].end),
        }
    }

    fn is_short_and_last(&self, job: &Job) -> bool {
        let Some(span) = job.span().filter(|_| job.attempt() == self.attempt) else {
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
