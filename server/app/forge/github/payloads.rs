//! The fields that we read of GitHub's own objects. Most are optional, since GitHub may omit them.

use crate::forge::rest::payloads::{Commit, Id, User};
use matrixlens_core::forge::github::fields::{or_default, storable, time};
use matrixlens_core::forge::github::jobs::{Conclusion, Progress};
use matrixlens_core::model::{CommitSha, ForgeRepoId, ForgeRunId, PullNumber, RepoName, Time};
use serde::{Deserialize, Deserializer, Serialize};

/// A negative id would stand for one of Gitea's repositories.
fn repo_id<'de, D: Deserializer<'de>>(input: D) -> Result<ForgeRepoId, D::Error> {
    let id = i64::try_from(u64::deserialize(input)?);
    id.map(ForgeRepoId).map_err(serde::de::Error::custom)
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Repository {
    #[serde(deserialize_with = "repo_id")]
    pub id: ForgeRepoId,
    pub full_name: RepoName,
    pub private: Option<bool>,
    #[serde(default, deserialize_with = "storable")]
    pub default_branch: Option<String>,
    #[serde(default, deserialize_with = "time", skip_serializing)]
    pub pushed_at: Option<Time>,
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
    pub head_commit: Option<HeadCommit>,
    #[serde(default, deserialize_with = "or_default")]
    pub pull_requests: Vec<Option<PullRequest>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct HeadCommit {
    pub author: Option<CommitAuthor>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CommitAuthor {
    #[serde(default, deserialize_with = "storable")]
    pub name: Option<String>,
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
    #[serde(default, deserialize_with = "storable")]
    pub title: Option<String>,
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

/// The comparison of two commits.
#[derive(Debug, Deserialize)]
pub struct Comparison {
    /// Oldest first.
    #[serde(default, deserialize_with = "or_default")]
    pub commits: Vec<Commit>,
    pub merge_base_commit: Option<Commit>,
}
