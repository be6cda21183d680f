//! One probe, and what its run shows.

use crate::model::failures::signature::Signature;
use crate::model::{
    CommitSha, Digest, FailedAttempt, Outcome, Presence, ProbeId, RunId, Sought, Status, TestLists,
    Time,
};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Probe {
    pub id: ProbeId,
    pub sha: CommitSha,
    pub job: String,
    /// Counts the incident's searches, from 1. It is 0 for the probe of a pull request's base.
    pub search: i32,
    #[schema(value_type = String, format = DateTime)]
    pub started_at: Time,
    /// Null until the forge has shown the run.
    pub run: Option<RunId>,
    /// Null while we wait for it.
    pub result: Option<ProbeResult>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[cfg_attr(feature = "sqlx", derive(sqlx::Type))]
#[cfg_attr(feature = "sqlx", sqlx(type_name = "text", rename_all = "snake_case"))]
pub enum ProbeResult {
    /// The commit does not have the failure.
    Passed,
    FailedAlike,
    FailedOtherwise,
    Outage,
    Cancelled,
    NeverStarted,
    NeverEnded,
}

impl ProbeResult {
    /// Whether it shows that the commit has the failure, or that it does not.
    pub fn tells(self) -> bool {
        matches!(self, Self::Passed | Self::FailedAlike)
    }

    /// Judges a probe's run that has ended. It looks for the failures of `seen` that have these
    /// signatures, or for all of them if none has.
    pub fn of(
        conclusion: Option<Status>,
        run: &Digest,
        seen: Option<&FailedAttempt>,
        signatures: &[Signature],
    ) -> Self {
        let failed: Vec<&FailedAttempt> = run.outcomes.iter().filter_map(Outcome::broke).collect();
        let is_in_the_code = |attempt: &&FailedAttempt| !attempt.symptom.infrastructure;
        let in_the_code: Vec<_> = failed.iter().copied().filter(is_in_the_code).collect();
        // A run also succeeds if its jobs were skipped.
        let ran_nothing =
            run.has_settled() && run.outcomes.iter().all(|job| job.status == Status::Skipped);
        match conclusion {
            Some(Status::Passed) if ran_nothing => Self::Cancelled,
            Some(Status::Passed) => Self::Passed,
            _ if failed.is_empty() && !conclusion.is_some_and(Status::is_failure) => {
                Self::Cancelled
            }
            _ if !failed.is_empty() && in_the_code.is_empty() => Self::Outage,
            _ => seen.map_or(Self::FailedOtherwise, |seen| {
                Self::of_failures(&in_the_code, seen, signatures)
            }),
        }
    }

    fn of_failures(failed: &[&FailedAttempt], seen: &FailedAttempt, wanted: &[Signature]) -> Self {
        // The probe's workflow has its own names for its steps.
        let mut seen = seen.clone();
        seen.symptom.step = None;
        let all = &seen.symptom.failures;
        let (mut sought, beside): (Vec<_>, Vec<_>) =
            all.iter().partition(|one| wanted.contains(&one.signature));
        if sought.is_empty() {
            sought = beside;
        }
        let lists = &TestLists::default();
        let presences = sought.into_iter().flat_map(|failure| {
            let seen_in = &seen;
            let sought = Sought {
                failure,
                seen_in,
                lists,
            };
            failed.iter().map(move |attempt| sought.in_attempt(attempt))
        });
        // A job that was red before the incident never passes, but has only its older failures.
        let has_nothing_new = |attempt: &&FailedAttempt| {
            let mut failures = attempt.symptom.failures.iter();
            failures.all(|one| seen.symptom.get(one.signature).is_some())
        };
        match presences.min() {
            Some(presence) if presence.is_alike() => Self::FailedAlike,
            Some(Presence::Absent) if failed.iter().all(has_nothing_new) => Self::Passed,
            _ => Self::FailedOtherwise,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Config, Document};
    use crate::report::Matrix;
    use serde_json::{Value, json};

    fn digest(job: Value) -> Digest {
        let document = json!({"repo": "a/b", "id": 1, "jobs": [job]}).to_string();
        let document = Document::parse(document.as_bytes()).unwrap().document;
        Matrix::new(document, &Config::default()).digest
    }

    fn failed_with(line: &str, kind: &str, step: &str) -> Value {
        json!({"name": "a", "status": "failed", "failed_step": step, "error": {"line": line, "kind": kind}})
    }

    fn failed_tests(names: &[&str]) -> Value {
        let failures: Vec<Value> = names.iter().map(|name| json!({"name": name})).collect();
        json!({"name": "a", "status": "failed", "tests": {"failed": names.len(), "failures": failures}})
    }

    fn judge(seen: Value, wanted: &[Signature], conclusion: Status, job: Value) -> ProbeResult {
        let seen = digest(seen);
        let seen = seen.outcomes[0].broke();
        ProbeResult::of(Some(conclusion), &digest(job), seen, wanted)
    }

    #[test]
    fn only_the_same_error_makes_a_probe_bad() {
        let seen = || failed_with("/ci/a.c:3:1: error: no lane", "code", "Build");
        let after = |conclusion, job| judge(seen(), &[], conclusion, job);
        let failed = |line, kind| after(Status::Failed, failed_with(line, kind, "Probe"));
        assert_eq!(
            failed("/w/a.c:9:1: error: no lane", "code"),
            ProbeResult::FailedAlike
        );
        assert_eq!(
            failed("a.c:3:1: error: no size", "code"),
            ProbeResult::FailedOtherwise
        );
        assert_eq!(
            failed("no space left", "infrastructure"),
            ProbeResult::Outage
        );
        let ended = |conclusion, status| after(conclusion, json!({"name": "a", "status": status}));
        assert_eq!(
            ended(Status::Failed, "failed"),
            ProbeResult::FailedOtherwise
        );
        assert_eq!(
            ended(Status::Cancelled, "cancelled"),
            ProbeResult::Cancelled
        );
        assert_eq!(ended(Status::Passed, "skipped"), ProbeResult::Cancelled);
        assert_eq!(ended(Status::Passed, "passed"), ProbeResult::Passed);
    }

    #[test]
    fn a_job_that_was_red_before_is_good_with_only_its_older_failures() {
        let wanted = [Signature::of("new")];
        let with = |names| {
            let seen = failed_tests(&["old", "new"]);
            judge(seen, &wanted, Status::Failed, failed_tests(names))
        };
        assert_eq!(with(&["old"]), ProbeResult::Passed);
        assert_eq!(with(&["new", "third"]), ProbeResult::FailedAlike);
        assert_eq!(with(&["old", "third"]), ProbeResult::FailedOtherwise);
    }
}
