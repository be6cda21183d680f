//! A webhook delivery, narrowed to what we use. It waits in the database as this JSON, so a later
//! release must still read it.

use super::payloads::{PullRequest, Repository, WorkflowRun};
use crate::forge::rest::payloads::{Id, User, Workflow};
use crate::forge::webhooks::{OTHER_EVENT, payload};
use matrixlens_core::forge::github::fields::{or_default, storable};
use matrixlens_core::forge::github::jobs::WorkflowJob;
use matrixlens_core::model::{
    CheckRunId, CommentId, CommitSha, ForgeRepoId, InstallationId, PullNumber,
};
use serde::{Deserialize, Deserializer, Serialize};
use std::fmt;

/// `kind` is the `X-GitHub-Event` header.
#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Delivery {
    WorkflowJob(JobEvent),
    WorkflowRun(RunEvent),
    PullRequest(PullEvent),
    IssueComment(CommentEvent),
    CheckRun(CheckEvent),
    CheckSuite(CheckEvent),
    Repository(RepositoryEvent),
    Installation(InstallationEvent),
    InstallationRepositories(InstallationEvent),
    /// The account that the App is installed on was renamed.
    InstallationTarget(InstallationEvent),
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Closed,
    Created,
    Deleted,
    NewPermissionsAccepted,
    Privatized,
    Reopened,
    #[serde(rename = "requested_action")]
    ButtonPressed,
    Rerequested,
    Suspend,
    Synchronize,
    Unlocked,
    Unsuspend,
    /// Any action that needs no special handling.
    #[serde(untagged)]
    Other(String),
}

