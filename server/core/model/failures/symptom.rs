//! What history keeps of how a job failed, and when two jobs failed alike.

use super::failure::has_unnamed_failures;
use super::signature::{Signature, normalise};
use crate::model::{ErrorKind, Failure, Job, SIGNATURE_VERSION, Status, TestFailure};
use serde::{Deserialize, Serialize};
use std::collections::HashMap;

/// The version of a symptom whose failures are unknown.
const LOST: i32 = 0;
/// How many of a job's errors, and of its tests, are searched for each other.
const MAX_MATCHED: usize = 200;

/// The signatures of a job's failures: what history keeps of how it failed. Stored.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Symptom {
    /// The signature version that made the symptom.
    pub version: i32,
    /// Sorted, as `tests` is.
    pub errors: Vec<Signature>,
    pub tests: Vec<Signature>,
    pub step: Option<Signature>,
    /// The job has errors, and all of them come from the infrastructure.
    pub infrastructure: bool,
    /// Errors that name one of the job's failed tests, and those tests. Each pair is one failure,
    /// reported by both the log and a test report.
    #[serde(default)]
    pub told_twice: Vec<Signature>,
    #[serde(default)]
    pub timed_out: bool,
    /// A hash of the excerpts of guessed errors. Different guesses keep two failures from being
    /// alike, but equal guesses never make them alike.
    #[serde(default)]
    pub guesses: Option<Signature>,
    /// The job's crashes and hangs, sorted. A crash inside a test is identified by that test.
    #[serde(default)]
    pub abnormal_ends: Vec<Signature>,
    /// The job has, or may have, failures that are not listed here.
    #[serde(default)]
    pub is_partial: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Likeness {
    Same,
    /// Neither job says how it failed, and nothing sets the two apart.
    BothBlank,
    Different,
    /// One of the jobs says too little about how it failed.
    Unknown,
    /// The signatures were made by different versions of the rules.
    Incomparable,
}

impl Likeness {
    pub fn is_alike(self) -> bool {
        matches!(self, Self::Same | Self::BothBlank)
    }
}

impl Symptom {
    pub fn of(job: &Job) -> Self {
        let (tests, errors): (Vec<_>, Vec<_>) = Failure::all_of(job)
            .into_iter()
            .partition(|failure| failure.test.is_some());
        Self {
            version: SIGNATURE_VERSION,
            errors: sorted_signatures(&errors),
            tests: test_signatures(job.failed_tests()),
            abnormal_ends: abnormal_ends(&errors, &tests),
            is_partial: has_unnamed_failures(job),
            step: job
                .failed_step
                .as_deref()
                .map(|step| Signature::of(normalise(step).as_deref().unwrap_or(step))),
            told_twice: told_twice(&errors, &tests),
            timed_out: job.status() == Status::TimedOut,
            // Failed tests say better than a guess what went wrong.
            guesses: if tests.is_empty() {
                guesses(&errors)
            } else {
                None
            },
            infrastructure: !errors.is_empty()
                && errors
                    .iter()
                    .all(|error| error.kind == ErrorKind::Infrastructure),
        }
    }

    pub fn of_test(name: &str) -> Self {
        Self {
            version: SIGNATURE_VERSION,
            tests: vec![Signature::of(name)],
            ..Self::lost()
        }
    }

    /// For a job whose details were deleted before they were analysed. It matches no other symptom.
    pub fn lost() -> Self {
        Self {
            version: LOST,
            ..Self::default()
        }
    }

    /// Whether the symptom names an error or a test.
    pub fn is_known(&self) -> bool {
        !self.errors.is_empty() || !self.tests.is_empty()
    }

    /// Whether `earlier` has every failure of this symptom. One more failure makes it different.
    pub fn compare(&self, earlier: &Symptom) -> Likeness {
        let likeness = self.compare_what_is_sure(earlier);
        let guesses_differ = match (self.guesses, earlier.guesses) {
            (Some(ours), Some(theirs)) => ours != theirs,
            (Some(_), None) => self.is_known(),
            (None, _) => false,
        };
        if likeness.is_alike() && guesses_differ {
            Likeness::Unknown
        } else {
            likeness
        }
    }

