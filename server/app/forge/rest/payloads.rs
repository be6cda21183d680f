//! The objects that both forges send in the same shape. Most fields are optional, since a forge may
//! omit them.

use crate::forge::{ForgeCommit, ForgeIssue};
use matrixlens_core::forge::github::fields::{or_default, storable, time};
use matrixlens_core::model::{AppId, ArtifactId, CommentId, CommitSha, IssueNumber, Time};
use serde::{Deserialize, Serialize};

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
    #[serde(default, deserialize_with = "or_default")]
    pub parents: Vec<Parent>,
}

#[derive(Debug, Deserialize)]
pub struct Parent {
    pub sha: CommitSha,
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

impl From<Commit> for ForgeCommit {
    fn from(listed: Commit) -> Self {
        let login = listed.author.map(|user| user.login);
        Self {
            sha: listed.sha,
            message: listed.commit.message,
            author: login
                .filter(|login| !login.is_empty())
                .or(listed.commit.author.name),
            url: listed.html_url,
            committed_at: listed.commit.committer.date,
            first_parent: listed.parents.into_iter().next().map(|parent| parent.sha),
            files: listed.files.into_iter().map(|file| file.filename).collect(),
        }
    }
}

impl From<Issue> for ForgeIssue {
    fn from(issue: Issue) -> Self {
        Self {
            number: issue.number,
            is_closed: issue.state.as_deref() == Some("closed"),
            url: issue.html_url,
            body: issue.body,
        }
    }
}
