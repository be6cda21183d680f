//! Failures that went away though the code stayed the same.

use super::signature::Signature;
use crate::model::{
    ConfigurationId, Counterparts, Digest, FailedAttempt, Fingerprint, Outcome, PastRun, RunId,
    Sought, TestLists, Time,
};
use std::cell::LazyCell;
use std::collections::{HashMap, HashSet};

/// The failures of one attempt that another try of the same code did not have.
#[derive(Clone, Debug)]
pub struct Flake {
    pub configuration: ConfigurationId,
    pub errors: Vec<Signature>,
    pub tests: Vec<Signature>,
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
    pub fn of<'a>(
        configuration: ConfigurationId,
        failures: impl IntoIterator<Item = &'a Fingerprint>,
        wasted_s: f32,
    ) -> Self {
        let (tests, errors): (Vec<_>, Vec<_>) = failures.into_iter().partition(|one| one.is_test());
        let signatures = |all: Vec<&Fingerprint>| all.iter().map(|one| one.signature).collect();
        Self {
            configuration,
            errors: signatures(errors),
            tests: signatures(tests),
            wasted_s: wasted_s.into(),
        }
    }

    pub fn signatures(&self) -> impl Iterator<Item = Signature> {
        self.errors.iter().chain(&self.tests).copied()
    }

    /// The flakes of one run, given the other runs of the same code.
    pub fn find(digest: &Digest, same_code: &[&Digest], lists: &TestLists) -> Vec<Flake> {
        let elsewhere = other_tries(digest, same_code.iter().copied());
        let mut flakes = Vec::new();
        for (outcome, elsewhere) in digest.outcomes.iter().zip(elsewhere) {
            let configuration = outcome.configuration();
            let tries = || elsewhere.iter().copied().chain([outcome]);
            let has_passed = tries().any(|one| one.passed() || one.passed_earlier);
            for attempt in outcome.failed_attempts().filter(|one| !one.only_follows) {
                let went_away = |failure: &&Fingerprint| {
                    let sought = Sought {
                        failure,
                        seen_in: attempt,
                        lists,
                    };
                    let lacks_it = |other: &FailedAttempt| sought.in_attempt(other).is_gone();
                    // Which errors a parallel build reports before it stops is a matter of chance.
                    has_passed
                        || (failure.is_test()
                            && tries().flat_map(Outcome::failed_attempts).any(lacks_it))
                };
                let gone: Vec<_> = attempt.symptom.failures.iter().filter(went_away).collect();
                if !gone.is_empty() {
                    flakes.push(Self::of(configuration, gone, attempt.duration_s));
                }
            }
            // The test runner retried these tests itself, so no job time was wasted.
            if !outcome.flakes.is_empty() {
                flakes.push(Self::of(configuration, &outcome.flakes, 0.0));
            }
        }
        flakes
    }
}

/// For each outcome, the outcomes of the same job in `others`.
pub fn other_tries<'a>(
    digest: &Digest,
    others: impl IntoIterator<Item = &'a Digest>,
) -> Vec<Vec<&'a Outcome>> {
    let mut tries = vec![Vec::new(); digest.outcomes.len()];
    let counterparts = LazyCell::new(|| Counterparts::of(&digest.outcomes));
    for outcome in others.into_iter().flat_map(|other| &other.outcomes) {
        // If several jobs look identical, a pass of one says nothing about the others.
        if let [index] = counterparts.find(outcome) {
            tries[*index].push(outcome);
        }
    }
    tries
}

/// Tells which failures of which runs were flakes.
#[derive(Default)]
pub struct FlakeIndex {
    by_run: HashMap<RunId, HashSet<(ConfigurationId, Signature)>>,
    configurations: HashSet<ConfigurationId>,
}

impl FlakeIndex {
    pub fn of(flakes: &[PastFlake]) -> Self {
        let mut index = Self::default();
        for PastFlake { run, flake, .. } in flakes {
            let keys = flake.signatures().map(|one| (flake.configuration, one));
            index.by_run.entry(run.clone()).or_default().extend(keys);
            index.configurations.insert(flake.configuration);
        }
        index
    }

    /// Whether the job has flaked in any way.
    pub fn has_any(&self, outcome: &Outcome) -> bool {
        self.configurations.contains(&outcome.configuration())
    }

    pub fn has(&self, run: &PastRun, outcome: &Outcome, signature: Signature) -> bool {
        let of_the_run = self.by_run.get(&run.id);
        of_the_run.is_some_and(|flakes| flakes.contains(&(outcome.configuration(), signature)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::report::examples::{failed, failed_tests, matrix};

    #[test]
    fn a_test_flakes_even_if_its_job_fails_in_both_tries() {
        let flaky_tests = |other| {
            let first = matrix([failed_tests("a", &["Broken", "Racy"])]).digest;
            let flakes = Flake::find(&first, &[&matrix([other]).digest], &TestLists::default());
            flakes
                .into_iter()
                .flat_map(|one| one.tests)
                .collect::<Vec<_>>()
        };
        let racy = Signature::of("Racy");
        assert_eq!(flaky_tests(failed_tests("a", &["Broken"])), [racy]);
        assert_eq!(flaky_tests(failed("a", "a.c:1:1: error: no tests ran")), []);
    }
}
