//! The names and tags of a workflow's jobs. Digests hold only hashes, so a few runs are read in
//! full.

use super::needs::{JobsByName, MAX_NEEDS};
use super::{JudgedRun, start_order};
use crate::model::text::{built_in, natural_order};
use crate::model::{
    Config, Configuration, ConfigurationId, Job, Outcome, PastRun, RunId, StableIds, Tags,
};
use crate::report::Matrix;
use indexmap::IndexMap;
use regex::Regex;
use serde::{Deserialize, Serialize};
use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

/// A job that is in none of the runs that we read counts as never seen.
const MAX_RUNS_READ: usize = 20;
/// A current job is listed in at least this share of the `LATEST_RUNS`.
const MIN_SHARE_LISTED: f64 = 0.2;
const LATEST_RUNS: usize = 30;
const RUNS_FOR_NEEDS: usize = 100;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct KnownJob {
    pub name: String,
    #[serde(deserialize_with = "Tags::stored")]
    pub tags: Tags,
    /// The tags that the job sent itself, which are usually the keys of its matrix.
    #[serde(deserialize_with = "Tags::stored")]
    pub sent: Tags,
    pub identities: Vec<ConfigurationId>,
    pub identities_across_workflows: Vec<ConfigurationId>,
    pub is_test: bool,
    pub is_gate: bool,
    /// The names that the job gave itself, if it did.
    #[serde(skip)]
    pub needs: Option<Vec<String>>,
    /// Only advice uses this.
    #[serde(skip)]
    pub configuration: Configuration,
}

pub struct KnownJobs {
    pub(super) ids: StableIds,
    pub(super) jobs: IndexMap<ConfigurationId, KnownJob>,
    asked_for: Vec<RunId>,
}

impl KnownJobs {
    pub fn of(runs: &[&PastRun]) -> Self {
        Self {
            ids: StableIds::of(runs.iter().copied()),
            jobs: IndexMap::new(),
            asked_for: Vec::new(),
        }
    }

    /// The next run to `learn` from: first the latest, and then the run with the most jobs that are
    /// still unnamed. `runs` must be oldest first.
    pub fn wanted_run(&mut self, runs: &[&PastRun]) -> Option<RunId> {
        let unnamed = |run: &PastRun| {
            let outcomes = run.outcomes();
            outcomes
                .filter(|outcome| !self.jobs.contains_key(&self.ids.get(outcome)))
                .count()
        };
        let wanted = match self.asked_for.len() {
            0 => runs.last()?,
            MAX_RUNS_READ => return None,
            _ => runs
                .iter()
                .filter(|run| !self.asked_for.contains(&run.id))
                .max_by_key(|run| unnamed(run))
                .filter(|run| unnamed(run) > 0)?,
        };
        self.asked_for.push(wanted.id.clone());
        Some(wanted.id.clone())
    }

    pub fn learn(&mut self, matrix: &Matrix, config: &Config) {
        for (counted, outcome) in matrix.jobs.iter().zip(&matrix.digest.outcomes) {
            let job = &counted.job;
            let known = || KnownJob {
                name: job.name.clone(),
                tags: job.tags.clone(),
                sent: counted.sent.clone(),
                identities: outcome.identities().collect(),
                identities_across_workflows: outcome.identities_across_workflows().collect(),
                is_test: runs_tests(job),
                is_gate: outcome.gate.is_some(),
                needs: job.needs.clone(),
                configuration: outcome.describe(&matrix.run, job, config),
            };
            self.jobs.entry(self.ids.get(outcome)).or_insert_with(known);
        }
    }

    pub(super) fn position_of(&self, outcome: &Outcome) -> Option<usize> {
        self.jobs.get_index_of(&self.ids.get(outcome))
    }