impl Default for Action {
    fn default() -> Self {
        Self::Other(String::new())
    }
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct JobEvent {
    #[serde(default, deserialize_with = "or_default")]
    pub action: Action,
    pub repository: Repository,
    pub installation: Option<Id<InstallationId>>,
    pub workflow_job: WorkflowJob,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct RunEvent {
    #[serde(default, deserialize_with = "or_default")]
    pub action: Action,
    pub repository: Repository,
    pub installation: Option<Id<InstallationId>>,
    pub workflow_run: WorkflowRun,
    pub workflow: Option<Workflow>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct PullEvent {
    #[serde(default, deserialize_with = "or_default")]
    pub action: Action,
    pub repository: Repository,
    pub installation: Option<Id<InstallationId>>,
    pub pull_request: PullRequest,
    #[serde(default, deserialize_with = "or_default")]
    pub changes: PullChanges,
}

/// What an edit has changed.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct PullChanges {
    pub base: Option<Changed>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Changed {}

#[derive(Debug, Serialize, Deserialize)]
pub struct CommentEvent {
    #[serde(default, deserialize_with = "or_default")]
    pub action: Action,
    pub repository: Repository,
    pub installation: Option<Id<InstallationId>>,
    pub issue: Issue,
    pub comment: Comment,
    pub sender: Option<User>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Comment {
    pub id: CommentId,
    pub user: Option<User>,
    /// Our command, if the comment holds it. The rest of the comment is not kept.
    #[serde(rename = "body", default, deserialize_with = "command")]
    pub command: Option<String>,
}

impl Comment {
    pub fn matters_after(&self, action: &Action) -> bool {
        *action == Action::Deleted || (*action == Action::Created && self.command.is_some())
    }
}

/// Why we pass over the event of a comment that does not matter.
pub const OTHER_COMMENT: &str = "ignored: only deletions and our command matter";
pub const RERUN_COMMAND: &str = "/matrixlens rerun";
/// The identifier of the check run's button.
pub const RERUN_ACTION: &str = "rerun";

fn command<'de, D: Deserializer<'de>>(input: D) -> Result<Option<String>, D::Error> {
    let body = Option::<String>::deserialize(input)?.unwrap_or_default();
    let words: Vec<&str> = body
        .trim_start()
        .lines()
        .take(1)
        .flat_map(str::split_whitespace)
        .take(3)
        .collect();
    Ok(words
        .join(" ")
        .eq_ignore_ascii_case(RERUN_COMMAND)
        .then(|| RERUN_COMMAND.to_owned()))
}

/// Someone has pressed a button on one of our check runs, or on all of them.
#[derive(Debug, Serialize, Deserialize)]
pub struct CheckEvent {
    #[serde(default, deserialize_with = "or_default")]
    pub action: Action,
    pub repository: Repository,
    pub installation: Option<Id<InstallationId>>,
    #[serde(alias = "check_suite")]
    pub check_run: Check,
    pub requested_action: Option<Button>,
    pub sender: User,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Check {
    pub id: CheckRunId,
    #[serde(default, deserialize_with = "storable")]
    pub head_sha: Option<CommitSha>,
    #[serde(default, deserialize_with = "storable")]
    pub external_id: Option<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Button {
    pub identifier: String,
}

impl CheckEvent {
    fn asks_for_a_rerun(&self) -> bool {
        let is_our_button = self
            .requested_action
            .as_ref()
            .is_some_and(|button| button.identifier == RERUN_ACTION);
        self.action == Action::Rerequested
            || (self.action == Action::ButtonPressed && is_our_button)
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Issue {
    pub number: PullNumber,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct RepositoryEvent {
    #[serde(default, deserialize_with = "or_default")]
    pub action: Action,
    pub repository: Repository,
    pub installation: Option<Id<InstallationId>>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct InstallationEvent {
    #[serde(default, deserialize_with = "or_default")]
    pub action: Action,
    pub installation: Id<InstallationId>,
    #[serde(default, deserialize_with = "or_default", alias = "repositories_added")]
    pub repositories: Vec<Repository>,
    #[serde(default, deserialize_with = "or_default")]
    pub repositories_removed: Vec<Id<ForgeRepoId>>,
}

impl Delivery {
    /// The error says why the delivery is of no use to us.
    pub fn parse(kind: &str, json: &[u8]) -> Result<Self, String> {
        let event = match kind {
            "workflow_job" => Self::WorkflowJob(payload(json)?),
            "workflow_run" => Self::WorkflowRun(payload(json)?),
            "pull_request" => Self::PullRequest(payload(json)?),
            "issue_comment" => Self::IssueComment(payload(json)?),
            "check_run" => Self::CheckRun(payload(json)?),
            "check_suite" => Self::CheckSuite(payload(json)?),
            "repository" => Self::Repository(payload(json)?),
            "installation" => Self::Installation(payload(json)?),
            "installation_repositories" => Self::InstallationRepositories(payload(json)?),
            "installation_target" => Self::InstallationTarget(payload(json)?),
            "ping" => return Err("the webhook works".into()),
            _ => return Err(OTHER_EVENT.into()),
        };
        match &event {
            Self::IssueComment(event) if !event.comment.matters_after(&event.action) => {
                Err(OTHER_COMMENT.into())
            }
            Self::CheckRun(check) | Self::CheckSuite(check) if !check.asks_for_a_rerun() => {
                Err("ignored: only requests for a re-run matter".into())
            }
            _ => Ok(event),
        }
    }

    /// The action, and the repository unless the delivery is about an installation.
    pub fn subject(&self) -> (&Action, Option<&Repository>) {
        match self {
            Self::WorkflowJob(event) => (&event.action, Some(&event.repository)),
            Self::WorkflowRun(event) => (&event.action, Some(&event.repository)),
            Self::PullRequest(event) => (&event.action, Some(&event.repository)),
            Self::IssueComment(event) => (&event.action, Some(&event.repository)),
            Self::CheckRun(event) | Self::CheckSuite(event) => {
                (&event.action, Some(&event.repository))
            }
            Self::Repository(event) => (&event.action, Some(&event.repository)),
            Self::Installation(event)
            | Self::InstallationRepositories(event)
            | Self::InstallationTarget(event) => (&event.action, None),
        }
    }

    /// For the list of deliveries: the action, the repository and the run.
    pub fn summary(&self) -> String {
        let (action, repository) = self.subject();
        let repo = repository.map(|repo| format!(" {}", repo.full_name));
        let run = match self {
            Self::WorkflowJob(event) => format!(" run {}", event.workflow_job.run_id),
            Self::WorkflowRun(event) => format!(" run {}", event.workflow_run.id),
            _ => String::new(),
        };
        format!("{action}{}{run}", repo.unwrap_or_default())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_event_as_format_1_stored_it_is_read_with_its_nulls() {
        let stored = r#"{"kind": "installation", "action": "suspend", "installation": {"id": 5},
            "repository": null, "workflow_job": null, "repositories": null, "repositories_removed": null}"#;
        let Delivery::Installation(event) = serde_json::from_str(stored).unwrap() else {
            panic!("another kind")
        };
        assert_eq!(event.action, Action::Suspend);
    }

    #[test]
    fn an_action_that_we_do_not_know_keeps_its_word() {
        let json = br#"{"action": "archived", "repository": {"id": 1, "full_name": "a/b"}}"#;
        assert_eq!(
            Delivery::parse("repository", json).unwrap().summary(),
            "archived a/b"
        );
    }
}
