//! The failures that one configuration has on the branch at present.

use super::past::{CodeResult, Past, RUNS_REMEMBERED};
use super::streak::{BranchRun, End, Ending, Streak};
use crate::model::failures::signature::Signature;
use crate::model::runs::superseding::{Extent, RUNS_UNTIL_GONE};
use crate::model::{
    FailedAttempt, FailureKind, Fingerprint, Presence, ShardGroup, Sought, TestLists,
};
use indexmap::IndexMap;
use std::sync::Arc;

#[derive(Default)]
pub struct Track {
    pub past: Past,
    pub shards: Option<ShardGroup>,
    pub open: IndexMap<Signature, OpenStreak>,
    /// The extent of the run in which the configuration last failed.
    pub extent: Option<Arc<Extent>>,
    pub whole_runs_without_it: usize,
}

/// The streak of one failure.
#[derive(Clone)]
pub struct OpenStreak {
    pub streak: Streak,
    pub failure: Fingerprint,
    /// The latest attempt with the failure.
    pub seen_in: Arc<FailedAttempt>,
    /// The results since then that neither had the failure nor ruled it out.
    pub results_in_doubt: usize,
}

impl OpenStreak {
    /// Splits a stored streak into its failures.
    pub fn resumed(stored: &Streak) -> Vec<Self> {
        let mut failures: Vec<Fingerprint> = stored
            .signatures
            .iter()
            .map(|signature| Fingerprint::new(*signature, FailureKind::Error))
            .collect();
        if failures.is_empty() {
            failures.push(Fingerprint::new(
                Fingerprint::UNIDENTIFIED,
                FailureKind::Unidentified,
            ));
        }
        let shared = Streak {
            signatures: Vec::new(),
            end: None,
            ..stored.clone()
        };
        let open = |failure: Fingerprint| {
            let mut seen_in = FailedAttempt::with_only(failure);
            seen_in.symptom.version = stored.signature_version;
            let mut streak = shared.clone();
            streak.signatures.extend(seen_in.symptom.signatures());
            Self {
                streak,
                failure,
                seen_in: Arc::new(seen_in),
                results_in_doubt: 0,
            }
        };
        failures.into_iter().map(open).collect()
    }

    pub fn seek<'a>(&'a self, lists: &'a TestLists) -> Sought<'a> {
        Sought {
            failure: &self.failure,
            seen_in: &self.seen_in,
            lists,
        }
    }

    /// Follows the failure into the job's next result. `shards` is that of all its shards.
    pub fn follow(
        &mut self,
        result: &CodeResult,
        shards: Option<&CodeResult>,
        point: &BranchRun,
        lists: &TestLists,
    ) -> Option<Ending> {
        let sought = self.seek(lists);
        let presence = result.presence(&sought);
        let has_no_error = |one: &Arc<FailedAttempt>| !one.symptom.is_known();
        // A job whose log was not read probably still fails as it did.
        let is_presumed = presence == Presence::Unclear && result.failed.iter().all(has_no_error);
        if presence.is_present() || is_presumed {
            let own = |one: &Arc<FailedAttempt>| {
                Some((*one.symptom.get(self.failure.signature)?, one.clone()))
            };
            if let Some(latest) = result.failed.iter().find_map(own) {
                (self.failure, self.seen_in) = latest;
            }
            self.streak.extend(point);
            self.results_in_doubt = 0;
            return None;
        }
        let may_be_elsewhere = |all: &CodeResult| {
            let there = all.presence(&sought);
            self.failure.is_test() && !there.is_present() && !there.is_gone()
        };
        if presence.is_gone() && !shards.is_some_and(may_be_elsewhere) {
            return Some(Ending::Passed);
        }
        let is_not_listed = |one: &Arc<FailedAttempt>| {
            let is_listed = lists.have(&one.test_lists, self.failure.signature);
            one.symptom.has_run_its_tests() && is_listed == Some(false)
        };
        let was_not_run = presence.is_gone() || result.failed.iter().any(is_not_listed);
        self.results_in_doubt += 1;
        (was_not_run && self.results_in_doubt >= RUNS_UNTIL_GONE).then_some(Ending::LeftTheMatrix)
    }

    /// A job that has a new error in every run would otherwise collect streaks for ever.
    pub fn is_forgotten(&self) -> bool {
        !self.streak.is_long_enough() && self.results_in_doubt > RUNS_REMEMBERED
    }

    pub fn end(self, how: Ending, point: &BranchRun) -> Streak {
        let at = point.clone();
        Streak {
            end: Some(End { how, at }),
            ..self.streak
        }
    }
}
