//! What history keeps of a run, in about forty bytes a job, so that a run is read back as one row.
//! These types are stored by position, so a change needs a new format in the app's
//! `history/packed/`.

use super::shards::{self, ShardGroup};
use crate::model::failures::signature::Signature;
use crate::model::failures::symptom::test_fingerprints;
use crate::model::runs::gates::{self, Gate, RunProblems};
use crate::model::{
    Cache, CommitSha, Config, Configuration, ConfigurationId, Counted, Fingerprint, Job,
    PullNumber, RUNNER, Run, RunClock, RunId, SIGNATURE_VERSION, Status, Symptom, Tags,
    TestFailure, TestListId, Time, seconds_between, text,
};
use indexmap::IndexSet;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use thin_vec::ThinVec;

/// How many of a run's step names history keeps, by total time.
const STEPS_KEPT: usize = 100;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Digest {
    /// In the order of the run's counted jobs.
    pub outcomes: Vec<Outcome>,
    pub runners: Vec<String>,
    /// The longest first.
    pub steps: Vec<StepTotal>,
    /// Seconds from when the run began to when its first job started.
    pub waited_s: f32,
}

/// The steps of one name, summed over jobs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StepTotal {
    pub name: String,
    pub total_s: f64,
    pub jobs: u32,
}

/// Adds steps up by name.
#[derive(Default)]
pub struct StepSums(BTreeMap<String, StepTotal>);

impl StepSums {
    pub fn add(&mut self, name: &str, total_s: f64, jobs: u32) {
        if let Some(sum) = self.0.get_mut(name) {
            sum.total_s += total_s;
            sum.jobs = sum.jobs.saturating_add(jobs);
        } else {
            let first = StepTotal {
                name: name.to_owned(),
                total_s,
                jobs,
            };
            self.0.insert(name.to_owned(), first);
        }
    }

    pub fn longest(self, count: usize) -> Vec<StepTotal> {
        let mut steps: Vec<StepTotal> = self.0.into_values().collect();
        steps.sort_by(|a, b| b.total_s.total_cmp(&a.total_s));
        steps.truncate(count);
        steps
    }
}

/// An analysis holds hundreds of thousands of these. Their lists are mostly empty, and an empty
/// `ThinVec` takes a third of the room of a `Vec`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Outcome {
    /// A hash of the workflow and the identifying tags.
    pub family: ConfigurationId,
    /// A hash of the identifying tags alone.
    #[serde(with = "postcard::fixint::le")]
    pub tags_hash: i32,
    #[serde(with = "postcard::fixint::le")]
    pub key_hash: i32,
    /// The job's tags don't tell it from its siblings.
    pub needs_name: bool,
    pub status: Status,
    pub allowed_to_fail: bool,
    pub gate: Option<Gate>,
    pub machine: Option<MachineId>,
    /// An index into the digest's `runners`.
    pub runner: Option<u32>,
    pub duration_s: Option<f32>,
    /// The runner time of the job's earlier attempts.
    pub earlier_s: Option<f32>,
    /// The runner time of this attempt, if it was cancelled and so has no duration.
    pub cancelled_s: Option<f32>,
    pub queue_s: Option<f32>,
    /// The run's wall time when the job last left a runner.
    pub end_s: Option<f32>,
    pub hits: u64,
    pub misses: u64,
    pub failure: Option<Box<FailedAttempt>>,
    /// Earlier attempts of the same code that failed.
    pub retried: ThinVec<FailedAttempt>,
    pub passed_earlier: bool,
    /// The tests that passed on their runner's own retry, and the names of the first few.
    pub flakes: ThinVec<Fingerprint>,
    pub flaky_tests: ThinVec<String>,
    /// How many tests passed or failed, if a test report has told us.
    pub tests_run: Option<u32>,
    /// The tests that the latest attempt ran, if it named those that passed.
    pub test_lists: ThinVec<TestListId>,
    pub shards: Option<ShardGroup>,
    /// The name of a skipped job, which may stand for a whole matrix.
    pub skipped_name: Option<Box<str>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FailedAttempt {
    pub job: String,
    pub symptom: Symptom,
    pub duration_s: f32,
    /// The names of the first few failed tests.
    pub tests: Vec<String>,
    pub test_lists: Vec<TestListId>,
    pub machine: Option<MachineId>,
    /// The job is a gate, and only passes on another job's failure.
    pub only_follows: bool,
    /// Quarantine let the job pass in CI.
    pub let_pass: bool,
}

