//! What a run tested: a head, together with the base that it was merged with.

use crate::forge::Trigger;
use crate::model::{CommitSha, Origin, PullNumber, Run, Time};

/// Two results are of the same code only if these are equal.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct TestedCode {
    head: CommitSha,
    base: Option<MergedBase>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct MergedBase {
    branch: Option<String>,
    /// The base commit as the run names it.
    commit: Option<CommitSha>,
    /// The branch's latest commit when the run began, where `commit` may be missing or behind.
    tip: Option<CommitSha>,
}

/// A pull request as it stands now.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Target {
    pub pr: PullNumber,
    pub head: Option<CommitSha>,
    pub base_branch: Option<String>,
    /// When the pull request's base branch was last changed, if we were told.
    pub retargeted_at: Option<Time>,
    pub is_closed: bool,
}

impl Target {
    pub fn has_head(&self, sha: Option<&CommitSha>) -> bool {
        let both = self.head.as_ref().zip(sha);
        both.is_none_or(|(head, sha)| head.starts_with(sha.as_str()))
    }
}

impl Run {
    /// Whether the run's results depend on the base too. A push is tested as it is, and a merge
    /// queue's commit already includes its base.
    pub fn may_test_a_merge(&self) -> bool {
        match self.trigger() {
            _ if self.tests_head => false,
            None => self.pr.is_some() || self.base_sha.is_some(),
            Some(trigger) => trigger == Trigger::PullRequest,
        }
    }

    /// Whether several pull requests have the run's head, so that we cannot tell which base it
    /// used.
    pub fn has_unknown_base(&self) -> bool {
        self.may_test_a_merge() && !self.other_prs.is_empty()
    }

    /// Whether these two attempts of the run tested the same code.
    pub(crate) fn has_one_base_in(&self, earlier: i32, later: i32) -> bool {
        self.rebased_in_attempt
            .is_none_or(|first| earlier >= first || later < first)
    }

    /// `base_tip` is the commit of the base branch's last run before this one. `None` if the run
    /// cannot be shown to have tested what any other did.
    pub fn tested_code(&self, base_tip: Option<CommitSha>) -> Option<TestedCode> {
        if self.has_unknown_base() || self.child || self.rebased_in_attempt.is_some() {
            return None;
        }
        // The forge may name an older commit than the one that it merged with.
        let names_its_base = self.base_sha.is_some() && self.origin != Origin::Forge;
        let base = MergedBase {
            branch: self.base_branch.clone(),
            commit: self.base_sha.clone(),
            tip: if names_its_base { None } else { base_tip },
        };
        Some(TestedCode {
            head: self.sha.clone()?,
            base: self.may_test_a_merge().then_some(base),
        })
    }

    /// Whether the run was made for another base branch than the pull request now has.
    pub fn is_for_another_base(&self, target: &Target) -> bool {
        let branches = self.base_branch.as_ref().zip(target.base_branch.as_ref());
        let names_another = branches.is_some_and(|(ours, now)| ours != now);
        // The forge describes an old run by the pull request as it is today, so go by time too.
        let times = self.created_at.zip(target.retargeted_at);
        let began_before_the_change = times.is_some_and(|(began, changed)| began < changed);
        !self.is_merge_queue() && (names_another || began_before_the_change)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn run(event: &str, base_branch: &str, base_sha: &str) -> Run {
        Run {
            origin: Origin::Forge,
            event: Some(event.into()),
            sha: Some("head".into()),
            base_branch: Some(base_branch.into()),
            base_sha: Some(base_sha.into()),
            ..Run::default()
        }
    }

    #[test]
    fn merges_are_the_same_code_only_if_all_that_is_known_of_their_bases_agrees() {
        let code =
            |event, branch, sha, tip: &str| run(event, branch, sha).tested_code(Some(tip.into()));
        let first = code("pull_request", "main", "a", "a");
        assert_eq!(first, code("pull_request", "main", "a", "a"));
        assert_ne!(first, code("pull_request", "release", "a", "a"));
        assert_ne!(first, code("pull_request", "main", "b", "a"));
        assert_ne!(first, code("pull_request", "main", "a", "b"));
        assert_eq!(code("push", "main", "a", "a"), code("push", "x", "b", "b"));
    }

    #[test]
    fn a_run_from_before_a_retargeting_is_for_another_base_whatever_it_names() {
        let at = |seconds| Time::from_timestamp(seconds, 0);
        let target = Target {
            base_branch: Some("main".into()),
            retargeted_at: at(100),
            ..Target::default()
        };
        let begun = |seconds| Run {
            created_at: at(seconds),
            ..run("pull_request", "main", "a")
        };
        assert!(begun(99).is_for_another_base(&target));
        assert!(!begun(100).is_for_another_base(&target));
    }
}
