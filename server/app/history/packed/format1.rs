//! Roll-ups, and the outcomes of a digest, as release 0.1.0 stored them.

use super::format2;
use matrixlens_core::model::failures::signature::Signature;
use matrixlens_core::model::history::rollup;
use matrixlens_core::model::{self, ConfigurationId, Status, StepTotal};
use serde::Deserialize;

#[derive(Deserialize)]
pub struct Outcome {
    family: ConfigurationId,
    #[serde(with = "postcard::fixint::le")]
    key_hash: i32,
    needs_name: bool,
    status: Status,
    allowed_to_fail: bool,
    runner: Option<u32>,
    duration_s: Option<f32>,
    queue_s: Option<f32>,
    end_s: Option<f32>,
    hits: u64,
    misses: u64,
    failure: Option<FailedAttempt>,
    retried: Vec<FailedAttempt>,
    passed_earlier: bool,
    flaky_tests: Vec<String>,
}

#[derive(Deserialize)]
struct FailedAttempt {
    job: String,
    error: Option<Signature>,
    test_signatures: Vec<Signature>,
    infrastructure: bool,
    duration_s: f32,
    tests: Vec<String>,
}

#[derive(Deserialize)]
pub struct Rollup {
    runners: Vec<String>,
    cells: Vec<Cell>,
    walls: Vec<f32>,
    sampled_ends: Vec<Vec<format2::JobEnd>>,
    steps: Vec<StepTotal>,
}

#[derive(Deserialize)]
struct Cell {
    configuration: ConfigurationId,
    runner: Option<u32>,
    passed: u64,
    failed: u64,
    seconds: f64,
    hits: u64,
    misses: u64,
    queue_seconds: f64,
    queued: u64,
}

impl From<Rollup> for format2::Rollup {
    fn from(old: Rollup) -> Self {
        let cell = |old: Cell| rollup::Cell {
            configuration: old.configuration,
            runner: old.runner,
            sums: rollup::Sums {
                passed: old.passed,
                failed: old.failed,
                seconds: old.seconds,
                hits: old.hits,
                misses: old.misses,
                queue_seconds: old.queue_seconds,
                queued: old.queued,
                spending: Default::default(),
            },
        };
        Self {
            runners: old.runners,
            cells: old.cells.into_iter().map(cell).collect(),
            walls: old.walls,
            sampled_ends: old.sampled_ends,
            steps: old.steps,
            pulls: Vec::new(),
        }
    }
}

impl From<Outcome> for model::Outcome {
    fn from(old: Outcome) -> Self {
        Self {
            family: old.family,
            // This matches no other workflow's tags until the run is digested again.
            tags_hash: old.family.0 as i32,
            gate: None,
            machine: None,
            key_hash: old.key_hash,
            needs_name: old.needs_name,
            status: old.status,
            allowed_to_fail: old.allowed_to_fail,
            runner: old.runner,
            duration_s: old.duration_s,
            cancelled_s: None,
            earlier_s: Some(old.retried.iter().map(|attempt| attempt.duration_s).sum()),
            queue_s: old.queue_s,
            end_s: old.end_s,
            hits: old.hits,
            misses: old.misses,
            failure: old.failure.map(|attempt| Box::new(attempt.into())),
            retried: old.retried.into_iter().map(Into::into).collect(),
            passed_earlier: old.passed_earlier,
            flakes: format2::flakes(&old.flaky_tests).into(),
            flaky_tests: old.flaky_tests.into(),
            tests_run: None,
            test_lists: Default::default(),
            shards: None,
            skipped_name: None,
        }
    }
}

impl From<FailedAttempt> for model::FailedAttempt {
    fn from(old: FailedAttempt) -> Self {
        let failures = format2::failures(old.error.as_slice(), &old.test_signatures);
        let symptom = model::Symptom {
            version: 1,
            infrastructure: old.infrastructure,
            ..model::Symptom::with_failures(failures, None)
        };
        Self {
            job: old.job,
            symptom,
            duration_s: old.duration_s,
            tests: old.tests,
            test_lists: Vec::new(),
            machine: None,
            only_follows: false,
            let_pass: false,
        }
    }
}
