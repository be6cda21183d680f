//! One failed job that is being judged, and one of its failures.

use crate::model::failures::signature::Signature;
use crate::model::{
    FailedAttempt, Failure, FailureKind, Fingerprint, Job, KnownIssue, Outcome, Presence, Sought,
    Suite, Symptom,
};
use crate::report::failure_history::JobResult;
use crate::report::{Evidence, History, Matrix};
use std::collections::HashMap;

pub struct Case<'a> {
    pub matrix: &'a Matrix,
    pub history: &'a History,
    pub index: usize,
    pub job: &'a Job,
    pub outcome: &'a Outcome,
    pub attempt: &'a FailedAttempt,
    pub symptom: &'a Symptom,
    pub log_unread: bool,
    /// The job's errors and tests, each with the signature of its fingerprint.
    pub failures: Vec<(Signature, Failure<'a>)>,
    copies: &'a Copies,
}

impl<'a> Case<'a> {
    /// Each job that failed and was not allowed to.
    pub fn all(
        matrix: &'a Matrix,
        history: &'a History,
        copies: &'a Copies,
    ) -> impl Iterator<Item = Self> {
        let case = move |(index, (job, outcome)): (usize, (&'a Job, &'a Outcome))| {
            let attempt = outcome.failure.as_deref()?;
            let is_unread = |id| history.unread_logs.contains(id);
            (!outcome.allowed_to_fail).then(|| Self {
                matrix,
                history,
                index,
                job,
                outcome,
                attempt,
                symptom: &attempt.symptom,
                log_unread: job.id.as_ref().is_some_and(is_unread),
                failures: Failure::with_signatures(job),
                copies,
            })
        };
        let jobs = matrix.latest().zip(matrix.outcomes()).enumerate();
        jobs.filter_map(case)
    }

    pub fn seek(&self, failure: &'a Fingerprint) -> Sought<'a> {
        Sought {
            failure,
            seen_in: self.attempt,
            lists: &self.history.test_lists,
        }
    }

    /// The failure's lines, and the name and the file of its test.
    pub fn texts_of(&self, wanted: &Fingerprint) -> Vec<&'a str> {
        let own = self
            .failures
            .iter()
            .filter(|(signature, _)| *signature == wanted.signature);
        let texts = own.flat_map(|(_, failure)| [failure.line, failure.test, failure.file]);
        texts.flatten().collect()
    }

    /// The evidence for each failure that a maintainer has marked as known.
    pub fn known_issues(&self) -> HashMap<Signature, Evidence> {
        let mut found = HashMap::new();
        for matcher in self.history.known_issues.of_job(&self.job.name).rev() {
            let matched = self.failures.iter().filter(|(_, one)| matcher.matches(one));
            let mut signatures: Vec<Signature> = matched.map(|(signature, _)| *signature).collect();
            // A guess adds nothing to an error that the job does name.
            if !signatures.is_empty() && self.symptom.is_known() {
                signatures.push(Fingerprint::UNIDENTIFIED);
            }
            let evidence = Evidence::marked_as(&matcher.known);
            found.extend(signatures.into_iter().map(|one| (one, evidence.clone())));
        }
        found
    }

    /// A test that entered by itself did so for its failures, so its crash is not covered.
    pub fn quarantine_of(&self, failure: &Fingerprint) -> Option<&'a KnownIssue> {
        let entry = self
            .history
            .known_issues
            .quarantine_of(failure.signature, &self.job.name);
        entry.filter(|entry| failure.kind == FailureKind::Test || entry.issue.is_some())
    }

    /// What the latest attempts of a result show about a failure. A test runs in one shard, so
    /// jobs that share a failure are compared one by one, if the other run has them.
    pub fn presence(&self, sought: &Sought, result: &JobResult) -> Presence {
        let suite_and_failure = (self.outcome.suite(), sought.failure.signature);
        let copies = self.copies.get(&suite_and_failure).copied().unwrap_or(1);
        if copies == 1 || result.outcomes.len() == 1 {
            return sought.in_latest(&result.outcomes);
        }
        let mut same = result.outcomes.clone();
        same.retain(|other| other.key_hash == self.outcome.key_hash);
        let compared = if same.is_empty() {
            &result.outcomes
        } else {
            &same
        };
        let has_it = |other: &&&Outcome| sought.in_latest(&[**other]).is_alike();
        match compared.iter().filter(has_it).count() {
            // More jobs have it here than there, and we cannot tell which of them are new.
            there if there > 0 && there < copies.min(compared.len()) => Presence::Unclear,
            _ => sought.in_latest(compared),
        }
    }
}

/// How many of each suite's jobs have each failure.
pub type Copies = HashMap<(Suite, Signature), usize>;

pub fn count_copies(matrix: &Matrix) -> Copies {
    let mut copies = Copies::new();
    for outcome in matrix.outcomes() {
        for failure in outcome.broke().iter().flat_map(|one| &one.symptom.failures) {
            *copies
                .entry((outcome.suite(), failure.signature))
                .or_default() += 1;
        }
    }
    copies
}

pub fn jobs_with<'a>(outcomes: impl Iterator<Item = &'a Outcome>, failure: Signature) -> usize {
    let attempts = outcomes.filter_map(|outcome| outcome.failed_attempts().last());
    attempts
        .filter(|one| one.symptom.get(failure).is_some())
        .count()
}
