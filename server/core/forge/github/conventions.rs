//! What GitHub's names for events and branches mean.

use crate::forge::Trigger;
use crate::model::{CommitSha, ProbeId, PullLink, PullNumber};

/// `dynamic` is the event of GitHub's own workflows, such as Dependabot's and that of Pages.
const CHORES: [&str; 20] = [
    "branch_protection_rule",
    "check_run",
    "check_suite",
    "delete",
    "discussion",
    "discussion_comment",
    "dynamic",
    "fork",
    "gollum",
    "issues",
    "label",
    "member",
    "milestone",
    "page_build",
    "project",
    "project_card",
    "project_column",
    "public",
    "status",
    "watch",
];

/// Reads the events for which a run document has no name of its own.
pub fn trigger(event: &str) -> Option<Trigger> {
    match event {
        "issue_comment" | "workflow_run" => Some(Trigger::Indirect),
        _ if CHORES.contains(&event) => Some(Trigger::Chore),
        _ => event
            .starts_with("pull_request")
            .then_some(Trigger::PullRequest),
    }
}

/// The event of a run that was started through the API or by hand.
pub const DISPATCH: &str = "workflow_dispatch";

/// The id in the title that a probe's workflow gives its runs.
pub fn probe_in_title(title: &str) -> Option<ProbeId> {
    Some(title.trim().strip_prefix("matrixlens probe")?.trim().into())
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

/// The pull request whose entry in a merge queue this branch holds.
pub fn pull_in_queue(branch: &str) -> Option<PullNumber> {
    Some(pull_in_branch(Trigger::MergeQueue, branch)?.number)
}

/// The commit that a merge queue's entry was built on, which ends the name of its branch.
pub fn base_in_queue(branch: &str) -> Option<CommitSha> {
    pull_in_queue(branch)?;
    Some(branch.rsplit_once('-')?.1.into())
}
