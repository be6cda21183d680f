//! What started a run.

use super::github;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Trigger {
    Push,
    PullRequest,
    MergeQueue,
    Schedule,
    /// A comment or another workflow. The run may name the default branch while it tests a change.
    Indirect,
    /// A bot's work, such as answering an issue or updating dependencies. The run names the default
    /// branch, but does not test it.
    Chore,
    /// One job on some earlier commit, which we asked for.
    Probe,
    Other,
}

impl Trigger {
    /// Reads the `event` of a run document, which is one of our names or the CI system's own.
    pub fn of(event: &str) -> Self {
        let named = [
            Self::Push,
            Self::PullRequest,
            Self::MergeQueue,
            Self::Schedule,
            Self::Probe,
        ];
        let ours = named
            .into_iter()
            .find(|trigger| trigger.name() == Some(event));
        let gitlab = (event == "merge_request_event").then_some(Self::PullRequest);
        ours.or(gitlab)
            .or(github::trigger(event))
            .unwrap_or(Self::Other)
    }

    /// Our name for it in a run document. Queries compare the stored `event` with these names too.
    pub fn name(self) -> Option<&'static str> {
        match self {
            Self::Push => Some("push"),
            Self::PullRequest => Some("pull_request"),
            Self::MergeQueue => Some("merge_group"),
            Self::Schedule => Some("schedule"),
            Self::Probe => Some("probe"),
            Self::Indirect | Self::Chore | Self::Other => None,
        }
    }

    /// Whether the run tests the branch that it names, and not someone's change or nothing at all.
    pub fn tests_its_branch(self) -> bool {
        matches!(self, Self::Push | Self::Schedule | Self::Other)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn neither_a_change_nor_a_bot_s_work_tests_the_branch() {
        let tests_its_branch = |event| Trigger::of(event).tests_its_branch();
        let changes = [
            "pull_request_target",
            "merge_request_event",
            "merge_group",
            "issue_comment",
        ];
        assert_eq!(changes.map(tests_its_branch), [false; 4]);
        assert_eq!(["dynamic", "issues"].map(tests_its_branch), [false; 2]);
        assert_eq!(
            ["push", "schedule", "workflow_dispatch"].map(tests_its_branch),
            [true; 3]
        );
    }
}
