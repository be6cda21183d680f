//! The calls that we make to a forge for one repository, grouped by subject.

use super::{Result, *};
use async_trait::async_trait;
use chrono::TimeDelta;
use matrixlens_core::formats::code_owners::CodeOwnersFile;
use matrixlens_core::model::{
    Account, ArtifactId, CheckRunId, CommentId, CommitSha, ForgeJobId, ForgeRunId, IssueNumber,
    PullNumber, Time, TimeSpan,
};

/// The most that our clock and the forge's may differ by.
pub const CLOCKS_DIFFER_BY: TimeDelta = TimeDelta::minutes(10);

#[async_trait]
pub trait RepoApi: CodeApi + RunsApi + DiscussionApi + ChecksApi + Send + Sync {
    /// The account whose budget of writes these calls draw on. `None` if the forge sets no budget.
    fn account(&self) -> Option<Account>;
    /// A copy for a less urgent purpose. It is never more urgent than the original.
    fn lowered_to(&self, purpose: Purpose) -> Box<dyn RepoApi + '_>;
    /// Tells the administrator which of the permissions that we need are missing.
    async fn missing_permissions(&self) -> Result<Option<String>>;
}

/// The repository, its commits and its pull requests.
#[async_trait]
pub trait CodeApi {
    async fn repository(&self) -> Result<ForgeRepo>;
    /// The config on the default branch, or why it cannot be read.
    async fn config(&self) -> Result<Result<String, String>>;
    /// The CODEOWNERS file on the default branch, or why it cannot be read.
    async fn code_owners(&self) -> Result<Result<CodeOwnersFile, String>>;
    async fn may_write(&self, login: &str) -> Result<bool>;
    async fn commit(&self, sha: &CommitSha) -> Result<ForgeCommit>;
    /// The commits after `good` up to `bad`, oldest first. A long range gives only its newest.
    async fn commits_between(&self, good: &CommitSha, bad: &CommitSha) -> Result<Vec<ForgeCommit>>;
    /// The commit at which `sha` leaves the branch.
    async fn merge_base(&self, branch: &str, sha: &CommitSha) -> Result<Option<ForgeCommit>>;
    /// The pull request that brought the commit.
    async fn pull_of_commit(&self, sha: &CommitSha) -> Result<Option<PullNumber>>;
    async fn pull(&self, number: PullNumber) -> Result<ForgePull>;
    /// The pull requests that the run may be for.
    async fn pulls_near(&self, run: &ForgeRun) -> Result<Vec<ForgePull>>;
    /// Includes both paths of a renamed file. `None` if there are more than the forge lists.
    async fn changed_files(&self, pull: &ForgePull) -> Result<Option<Vec<String>>>;
}

/// Runs, their jobs, and what the jobs leave behind.
#[async_trait]
pub trait RunsApi {
    async fn run(&self, id: ForgeRunId) -> Result<ForgeRun>;
    /// Asks cheaply whether the latest runs have changed since they had this ETag.
    async fn look_at_latest_runs(&self, known_etag: Option<&str>) -> Result<LatestRuns>;
    /// The newest `most` runs of a period, of one branch or of all.
    async fn latest_runs(
        &self,
        branch: Option<&str>,
        period: TimeSpan,
        most: usize,
    ) -> Result<Vec<ForgeRun>>;
    /// Every run of a period, newest first.
    async fn runs_created(&self, from: Time, to: Time) -> Result<Vec<ForgeRun>>;
    /// The runs that may have begun, or begun again, since that time.
    async fn runs_begun_since(&self, since: Time) -> Result<Vec<ForgeRun>>;
    async fn jobs(&self, run: ForgeRunId, attempt: i32) -> Result<JobList>;
    async fn workflow_name(&self, run: &ForgeRun) -> Result<Option<String>>;
    /// Refused if the log of that attempt is gone for good.
    async fn log(&self, job: ForgeJobId, attempt: i32) -> Result<reqwest::Response>;
    async fn notes(&self, job: ForgeJobId) -> Result<JobNotes>;
    /// The artifacts that can be downloaded, have this prefix, and are at most this large.
    async fn artifacts(
        &self,
        run: ForgeRunId,
        prefix: &str,
        most_bytes: usize,
    ) -> Result<Vec<ArtifactId>>;
    async fn artifact(&self, id: ArtifactId, most_bytes: usize) -> Result<Vec<u8>>;
    async fn rerun_failed_jobs(&self, run: ForgeRunId) -> Result<()>;
    /// Starts the workflow that a branch has in this file. The forge does not say which run that is.
    async fn dispatch(&self, file: &str, branch: &str, inputs: serde_json::Value) -> Result<()>;
}

/// Our comments and issues. No write is repeated here, so a caller must look for a lost one.
#[async_trait]
pub trait DiscussionApi {
    /// The comments that we wrote and that begin with `marker`.
    async fn own_comments(&self, pull: PullNumber, marker: &str) -> Result<Vec<ForgeComment>>;
    async fn create_comment(&self, pull: PullNumber, body: &str) -> Result<CommentId>;
    async fn edit_comment(&self, id: CommentId, body: &str) -> Result<()>;
    async fn delete_comment(&self, id: CommentId) -> Result<()>;

    async fn issue(&self, number: IssueNumber) -> Result<ForgeIssue>;
    /// The issue that we wrote and that begins with `marker`, if it has changed since that time.
    async fn own_issue(&self, marker: &str, since: Time) -> Result<Option<ForgeIssue>>;
    async fn create_issue(&self, title: &str, body: &str) -> Result<ForgeIssue>;
    /// The title stays as it is, since people improve on it.
    async fn change_issue(
        &self,
        number: IssueNumber,
        body: &str,
        change: IssueChange,
    ) -> Result<()>;
}

/// The result that we attach to a commit, which branch protection can require.
#[async_trait]
pub trait ChecksApi {
    /// Our latest check with the same name and commit, if writing it again would make a duplicate.
    async fn find_check_run(&self, check: &CheckRun) -> Result<Option<ListedCheck>>;
    async fn write_check_run(
        &self,
        existing: Option<CheckRunId>,
        check: &CheckRun,
    ) -> Result<CheckRunId>;
}
