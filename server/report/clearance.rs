//! Whether a commit's results allow a merge, for the blocking check and for `show --fail-on`.

use super::{Evidence, History, Matrix, Report};
use crate::model::{ConfigurationId, Outcome, Standing, Status};
use serde::{Deserialize, Serialize};
use std::collections::HashSet;

/// The gravest first.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    utoipa::ToSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Clearance {
    /// A failure is `new` or `unknown`.
    Blocked,
    /// More is to come.
    #[default]
    Pending,
    /// It has ended, and a result is missing.
    Incomplete,
    /// Every result is there, and every failure is excused.
    Clear,
}

impl Clearance {
    pub(super) fn of(report: &Report) -> Self {
        let Report { run, totals, .. } = report;
        // The queue's later entries hold the changes of the earlier ones, so they are not unrelated.
        let is_passed_down = |evidence: &Evidence| {
            run.is_merge_queue() && matches!(evidence, Evidence::OtherPulls { .. })
        };
        if report
            .problems
            .iter()
            .any(|problem| !problem.verdict.excuses())
            || report
                .failures
                .iter()
                .any(|failed| is_passed_down(&failed.evidence))
        {
            return Self::Blocked;
        }
        if !run.finished {
            return Self::Pending;
        }
        let was_cut_short =
            totals.cancelled + totals.pending > 0 || run.conclusion == Some(Status::Cancelled);
        let is_accounted_for = report.standing() == Standing::Passed || !report.failures.is_empty();
        if was_cut_short || report.held_back > 0 || !is_accounted_for {
            return Self::Incomplete;
        }
        Self::Clear
    }
}

/// How many jobs were skipped beside a failure, and not in any run in which nothing failed.
pub(super) fn held_back(matrix: &Matrix, history: &History) -> usize {
    if !matrix.latest().any(|job| job.broke()) {
        return 0;
    }
    let is_skipped =
        |outcome: &&Outcome| outcome.status == Status::Skipped && outcome.gate.is_none();
    let is_fine = |outcome: &Outcome| {
        outcome.passed() || outcome.status == Status::Skipped || outcome.allowed_to_fail
    };
    // A branch's own runs skip other jobs than those of a pull request do.
    let own_pulls = history.pulls.iter().filter(|run| run.pr == matrix.run.pr);
    let unhindered = own_pulls
        .chain(&history.baseline)
        .map(|run| &run.digest.outcomes)
        .filter(|outcomes| outcomes.iter().all(is_fine) && outcomes.iter().any(Outcome::passed));
    let by_choice: HashSet<ConfigurationId> = unhindered
        .flatten()
        .filter(is_skipped)
        .map(Outcome::configuration)
        .collect();
    let skipped = matrix.digest.outcomes.iter().filter(is_skipped);
    skipped
        .filter(|outcome| !by_choice.contains(&outcome.configuration()))
        .count()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        model::Job,
        report::examples::{failed, history, passed, past, report},
    };

    const ERROR: &str = "a.h:1:1: error: old";

    fn with(status: Status, name: &str) -> Job {
        Job {
            status: Some(status),
            ..passed(name)
        }
    }

    #[test]
    fn an_excused_failure_clears_only_if_it_kept_no_other_job_from_its_result() {
        let base = history([
            past("b", [failed("build", ERROR), passed("lint")]),
            past(
                "a",
                [
                    passed("build"),
                    passed("test"),
                    with(Status::Skipped, "deploy"),
                ],
            ),
        ]);
        let beside = |job: Job| Clearance::of(&report([failed("build", ERROR), job], &base));
        assert_eq!(beside(passed("lint")), Clearance::Clear);
        assert_eq!(beside(with(Status::Skipped, "deploy")), Clearance::Clear);
        assert_eq!(beside(with(Status::Skipped, "test")), Clearance::Incomplete);
        assert_eq!(
            beside(with(Status::Cancelled, "lint")),
            Clearance::Incomplete
        );
        assert_eq!(
            beside(failed("lint", "b.h:1:1: error: new")),
            Clearance::Blocked
        );
        assert_eq!(beside(failed("unseen", "")), Clearance::Blocked);
    }

    #[test]
    fn no_result_at_all_does_not_clear() {
        let skipped = report([with(Status::Skipped, "build")], &History::default());
        assert_eq!(Clearance::of(&skipped), Clearance::Incomplete);
        assert_eq!(
            Clearance::of(&report([], &History::default())),
            Clearance::Incomplete
        );
    }
}
