//! What history keeps of how a job failed.

use super::failure::has_unnamed_failures;
use super::fingerprint::{FailureKind, Fingerprint, Gist, LogLine};
use super::signature::{Signature, normalise};
use crate::model::{ErrorKind, Failure, Job, SIGNATURE_VERSION, Status, TestFailure};
use serde::{Deserialize, Serialize};
use std::collections::{HashMap, HashSet};

/// The version of a symptom whose failures are unknown.
const LOST: i32 = 0;

/// All of a job's failures. Stored.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Symptom {
    /// The signature version that made the symptom.
    pub version: i32,
    /// Sorted by signature, and never empty.
    pub failures: Vec<Fingerprint>,
    pub step: Option<Signature>,
    /// The job has errors, and all of them come from the infrastructure.
    pub infrastructure: bool,
    pub timed_out: bool,
    /// The job has, or may have, failures that are not listed here.
    pub is_partial: bool,
}

impl Symptom {
    pub fn of(job: &Job) -> Self {
        let mut errors = Failure::all_of(job);
        errors.retain(|failure| failure.test.is_none());
        let mut failures = test_fingerprints(job.failed_tests(), &errors);
        // Failed tests say better than a guess what went wrong.
        let guess = if failures.is_empty() {
            guess(&errors)
        } else {
            None
        };
        let own_words = words_of_job(job);
        let others = errors.iter().filter(|error| error.reports.is_none());
        failures.extend(others.filter_map(|error| error_fingerprint(error, &own_words)));
        let is_infrastructure = |error: &Failure| error.kind == ErrorKind::Infrastructure;
        let step = job.failed_step.as_deref();
        Self {
            version: SIGNATURE_VERSION,
            is_partial: has_unnamed_failures(job),
            step: step.map(|step| Signature::of(normalise(step).as_deref().unwrap_or(step))),
            timed_out: job.status() == Status::TimedOut,
            infrastructure: !errors.is_empty() && errors.iter().all(is_infrastructure),
            ..Self::with_failures(failures, guess)
        }
    }

    /// `guess` stands for the errors that were only guessed.
    pub fn with_failures(mut failures: Vec<Fingerprint>, guess: Option<Gist>) -> Self {
        if failures.is_empty() || guess.is_some() {
            failures.push(Fingerprint {
                message: guess,
                ..Fingerprint::new(Fingerprint::UNIDENTIFIED, FailureKind::Unidentified)
            });
        }
        failures.sort_by_key(|failure| failure.signature);
        failures.dedup_by_key(|failure| failure.signature);
        Self {
            version: LOST,
            failures,
            step: None,
            infrastructure: false,
            timed_out: false,
            is_partial: false,
        }
    }

    /// For a job whose details were deleted before they were analysed. It matches no other symptom.
    pub fn lost() -> Self {
        Self::with_failures(Vec::new(), None)
    }

    /// Whether the symptom names an error or a test.
    pub fn is_known(&self) -> bool {
        self.failures.iter().any(Fingerprint::is_identified)
    }

    pub fn has_tests(&self) -> bool {
        self.failures.iter().any(Fingerprint::is_test)
    }

    /// Whether the job got as far as its tests, and nothing crashed outside them.
    pub fn has_run_its_tests(&self) -> bool {
        let is_a_crash = |failure: &Fingerprint| failure.kind == FailureKind::AbnormalEnd;
        self.has_tests() && !self.failures.iter().any(is_a_crash)
    }

    pub fn is_comparable_with(&self, other: &Symptom) -> bool {
        let holds_nothing_versioned =
            |symptom: &Symptom| !symptom.is_known() && symptom.version != LOST;
        (self.version == other.version && self.version != LOST)
            || holds_nothing_versioned(self) && holds_nothing_versioned(other)
    }

    pub fn get(&self, signature: Signature) -> Option<&Fingerprint> {
        let by_signature = |failure: &Fingerprint| failure.signature;
        let position = self.failures.binary_search_by_key(&signature, by_signature);
        position.ok().map(|position| &self.failures[position])
    }

