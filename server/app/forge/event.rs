//! What a forge's webhook tells us, in our own terms.

use super::{Forge, ForgePull, ForgeRepo, ForgeRun, gitea, github};
use matrixlens_core::model::{
    CheckRunId, CommentId, CommitSha, Document, ForgeRepoId, ForgeRunId, InstallationId, PullNumber,
};

pub enum Event {
    Repo(ForgeRepo, RepoEvent),
    Installation(InstallationEvent),
}

pub enum RepoEvent {
    Job(ForgeRunId, Box<Document>),
    /// A run has changed. The name is its workflow's, which the run's own name may hide.
    Run(Box<ForgeRun>, Option<String>),
    Pull(Box<PullEvent>),
    CommentDeleted(PullNumber, CommentId),
    /// Someone, given by login, has written our re-run command in a comment.
    RerunCommand(PullNumber, Option<String>),
    RerunButton(RerunButton),
    /// The repository's name, visibility or settings may have changed.
    Changed,
}

pub struct PullEvent {
    pub pull: ForgePull,
    pub change: PullChange,
    /// The event says that the base branch was changed.
    pub is_retargeted: bool,
}

#[derive(PartialEq)]
pub enum PullChange {
    Pushed,
    Closed,
    Reopened,
    Unlocked,
    Other,
}

/// Someone has asked for a re-run on one of our checks, or on all checks of a commit.
pub struct RerunButton {
    pub login: String,
    pub sha: CommitSha,
    /// `None` for all checks.
    pub check: Option<CheckRunId>,
    /// The run that we named when we wrote the check.
    pub run: Option<String>,
    /// The forge shows the check as queued from now on, until we write another.
    pub resets_check: bool,
}

/// Our access to an owner's repositories has changed.
pub struct InstallationEvent {
    pub id: InstallationId,
    pub change: InstallationChange,
    pub added: Vec<ForgeRepo>,
    pub removed: Vec<ForgeRepoId>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum InstallationChange {
    Withdrawn,
    Restored,
    PermissionsGranted,
    OwnerRenamed,
    Other,
}

impl Event {
    /// Reads an event as its delivery stored it.
    pub fn read(repo: ForgeRepoId, stored: &[u8]) -> serde_json::Result<Self> {
        Ok(match Forge::of(repo) {
            Forge::GitHub => serde_json::from_slice::<github::delivery::Delivery>(stored)?.into(),
            Forge::Gitea => serde_json::from_slice::<gitea::delivery::Delivery>(stored)?.into(),
        })
    }

    pub fn run_id(&self) -> Option<ForgeRunId> {
        match self {
            Self::Repo(_, RepoEvent::Job(run, _)) => Some(*run),
            Self::Repo(_, RepoEvent::Run(run, _)) => Some(run.id),
            _ => None,
        }
    }
}
