//! "Not your fault" is not "tested". An excuse clears a job only where running it again could tell
//! nothing more.

use super::GapReason;
use crate::forge::pull_in_queue;
use crate::model::{Counterparts, Outcome};
use crate::report::{Evidence, FailedJob, History, Matrix};
use std::collections::HashSet;

/// A failed job stopped early if it has less than this share of the tests, or of the time, of its
/// smallest passing run.
const SHARE_OF_TESTS: f32 = 0.9;
const SHARE_OF_TIME: f32 = 0.5;
/// It takes this many pull requests to show that a job is a gate. One run of the base branch is
/// enough, because no unmerged change is involved there.
const PULLS_THAT_SHOW_A_GATE: usize = 2;

/// Returns why a failed job holds the merge, or `None` if a re-run could show nothing more.
/// `earlier` gives the job's results in other runs.
pub(super) fn gap<'a>(
    matrix: &Matrix,
    failed: &FailedJob,
    earlier: impl Fn() -> &'a [&'a Outcome],
) -> Option<GapReason> {
    let outcome = &matrix.digest.outcomes[failed.index];
    let symptom = &outcome.failure.as_ref()?.symptom;
    if failed.passed_on_this_code {
        return None;
    }
    let is_in_queue = matrix.run.is_merge_queue();
    let gap = |evidence: &Evidence| match evidence {
        _ if !evidence.verdict().excuses() => Some(GapReason::NotExcused),
        Evidence::OtherPulls { .. } if is_in_queue => Some(GapReason::FailsInQueue),
        Evidence::FailsOnBase { branch, .. } if pull_in_queue(branch).is_some() => {
            Some(GapReason::FailsInQueue)
        }
        Evidence::ErrorKind | Evidence::Machine { .. } => Some(GapReason::Outage),
        _ if symptom.infrastructure => Some(GapReason::Outage),
        Evidence::KnownIssue {
            quarantined: false, ..
        } => None,
        _ if !symptom.is_known() => Some(GapReason::NoErrorToCompare),
        Evidence::FailsOnBase { .. } => None,
        _ if symptom.has_run_its_tests() && !stopped_early(outcome, earlier()) => None,
        _ => Some(GapReason::StoppedEarly),
    };
    failed.all_evidence().filter_map(gap).min()
}

/// Many test runners stop at the first failure, and so does a job with several steps.
fn stopped_early(outcome: &Outcome, earlier: &[&Outcome]) -> bool {
    let passes = earlier.iter().filter(|other| other.passed());
    let fewest_tests = passes.clone().filter_map(|other| other.tests_run).min();
    if let Some((ours, fewest)) = outcome.tests_run.zip(fewest_tests) {
        return (ours as f32) < SHARE_OF_TESTS * fewest as f32;
    }
    let quickest = passes.filter_map(|other| other.duration_s).reduce(f32::min);
    let both = outcome.duration_s.zip(quickest);
    both.is_some_and(|(ours, quickest)| ours < SHARE_OF_TIME * quickest)
}

/// Whether history shows that the job is a gate: it has failed after other jobs before, has never
/// failed by itself, and has never passed beside the failures that this run has.
pub(super) fn history_shows_a_gate(matrix: &Matrix, index: usize, history: &History) -> bool {
    let ours = &matrix.digest.outcomes;
    let counterparts = Counterparts::of(ours);
    let on_bases = history
        .bases
        .iter()
        .flat_map(|base| base.built_on.iter().chain(&base.since));
    let in_other_pulls = history.pulls.iter().filter(|past| past.pr != matrix.run.pr);
    let mut followed_on_base = false;
    let mut followed_in_pulls = HashSet::new();
    for past in on_bases.chain(in_other_pulls) {
        let theirs = &past.digest.outcomes;
        let Some(same) = theirs
            .iter()
            .find(|job| counterparts.find(job).contains(&index))
        else {
            continue;
        };
        let is_broken_here_too = |job: &Outcome| {
            let mut here = counterparts.find(job).iter();
            job.broke().is_some() && here.any(|&index| ours[index].broke().is_some())
        };
        if same.broke().is_some() || (same.passed() && theirs.iter().any(is_broken_here_too)) {
            return false;
        }
        if same.status.is_failure() {
            followed_on_base |= past.is_baseline;
            followed_in_pulls.insert(past.pr);
        }
    }
    followed_on_base || followed_in_pulls.len() >= PULLS_THAT_SHOW_A_GATE
}