/// The jobs over which a failure has one history.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Suite {
    Job(ConfigurationId),
    Shards(ShardGroup),
}

/// A hash of a machine's name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct MachineId(#[serde(with = "postcard::fixint::le")] pub i32);

impl MachineId {
    pub fn named(name: &str) -> Self {
        Self(text::fingerprint([name]) as i32)
    }

    fn of(job: &Job) -> Option<Self> {
        job.runner_name.as_deref().map(Self::named)
    }
}

impl FailedAttempt {
    /// Stands in for an attempt of which only this failure is known.
    pub fn with_only(failure: Fingerprint) -> Self {
        Self {
            job: String::new(),
            symptom: Symptom {
                version: SIGNATURE_VERSION,
                ..Symptom::with_failures(vec![failure], None)
            },
            duration_s: 0.0,
            tests: Vec::new(),
            test_lists: Vec::new(),
            machine: None,
            only_follows: false,
            let_pass: false,
        }
    }

    fn of(job: &Job, gate: Option<Gate>, problems: &RunProblems) -> Option<Self> {
        job.status().is_failure().then(|| Self {
            job: job.name.clone(),
            symptom: Symptom::of(job),
            duration_s: job.duration().unwrap_or_default() as f32,
            tests: first_names(job.failed_tests()),
            test_lists: job.test_lists().to_vec(),
            machine: MachineId::of(job),
            let_pass: job.quarantined,
            only_follows: gate.is_some_and(|gate| problems.are_passed_on_by(job, gate)),
        })
    }
}

fn first_names(tests: &[TestFailure]) -> Vec<String> {
    tests
        .iter()
        .take(10)
        .map(|test| text::clip(&test.name, 500))
        .collect()
}

impl Outcome {
    pub fn configuration(&self) -> ConfigurationId {
        if self.needs_name {
            self.named()
        } else {
            self.family
        }
    }

    /// The configuration that this outcome of `job` belongs to.
    pub fn describe(&self, run: &Run, job: &Job, config: &Config) -> Configuration {
        // A name in prose identifies a job by more than the tags that we show of it.
        let tags_say_it_all =
            ConfigurationId::of_family(run.workflow(), &job.tags, config) == self.family;
        Configuration {
            workflow: run.workflow_id.clone().or(run.workflow.clone()),
            tags: job.tags.only(|name| config.identifies(name)),
            name: (self.needs_name || !tags_say_it_all).then(|| job.name.clone()),
            job: Some(job.name.clone()),
        }
    }

    pub(crate) fn named(&self) -> ConfigurationId {
        self.family.with_name(self.key_hash)
    }

    /// Equal for the shards of one job, and for jobs that cannot be told apart, in any run of one
    /// workflow.
    pub fn suite(&self) -> Suite {
        self.shards
            .map_or(Suite::Job(self.configuration()), Suite::Shards)
    }

    /// The ids that may identify the job in a later run: by its tags if they suffice, and by name.
    pub fn identities(&self) -> impl Iterator<Item = ConfigurationId> + use<> {
        let by_tags = (!self.needs_name).then_some(self.family);
        by_tags.into_iter().chain([self.named()])
    }

    /// Like `identities`, for a run of another workflow.
    pub fn identities_across_workflows(&self) -> impl Iterator<Item = ConfigurationId> + use<> {
        let family = ConfigurationId(self.tags_hash.into());
        let by_tags = (!self.needs_name).then_some(family);
        by_tags.into_iter().chain([family.with_name(self.key_hash)])
    }

    /// The job's failure, unless it is allowed or only follows from another job's.
    pub fn broke(&self) -> Option<&FailedAttempt> {
        let failure = self.failure.as_deref()?;
        (!self.allowed_to_fail && !failure.only_follows).then_some(failure)
    }

    /// Oldest first.
    pub fn failed_attempts(&self) -> impl Iterator<Item = &FailedAttempt> {
        self.retried.iter().chain(self.failure.as_deref())
    }

    pub fn has_failed_attempts(&self) -> bool {
        self.failure.is_some() || !self.retried.is_empty()
    }

    pub fn passed(&self) -> bool {
        self.status == Status::Passed
    }

    /// Whether the job failed and was not allowed to. Unlike `broke`, this is true of gates too.
    pub fn is_red(&self) -> bool {
        self.status.is_failure() && !self.allowed_to_fail
    }

