//! Whether a job that seems a gate is one.

use super::{base::OnBase, case::Case};
use crate::model::Gate;

/// A real gate cannot pass while another job is broken, and has no error in its log.
pub fn only_follows(case: &Case, on_base: Option<OnBase>) -> bool {
    if !case.failure.only_follows {
        return false;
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
    // It may leave other jobs out of its sum, so only those that broke here tell.
    let passed_despite_them = on_base.into_iter().flat_map(OnBase::all).any(|sighting| {
        let broken_there = sighting
            .run
            .digest
            .outcomes
            .iter()
            .filter(|outcome| outcome.broke().is_some());
        let broken_in_both =
            broken_there.filter(|outcome| broken_here.contains(&outcome.configuration()));
        sighting.passed() && broken_in_both.count() >= broken_here.len().max(1)
    });
    !passed_despite_them && !case.log_unread
}
