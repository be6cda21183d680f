//! A forge's repositories, pull requests, commits, issues and checks, in our own types.

use super::Forge;
use matrixlens_core::model::{
    CheckRunId, CommentId, CommitSha, Document, ForgeRepoId, InstallationId, IssueNumber, JobId,
    PullLink, PullNumber, RepoName, RunId, Time,
};
use matrixlens_core::report::incidents::Suspect;
use serde::Deserialize;

#[derive(Clone, Default)]
pub struct ForgeRepo {
    pub id: ForgeRepoId,
    pub name: RepoName,
    pub private: Option<bool>,
    pub default_branch: Option<String>,
    pub installation: Option<InstallationId>,
    pub pushed_at: Option<Time>,
}

impl ForgeRepo {
    /// Says so if `holder`, which has this repository's name here, belongs to another forge.
    pub fn name_taken_by(&self, holder: ForgeRepoId) -> Option<String> {
        let (ours, theirs) = (Forge::of(self.id), Forge::of(holder));
        (ours != theirs).then(|| {
            format!(
                "the name {} is taken by a repository at {theirs}, so {ours}'s repository cannot have it \
                 here. Rename one of the two at its forge, then try again",
                self.name
            )
        })
    }
}

/// How we heard something from a forge. An event may be old, and the API says what is so now.
#[derive(Clone, Copy, PartialEq)]
pub enum Source {
    Event,
    Api,
}

pub struct ForgePull {
    pub number: PullNumber,
    pub head: Tip,
    pub base: Tip,
    pub title: Option<String>,
    pub author: Option<String>,
    pub changed_files: Option<usize>,
    pub created_at: Option<Time>,
    pub updated_at: Option<Time>,
    pub closed_at: Option<Time>,
}

/// One side of a pull request.
pub struct Tip {
    pub repo: Option<ForgeRepoId>,
    pub branch: Option<String>,
    pub sha: Option<CommitSha>,
}

impl ForgePull {
    pub fn link(&self) -> PullLink {
        PullLink {
            number: self.number,
            base_branch: self.base.branch.clone(),
        }
    }
}

pub struct ForgeCommit {
    pub sha: Option<CommitSha>,
    pub message: Option<String>,
    pub author: Option<String>,
    pub url: Option<String>,
    pub committed_at: Option<Time>,
    pub first_parent: Option<CommitSha>,
    /// Empty in a list of commits.
    pub files: Vec<String>,
}

impl ForgeCommit {
    /// Without clues. `None` if the forge gave no id.
    pub fn as_suspect(&self) -> Option<Suspect> {
        Some(Suspect {
            author: self.author.clone(),
            url: self.url.clone(),
            ..Suspect::titled(self.sha.clone()?, self.message.as_deref())
        })
    }
}

pub struct ForgeComment {
    pub id: CommentId,
    pub body: Option<String>,
}

pub struct ForgeIssue {
    pub number: IssueNumber,
    pub is_closed: bool,
    pub url: Option<String>,
    pub body: Option<String>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum IssueChange {
    OnlyItsText,
    Reopen,
    Complete,
    Withdraw,
}

#[derive(Default)]
pub struct JobList {
    /// A document for each job.
    pub jobs: Vec<Document>,
    /// The forge counts more jobs than it listed.
    pub is_short: bool,
}

/// The messages that the forge attached to a job.
#[derive(Default)]
pub struct JobNotes {
    /// The message that says that the job ran out of time, if it did.
    pub timeout: Option<String>,
    pub all: Vec<String>,
}

pub enum LatestRuns {
    Unchanged,
    Changed { etag: Option<String> },
}

pub struct CheckRun {
    pub name: String,
    pub head_sha: CommitSha,
    /// The run that the check's buttons act on.
    pub run: RunId,
    pub details_url: String,
    pub result: CheckResult,
    pub offers_rerun: bool,
    pub title: String,
    pub summary: String,
    pub annotations: Vec<Annotation>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum CheckResult {
    Running,
    Success,
    /// A neutral check blocks no merge, even where it is required.
    Neutral,
    Failure,
}

impl CheckResult {
    pub fn conclusion(self) -> Option<&'static str> {
        match self {
            Self::Running => None,
            Self::Success => Some("success"),
            Self::Neutral => Some("neutral"),
            Self::Failure => Some("failure"),
        }
    }
}

pub struct Annotation {
    pub path: String,
    pub line: u32,
    pub title: String,
    pub message: String,
}

pub struct ListedCheck {
    pub id: CheckRunId,
    pub is_completed: bool,
}

#[derive(Clone, Deserialize)]
pub struct VisibleRepo {
    pub id: ForgeRepoId,
    pub full_name: Option<String>,
}

/// What a valid token vouches for.
#[derive(Clone, Debug)]
pub struct JobIdentity {
    pub repository_id: ForgeRepoId,
    pub run_id: RunId,
    pub attempt: Option<i32>,
    pub job_id: Option<JobId>,
}
