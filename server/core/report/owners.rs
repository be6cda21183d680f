//! Who owns a test, a job or an incident. The config's `[[owners]]` win over CODEOWNERS.

use super::{Matrix, Report};
use crate::formats::code_owners::{CodeOwners, CodeOwnersFile};
use crate::model::{Config, Job, JobError, Location, RepoName, Tags, TestFailure, owner_key};
use indexmap::IndexSet;
use std::collections::HashMap;
use std::sync::Arc;

/// Of a job's failures, this many tests and this many errors count.
const FAILURES_READ: usize = 50;

pub struct Owners {
    config: Arc<Config>,
    files: Option<CodeOwners>,
    checkout: String,
}

/// Whether `wanted` is among the owners, in any spelling. `None` selects everything.
pub fn include(owners: &[String], wanted: Option<&str>) -> bool {
    let wanted = wanted.map(owner_key).filter(|key| !key.is_empty());
    wanted.is_none_or(|wanted| owners.iter().any(|owner| owner_key(owner) == wanted))
}

pub(super) fn distinct(owners: impl IntoIterator<Item = String>) -> Vec<String> {
    owners
        .into_iter()
        .collect::<IndexSet<_>>()
        .into_iter()
        .collect()
}

impl Owners {
    pub fn new(config: Arc<Config>, code_owners: &CodeOwnersFile, repo: &RepoName) -> Self {
        Self {
            config,
            files: (!code_owners.source.is_empty()).then(|| CodeOwners::read(code_owners)),
            checkout: repo.without_owner().to_owned(),
        }
    }

    /// Whether a job's name alone may not tell its owners.
    pub fn go_by_tags(&self) -> bool {
        self.config.owners.iter().any(|rule| rule.goes_by_tags)
    }

    /// The owners of something that is made of these jobs, tests with their files, and errors.
    pub fn of<'a>(
        &self,
        jobs: &[(&str, &Tags)],
        tests: &[(&str, Option<&str>)],
        errors: impl Iterator<Item = &'a JobError>,
    ) -> Vec<String> {
        let rules = self.config.owners.iter().filter(|rule| {
            jobs.iter().any(|(name, tags)| rule.owns_job(name, tags))
                || tests.iter().any(|(name, _)| rule.owns_test(name))
        });
        let by_config = distinct(rules.map(|rule| rule.name.clone()));
        let (Some(code_owners), true) = (&self.files, by_config.is_empty()) else {
            return by_config;
        };
        let of_file = |file: &str| code_owners.of(file, &self.checkout);
        let of_tests = tests
            .iter()
            .filter_map(|(name, file)| file.or_else(|| file_in_name(name)));
        let of_errors = errors.filter(|error| !error.guess).filter_map(Location::of);
        distinct(
            of_tests
                .flat_map(of_file)
                .chain(of_errors.flat_map(|place| of_file(place.file))),
        )
    }

    pub fn of_test(&self, name: &str, file: Option<&str>) -> Vec<String> {
        self.of(&[], &[(name, file)], std::iter::empty())
    }

    /// A job that the config gives to nobody belongs, when it fails, to the owners of its failures.
    pub fn of_job(&self, job: &Job) -> Vec<String> {
        self.of(
            &[(&job.name, &job.tags)],
            &with_files(job.failed_tests()),
            job.all_errors().take(FAILURES_READ),
        )
    }
}

pub fn with_files(tests: &[TestFailure]) -> Vec<(&str, Option<&str>)> {
    tests
        .iter()
        .take(FAILURES_READ)
        .map(|test| (&*test.name, test.file.as_deref()))
        .collect()
}

/// pytest names a test `tests/test_io.py::test_read`.
fn file_in_name(test: &str) -> Option<&str> {
    let (file, _) = test.split_once("::")?;
    (file.ends_with(".py") || (file.contains('/') && file.contains('.'))).then_some(file)
}

impl Report {
    pub fn name_owners(&mut self, matrix: &Matrix, owners: &Owners) {
        let mut by_index = HashMap::new();
        for failed in &mut self.failures {
            failed.owners = owners.of_job(&matrix.jobs[failed.index].job);
            by_index.insert(failed.index, &failed.owners);
        }
        for problem in &mut self.problems {
            let indexes = problem.runs.iter().flat_map(|part| &part.indexes);
            problem.owners = distinct(
                indexes
                    .filter_map(|index| by_index.get(index))
                    .flat_map(|owners| owners.iter().cloned()),
            );
        }
    }
}