    fn compare_what_is_sure(&self, earlier: &Symptom) -> Likeness {
        if !self.is_comparable_with(earlier) {
            return Likeness::Incomparable;
        }
        if !self.is_known() || !earlier.is_known() {
            let steps_differ = self
                .step
                .zip(earlier.step)
                .is_some_and(|(ours, theirs)| ours != theirs);
            return if steps_differ || self.timed_out != earlier.timed_out {
                Likeness::Different
            } else if self.is_known() || earlier.is_known() {
                Likeness::Unknown
            } else {
                Likeness::BothBlank
            };
        }
        let missing = self.missing_from(earlier);
        // Only one side's log, or only one side's test report, may have been read.
        let has_no_such_list = |signature: &Signature| match self.tests.binary_search(signature) {
            Ok(_) => earlier.tests.is_empty(),
            Err(_) => earlier.errors.is_empty(),
        };
        // A test that fails on both sides may put a random number in its message.
        let is_a_test_s_message = |signature: &Signature| {
            self.has_error(signature) && self.told_twice.binary_search(signature).is_ok()
        };
        let may_be_unreported = |signature: &Signature| {
            let is_abnormal_end = self.abnormal_ends.binary_search(signature).is_ok();
            !is_abnormal_end && (has_no_such_list(signature) || is_a_test_s_message(signature))
        };
        let shares_a_failure = missing.len() < self.signatures().count();
        let rest_may_be_unreported = earlier.is_partial || missing.iter().all(may_be_unreported);
        if missing.is_empty() {
            Likeness::Same
        } else if shares_a_failure && rest_may_be_unreported {
            Likeness::Unknown
        } else {
            Likeness::Different
        }
    }

    fn is_comparable_with(&self, other: &Symptom) -> bool {
        let holds_nothing_versioned =
            |symptom: &Symptom| !symptom.is_known() && symptom.version != LOST;
        self.version == other.version
            || holds_nothing_versioned(self) && holds_nothing_versioned(other)
    }

    pub fn signatures(&self) -> impl Iterator<Item = Signature> + '_ {
        let ends_within_tests = self.abnormal_ends.iter().filter(|end| !self.has_error(end));
        let failures = self.errors.iter().chain(&self.tests);
        failures.chain(ends_within_tests).copied()
    }

    fn has_error(&self, signature: &Signature) -> bool {
        self.errors.binary_search(signature).is_ok()
    }

    /// The errors and tests that `other` does not have.
    pub fn missing_from(&self, other: &Symptom) -> Vec<Signature> {
        if self.version != other.version || !other.is_known() {
            return self.signatures().collect();
        }
        let missing = |ours: &[Signature], theirs: &[Signature]| -> Vec<Signature> {
            // If `other` has no list of this kind, a failure that was reported twice is judged by
            // its twin.
            let is_accounted_for = |signature: &Signature| {
                let list = if theirs.is_empty() {
                    &self.told_twice
                } else {
                    theirs
                };
                list.binary_search(signature).is_ok()
            };
            ours.iter()
                .copied()
                .filter(|signature| !is_accounted_for(signature))
                .collect()
        };
        let ends_within_tests =
            self.abnormal_ends.iter().copied().filter(|end| {
                !self.has_error(end) && other.abnormal_ends.binary_search(end).is_err()
            });
        [
            missing(&self.errors, &other.errors),
            missing(&self.tests, &other.tests),
            ends_within_tests.collect(),
        ]
        .concat()
    }
}

fn sorted_signatures(failures: &[Failure]) -> Vec<Signature> {
    let mut signatures: Vec<Signature> = failures
        .iter()
        .filter(|failure| !failure.is_guess)
        .filter_map(Failure::signature)
        .collect();
    signatures.sort_unstable();
    signatures.dedup();
    signatures
}

/// Two failed tests with one name are two failures, so the second gets a number. Sorted.
fn test_signatures(tests: &[TestFailure]) -> Vec<Signature> {
    let mut counts: HashMap<&str, usize> = HashMap::new();
    let mut signatures = Vec::with_capacity(tests.len());
    for TestFailure { name, .. } in tests {
        let count = counts.entry(name).or_default();
        *count += 1;
        signatures.push(match count {
            1 => Signature::of(name),
            _ => Signature::of(&format!("{name}\n{count}")),
        });
    }
    signatures.sort_unstable();
    signatures
}

/// Returns the signatures sorted.
fn abnormal_ends(errors: &[Failure], tests: &[Failure]) -> Vec<Signature> {
    let within = |test: &Failure| Some(Signature::of(&format!("{}\ncrashed", test.test?)));
    let crashed_tests = tests.iter().filter(|test| test.is_abnormal_end);
    let mut signatures: Vec<Signature> = crashed_tests.filter_map(within).collect();
    let lines = errors
        .iter()
        .filter(|error| error.is_abnormal_end && error.is_identified());
    for line in lines {
        let mut candidates = tests.iter().take(MAX_MATCHED);
        match candidates.find(|test| test.is_also_reported_by(line)) {
            Some(test) => signatures.extend(within(test)),
            None => signatures.extend(line.signature()),
        }
    }
    signatures.sort_unstable();
    signatures.dedup();
    signatures
}

