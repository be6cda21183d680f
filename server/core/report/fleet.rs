//! Troubles of the fleet: long queues, a cold cache and suspect machines. Between a bad reading and a
//! good one lies a gap with none, so that an alert does not come and go with every run.

use super::Matrix;
use super::flakiness::machines::Machine;
use crate::model::text::clip;
use crate::model::{PastRun, RUNNER, Status, Time, seconds_between};
use chrono::TimeDelta;
use std::collections::{BTreeMap, HashSet};

/// A cache is cold once this many runs in a row miss it. One run misses it after any large change.
const RUNS_OF_A_COLD_CACHE: usize = 3;
/// A queue that has been long more often than this comes and goes. It has then recovered only after
/// as many short runs in a row, up to `MAX_RUNS_TO_RECOVER`.
const TIMES_OF_A_STEADY_QUEUE: usize = 2;
const MAX_RUNS_TO_RECOVER: usize = 20;
/// A job that has seemed queued for longer has lost its events, or was given up.
const LONGEST_WAIT: TimeDelta = TimeDelta::days(1);
const SUBJECT_BYTES: usize = 1000;
const NO_LABEL: &str = "runners without a label";

#[derive(Debug, PartialEq)]
pub struct Reading {
    /// The runner label, the workflow or the machine.
    pub subject: String,
    pub trouble: Trouble,
    pub is_bad: bool,
}

#[derive(Debug, PartialEq)]
pub enum Trouble {
    Queue { wait_s: f64 },
    Cache { hits: f64 },
    Machine { failed: usize, jobs: usize },
}

impl Reading {
    /// The same for every reading of one trouble. This is stored.
    pub fn key(&self) -> (&'static str, String) {
        let kind = match self.trouble {
            Trouble::Queue { .. } => "queue",
            Trouble::Cache { .. } => "cache",
            Trouble::Machine { .. } => "machine",
        };
        (kind, clip(&self.subject, SUBJECT_BYTES))
    }
}

/// For each runner label, since when its jobs that still wait have done so.
#[derive(Default)]
pub struct Waiting(BTreeMap<String, Time>);

impl Waiting {
    pub fn add(&mut self, matrix: &Matrix, now: Time) {
        for job in matrix.latest().filter(|job| job.status() == Status::Queued) {
            if let Some(since) = job.queued_at.filter(|since| now - *since < LONGEST_WAIT) {
                let label = job.tags.get(RUNNER).unwrap_or(NO_LABEL);
                let earliest = self.0.entry(label.to_owned()).or_insert(since);
                *earliest = since.min(*earliest);
            }
        }
    }

    /// When the next label's wait will pass the limit.
    pub fn next_deadline(&self, limit_s: f64, now: Time) -> Option<Time> {
        let deadlines = self
            .0
            .values()
            .map(|since| *since + TimeDelta::seconds(limit_s as i64 + 1));
        deadlines.filter(|deadline| *deadline > now).min()
    }
}

/// `runs` must be newest first.
pub fn queues(runs: &[PastRun], waiting: &Waiting, limit_s: f64, now: Time) -> Vec<Reading> {
    let mut waits: BTreeMap<&str, Vec<f64>> = BTreeMap::new();
    for run in runs {
        // For each label, the longest wait, and whether all of its jobs have started.
        let mut in_run: BTreeMap<&str, (Option<f32>, bool)> = BTreeMap::new();
        for job in run.outcomes() {
            let (longest, is_whole) = in_run
                .entry(run.digest.runner(job).unwrap_or(NO_LABEL))
                .or_insert((None, true));
            *longest = longest.iter().copied().chain(job.queue_s).reduce(f32::max);
            *is_whole &= run.finished || job.status != Status::Queued;
        }
        for (label, (longest, is_whole)) in in_run {
            let telling = longest
                .map(f64::from)
                .filter(|wait_s| is_whole || *wait_s > limit_s);
            waits.entry(label).or_default().extend(telling);
        }
    }
    for (label, since) in &waiting.0 {
        let wait_s = seconds_between(*since, now);
        if wait_s > limit_s {
            waits.entry(label).or_default().insert(0, wait_s);
        }
    }
    let reading = |(label, waits): (&str, Vec<f64>)| {
        let wait_s = *waits.first()?;
        let is_long: Vec<bool> = waits.iter().map(|wait_s| *wait_s > limit_s).collect();
        let times_long = is_long
            .chunk_by(bool::eq)
            .filter(|stretch| stretch[0])
            .count();
        let needed = if times_long > TIMES_OF_A_STEADY_QUEUE {
            times_long.min(MAX_RUNS_TO_RECOVER)
        } else {
            1
        };
        let is_bad = is_long[0];
        (is_bad || !is_long.iter().take(needed).any(|is_long| *is_long)).then(|| Reading {
            subject: label.to_owned(),
            trouble: Trouble::Queue { wait_s },
            is_bad,
        })
    };
    waits.into_iter().filter_map(reading).collect()
}

