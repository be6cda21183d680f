//! The fields that we read of GitHub's objects. Most are optional, since GitHub may omit them.

use matrixlens_core::forge::github::fields::{or_default, storable, time};
use matrixlens_core::forge::github::jobs::{Conclusion, Progress};
use matrixlens_core::model::{
    AppId, ArtifactId, CommentId, CommitSha, ForgeRepoId, ForgeRunId, IssueNumber, PullNumber,
    RepoName, Time,
};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Repository {
    pub id: ForgeRepoId,
    pub full_name: RepoName,
    pub private: Option<bool>,
    #[serde(default, deserialize_with = "storable")]
    pub default_branch: Option<String>,
    #[serde(default, deserialize_with = "time", skip_serializing)]
    pub pushed_at: Option<Time>,
}

/// An object of which we read only the id.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Id<T> {
    pub id: T,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct User {
    pub login: String,
}

#[serde_with::apply(
    Option<String> => #[serde(default, deserialize_with = "storable")],
    Option<CommitSha> => #[serde(default, deserialize_with = "storable")],
    Option<Time> => #[serde(default, deserialize_with = "time")],
)]
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WorkflowRun {
    pub id: ForgeRunId,
    pub run_attempt: Option<i32>,
    pub workflow_id: Option<i64>,
    pub path: Option<String>,
    /// The workflow's name, or with `run-name:` the run's title.
    pub name: Option<String>,
    pub display_title: Option<String>,
    pub event: Option<String>,
    pub head_sha: Option<CommitSha>,
    pub head_branch: Option<String>,
    pub html_url: Option<String>,
    pub status: Option<Progress>,
    pub conclusion: Option<Conclusion>,
    pub created_at: Option<Time>,
    pub head_repository: Option<HeadRepository>,
    /// Who started the run.
    pub actor: Option<User>,
    #[serde(default, deserialize_with = "or_default")]
    pub pull_requests: Vec<Option<PullRequest>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct HeadRepository {
    pub id: ForgeRepoId,
    pub owner: Option<User>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PullRequest {
    pub number: PullNumber,
    pub head: Tip,
    pub base: Tip,
    pub user: Option<User>,
    pub changed_files: Option<usize>,
    #[serde(default, deserialize_with = "time")]
    pub updated_at: Option<Time>,
    #[serde(default, deserialize_with = "time")]
    pub created_at: Option<Time>,
    #[serde(default, deserialize_with = "time")]
    pub closed_at: Option<Time>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Tip {
    #[serde(rename = "ref", default, deserialize_with = "storable")]
    pub branch: Option<String>,
    #[serde(default, deserialize_with = "storable")]
    pub sha: Option<CommitSha>,
    pub repo: Option<Id<ForgeRepoId>>,
}

#[derive(Debug, Deserialize)]
pub struct Comment {
    pub id: CommentId,
    pub body: Option<String>,
    #[serde(flatten)]
    pub by: Authorship,
}

#[derive(Debug, Deserialize)]
pub struct Authorship {
    pub user: Option<User>,
    pub performed_via_github_app: Option<Id<AppId>>,
}

#[derive(Debug, Deserialize)]
pub struct Issue {
    pub number: IssueNumber,
    pub state: Option<String>,
    #[serde(default, deserialize_with = "storable")]
    pub html_url: Option<String>,
    pub body: Option<String>,
    #[serde(flatten)]
    pub by: Authorship,
}

#[derive(Debug, Deserialize)]
pub struct Artifact {
    pub id: ArtifactId,
    pub name: String,
    #[serde(default)]
    pub size_in_bytes: u64,
    #[serde(default, deserialize_with = "or_default")]
    pub expired: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Workflow {
    #[serde(default, deserialize_with = "storable")]
    pub name: Option<String>,
}

/// The comparison of two commits.
#[derive(Debug, Deserialize)]
pub struct Comparison {
    /// Oldest first.
    #[serde(default, deserialize_with = "or_default")]
    pub commits: Vec<Commit>,
    pub merge_base_commit: Option<Commit>,
}

#[derive(Debug, Deserialize)]
pub struct Commit {
    #[serde(default, deserialize_with = "storable")]
    pub sha: Option<CommitSha>,
    #[serde(default, deserialize_with = "or_default")]
    pub commit: CommitDetails,
    pub author: Option<User>,
    #[serde(default, deserialize_with = "storable")]
    pub html_url: Option<String>,
    /// Filled only when a single commit is requested.
    #[serde(default, deserialize_with = "or_default")]
    pub files: Vec<CommitFile>,
}

#[derive(Debug, Default, Deserialize)]
pub struct CommitFile {
    pub filename: String,
}

#[derive(Debug, Default, Deserialize)]
pub struct CommitDetails {
    #[serde(default, deserialize_with = "storable")]
    pub message: Option<String>,
    #[serde(default, deserialize_with = "or_default")]
    pub author: Signed,
    #[serde(default, deserialize_with = "or_default")]
    pub committer: Signed,
}

#[derive(Debug, Default, Deserialize)]
pub struct Signed {
    #[serde(default, deserialize_with = "storable")]
    pub name: Option<String>,
    #[serde(default, deserialize_with = "time")]
    pub date: Option<Time>,
}
