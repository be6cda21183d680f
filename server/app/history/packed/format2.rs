//! Roll-ups and the outcomes of a digest as release 0.2.0 stored them.

use matrixlens_core::model::failures::signature::Signature;
use matrixlens_core::model::history::job_ends::{self, JobEnds};
use matrixlens_core::model::history::rollup;
use matrixlens_core::model::{
    self, ConfigurationId, FailureKind, Fingerprint, Gate, Gist, MachineId, Status,
};
use serde::Deserialize;

#[derive(Deserialize)]
pub struct Rollup {
    pub runners: Vec<String>,
    pub cells: Vec<rollup::Cell>,
    pub walls: Vec<f32>,
    /// Of at most eight runs.
    pub sampled_ends: Vec<Vec<JobEnd>>,
    pub steps: Vec<model::StepTotal>,
    pub pulls: Vec<rollup::PullCell>,
}

#[derive(Deserialize)]
pub struct JobEnd {
    cell: u32,
    end_s: f32,
}

impl Rollup {
    /// `None` if the sample lacks some of the runs.
    pub fn job_ends(&self) -> Option<JobEnds> {
        let mut all = JobEnds::default();
        for run in &self.sampled_ends {
            let ends = run.iter().filter_map(|end| {
                let cell = self.cells.get(end.cell as usize)?;
                let runner = cell.runner.and_then(|at| self.runners.get(at as usize));
                Some(job_ends::JobEnd {
                    configuration: cell.configuration,
                    runner: runner.map(String::as_str),
                    end_s: end.end_s,
                })
            });
            all.add_run(ends);
        }
        (self.sampled_ends.len() == self.walls.len()).then_some(all)
    }
}

impl From<Rollup> for rollup::Rollup {
    fn from(old: Rollup) -> Self {
        Self {
            runners: old.runners,
            cells: old.cells,
            walls: old.walls,

            steps: old.steps,
            pulls: old.pulls,
            probes: Vec::new(),
        }
    }
}

#[derive(Deserialize)]
pub struct Outcome {
    family: ConfigurationId,
    #[serde(with = "postcard::fixint::le")]
    tags_hash: i32,
    #[serde(with = "postcard::fixint::le")]
    key_hash: i32,
    needs_name: bool,
    status: Status,
    allowed_to_fail: bool,
    gate: Option<Gate>,
    machine: Option<MachineId>,
    runner: Option<u32>,
    duration_s: Option<f32>,
    other_s: Option<f32>,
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
    symptom: Symptom,
    duration_s: f32,
    tests: Vec<String>,
    machine: Option<MachineId>,
    only_follows: bool,
}

#[derive(Deserialize)]
struct Symptom {
    version: i32,
    errors: Vec<Signature>,
    tests: Vec<Signature>,
    step: Option<Signature>,
    infrastructure: bool,
    _told_twice: Vec<Signature>,
    timed_out: bool,
    guesses: Option<Signature>,
}

impl From<Outcome> for model::Outcome {
    fn from(old: Outcome) -> Self {
        // `other_s` holds a cancelled attempt together with the earlier ones.
        let (earlier_s, cancelled_s) = if old.status.is_result() {
            (old.other_s, None)
        } else {
            let failed_s: f32 = old.retried.iter().map(|attempt| attempt.duration_s).sum();
            (Some(failed_s), old.other_s.map(|all| all - failed_s))
        };
        Self {
            family: old.family,
            tags_hash: old.tags_hash,
            key_hash: old.key_hash,
            needs_name: old.needs_name,
            status: old.status,
            allowed_to_fail: old.allowed_to_fail,
            gate: old.gate,
            machine: old.machine,
            runner: old.runner,
            duration_s: old.duration_s,
            earlier_s,
            cancelled_s,
            queue_s: old.queue_s,
            end_s: old.end_s,
            hits: old.hits,
            misses: old.misses,
            failure: old.failure.map(|attempt| Box::new(attempt.into())),
            retried: old.retried.into_iter().map(Into::into).collect(),
            passed_earlier: old.passed_earlier,
            flakes: flakes(&old.flaky_tests).into(),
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
        Self {
            job: old.job,
            symptom: old.symptom.into(),
            duration_s: old.duration_s,
            tests: old.tests,
            test_lists: Vec::new(),
            machine: old.machine,
            only_follows: old.only_follows,
            let_pass: false,
        }
    }
}

impl From<Symptom> for model::Symptom {
    fn from(old: Symptom) -> Self {
        let guess = old.guesses.map(|guesses| Gist::from_hash(guesses.0));
        Self {
            version: old.version,
            step: old.step,
            infrastructure: old.infrastructure,
            timed_out: old.timed_out,
            ..Self::with_failures(failures(&old.errors, &old.tests), guess)
        }
    }
}

pub fn failures(errors: &[Signature], tests: &[Signature]) -> Vec<Fingerprint> {
    let errors = errors
        .iter()
        .map(|error| Fingerprint::new(*error, FailureKind::Error));
    let tests = tests
        .iter()
        .map(|test| Fingerprint::new(*test, FailureKind::Test));
    errors.chain(tests).collect()
}

pub fn flakes(names: &[String]) -> Vec<Fingerprint> {
    let tests: Vec<Signature> = names.iter().map(|name| Signature::of(name)).collect();
    failures(&[], &tests)
}