    /// The runner time of all the job's attempts.
    pub fn seconds_spent(&self) -> f32 {
        [self.duration_s, self.earlier_s, self.cancelled_s]
            .into_iter()
            .flatten()
            .fold(0.0, |sum, part| sum + part)
    }

    pub fn miss_rate(&self) -> Option<f64> {
        Cache {
            hits: self.hits,
            misses: self.misses,
        }
        .miss_rate()
    }
}

impl Digest {
    /// Not generic, so that this hot loop is compiled with the core, which even tests optimise.
    pub fn from_bytes(bytes: &[u8]) -> postcard::Result<Self> {
        postcard::from_bytes(bytes)
    }

    pub fn of(run: &Run, jobs: &[Counted], config: &Config) -> Self {
        let families = Families::of(run, jobs, config);
        let shard_groups = shards::find(jobs, config);
        let clock = RunClock::of(jobs);

        let gates = gates::find(jobs);
        let problems = RunProblems::of(jobs, &gates);
        let mut runners = IndexSet::new();
        let mut steps = StepSums::default();
        let mut outcomes = Vec::with_capacity(jobs.len());
        for ((counted, &family), gate) in jobs.iter().zip(&families.of_jobs).zip(gates) {
            let Counted {
                job,
                earlier,
                identity,
                ..
            } = counted;
            let failed_attempt = |job| FailedAttempt::of(job, gate, &problems);
            let tries = earlier
                .iter()
                .filter(|other| run.has_one_base_in(other.attempt(), job.attempt()));
            for step in &job.steps {
                steps.add(&step.name, step.duration_s, 1);
            }
            let ends = counted
                .attempts()
                .filter_map(Job::time_on_runner)
                .map(|span| span.end);
            let end_s = ends.max().map(|end| clock.seconds_until(end));
            let cache = job.cache.unwrap_or_default();
            outcomes.push(Outcome {
                family,
                tags_hash: ConfigurationId::of_family("", identity, config).0 as i32,
                gate,
                machine: MachineId::of(job),
                key_hash: job.key_hash(),
                needs_name: families.needs_name(family),
                status: job.status(),
                allowed_to_fail: job.allow_failure == Some(true),
                runner: job
                    .tags
                    .get(RUNNER)
                    .map(|label| runners.insert_full(label).0 as u32),
                duration_s: job.duration().map(|seconds| seconds as f32),
                earlier_s: seconds_spent_by(earlier),
                cancelled_s: seconds_spent_by((job.status() == Status::Cancelled).then_some(job)),
                queue_s: job.queue_seconds().map(|seconds| seconds as f32),
                end_s: end_s.map(|seconds| seconds as f32),
                hits: cache.hits,
                misses: cache.misses,
                failure: failed_attempt(job).map(Box::new),
                retried: tries.clone().filter_map(failed_attempt).collect(),
                passed_earlier: tries.clone().any(Job::passed),
                flakes: test_fingerprints(job.flaky_tests(), &[]).into(),
                flaky_tests: first_names(job.flaky_tests()).into(),
                tests_run: tests_run(job),
                test_lists: job.test_lists().to_vec().into(),
                shards: shard_groups[outcomes.len()],
                skipped_name: (job.status() == Status::Skipped).then(|| job.name.as_str().into()),
            });
        }
        Self {
            outcomes,
            runners: runners.into_iter().map(str::to_owned).collect(),
            steps: steps.longest(STEPS_KEPT),
            waited_s: seconds_before_the_first_start(run, &clock) as f32,
        }
    }

    /// The machines on which a job broke, each once.
    pub fn failed_machines(&self) -> Vec<MachineId> {
        let failed = self
            .outcomes
            .iter()
            .filter(|outcome| outcome.has_failed_attempts());
        let machines = failed
            .flat_map(Outcome::failed_attempts)
            .filter(|attempt| !attempt.only_follows)
            .filter_map(|attempt| attempt.machine);
        machines.collect::<IndexSet<_>>().into_iter().collect()
    }

    /// Whether the run has jobs, and all of them have ended.
    pub fn has_settled(&self) -> bool {
        let has_ended = |outcome: &Outcome| outcome.status.is_finished();
        !self.outcomes.is_empty() && self.outcomes.iter().all(has_ended)
    }

