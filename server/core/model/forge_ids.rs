//! The forge's own ids, which we store without interpreting them.

use super::ids::{JobId, RunId, number_id};

number_id! {
    /// Stays the same when a repository is renamed or moved. No two forges share one.
    ForgeRepoId(i64)
}

number_id! {
    /// An installation of the App on an account.
    InstallationId(i64)
}

number_id! { AppId(i64) }
number_id! { ForgeRunId(i64) }
number_id! { ForgeJobId(i64) }
number_id! { ArtifactId(i64) }
number_id! { CommentId(i64) }
number_id! { CheckRunId(i64) }
number_id! { IssueNumber(i32) }

impl From<ForgeRunId> for RunId {
    fn from(id: ForgeRunId) -> Self {
        id.to_string().into()
    }
}

impl From<ForgeJobId> for JobId {
    fn from(id: ForgeJobId) -> Self {
        id.to_string().into()
    }
}

/// The account whose rate limit a request to GitHub uses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Account {
    Token,
    Installation(InstallationId),
}
