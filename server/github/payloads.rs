//! The few fields that we read of GitHub's objects. All that can be missing may be.

use crate::model::{
    AppId, ArtifactId, CommentId, CommitSha, GitHubJobId, GitHubRepoId, GitHubRunId, IssueNumber,
    PullNumber, RepoName, Time, limits, text,
};
use serde::{Deserialize, Deserializer, Serialize};

/// Text that can be stored, whatever GitHub sent.
pub(super) fn storable<'de, D: Deserializer<'de>, T: From<String>>(
    input: D,
) -> Result<Option<T>, D::Error> {
    let given = Option::<String>::deserialize(input)?.filter(|text| !text.is_empty());
    Ok(given.map(|given| text::clip(&text::without_nul(given), limits::ID_BYTES).into()))
}

pub(super) fn or_default<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(
    input: D,
) -> Result<T, D::Error> {
    Option::deserialize(input).map(Option::unwrap_or_default)
}

/// A time that makes no sense, such as the year 1, is no time.
fn time<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Time>, D::Error> {
    use chrono::{Datelike, SubsecRound};
    let time = serde_json::Value::deserialize(input)?
        .as_str()
        .and_then(|text| text.parse::<Time>().ok());
    Ok(time
        .filter(|time| !crate::model::dating::is_zero(*time) && time.year() <= 9998)
        .map(|time| time.trunc_subsecs(6)))
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Repository {
    pub id: GitHubRepoId,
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

/// What GitHub calls a job's or a run's status.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Progress {
    #[serde(rename = "in_progress")]
    Running,
    Completed,
    #[serde(other)]
    Queued,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Conclusion {
    Success,
    Failure,
    StartupFailure,
    TimedOut,
    Skipped,
    Neutral,
    ActionRequired,
    /// And any word that GitHub may add, which then counts as neither a pass nor a failure.
    #[serde(other)]
    Cancelled,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct User {
    pub login: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WorkflowJob {
    pub id: GitHubJobId,
    pub run_id: GitHubRunId,
    pub run_attempt: Option<i32>,
    #[serde(default, deserialize_with = "storable")]
    pub name: Option<String>,
    #[serde(default, deserialize_with = "storable")]
    pub workflow_name: Option<String>,
    #[serde(default, deserialize_with = "storable")]
    pub head_sha: Option<CommitSha>,
    #[serde(default, deserialize_with = "storable")]
    pub head_branch: Option<String>,
    #[serde(default, deserialize_with = "storable")]
    pub html_url: Option<String>,
    pub status: Option<Progress>,
    pub conclusion: Option<Conclusion>,
    #[serde(default, deserialize_with = "time")]
    pub created_at: Option<Time>,
    #[serde(default, deserialize_with = "time")]
    pub started_at: Option<Time>,
    #[serde(default, deserialize_with = "time")]
    pub completed_at: Option<Time>,
    pub labels: Option<Vec<String>>,
    pub runner_id: Option<i64>,
    #[serde(default, deserialize_with = "storable")]
    pub runner_name: Option<String>,
    #[serde(default, deserialize_with = "or_default")]
    pub steps: Vec<Step>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Step {
    #[serde(default, deserialize_with = "storable")]
    pub name: Option<String>,
    pub conclusion: Option<Conclusion>,
    #[serde(default, deserialize_with = "time")]
    pub started_at: Option<Time>,
    #[serde(default, deserialize_with = "time")]
    pub completed_at: Option<Time>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WorkflowRun {
    pub id: GitHubRunId,
    pub run_attempt: Option<i32>,
    pub workflow_id: Option<i64>,
    #[serde(default, deserialize_with = "storable")]
    pub path: Option<String>,
    /// The workflow's name, or with `run-name:` the run's title.
    #[serde(default, deserialize_with = "storable")]
    pub name: Option<String>,
    #[serde(default, deserialize_with = "storable")]
    pub display_title: Option<String>,
    #[serde(default, deserialize_with = "storable")]
    pub event: Option<String>,
    #[serde(default, deserialize_with = "storable")]
    pub head_sha: Option<CommitSha>,
    #[serde(default, deserialize_with = "storable")]
    pub head_branch: Option<String>,
    #[serde(default, deserialize_with = "storable")]
    pub html_url: Option<String>,
    pub status: Option<Progress>,
    pub conclusion: Option<Conclusion>,
    #[serde(default, deserialize_with = "time")]
    pub created_at: Option<Time>,
    pub head_repository: Option<HeadRepository>,
    /// Who started it.
    pub actor: Option<User>,
    #[serde(default, deserialize_with = "or_default")]
    pub pull_requests: Vec<Option<PullRequest>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct HeadRepository {
    pub id: GitHubRepoId,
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
    pub repo: Option<Id<GitHubRepoId>>,
}

impl Tip {
    pub fn repo_id(&self) -> Option<GitHubRepoId> {
        self.repo.map(|repo| repo.id)
    }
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

impl Issue {
    pub fn is_closed(&self) -> bool {
        self.state.as_deref() == Some("closed")
    }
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

/// Of two commits.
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
    /// Only where one commit is asked for.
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
