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
            Self::Indirect | Self::Other => None,
        }
    }

    /// Whether the run tests someone's change, whichever branch it names.
    pub fn tests_a_change(self) -> bool {
        matches!(self, Self::PullRequest | Self::MergeQueue | Self::Indirect)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_events_of_a_change_count_as_testing_one() {
        let tests_a_change = |event| Trigger::of(event).tests_a_change();
        let changes = [
            "pull_request_target",
            "merge_request_event",
            "merge_group",
            "issue_comment",
        ];
        assert_eq!(changes.map(tests_a_change), [true; 4]);
        assert_eq!(
            ["push", "schedule", "workflow_dispatch"].map(tests_a_change),
            [false; 3]
        );
    }
}
