//! What GitHub's names for events and branches mean.

use crate::forge::Trigger;
use crate::model::{PullLink, PullNumber};

/// Reads the events for which a run document has no name of its own.
pub fn trigger(event: &str) -> Option<Trigger> {
    match event {
        "issue_comment" | "workflow_run" => Some(Trigger::Indirect),
        _ => event
            .starts_with("pull_request")
            .then_some(Trigger::PullRequest),
    }
}

/// Finds the pull request in the name of a merge queue's branch, or of the branch to which a bot
/// copies a fork's work.
pub fn pull_in_branch(trigger: Trigger, branch: &str) -> Option<PullLink> {
    let branch = branch.trim_start_matches("refs/heads/");
    let (number, base_branch) = match trigger {
        Trigger::MergeQueue => {
            let entry = branch.strip_prefix("gh-readonly-queue/")?;
            let (base, entry) = entry.rsplit_once("/pr-")?;
            (entry.split('-').next()?, Some(base.to_owned()))
        }
        Trigger::Push => (branch.strip_prefix("pull-request/")?, None),
        _ => return None,
    };
    let number = number.parse::<PullNumber>().ok()?.valid()?;
    Some(PullLink {
        number,
        base_branch,
    })
}
