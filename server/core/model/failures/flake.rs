//! Failures that went away though the code stayed the same.

use crate::model::{ConfigurationId, Counterparts, Digest, RunId, Symptom, Time};
use std::cell::LazyCell;

/// A failure that went away on the same commit.
#[derive(Clone, Debug)]
pub struct Flake {
    pub configuration: ConfigurationId,
    pub symptom: Symptom,
    pub tests: Vec<String>,
    pub wasted_s: f64,
}

/// A flake as history keeps it.
#[derive(Clone, Debug)]
pub struct PastFlake {
    pub run: RunId,
    pub created_at: Time,
    pub flake: Flake,
}

impl Flake {
    /// The flakes of one run, given the other runs of its commit.
    pub fn find<'a>(
        digest: &Digest,
        same_commit: impl IntoIterator<Item = &'a Digest>,
    ) -> Vec<Flake> {
        let passed_elsewhere = passed_in(digest, same_commit);
        let mut flakes = Vec::new();
        for (outcome, elsewhere) in digest.outcomes.iter().zip(passed_elsewhere) {
            let configuration = outcome.configuration();
            if outcome.passed() || outcome.passed_earlier || elsewhere {
                let own = outcome
                    .failed_attempts()
                    .filter(|failure| !failure.only_follows);
                flakes.extend(own.map(|failure| Flake {
                    configuration,
                    symptom: failure.symptom.clone(),
                    tests: failure.tests.clone(),
                    wasted_s: failure.duration_s.into(),
                }));
            }
            // The test runner retried these tests itself, so no job time was wasted.
            flakes.extend(outcome.flaky_tests.iter().map(|test| Flake {
                configuration,
                symptom: Symptom::of_test(test),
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
    for outcome in others
        .into_iter()
        .flat_map(|other| &other.outcomes)
        .filter(|outcome| outcome.passed())
    {
        // If several jobs look identical, a pass of one says nothing about the others.
        if let [index] = counterparts.find(outcome) {
            passed[*index] = true;
        }
    }
    passed
}