    /// The distinct errors and tests of the jobs that broke.
    pub fn signatures(&self) -> IndexSet<Signature> {
        let attempts = self.outcomes.iter().filter_map(Outcome::broke);
        attempts
            .flat_map(|attempt| attempt.symptom.signatures())
            .collect()
    }

    /// The tests that failed in any attempt, or that their runner retried.
    pub fn failed_tests(&self) -> impl Iterator<Item = &Fingerprint> {
        let attempts = self.outcomes.iter().flat_map(Outcome::failed_attempts);
        let failures = attempts.flat_map(|attempt| &attempt.symptom.failures);
        let flakes = self.outcomes.iter().flat_map(|outcome| &outcome.flakes);
        failures.filter(|failure| failure.is_test()).chain(flakes)
    }

    pub fn has_mostly_failed(&self) -> bool {
        let results = self.outcomes.iter().filter(|one| one.status.is_result());
        2 * results.clone().filter(|one| !one.passed()).count() > results.count()
    }

    pub fn has_failed_attempts(&self) -> bool {
        self.outcomes.iter().any(Outcome::has_failed_attempts)
    }

    pub fn runner(&self, outcome: &Outcome) -> Option<&str> {
        self.runners
            .get(outcome.runner? as usize)
            .map(String::as_str)
    }
}

/// The families of a run's jobs.
struct Families {
    of_jobs: Vec<ConfigurationId>,
    sizes: HashMap<ConfigurationId, usize>,
    untagged: ConfigurationId,
}

impl Families {
    fn of(run: &Run, jobs: &[Counted], config: &Config) -> Self {
        let family_of = |tags: &Tags| ConfigurationId::of_family(run.workflow(), tags, config);
        let of_jobs: Vec<_> = jobs.iter().map(|one| family_of(&one.identity)).collect();
        let mut sizes = HashMap::new();
        for family in &of_jobs {
            *sizes.entry(*family).or_default() += 1;
        }
        Self {
            of_jobs,
            sizes,
            untagged: family_of(&Tags::default()),
        }
    }

    fn needs_name(&self, family: ConfigurationId) -> bool {
        family == self.untagged || self.sizes[&family] > 1
    }
}

/// A log names only failed tests, so a count without passes is not the number that ran.
fn tests_run(job: &Job) -> Option<u32> {
    let tests = job.tests.as_ref().filter(|tests| tests.passed > 0)?;
    (tests.passed + tests.failed).try_into().ok()
}

fn seconds_spent_by<'a>(attempts: impl IntoIterator<Item = &'a Job>) -> Option<f32> {
    let seconds: f64 = attempts.into_iter().map(Job::seconds_spent).sum();
    (seconds > 0.0).then_some(seconds as f32)
}

fn seconds_before_the_first_start(run: &Run, clock: &RunClock) -> f64 {
    let times = run.created_at.zip(clock.start());
    times.map_or(0.0, |(began, started)| {
        seconds_between(began, started).max(0.0)
    })
}

/// A run as history sees it.
#[derive(Clone, Debug, Default)]
pub struct PastRun {
    pub id: RunId,
    pub workflow: Option<String>,
    pub sha: Option<CommitSha>,
    pub created_at: Time,
    /// Counts up as runs reach us.
    pub arrival: i64,
    pub is_baseline: bool,
    pub branch: Option<String>,
    pub pr: Option<PullNumber>,
    pub base_branch: Option<String>,
    pub event: Option<String>,
    pub author: Option<String>,
    pub child: bool,
    pub finished: bool,
    pub wall_s: Option<f64>,
    pub digest: Arc<Digest>,
}

/// Orders runs, even those that began in the same second.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct Moment {
    pub created_at: Time,
    pub arrival: i64,
}

impl PastRun {
    pub fn outcomes(&self) -> std::slice::Iter<'_, Outcome> {
        self.digest.outcomes.iter()
    }

    /// Whether the run is a baseline of this branch.
    pub fn is_on(&self, branch: &str) -> bool {
        self.is_baseline && self.branch.as_deref() == Some(branch)
    }

    /// Equal for all pushes of a pull request, and for all runs of a branch's commit.
    pub fn change(&self) -> impl Eq + std::hash::Hash {
        self.pr.ok_or(self.sha.as_deref().unwrap_or(&self.id))
    }

    pub fn moment(&self) -> Moment {
        Moment {
            created_at: self.created_at,
            arrival: self.arrival,
        }
    }
}
