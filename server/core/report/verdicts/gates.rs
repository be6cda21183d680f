//! Checks a job that looks like a gate against its history.

use super::base::OnBase;
use super::case::Case;
use crate::model::{Gate, Status};

/// A real gate cannot pass while another job is broken, and has no error in its log.
pub fn only_follows(case: &Case, on_base: Option<OnBase>) -> bool {
    if !case.attempt.only_follows {
        return is_a_gate_over_skipped_jobs(case, on_base);
    }
    if case.outcome.gate == Some(Gate::Declared) {
        return true;
    }
    let outcomes = &case.matrix.digest.outcomes;
    let broken_here: std::collections::HashSet<_> = outcomes
        .iter()
        .filter(|outcome| outcome.broke().is_some())
        .map(|outcome| outcome.configuration())
        .collect();
    // A gate may ignore some jobs, so only the jobs that failed in this run are evidence.
    let passed_despite_them = on_base.into_iter().flat_map(OnBase::all).any(|result| {
        let broken_there = result
            .run
            .outcomes()
            .filter(|outcome| outcome.broke().is_some());
        let broken_in_both =
            broken_there.filter(|outcome| broken_here.contains(&outcome.configuration()));
        !result.has_failed() && broken_in_both.count() >= broken_here.len().max(1)
    });
    !passed_despite_them && !case.log_unread
}

/// If no other job ran, timing cannot identify a gate, and only the base branch can.
fn is_a_gate_over_skipped_jobs(case: &Case, on_base: Option<OnBase>) -> bool {
    let latest = on_base.and_then(|base| base.built_on.first());
    let is_one_there =
        latest.is_some_and(|seen| seen.outcomes.iter().all(|job| job.gate.is_some()));
    let is_short = case.job.is_short_enough_for_a_gate();
    if !is_one_there || !is_short || case.job.gate == Some(false) || case.symptom.has_tests() {
        return false;
    }
    let outcomes = &case.matrix.digest.outcomes;
    let mut started = outcomes.iter().filter(|job| job.status != Status::Skipped);
    outcomes.len() > 1 && started.nth(1).is_none()
}
