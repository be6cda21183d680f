//! A failed job with the verdicts of its failures.

use super::case::Case;
use crate::model::failures::signature::Signature;
use crate::model::{Failure, JobError, TestFailure};
use crate::report::{Evidence, Verdict};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use std::collections::HashSet;
use utoipa::ToSchema;

const FAILURES_NAMED: usize = 5;

/// A job that failed and was not allowed to.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = Failure)]
pub struct FailedJob {
    pub job: String,
    /// The most severe verdict among the job's failures.
    pub verdict: Verdict,
    pub evidence: Evidence,
    /// The evidence in words.
    pub reason: String,
    /// Present if the job's failures differ in their evidence. The most severe comes first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub verdicts: Vec<JudgedFailures>,
    pub error: Option<JobError>,
    pub url: Option<String>,
    /// The first few tests that failed, beginning with those that have the job's verdict.
    pub tests: Vec<TestFailure>,
    #[serde(default)]
    pub owners: Vec<String>,
    /// Whether the job's log has not been read in full.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub log_unread: bool,
    /// Present if the job failed in quarantined tests.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub quarantine: Option<InQuarantine>,
    /// Whether another try of the same code passed.
    #[serde(skip)]
    pub passed_on_this_code: bool,
    /// The job's position among the run's jobs, each counted once and ordered by name.
    pub index: usize,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct InQuarantine {
    /// The failed tests that quarantine excuses.
    pub tests: Vec<String>,
    /// Those that it does not, because the change makes them fail every time.
    pub failing_every_time: Vec<String>,
    /// Whether the job passed in CI because of the quarantine.
    pub let_pass: bool,
}

/// The failures of one job that have the same kind of evidence.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct JudgedFailures {
    pub verdict: Verdict,
    pub evidence: Evidence,
    pub count: usize,
    /// The first few tests' names or errors' lines.
    pub names: Vec<String>,
    #[serde(skip)]
    pub signatures: HashSet<Signature>,
}

impl FailedJob {
    pub(super) fn of(case: &Case, judged: Vec<(Signature, Evidence)>, has_passed: bool) -> Self {
        let mut groups = IndexMap::new();
        for (signature, evidence) in &judged {
            let group = groups.entry(evidence.grouping_key());
            group
                .or_insert((evidence, HashSet::new()))
                .1
                .insert(*signature);
        }
        let describe = |(evidence, signatures): (&Evidence, HashSet<Signature>)| JudgedFailures {
            verdict: evidence.verdict(),
            evidence: evidence.clone(),
            count: signatures.len(),
            names: names_of(case, &signatures),
            signatures,
        };
        let mut verdicts: Vec<JudgedFailures> = groups.into_values().map(describe).collect();
        verdicts.sort_by_key(|group| (group.verdict, std::cmp::Reverse(group.count)));
        let mut evidence = verdicts
            .first()
            .map_or(Evidence::NO_HISTORY, |one| one.evidence.clone());
        match (&verdicts[..], &mut evidence) {
            ([_], _) => verdicts.clear(),
            ([first, ..], Evidence::DiffersOnBase { only_here, .. }) => {
                only_here.clone_from(&first.names);
            }
            _ => {}
        }
        let mut failed = Self {
            job: case.job.name.clone(),
            verdict: evidence.verdict(),
            evidence,
            reason: String::new(),
            verdicts,
            error: None,
            url: case.job.url.clone(),
            tests: Vec::new(),
            log_unread: case.log_unread,
            quarantine: None,
            owners: Vec::new(),
            passed_on_this_code: has_passed,
            index: case.index,
        };
        let mut tests: Vec<&TestFailure> = case.job.failed_tests().iter().collect();
        tests.sort_by_cached_key(|test| !failed.is_due_to(Signature::of(&test.name)));
        failed.tests = tests.into_iter().take(FAILURES_NAMED).cloned().collect();
        let leading = case.failures.iter().find(|(signature, failure)| {
            failure.test.is_none() && !failed.verdicts.is_empty() && failed.is_due_to(*signature)
        });
        let is_it =
            |error: &&JobError| leading.is_none_or(|(_, one)| one.line == error.line.as_deref());
        failed.error = case.job.all_errors().find(is_it).cloned();
        failed
    }

    /// Whether this failure of the job has the job's own verdict.
    pub fn is_due_to(&self, failure: Signature) -> bool {
        let mut others = self
            .verdicts
            .iter()
            .filter(|one| one.verdict != self.verdict);
        !others.any(|group| group.signatures.contains(&failure))
    }

    /// The evidence of each of the job's failures, the most severe first.
    pub fn all_evidence(&self) -> impl Iterator<Item = &Evidence> {
        let others = self.verdicts.iter().skip(1).map(|group| &group.evidence);
        [&self.evidence].into_iter().chain(others)
    }
}

/// A test's name stands for the log's lines about it.
fn names_of(case: &Case, wanted: &HashSet<Signature>) -> Vec<String> {
    let is_wanted = |(signature, failure): &&(Signature, Failure)| {
        wanted.contains(signature) && failure.reports.is_none()
    };
    let names = case.failures.iter().filter(is_wanted);
    let names = names.filter_map(|(_, failure)| failure.name());
    names.take(FAILURES_NAMED).collect()
}