/// `None` if no guessed error says anything.
fn guesses(errors: &[Failure]) -> Option<Signature> {
    let guessed = errors
        .iter()
        .filter(|error| error.is_guess && error.normalised.is_some());
    let lines = guessed.flat_map(|error| {
        error
            .line
            .into_iter()
            .chain(error.excerpt)
            .flat_map(str::lines)
    });
    let text: String = lines.filter_map(normalise).collect();
    (!text.is_empty()).then(|| Signature::of(&text))
}

/// Returns the signatures sorted.
fn told_twice(errors: &[Failure], tests: &[Failure]) -> Vec<Signature> {
    let mut signatures = Vec::new();
    for test in tests.iter().take(MAX_MATCHED) {
        for error in errors.iter().take(MAX_MATCHED) {
            if test.is_also_reported_by(error) {
                signatures.extend([test, error].into_iter().filter_map(Failure::signature));
            }
        }
    }
    signatures.sort_unstable();
    signatures.dedup();
    signatures
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::JobError;

    fn failing_with(lines: &[&str]) -> Job {
        let error = |line: &&str| JobError {
            line: Some(line.to_string()),
            ..JobError::default()
        };
        Job {
            errors: lines.iter().map(error).collect(),
            failed_step: Some("Build".into()),
            ..Job::default()
        }
    }

    #[test]
    fn errors_that_differ_only_in_noise_are_one_failure() {
        let job = failing_with(&[
            "/a/x.c:1:1: error: bad",
            "/b/x.c:9:9: error: bad",
            "y.c:1:1: error: worse",
        ]);
        let failures = Failure::all_of(&job);
        let texts: Vec<_> = failures
            .iter()
            .filter_map(|failure| failure.normalised.as_deref())
            .collect();
        assert_eq!(texts, ["x.c: error: bad", "y.c: error: worse"]);
        assert_eq!(failures[1].step, Some("Build"));
    }

    #[test]
    fn one_more_error_makes_a_different_failure_and_one_fewer_does_not() {
        let one = Symptom::of(&failing_with(&["no scan"]));
        let two = Symptom::of(&failing_with(&["no sort", "no scan"]));
        assert_eq!(one.compare(&two), Likeness::Same);
        assert_eq!(two.compare(&one), Likeness::Different);
    }

    #[test]
    fn a_crash_or_a_hang_beside_the_same_test_makes_a_different_failure() {
        let with_test = |lines: &[&str], message: &str, status| {
            let test = TestFailure {
                name: "Sort.Large".into(),
                message: Some(message.into()),
            };
            let tests = crate::model::Tests {
                failures: vec![test],
                ..Default::default()
            };
            Symptom::of(&Job {
                tests: Some(tests),
                status: Some(status),
                ..failing_with(lines)
            })
        };
        let plain = with_test(&[], "3 != 4", Status::Failed);
        for worse in [
            with_test(&["Segmentation fault"], "3 != 4", Status::Failed),
            with_test(&["exit code 139"], "3 != 4", Status::Failed),
            with_test(&[], "SEGFAULT", Status::Failed),
            with_test(&[], "3 != 4", Status::TimedOut),
        ] {
            assert_eq!(worse.compare(&plain), Likeness::Different, "{worse:?}");
            assert_eq!(worse.compare(&worse), Likeness::Same);
            assert_eq!(plain.compare(&worse), Likeness::Same);
        }
    }

    #[test]
    fn a_crash_is_the_same_whichever_process_had_it() {
        let of = |id| {
            let line = format!("run.sh: line 4: {id} Segmentation fault ./unit");
            Symptom::of(&failing_with(&[&line]))
        };
        assert_eq!(of(811).compare(&of(90210)), Likeness::Same);
    }

    #[test]
    fn signatures_of_two_versions_are_never_compared() {
        let now = Symptom::of(&failing_with(&["no scan"]));
        let other = Symptom {
            version: now.version + 1,
            ..now.clone()
        };
        assert_eq!(now.compare(&other), Likeness::Incomparable);
        assert_eq!(now.compare(&Symptom::lost()), Likeness::Incomparable);
    }
}
