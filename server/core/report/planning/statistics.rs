//! What each job of a workflow has cost, and which failures it has caught.

use super::known_jobs::KnownJob;
use super::{JudgedRun, KnownJobs};
use crate::model::{PastRun, Status};
use crate::report::stats::Mean;
use serde::{Deserialize, Serialize};

/// A failure this many runs ago counts half.
const HALF_LIFE_RUNS: f64 = 250.0;
/// A job's cost is the mean duration of this many passes.
const PASSES_TIMED: usize = 30;
const RUNS_FOR_CONDITIONS: usize = 100;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Statistics {
    pub(super) jobs: Vec<JobStatistics>,
    /// The weight of each run that had a real failure.
    pub(super) failures: Vec<f64>,
    pub(super) runs: usize,
    /// The share of the runs that had a real failure.
    pub(super) failure_rate: f64,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct JobStatistics {
    pub job: KnownJob,
    /// The job's index among the workflow's `jobs`.
    pub position: usize,
    /// The indexes of the jobs that it waits for, if we know.
    pub needs: Option<Vec<usize>>,
    pub seconds: Option<f64>,
    /// How often it has run on pull requests, and how often a condition of its own has skipped it.
    pub ran: usize,
    pub skipped: usize,
    /// The number of runs in which the job had a result, weighted like the failures.
    pub tries: f64,
    /// Indexes into the workflow's `failures`.
    pub caught: Vec<usize>,
    /// The number of runs since the last run that listed the job.
    pub runs_ago: Option<usize>,
}

/// A job's latest durations, in the order of how well they predict its next run on a pull request.
#[derive(Default)]
struct Durations {
    passed_on_pulls: Vec<f64>,
    passed_elsewhere: Vec<f64>,
    /// These are the least reliable, since a failed job stops early.
    failed: Vec<f64>,
}

impl Durations {
    fn mean(&self) -> Option<f64> {
        let lists = [&self.passed_on_pulls, &self.passed_elsewhere, &self.failed];
        let best = lists.into_iter().find(|list| !list.is_empty())?;
        Some(best.iter().sum::<f64>() / best.len() as f64)
    }
}

/// A failure holds other jobs back, and a plan leaves most of them out. Neither is a job's own condition.
fn skips_by_condition(run: &PastRun) -> bool {
    let skipped = run
        .outcomes()
        .filter(|job| job.status == Status::Skipped)
        .count();
    4 * skipped <= run.outcomes().count()
        && run
            .outcomes()
            .all(|job| job.passed() || job.status == Status::Skipped)
}

impl JobStatistics {
    pub fn chance_to_run(&self) -> f64 {
        (self.ran + 1) as f64 / (self.ran + self.skipped + 1) as f64
    }
}

impl Statistics {
    /// `runs` must be oldest first. The jobs keep the order of `known_jobs`.
    pub fn of(runs: &[JudgedRun], known_jobs: &KnownJobs) -> Self {
        let blank = |(position, (job, needs)): (usize, (&KnownJob, _))| JobStatistics {
            job: job.clone(),
            position,
            needs,
            seconds: None,
            ran: 0,
            skipped: 0,
            tries: 0.0,
            caught: Vec::new(),
            runs_ago: None,
        };
        let with_needs = known_jobs.jobs.values().zip(known_jobs.needs(runs));
        let mut statistics = Self {
            jobs: with_needs.enumerate().map(blank).collect(),
            ..Self::default()
        };
        let mut durations: Vec<Durations> = Vec::new();
        durations.resize_with(statistics.jobs.len(), Durations::default);
        let mut failure_rate = Mean::default();
        let with_results = runs.iter().filter(|run| run.results().next().is_some());
        for (runs_ago, JudgedRun { run, catches }) in with_results.rev().enumerate() {
            let weight = 0.5_f64.powf(runs_ago as f64 / HALF_LIFE_RUNS);
            let skips_by_condition = skips_by_condition(run);
            let index_of = |outcome| known_jobs.position_of(outcome);
            for outcome in &run.digest.outcomes {
                let Some(index) = index_of(outcome) else {
                    continue;
                };
                statistics.jobs[index].runs_ago.get_or_insert(runs_ago);
                if run.pr.is_some() && runs_ago < RUNS_FOR_CONDITIONS {
                    statistics.jobs[index].ran += usize::from(outcome.status.is_result());
                    statistics.jobs[index].skipped +=
                        usize::from(outcome.status == Status::Skipped && skips_by_condition);
                }
                if !outcome.status.is_result() {
                    continue;
                }
                statistics.jobs[index].tries += weight;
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
                statistics.jobs[index]
                    .caught
                    .push(statistics.failures.len());
            }
            if !catches.is_empty() {
                statistics.failures.push(weight);
            }
            failure_rate.add(f64::from(!catches.is_empty()), weight);
            statistics.runs += 1;
        }
        for (job, durations) in statistics.jobs.iter_mut().zip(durations) {
            job.seconds = durations.mean();
            job.caught.dedup();
        }
        if statistics.runs > 0 {
            statistics.failure_rate = failure_rate.value();
        }
        statistics
    }
}
