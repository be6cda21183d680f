//! What each job of a workflow has cost, and which failures it has caught.

use super::{JudgedRun, Roster, roster::KnownJob};
use crate::report::stats::Mean;
use serde::{Deserialize, Serialize};

/// A failure this many runs ago counts half.
const HALF_LIFE_RUNS: f64 = 250.0;
/// A job's cost is the mean of this many passes.
const PASSES_TIMED: usize = 30;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Record {
    pub(super) jobs: Vec<JobRecord>,
    /// For each run with a real failure, how much it counts.
    pub(super) failures: Vec<f64>,
    pub(super) runs: usize,
    /// The share of the runs that had one.
    pub(super) failure_rate: f64,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct JobRecord {
    pub job: KnownJob,
    pub seconds: Option<f64>,
    /// The runs in which it had a result, weighted like the failures. A run that left it out says
    /// nothing of it.
    pub tries: f64,
    /// Indexes into the record's `failures`.
    pub caught: Vec<usize>,
    /// How many runs have gone by since the last that listed it.
    pub runs_ago: Option<usize>,
}

/// A job's latest durations, by how much they say about its next on a pull request.
#[derive(Default)]
struct Durations {
    passed_on_pulls: Vec<f64>,
    passed_elsewhere: Vec<f64>,
    /// A failed job stopped early.
    failed: Vec<f64>,
}

impl Durations {
    fn mean(&self) -> Option<f64> {
        let lists = [&self.passed_on_pulls, &self.passed_elsewhere, &self.failed];
        let best = lists.into_iter().find(|list| !list.is_empty())?;
        Some(best.iter().sum::<f64>() / best.len() as f64)
    }
}

impl Record {
    /// `runs` go oldest first. The jobs keep the roster's order.
    pub fn of(runs: &[JudgedRun], roster: &Roster) -> Self {
        let blank = |job: &KnownJob| JobRecord {
            job: job.clone(),
            seconds: None,
            tries: 0.0,
            caught: Vec::new(),
            runs_ago: None,
        };
        let mut record = Self {
            jobs: roster.jobs.values().map(blank).collect(),
            ..Self::default()
        };
        let mut durations: Vec<Durations> = Vec::new();
        durations.resize_with(record.jobs.len(), Durations::default);
        let mut failure_rate = Mean::default();
        let with_results = runs.iter().filter(|run| run.results().next().is_some());
        for (runs_ago, JudgedRun { run, catches }) in with_results.rev().enumerate() {
            let weight = 0.5_f64.powf(runs_ago as f64 / HALF_LIFE_RUNS);
            let index_of = |outcome| roster.jobs.get_index_of(&roster.ids.get(outcome));
            for outcome in &run.digest.outcomes {
                let Some(index) = index_of(outcome) else {
                    continue;
                };
                record.jobs[index].runs_ago.get_or_insert(runs_ago);
                if !outcome.status.is_result() {
                    continue;
                }
                record.jobs[index].tries += weight;
                let list = match (outcome.passed(), run.pr) {
                    (true, Some(_)) => &mut durations[index].passed_on_pulls,
                    (true, None) => &mut durations[index].passed_elsewhere,
                    (false, _) => &mut durations[index].failed,
                };
                if list.len() < PASSES_TIMED {
                    list.extend(outcome.duration_s.map(f64::from));
                }
            }
            for index in catches.iter().filter_map(|outcome| index_of(outcome)) {
                record.jobs[index].caught.push(record.failures.len());
            }
            if !catches.is_empty() {
                record.failures.push(weight);
            }
            failure_rate.add(f64::from(!catches.is_empty()), weight);
            record.runs += 1;
        }
        for (job, durations) in record.jobs.iter_mut().zip(durations) {
            job.seconds = durations.mean();
            job.caught.dedup();
        }
        if record.runs > 0 {
            record.failure_rate = failure_rate.value();
        }
        record
    }
}
