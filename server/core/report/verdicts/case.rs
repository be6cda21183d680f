//! One failed job that is being judged.

use super::past_results::PastResult;
use crate::model::failures::signature::Signature;
use crate::model::{FailedAttempt, Failure, Flake, Job, Likeness, Moment, Outcome, Symptom};
use crate::report::{Evidence, History, Matrix, OtherFlakes};
use std::collections::{HashMap, HashSet};

const FAILURES_NAMED: usize = 3;

pub struct Case<'a> {
    pub matrix: &'a Matrix,
    pub began: Moment,
    pub index: usize,
    pub job: &'a Job,
    pub outcome: &'a Outcome,
    pub failure: &'a FailedAttempt,
    pub symptom: &'a Symptom,
    /// The earlier flakes of the job's configuration.
    pub flakes: Vec<&'a Flake>,
    pub log_unread: bool,
}

impl<'a> Case<'a> {
    /// Each job that failed and was not allowed to.
    pub fn all(matrix: &'a Matrix, history: &'a History) -> Vec<Self> {
        let mut flakes: HashMap<_, Vec<&Flake>> = HashMap::new();
        for flake in &history.flakes {
            flakes.entry(flake.configuration).or_default().push(flake);
        }
        let case = |(index, (job, outcome)): (usize, (&'a Job, &'a Outcome))| {
            if outcome.allowed_to_fail {
                return None;
            }
            let failure = outcome.failure.as_deref()?;
            Some(Self {
                matrix,
                began: history.began,
                index,
                job,
                outcome,
                failure,
                symptom: &failure.symptom,
                flakes: flakes
                    .get(&outcome.configuration())
                    .cloned()
                    .unwrap_or_default(),
                log_unread: job
                    .id
                    .as_ref()
                    .is_some_and(|id| history.unread_logs.contains(id)),
            })
        };
        matrix
            .latest()
            .zip(&matrix.digest.outcomes)
            .enumerate()
            .filter_map(case)
            .collect()
    }

    /// Returns `None` if the other job did not fail.
    pub fn likeness(&self, other: &Outcome) -> Option<Likeness> {
        Some(self.symptom.compare(&other.failure.as_ref()?.symptom))
    }

    /// The other tries of this commit that failed alike.
    pub fn tries(&self, same_commit: &[PastResult<'a>]) -> Vec<&'a FailedAttempt> {
        let elsewhere = same_commit
            .iter()
            .flat_map(|result| result.outcomes.iter().copied());
        let tries = self
            .outcome
            .retried
            .iter()
            .chain(elsewhere.flat_map(Outcome::failed_attempts));
        tries
            .filter(|other| self.symptom.compare(&other.symptom).is_alike())
            .collect()
    }

    /// Those of the given errors and tests that have never flaked on an unchanged commit.
    pub fn never_flaky(&self, mut signatures: Vec<Signature>) -> Vec<Signature> {
        for flake in &self.flakes {
            if signatures.is_empty() {
                break;
            }
            if self.shares_a_failure_with(&flake.symptom) {
                let missing: HashSet<_> = self
                    .symptom
                    .missing_from(&flake.symptom)
                    .into_iter()
                    .collect();
                signatures.retain(|signature| missing.contains(signature));
            }
        }
        signatures
    }

    pub fn shares_a_failure_with(&self, other: &Symptom) -> bool {
        let is_shared = |signature: Signature| {
            [&self.symptom.errors, &self.symptom.tests]
                .iter()
                .any(|ours| ours.binary_search(&signature).is_ok())
        };
        // A guessed error cannot be matched one failure at a time.
        self.symptom.guesses.is_none()
            && self.symptom.version == other.version
            && other.signatures().any(is_shared)
    }

    /// Returns evidence if each of the job's failures has flaked on an unchanged commit.
    pub fn earlier_flakes(&self) -> Option<Evidence> {
        if !self.symptom.is_known()
            || !self
                .never_flaky(self.symptom.signatures().collect())
                .is_empty()
        {
            return None;
        }
        let times = self
            .flakes
            .iter()
            .filter(|flake| self.shares_a_failure_with(&flake.symptom))
            .count();
        Some(Evidence::Intermittent {
            times,
            branch: None,
            runs: Vec::new(),
        })
    }

    pub fn other_flakes(&self) -> Option<OtherFlakes> {
        match (self.flakes.is_empty(), self.symptom.is_known()) {
            (true, _) => None,
            (false, true) => Some(OtherFlakes::HadOtherErrors),
            (false, false) => Some(OtherFlakes::ThisErrorIsUnknown),
        }
    }

    /// The names of the first few of these failures. Tests are preferred, because their names are
    /// shorter than errors.
    pub fn names_of(&self, signatures: &[Signature]) -> Vec<String> {
        let wanted: HashSet<&Signature> = signatures.iter().collect();
        let mut failures = Failure::all_of(self.job);
        failures.retain(|failure| {
            failure
                .signature()
                .is_some_and(|signature| wanted.contains(&signature))
        });
        if failures.iter().any(|failure| failure.test.is_some()) {
            failures.retain(|failure| failure.test.is_some());
        }
        let names = failures.iter().filter_map(Failure::name);
        names.take(FAILURES_NAMED).collect()
    }
}
