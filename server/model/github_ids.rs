//! GitHub's own ids. They stand here because the store keeps them and knows nothing else of GitHub.

use super::ids::{JobId, RunId, number_id};

number_id! {
    /// Stays the same when a repository is renamed or moved.
    GitHubRepoId(i64)
}

number_id! {
    /// An installation of the App on an account.
    InstallationId(i64)
}

number_id! { AppId(i64) }
number_id! { GitHubRunId(i64) }
number_id! { GitHubJobId(i64) }
number_id! { ArtifactId(i64) }
number_id! { CommentId(i64) }
number_id! { CheckRunId(i64) }
number_id! { IssueNumber(i32) }

impl From<GitHubRunId> for RunId {
    fn from(id: GitHubRunId) -> Self {
        id.to_string().into()
    }
}

impl From<GitHubJobId> for JobId {
    fn from(id: GitHubJobId) -> Self {
        id.to_string().into()
    }
}

/// Whose budget at GitHub a request draws on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Account {
    Token,
    Installation(InstallationId),
}
