//! What a smaller matrix would have caught and saved, in runs that it was not chosen on.

use super::{JudgedRun, KnownJobs};
use crate::model::{Config, Outcome, PastRun, RunId, Time};
use crate::report::stats::median;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct TrialResult {
    /// How many of the newer runs with a real failure would also have failed with the smaller
    /// matrix.
    pub caught: usize,
    pub missed: Vec<Miss>,
    /// `caught` as a share of those runs.
    pub catch_rate: Option<f64>,
    /// The catch rate of randomly chosen jobs of the same cost.
    pub random_catch_rate: Option<f64>,
    /// The runner time saved over the newer runs.
    pub saved_s: f64,
    pub saved_share: f64,
    /// The money saved over the newer runs, if the config prices every runner.
    pub saved_money: Option<f64>,
    /// The median wall time saved in the newer runs.
    pub saved_wall_s: Option<f64>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Miss {
    pub run: RunId,
    pub job: String,
    #[schema(value_type = String, format = DateTime)]
    pub created_at: Time,
    /// The job's error or failed test, if one is known.
    pub error: Option<String>,
}

impl Miss {
    /// The error is added from the stored failures.
    pub(super) fn of(run: &PastRun, outcome: &Outcome) -> Option<Self> {
        Some(Self {
            run: run.id.clone(),
            job: outcome.broke()?.job.clone(),
            created_at: run.created_at,
            error: None,
        })
    }
}

/// The newer runs, each with the results of the known jobs.
pub(super) struct Trial<'a>(Vec<TrialRun<'a>>);

struct TrialRun<'a> {
    run: &'a PastRun,
    results: Vec<JobResult<'a>>,
    catches: Vec<JobResult<'a>>,
}

struct JobResult<'a> {
    /// The job's position among the known jobs.
    job: usize,
    outcome: &'a Outcome,
    price_of_a_minute: Option<f64>,
}

impl JobResult<'_> {
    fn seconds(&self) -> f64 {
        self.outcome.duration_s.unwrap_or_default().into()
    }
}

impl<'a> Trial<'a> {
    pub fn of(runs: &'a [JudgedRun], known_jobs: &KnownJobs, config: &Config) -> Self {
        let trial_run = |judged: &'a JudgedRun| {
            let result = |outcome: &'a Outcome| {
                Some(JobResult {
                    job: known_jobs.position_of(outcome)?,
                    outcome,
                    price_of_a_minute: config.price_of_a_minute(judged.run.digest.runner(outcome)),
                })
            };
            TrialRun {
                run: judged.run,
                results: judged.results().filter_map(result).collect(),
                catches: judged.catches.iter().copied().filter_map(result).collect(),
            }
        };
        Self(runs.iter().map(trial_run).collect())
    }

    /// `is_kept` takes a position among the known jobs.
    pub fn try_out(&self, is_kept: impl Fn(usize) -> bool) -> TrialResult {
        let results = || self.0.iter().flat_map(|run| &run.results);
        let dropped = || results().filter(|result| !is_kept(result.job));
        let total_s: f64 = results().map(JobResult::seconds).sum();
        let saved_s = dropped().fold(0.0, |sum, result| sum + result.seconds());
        let saved_share = if total_s > 0.0 {
            saved_s / total_s
        } else {
            0.0
        };
        let money = |result: &JobResult| Some(result.seconds() / 60.0 * result.price_of_a_minute?);
        let has_prices = results().any(|result| result.price_of_a_minute.is_some());

        let failing: Vec<&TrialRun> = self
            .0
            .iter()
            .filter(|run| !run.catches.is_empty())
            .collect();
        let miss = |run: &&TrialRun| {
            if run.catches.iter().any(|result| is_kept(result.job)) {
                return None;
            }
            Miss::of(run.run, run.catches.first()?.outcome)
        };
        let missed: Vec<Miss> = failing.iter().filter_map(miss).collect();
        let caught = failing.len() - missed.len();
        // A random choice leaves out each failed job with the probability `saved_share`.
        let by_lot = |run: &&TrialRun| 1.0 - saved_share.powi(run.catches.len() as i32);
        let share_of_failing =
            |runs: f64| (!failing.is_empty()).then(|| runs / failing.len() as f64);

        let sooner_s = |run: &TrialRun| {
            let kept = run.results.iter().filter(|result| is_kept(result.job));
            Some(f64::from(last_end(run.results.iter())? - last_end(kept)?))
        };
        TrialResult {
            caught,
            missed,
            catch_rate: share_of_failing(caught as f64),
            random_catch_rate: share_of_failing(failing.iter().map(by_lot).sum()),
            saved_s,
            saved_share,
            saved_money: if has_prices {
                dropped().map(money).sum()
            } else {
                None
            },
            saved_wall_s: median(self.0.iter().filter_map(sooner_s)),
        }
    }
}

fn last_end<'a>(results: impl Iterator<Item = &'a JobResult<'a>>) -> Option<f32> {
    results
        .filter_map(|result| result.outcome.end_s.or(result.outcome.duration_s))
        .reduce(f32::max)
}