    /// This job's record of a failure that another job has.
    pub fn counterpart(&self, other: &Fingerprint) -> Option<&Fingerprint> {
        let by_line = || self.failures.iter().find(|one| one.has_the_line_of(other));
        self.get(other.signature).or_else(by_line)
    }

    pub fn signatures(&self) -> impl Iterator<Item = Signature> + '_ {
        let identified = self.failures.iter().filter(|one| one.is_identified());
        identified.map(|failure| failure.signature)
    }
}

/// `errors` may hold the log's lines about the tests.
pub(crate) fn test_fingerprints(tests: &[TestFailure], errors: &[Failure]) -> Vec<Fingerprint> {
    let mut lines: HashMap<&str, Vec<&Failure>> = HashMap::new();
    for error in errors {
        if let Some(test) = error.reports {
            lines.entry(test).or_default().push(error);
        }
    }
    let mut counts: HashMap<&str, usize> = HashMap::new();
    let mut fingerprints = Vec::with_capacity(tests.len());
    for test in tests {
        let name = test.name.as_str();
        let mut fingerprint = test_fingerprint(test, lines.get(name).map_or(&[], Vec::as_slice));
        // Two failed tests with one name are two failures, so the second gets a number.
        let count = counts.entry(name).or_default();
        *count += 1;
        if *count > 1 {
            fingerprint.signature = Signature::of(&format!("{name}\n{count}"));
        }
        fingerprints.push(fingerprint);
    }
    fingerprints
}

fn test_fingerprint(test: &TestFailure, lines: &[&Failure]) -> Fingerprint {
    let failure = Failure::of_test(test, None);
    let crashed = failure.is_abnormal_end || lines.iter().any(|line| line.is_abnormal_end);
    let line = lines.first().and_then(|error| {
        let text = error.line?;
        let message = failure.without_name(text);
        Some(LogLine {
            signature: error.signature()?,
            gist: Gist::of(message),
            names_the_test: failure.line == Some(text) && message != text,
        })
    });
    // A test that only the log names has that line as its message.
    let in_report = match line {
        Some(line) if line.names_the_test => None,
        _ => failure.line,
    };
    Fingerprint {
        signature: Signature::of(&test.name),
        kind: if crashed {
            FailureKind::CrashedTest
        } else {
            FailureKind::Test
        },
        message: in_report.map(|message| Gist::of(failure.without_name(message))),
        line,
    }
}

fn error_fingerprint(error: &Failure, own_words: &HashSet<&str>) -> Option<Fingerprint> {
    if !error.is_identified() {
        return None;
    }
    let kind = if error.is_abnormal_end {
        FailureKind::AbnormalEnd
    } else {
        FailureKind::Error
    };
    let rest = words(error.normalised.as_deref()?).filter(|word| !own_words.contains(word));
    Some(Fingerprint {
        message: Some(Gist::exact(&rest.collect::<Vec<_>>().join(" "))),
        ..Fingerprint::new(error.signature()?, kind)
    })
}

/// One fault often gives each job an error that names the job's own target.
fn words_of_job(job: &Job) -> HashSet<&str> {
    let values = job.tags.iter().map(|(_, value)| value);
    values.chain([job.name.as_str()]).flat_map(words).collect()
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    let pieces = text.split(|c: char| !c.is_alphanumeric());
    pieces.filter(|word| !word.is_empty())
}

/// `None` if no guessed error says anything.
fn guess(errors: &[Failure]) -> Option<Gist> {
    let guessed = errors
        .iter()
        .filter(|error| error.is_guess && error.normalised.is_some());
    let texts = guessed.flat_map(|error| error.line.into_iter().chain(error.excerpt));
    let text: String = texts.flat_map(str::lines).filter_map(normalise).collect();
    (!text.is_empty()).then(|| Gist::exact(&text))
}
