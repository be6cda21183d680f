//! A webhook delivery, narrowed to what we use. It waits in the database as this JSON, so a later
//! release must still read it.

use super::jobs::GiteaJob;
use super::payloads::{PullRequest, Repository, WorkflowRun};
use crate::forge::github::delivery::{Action, Changed, Comment, Issue, OTHER_COMMENT};
use crate::forge::rest::payloads::{User, Workflow};
use crate::forge::webhooks::{OTHER_EVENT, Payload, payload};
use crate::forge::{Event, Forge, ForgeRepo, PullChange, PullEvent, RepoEvent};
use chrono::{SubsecRound, Utc};
use matrixlens_core::forge::github::fields::or_default;
use matrixlens_core::forge::github::jobs::Progress;
use matrixlens_core::model::{ForgeRepoId, RepoName, Time};
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub struct Delivery {
    action: Action,
    repository: Repository,
    received_at: Time,
    subject: Subject,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Subject {
    Job(Box<JobEvent>),
    Run(Box<RunEvent>),
    Pull(Box<PullRequestEvent>),
    Comment(CommentEvent),
    Repository,
}

/// The fields that any event may have.
#[derive(Deserialize)]
struct Envelope {
    #[serde(default, deserialize_with = "or_default")]
    action: Action,
    repository: Repository,
    #[serde(rename = "ref")]
    pushed_ref: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct JobEvent {
    workflow_job: GiteaJob,
}

#[derive(Serialize, Deserialize)]
struct RunEvent {
    workflow_run: WorkflowRun,
    workflow: Option<Workflow>,
}

#[derive(Serialize, Deserialize)]
struct PullRequestEvent {
    pull_request: PullRequest,
    #[serde(default, deserialize_with = "or_default")]
    changes: PullChanges,
}

/// What an edit has changed.
#[derive(Default, Serialize, Deserialize)]
struct PullChanges {
    #[serde(rename = "ref")]
    base: Option<Changed>,
}

#[derive(Serialize, Deserialize)]
struct CommentEvent {
    issue: Issue,
    comment: Comment,
    sender: Option<User>,
}

impl Payload for Delivery {
    const FORGE: Forge = Forge::Gitea;

    fn read(kind: &str, json: &[u8]) -> Result<Self, String> {
        let subject = match kind {
            "workflow_job" => Subject::Job(payload(json)?),
            "workflow_run" => Subject::Run(payload(json)?),
            "pull_request" => Subject::Pull(payload(json)?),
            "issue_comment" => Subject::Comment(payload(json)?),
            "repository" | "push" => Subject::Repository,
            _ => return Err(OTHER_EVENT.into()),
        };
        let Envelope {
            action,
            repository,
            pushed_ref,
        } = payload(json)?;
        if matches!(&subject, Subject::Comment(sent) if !sent.comment.matters_after(&action)) {
            return Err(OTHER_COMMENT.into());
        }
        // Such a push may change the config. The webhook's test button sends one too.
        let pushed_branch = pushed_ref
            .as_deref()
            .and_then(|name| name.strip_prefix("refs/heads/"));
        if kind == "push" && pushed_branch != repository.default_branch.as_deref() {
            return Err("ignored: only pushes to the default branch matter".into());
        }
        Ok(Self {
            action,
            repository,
            received_at: Utc::now().trunc_subsecs(0),
            subject,
        })
    }

    fn repository(&self) -> Option<(ForgeRepoId, &RepoName)> {
        Some((self.repository.id.into(), &self.repository.full_name))
    }

    fn label(&self) -> String {
        let run = match &self.subject {
            Subject::Job(sent) => format!(" run {}", sent.workflow_job.0.run_id),
            Subject::Run(sent) => format!(" run {}", sent.workflow_run.id),
            _ => String::new(),
        };
        let label = format!("{} {}{run}", self.action, self.repository.full_name);
        label.trim_start().to_owned()
    }
}

impl From<Delivery> for Event {
    fn from(
        Delivery {
            action,
            repository,
            received_at,
            subject,
        }: Delivery,
    ) -> Self {
        let mut repo = ForgeRepo::from(repository);
        let event = match subject {
            Subject::Job(sent) => {
                let job = sent.workflow_job;
                let queued_at = (job.0.status == Some(Progress::Queued)).then_some(received_at);
                RepoEvent::Job(job.0.run_id, job.document(&repo.name, queued_at).into())
            }
            Subject::Run(sent) => {
                let name = sent.workflow.and_then(|workflow| workflow.name);
                RepoEvent::Run(Box::new(sent.workflow_run.into()), name)
            }
            Subject::Pull(sent) => RepoEvent::Pull(Box::new(PullEvent {
                pull: sent.pull_request.into(),
                change: match action {
                    Action::Other(word) if word == "synchronized" => PullChange::Pushed,
                    Action::Closed => PullChange::Closed,
                    Action::Reopened => PullChange::Reopened,
                    _ => PullChange::Other,
                },
                is_retargeted: sent.changes.base.is_some(),
            })),
            Subject::Comment(sent) => sent.comment.event(&action, sent.issue.number, sent.sender),
            Subject::Repository => {
                if action == Action::Deleted {
                    repo.private = Some(true);
                }
                RepoEvent::Changed
            }
        };
        Self::Repo(repo, event)
    }
}
