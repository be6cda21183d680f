//! Which failures a job gets credit for.

use crate::model::failures::signature::Signature;
use crate::model::{
    ConfigurationId, FailedAttempt, Fingerprint, Outcome, PastFlake, PastRun, Presence, RunId,
    StableIds, TestLists,
};
use crate::report::flakiness::survey::{Records, Survey};
use std::collections::{HashMap, HashSet};

pub struct JudgedRun<'a> {
    pub run: &'a PastRun,
    /// The run's real failures: not flakes, gates or infrastructure failures, and not already on
    /// the base.
    pub catches: Vec<&'a Outcome>,
}

impl JudgedRun<'_> {
    pub(super) fn results(&self) -> impl Iterator<Item = &Outcome> {
        let outcomes = self.run.outcomes();
        outcomes.filter(|outcome| outcome.status.is_result())
    }
}

/// Finds each run's real failures. `runs` must be oldest first.
pub fn judge<'a>(
    runs: &'a [PastRun],
    flakes: &[PastFlake],
    default_branch: &'a str,
) -> Vec<JudgedRun<'a>> {
    let records = Records {
        runs,
        flakes,
        lists: &TestLists::default(),
        default_branch,
    };
    let flakes = Survey::of(records, |_| true).flakes();
    let flakes = Flakes::of(&flakes);
    let ids = StableIds::of(runs);
    let mut broken: HashMap<&str, HashMap<ConfigurationId, &FailedAttempt>> = HashMap::new();
    let mut judged = Vec::new();
    for run in runs {
        let own_branch = run.branch.as_deref().filter(|branch| run.is_on(branch));
        let base = own_branch.or(run.base_branch.as_deref());
        let base = base.filter(|base| broken.contains_key(base));
        let on_base = broken.get(base.unwrap_or(default_branch));
        let is_a_catch = |outcome: &&Outcome| {
            let Some(failure) = outcome.broke() else {
                return false;
            };
            let theirs = on_base.and_then(|broken| broken.get(&ids.get(outcome)));
            let mut on_base = theirs
                .into_iter()
                .flat_map(|theirs| failure.presences_in(theirs));
            let is_real = |one: &Fingerprint| {
                let is_inherited = on_base.next().is_some_and(|there| there < Presence::Hidden);
                !is_inherited && !flakes.include(run, outcome, one.signature)
            };
            !failure.symptom.infrastructure && failure.symptom.failures.iter().any(is_real)
        };
        let mut catches: Vec<_> = run.outcomes().filter(is_a_catch).collect();
        catches.retain(|outcome| outcome.gate.is_none());
        judged.push(JudgedRun { run, catches });

        let Some(branch) = own_branch else { continue };
        let broken = broken.entry(branch).or_default();
        for outcome in &run.digest.outcomes {
            if let Some(failure) = outcome.broke() {
                broken.insert(ids.get(outcome), failure);
            } else if outcome.passed() && !broken.is_empty() {
                broken.remove(&ids.get(outcome));
            }
        }
    }
    judged
}

/// A flake with a known error applies to every run. A flake without one applies only to its own
/// run.
struct Flakes<'a>(HashSet<(ConfigurationId, Signature, Option<&'a RunId>)>);

impl<'a> Flakes<'a> {
    fn of(flakes: &'a [PastFlake]) -> Self {
        let entries = |PastFlake { run, flake, .. }: &'a PastFlake| {
            flake.signatures().map(move |signature| {
                let only_in = (signature == Fingerprint::UNIDENTIFIED).then_some(run);
                (flake.configuration, signature, only_in)
            })
        };
        Self(flakes.iter().flat_map(entries).collect())
    }

    fn include(&self, run: &PastRun, outcome: &Outcome, failure: Signature) -> bool {
        outcome.identities().any(|id| {
            self.0.contains(&(id, failure, None)) || self.0.contains(&(id, failure, Some(&run.id)))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::report::examples::{failed, past, pull};

    #[test]
    fn a_failure_that_its_own_base_already_had_is_nothing_to_catch() {
        let on = |branch: &str, line| PastRun {
            branch: Some(branch.to_owned()),
            ..past(branch, [failed("a", line)])
        };
        let runs = [
            on("main", "error: old"),
            on("topic", "error: elsewhere"),
            pull(1, [failed("a", "error: old")]),
            pull(2, [failed("a", "error: elsewhere")]),
            on("main", "error: old"),
        ];
        let judged = judge(&runs, &[], "main");
        let catches: Vec<usize> = judged.iter().map(|run| run.catches.len()).collect();
        assert_eq!(catches, [1, 1, 0, 1, 0]);
    }
}