    /// For each job, those that it waits for: as it said itself, or else as `runs` show.
    pub(super) fn needs(&self, runs: &[JudgedRun]) -> Vec<Option<Vec<usize>>> {
        let latest = runs.iter().rev().take(RUNS_FOR_NEEDS).map(|one| one.run);
        let mut needs = start_order::learn(latest, self.jobs.len(), |one| self.position_of(one));
        let mut by_name = JobsByName::default();
        for (position, job) in self.jobs.values().enumerate() {
            by_name.add(&job.name, position);
        }
        // One pair past the limit is enough to show that there are too many.
        let mut room = MAX_NEEDS + 1;
        for (job, needs) in self.jobs.values().zip(&mut needs) {
            if job.is_gate {
                *needs = Some(Vec::new());
            } else if let Some(names) = &job.needs {
                let given: Vec<usize> = by_name.find(names).take(room).collect();
                room -= given.len();
                *needs = Some(given);
            }
        }
        needs
    }

    /// Removes gates, jobs that never ran, and jobs that have left the matrix.
    pub(super) fn keep_current_jobs(&mut self, runs: &[JudgedRun]) {
        let latest: Vec<_> = runs.iter().rev().take(LATEST_RUNS).collect();
        let mut runs_ago: HashMap<ConfigurationId, Vec<usize>> = HashMap::new();
        for (age, JudgedRun { run, .. }) in latest.iter().enumerate() {
            for outcome in &run.digest.outcomes {
                runs_ago.entry(self.ids.get(outcome)).or_default().push(age);
            }
        }
        let results = runs.iter().flat_map(JudgedRun::results);
        let has_run: HashSet<_> = results.map(|outcome| self.ids.get(outcome)).collect();
        self.jobs.retain(|id, job| {
            let is_listed = runs_ago
                .get(id)
                .is_some_and(|ages| is_still_listed(ages, latest.len()));
            !job.is_gate && has_run.contains(id) && is_listed
        });
        self.jobs
            .sort_by(|_, a, _, b| natural_order(&a.name, &b.name));
    }
}

/// `runs_ago` says which of the latest `runs` listed a job, newest first. An old branch sometimes
/// brings a retired job back, and a path filter sometimes leaves a current job out.
fn is_still_listed(runs_ago: &[usize], runs: usize) -> bool {
    let absent_for = runs_ago.first().copied().unwrap_or_default();
    let share = runs_ago.len() as f64 / (runs - absent_for) as f64;
    let absent_by_chance = (1.0 - share.min(0.8)).powi(absent_for as i32);
    share >= MIN_SHARE_LISTED && absent_by_chance > 0.01
}

fn runs_tests(job: &Job) -> bool {
    static SAYS_SO: LazyLock<Regex> =
        LazyLock::new(|| built_in(r"(?i:(?:^|[^a-z]|\b(?:c|py|unit|doc))test)|[a-z]Test"));
    static DENIES_IT: LazyLock<Regex> =
        LazyLock::new(|| built_in(r"(?i)\b(?:no|without|skip)[ _-]tests?\b"));
    let mut texts = job.tags.iter().map(|(_, value)| value).chain([&*job.name]);
    job.tests.is_some() || texts.any(|text| SAYS_SO.is_match(text) && !DENIES_IT.is_match(text))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::report::examples::passed;

    #[test]
    fn a_job_has_left_the_matrix_once_its_absence_is_no_chance() {
        let every = |step: usize, from: usize| (from..30).step_by(step).collect::<Vec<_>>();
        assert!(is_still_listed(&every(1, 2), 30) && !is_still_listed(&every(1, 3), 30));
        assert!(is_still_listed(&every(3, 6), 30) && !is_still_listed(&every(15, 0), 30));
    }

    #[test]
    fn a_test_job_is_told_by_its_name() {
        for name in ["cub TestGPU", "unit_tests (a)", "pytest", "smokeTest"] {
            assert!(runs_tests(&passed(name)), "{name}");
        }
        for name in ["build (ubuntu-latest)", "cross, no tests", "attest"] {
            assert!(!runs_tests(&passed(name)), "{name}");
        }
    }
}