/// `runs` are the default branch's, newest first.
pub fn caches(runs: &[PastRun], least_hits: f64) -> Vec<Reading> {
    let mut by_workflow: BTreeMap<&str, Vec<f64>> = BTreeMap::new();
    for run in runs.iter().filter(|run| run.finished) {
        let (hits, misses) = run.outcomes().fold((0.0, 0.0), |(hits, misses), job| {
            (hits + job.hits as f64, misses + job.misses as f64)
        });
        if hits + misses > 0.0 {
            by_workflow
                .entry(run.workflow.as_deref().unwrap_or("CI"))
                .or_default()
                .push(hits / (hits + misses));
        }
    }
    let reading = |(workflow, shares): (&str, Vec<f64>)| {
        let cold_runs = shares.iter().take_while(|hits| **hits < least_hits).count();
        let is_bad = cold_runs >= RUNS_OF_A_COLD_CACHE;
        (is_bad || cold_runs == 0).then(|| Reading {
            subject: workflow.to_owned(),
            trouble: Trouble::Cache { hits: shares[0] },
            is_bad,
        })
    };
    by_workflow.into_iter().filter_map(reading).collect()
}

/// `told` are the machines that were suspects. One that takes no jobs any more has ended its trouble.
pub fn machines<'a>(all: &[Machine], told: impl Iterator<Item = &'a str>) -> Vec<Reading> {
    let reading = |name: &str, machine: &Machine| Reading {
        subject: name.to_owned(),
        trouble: Trouble::Machine {
            failed: machine.failed,
            jobs: machine.jobs,
        },
        is_bad: machine.suspect && !machine.has_recovered,
    };
    let mut readings: Vec<Reading> = all.iter().map(|one| reading(&one.name, one)).collect();
    let listed: HashSet<String> = readings.iter().map(|one| one.key().1).collect();
    let gone = told.filter(|name| !listed.contains(*name));
    readings.extend(gone.map(|name| reading(name, &Machine::default())));
    readings
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Cache, Job};
    use crate::report::examples::{passed, pull};

    fn runs(newest_first: &[i64], job: impl Fn(i64) -> Job) -> Vec<PastRun> {
        newest_first
            .iter()
            .map(|&value| PastRun {
                finished: true,
                ..pull(1, vec![job(value)])
            })
            .collect()
    }

    #[test]
    fn a_queue_that_comes_and_goes_takes_longer_to_recover() {
        let is_bad = |waits_s: &[i64]| {
            let job = |wait_s| Job {
                queued_at: Time::from_timestamp(0, 0),
                started_at: Time::from_timestamp(wait_s, 0),
                ..passed("a")
            };
            queues(
                &runs(waits_s, job),
                &Waiting::default(),
                100.0,
                Time::default(),
            )
            .pop()
            .map(|one| one.is_bad)
        };
        assert_eq!(is_bad(&[101, 5]), Some(true));
        assert_eq!(is_bad(&[90, 101, 101, 5, 101]), Some(false));
        assert_eq!(is_bad(&[5, 5, 101, 5, 101, 5, 101]), None);
        assert_eq!(is_bad(&[5, 5, 5, 101, 5, 101, 5, 101]), Some(false));
    }

    #[test]
    fn a_cache_is_cold_only_after_three_runs() {
        let is_bad = |percents: &[i64]| {
            let job = |hits: i64| Job {
                cache: Some(Cache {
                    hits: hits as u64,
                    misses: 100 - hits as u64,
                }),
                ..passed("a")
            };
            caches(&runs(percents, job), 0.8)
                .pop()
                .map(|one| one.is_bad)
        };
        assert_eq!(is_bad(&[10, 10, 90]), None);
        assert_eq!(is_bad(&[79, 10, 10]), Some(true));
        assert_eq!(is_bad(&[80, 10, 10, 10]), Some(false));
    }
}
