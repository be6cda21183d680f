//! A job's failures: its errors, its failed tests, and an abnormal end.

use super::crash::{is_abnormal_end, without_process_id};
use super::signature::{Signature, normalise};
use crate::model::text::built_in;
use crate::model::{ErrorKind, Fingerprint, Job, Status, TestFailure};
use regex::Regex;
use std::borrow::Cow;
use std::collections::HashSet;
use std::sync::LazyLock;

const TIMED_OUT: &str = "The job timed out";

/// Release 0.2.0 stored these lines of yum's as errors, in place of the job's real failures.
static MISREAD: LazyLock<Regex> = LazyLock::new(|| {
    built_in(r"--> (?:Running transaction check|Processing Dependency|Finished Dependency Res)")
});

/// One distinct error or one failed test of a job.
#[derive(Clone, Debug, PartialEq)]
pub struct Failure<'a> {
    /// The error's line, or the first line of the test's message.
    pub line: Option<&'a str>,
    /// `None` for an error.
    pub test: Option<&'a str>,
    /// The file that holds the test.
    pub file: Option<&'a str>,
    /// For an error, the failed test that its line reports. The two are one failure.
    pub reports: Option<&'a str>,
    /// The lines around the error, or the test's whole message.
    pub excerpt: Option<&'a str>,
    pub step: Option<&'a str>,
    /// The line without its noise, or the test's name. `None` if the line tells nothing.
    pub normalised: Option<Cow<'a, str>>,
    pub kind: ErrorKind,
    pub is_guess: bool,
    /// A crash or a hang.
    pub is_abnormal_end: bool,
}

impl<'a> Failure<'a> {
    /// The job's distinct failures: its errors in order, and then its failed tests.
    pub fn all_of(job: &'a Job) -> Vec<Self> {
        let step = job.failed_step.as_deref();
        let errors = job.all_errors().map(|error| {
            let line = error.line.as_deref();
            let is_guess = error.guess || line.is_some_and(|line| MISREAD.is_match(line));
            Self {
                excerpt: error.excerpt.as_deref(),
                reports: error.test.as_deref(),
                kind: if is_guess {
                    ErrorKind::Code
                } else {
                    error.kind.unwrap_or_default()
                },
                is_guess,
                ..Self::of_line(line, step)
            }
        });
        let tests = job.failed_tests().iter();
        let tests = tests.map(|test| Self::of_test(test, step));
        let mut failures: Vec<Self> = errors.chain(tests).collect();
        if failures.iter().any(Self::is_identified) {
            Self::add_unexplained_end(&mut failures, job);
        }
        let mut seen = HashSet::new();
        failures.retain(|failure| {
            let test = failure.test.or(failure.reports);
            seen.insert((test, failure.signature(), failure.kind))
        });
        failures
    }

    /// The failures of a job that failed, and the tests that their runner retried in any job.
    pub fn with_flakes(job: &'a Job) -> Vec<Self> {
        let mut failures = if job.status().is_failure() {
            Self::all_of(job)
        } else {
            Vec::new()
        };
        failures.extend(
            job.flaky_tests()
                .iter()
                .map(|test| Self::of_test(test, None)),
        );
        failures
    }

    /// The failures that say something, each with the signature of its fingerprint. A test shares
    /// that with the log's lines about it.
    pub fn with_signatures(job: &'a Job) -> Vec<(Signature, Self)> {
        let with_signature = |failure: Self| {
            let own = failure.signature()?;
            let signature = match failure.reports {
                Some(test) => Signature::of(test),
                None if failure.is_guess => Fingerprint::UNIDENTIFIED,
                None => own,
            };
            Some((signature, failure))
        };
        Self::all_of(job)
            .into_iter()
            .filter_map(with_signature)
            .collect()
    }

    pub(super) fn of_test(test: &'a TestFailure, step: Option<&'a str>) -> Self {
        let message = test.message.as_deref();
        let line = message.and_then(|text| text.lines().find(|line| !line.trim().is_empty()));
        Self {
            line,
            test: Some(&test.name),
            file: test.file.as_deref(),
            reports: None,
            excerpt: message,
            step,
            normalised: Some(Cow::Borrowed(&test.name)),
            kind: ErrorKind::Code,
            is_guess: false,
            is_abnormal_end: line.is_some_and(is_abnormal_end),
        }
    }

    fn of_line(line: Option<&'a str>, step: Option<&'a str>) -> Self {
        let is_abnormal_end = line.is_some_and(is_abnormal_end);
        let normalised = match line {
            Some(line) if is_abnormal_end => normalise(&without_process_id(line)),
            line => line.and_then(normalise),
        };
        Self {
            line,
            test: None,
            file: None,
            reports: None,
            excerpt: None,
            step,
            normalised: normalised.map(Cow::Owned),
            kind: ErrorKind::Code,
            is_guess: false,
            is_abnormal_end,
        }
    }

    /// A bare exit code or a time-out does not say what went wrong. But next to an identified
    /// failure, it shows that the job had a second one.
    fn add_unexplained_end(failures: &mut Vec<Self>, job: &'a Job) {
        for failure in failures.iter_mut().filter(|one| one.is_abnormal_end) {
            if failure.normalised.is_none() {
                failure.normalised = failure.line.map(Cow::Borrowed);
            }
            failure.is_guess = false;
        }
        let says_how_it_ended = |one: &Self| one.is_abnormal_end && one.test.is_none();
        if job.status() == Status::TimedOut && !failures.iter().any(says_how_it_ended) {
            failures.push(Self {
                is_abnormal_end: true,
                ..Self::of_line(Some(TIMED_OUT), job.failed_step.as_deref())
            });
        }
    }

    /// Whether the failure says what went wrong, so that it can be compared with another.
    pub fn is_identified(&self) -> bool {
        self.normalised.is_some() && !self.is_guess
    }

    /// The test's name or the error's line, short enough to quote.
    pub fn name(&self) -> Option<String> {
        Some(crate::model::text::clip(
            self.test.or(self.line)?.trim(),
            200,
        ))
    }

    /// What a line says after the name of this failed test. A line without the name is kept whole.
    pub fn without_name<'t>(&self, line: &'t str) -> &'t str {
        let name = self.test.or(self.reports).unwrap_or_default();
        let is_in_a_name = |c: char| c.is_alphanumeric() || c == '_';
        let (function, _) = name.split_once(['[', '(']).unwrap_or((name, ""));
        let last_word = function
            .rsplit(|c| !is_in_a_name(c))
            .find(|word| !word.is_empty());
        let after = |part: &str| {
            let mut places = line
                .match_indices(part)
                .map(|(at, _)| &line[at + part.len()..]);
            places.find(|rest| !rest.starts_with(is_in_a_name))
        };
        let rest = last_word.and_then(|word| after(name).or_else(|| after(word)));
        // A line number or the test's parameters may follow the name directly.
        rest.map_or(line, |rest| {
            rest.trim_start_matches(|c: char| !c.is_whitespace())
        })
    }

    pub fn signature(&self) -> Option<Signature> {
        self.normalised.as_deref().map(Signature::of)
    }
}

/// Whether the job has failures that `Failure::all_of` cannot give, or may have.
pub(crate) fn has_unnamed_failures(job: &Job) -> bool {
    let named = job.failed_tests().len() as u64;
    let counts_more = job.tests.as_ref().is_some_and(|tests| tests.failed > named);
    let mut lines = job.all_errors().filter_map(|error| error.line.as_deref());
    job.partial || counts_more || lines.any(|line| MISREAD.is_match(line))
}
