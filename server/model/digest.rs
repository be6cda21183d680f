//! What history needs of a run, in some forty bytes a job. Reading forty runs back is then forty rows.
//!
//! These types are stored with postcard, which knows fields by position: a change needs a migration.

use super::{Cache, Config, Counted, RUNNER, Run, Status, Tags, Time, seconds_between, signature::Symptom, text};
use indexmap::IndexSet;
use serde::{Deserialize, Serialize};
use std::{
    cell::LazyCell,
    collections::{BTreeMap, HashMap},
};

/// How many of a run's step names history keeps, by total time.
const STEPS_KEPT: usize = 100;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ConfigurationId(#[serde(with = "postcard::fixint::le")] pub i64);

/// What stays the same about a job from run to run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Configuration {
    pub workflow: Option<String>,
    #[serde(deserialize_with = "Tags::stored")]
    pub tags: Tags,
    /// Only where the tags don't tell it from its siblings.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Digest {
    /// In the order of the run's counted jobs.
    pub outcomes: Vec<Outcome>,
    pub runners: Vec<String>,
    /// By name: the total seconds, and how many jobs have the step.
    pub steps: Vec<(String, f64, u32)>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Outcome {
    /// The workflow and the identifying tags.
    family: ConfigurationId,
    #[serde(with = "postcard::fixint::le")]
    name: i32,
    needs_name: bool,
    pub status: Status,
    pub allowed_to_fail: bool,
    /// An index into the digest's `runners`.
    pub runner: Option<u32>,
    pub duration_s: Option<f32>,
    pub queue_s: Option<f32>,
    /// From the first start in its attempt to its end.
    pub end_s: Option<f32>,
    pub hits: u64,
    pub misses: u64,
    pub failure: Option<Box<Failure>>,
    /// Earlier attempts that failed.
    pub retried: Vec<Failure>,
    pub passed_earlier: bool,
    pub flaky_tests: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Failure {
    pub job: String,
    pub symptom: Symptom,
    pub duration_s: f32,
    /// The first few.
    pub tests: Vec<String>,
}

impl Failure {
    fn of(job: &super::Job) -> Option<Self> {
        job.status().is_failure().then(|| Self {
            job: job.name.clone(),
            symptom: Symptom::of(job),
            duration_s: job.duration().unwrap_or_default() as f32,
            tests: first_names(job.failed_tests()),
        })
    }
}

fn first_names(tests: &[super::TestFailure]) -> Vec<String> {
    tests.iter().take(10).map(|test| text::clip(&test.name, 500)).collect()
}

impl Outcome {
    pub fn configuration(&self) -> ConfigurationId {
        if self.needs_name { self.named() } else { self.family }
    }

    fn named(&self) -> ConfigurationId {
        ConfigurationId(self.family.0 ^ i64::from(self.name).wrapping_mul(0x2545_f491_4f6c_dd1d))
    }

    pub fn broke(&self) -> Option<&Failure> {
        self.failure.as_deref().filter(|_| !self.allowed_to_fail)
    }

    pub fn passed(&self) -> bool {
        self.status == Status::Passed
    }

    pub fn miss_rate(&self) -> Option<f64> {
        Cache { hits: self.hits, misses: self.misses }.miss_rate()
    }
}

impl Digest {
    pub fn of(run: &Run, jobs: &[Counted], config: &Config) -> Self {
        let family = |tags: &Tags| {
            let identifying = tags.iter().filter(|(name, _)| config.identifies(name));
            let words = identifying.flat_map(|(name, value)| [name, value]);
            ConfigurationId(text::fingerprint([run.workflow()].into_iter().chain(words)))
        };
        let families: Vec<_> = jobs.iter().map(|counted| family(&counted.job.tags)).collect();
        let untagged = family(&Tags::default());
        let mut siblings: HashMap<ConfigurationId, usize> = HashMap::new();
        let mut first_start: HashMap<i32, Time> = HashMap::new();
        let mut steps: BTreeMap<&str, (f64, u32)> = BTreeMap::new();
        for (Counted { job, .. }, family) in jobs.iter().zip(&families) {
            *siblings.entry(*family).or_default() += 1;
            if let Some((start, _)) = job.span() {
                first_start.entry(job.attempt()).and_modify(|first| *first = start.min(*first)).or_insert(start);
            }
            for step in &job.steps {
                let total = steps.entry(&step.name).or_default();
                *total = (total.0 + step.duration_s, total.1 + 1);
            }
        }

        let mut runners = IndexSet::new();
        let outcomes = jobs.iter().zip(families).map(|(Counted { job, earlier }, family)| {
            let end = job.span().zip(first_start.get(&job.attempt())).map(|(span, at)| seconds_between(*at, span.1));
            Outcome {
                family,
                name: text::fingerprint([job.key()]) as i32,
                needs_name: family == untagged || siblings[&family] > 1,
                status: job.status(),
                allowed_to_fail: job.allow_failure == Some(true),
                runner: job.tags.get(RUNNER).map(|label| runners.insert_full(label).0 as u32),
                duration_s: job.duration().map(|seconds| seconds as f32),
                queue_s: job.queue_seconds().map(|seconds| seconds as f32),
                end_s: end.map(|seconds| seconds as f32),
                hits: job.cache.unwrap_or_default().hits,
                misses: job.cache.unwrap_or_default().misses,
                failure: Failure::of(job).map(Box::new),
                retried: earlier.iter().filter_map(Failure::of).collect(),
                passed_earlier: earlier.iter().any(super::Job::passed),
                flaky_tests: job.tests.as_ref().map(|tests| first_names(&tests.flakes)).unwrap_or_default(),
            }
        });
        let outcomes = outcomes.collect();

        let mut steps: Vec<_> = steps.into_iter().map(|(name, (total, jobs))| (name.to_owned(), total, jobs)).collect();
        steps.sort_by(|a, b| b.1.total_cmp(&a.1));
        steps.truncate(STEPS_KEPT);
        Self { outcomes, runners: runners.into_iter().map(str::to_owned).collect(), steps }
    }

    pub fn runner(&self, outcome: &Outcome) -> Option<&str> {
        self.runners.get(outcome.runner? as usize).map(String::as_str)
    }
}

impl Configuration {
    pub fn of(run: &Run, job: &super::Job, outcome: &Outcome, config: &Config) -> Self {
        Self {
            workflow: run.workflow.clone(),
            tags: job.tags.only(|name| config.identifies(name)),
            name: outcome.needs_name.then(|| job.name.clone()),
        }
    }

    /// The name if it has one, else its tags' values.
    pub fn label(&self) -> String {
        let project = self.tags.get(super::PROJECT);
        let rest = self.tags.iter().filter(|(name, _)| *name != super::PROJECT).map(|(_, value)| value);
        self.name.clone().unwrap_or_else(|| project.into_iter().chain(rest).collect::<Vec<_>>().join(" · "))
    }
}

/// Finds which of one run's outcomes an outcome of another run continues.
///
/// A name that is needed in a run with siblings is not needed in a run without them, so both ways are tried.
pub struct Counterparts {
    by_name: HashMap<ConfigurationId, Vec<usize>>,
    by_family: HashMap<ConfigurationId, usize>,
}

impl Counterparts {
    pub fn of(outcomes: &[Outcome]) -> Self {
        let mut found = Self { by_name: HashMap::new(), by_family: HashMap::new() };
        for (index, outcome) in outcomes.iter().enumerate() {
            found.by_name.entry(outcome.named()).or_default().push(index);
            if !outcome.needs_name {
                found.by_family.insert(outcome.family, index);
            }
        }
        found
    }

    /// Several only for jobs with the same name and the same tags.
    pub fn find(&self, other: &Outcome) -> &[usize] {
        let by_family = || self.by_family.get(&other.family).filter(|_| !other.needs_name).map(std::slice::from_ref);
        by_family().or_else(|| self.by_name.get(&other.named()).map(Vec::as_slice)).unwrap_or_default()
    }
}

/// A run as history sees it.
#[derive(Clone, Debug, Default)]
pub struct PastRun {
    pub id: String,
    pub workflow: Option<String>,
    pub sha: Option<String>,
    pub created_at: Time,
    pub is_baseline: bool,
    pub wall_s: Option<f64>,
    pub digest: Digest,
}

/// A failure that went away on the same commit.
#[derive(Clone, Debug)]
pub struct Flake {
    pub configuration: ConfigurationId,
    pub symptom: Symptom,
    pub tests: Vec<String>,
    pub wasted_s: f64,
}

impl Flake {
    /// The flakes of one run, given the other runs of its commit.
    pub fn find<'a>(digest: &Digest, same_commit: impl IntoIterator<Item = &'a Digest>) -> Vec<Flake> {
        let passed_elsewhere = passed_in(digest, same_commit);
        let mut flakes = Vec::new();
        for (outcome, elsewhere) in digest.outcomes.iter().zip(passed_elsewhere) {
            let configuration = outcome.configuration();
            if outcome.passed() || outcome.passed_earlier || elsewhere {
                flakes.extend(outcome.retried.iter().chain(outcome.failure.as_deref()).map(|failure| Flake {
                    configuration,
                    symptom: failure.symptom.clone(),
                    tests: failure.tests.clone(),
                    wasted_s: failure.duration_s.into(),
                }));
            }
            // The test runner retried these by itself, so no job was lost.
            flakes.extend(outcome.flaky_tests.iter().map(|test| Flake {
                configuration,
                symptom: Symptom { tests: vec![text::fingerprint([test.as_str()])], ..Symptom::default() },
                tests: vec![test.clone()],
                wasted_s: 0.0,
            }));
        }
        flakes
    }
}

/// For each outcome, whether its configuration passed in one of `others`.
pub fn passed_in<'a>(digest: &Digest, others: impl IntoIterator<Item = &'a Digest>) -> Vec<bool> {
    let mut passed = vec![false; digest.outcomes.len()];
    let counterparts = LazyCell::new(|| Counterparts::of(&digest.outcomes));
    for outcome in others.into_iter().flat_map(|other| &other.outcomes).filter(|outcome| outcome.passed()) {
        // Among jobs that nothing tells apart, one's pass says nothing of another.
        if let [index] = counterparts.find(outcome) {
            passed[*index] = true;
        }
    }
    passed
}
