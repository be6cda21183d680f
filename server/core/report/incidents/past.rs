//! A job's recent results on the branch, which show what to expect of a failure that begins.

use super::streak::BranchRun;
use crate::model::{FailedAttempt, Presence, Sought};
use crate::report::failure_history::{FailureHistory, Source};
use std::collections::VecDeque;
use std::sync::Arc;

/// How many of a job's results are remembered.
pub const RUNS_REMEMBERED: usize = 40;

/// What a run says about the code of one job, or of one job's shards.
#[derive(Clone, Default)]
pub struct CodeResult {
    pub failed: Vec<Arc<FailedAttempt>>,
    pub passed: usize,
    /// A job was cancelled or met an outage, so it may have had any failure.
    pub has_gaps: bool,
    pub passed_on_a_retry: bool,
}

impl CodeResult {
    pub fn has_a_result(&self) -> bool {
        !self.failed.is_empty() || (self.passed > 0 && !self.has_gaps)
    }

    pub fn presence(&self, sought: &Sought) -> Presence {
        let failed = self.failed.iter().map(|one| sought.in_attempt(one));
        let gaps = (self.has_gaps || !self.has_a_result()).then_some(Presence::Hidden);
        failed.chain(gaps).min().unwrap_or(Presence::Passed)
    }
}

#[derive(Default)]
pub struct Past {
    results: usize,
    last_pass: Option<Arc<BranchRun>>,
    /// The recent results that failed, each with the number of results before it.
    failed: VecDeque<(usize, Arc<BranchRun>, CodeResult)>,
}

impl Past {
    pub fn add(&mut self, point: &Arc<BranchRun>, result: &CodeResult) {
        if !result.has_a_result() {
            return;
        }
        if result.failed.is_empty() {
            self.last_pass = Some(point.clone());
        } else {
            let entry = (self.results, point.clone(), result.clone());
            self.failed.push_back(entry);
        }
        self.results += 1;
        let first = self.results.saturating_sub(RUNS_REMEMBERED);
        self.failed.retain(|(number, ..)| *number >= first);
    }

    /// The latest run that would have shown the failure, and did not.
    pub fn last_good(&self, sought: &Sought) -> Option<&BranchRun> {
        let without_it = self
            .failed
            .iter()
            .rfind(|(.., result)| result.presence(sought).is_gone());
        let candidates = without_it
            .map(|(_, point, _)| point)
            .into_iter()
            .chain(&self.last_pass);
        candidates
            .map(|point| &**point)
            .max_by_key(|point| point.at)
    }

    /// The history of a failure whose presence in a failed result is as `presence` says.
    pub fn history(
        &self,
        sought: &Sought,
        presence: impl Fn(&CodeResult) -> Presence,
    ) -> FailureHistory {
        let mut history = FailureHistory::new(sought.failure);
        let mut next = self.results.saturating_sub(RUNS_REMEMBERED);
        for (number, _, result) in &self.failed {
            history.add_passes(Source::Base, number - next);
            next = number + 1;
            match presence(result) {
                found if found.is_present() => history.add_failure(Source::Base),
                gone if gone.is_gone() => history.add_passes(Source::Base, 1),
                _ => {}
            }
        }
        history.add_passes(Source::Base, self.results - next);
        history
    }
}
