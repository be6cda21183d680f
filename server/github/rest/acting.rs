//! The calls for re-runs, for an incident's suspects, and for its issue.

use super::{RepoApi, api::in_path, error::Result, unless_missing};
use crate::{
    github::payloads::{Commit, Comparison, Issue},
    model::{CommitSha, GitHubRunId, IssueNumber, PullNumber, Time},
    wire::encoded,
};
use chrono::SecondsFormat;
use reqwest::Method;
use serde::Deserialize;
use serde_json::{Value, json};

#[derive(Clone, Copy, PartialEq)]
pub enum IssueChange {
    OnlyItsText,
    Reopen,
    Complete,
    Withdraw,
}

impl RepoApi<'_> {
    pub async fn may_write(&self, login: &str) -> Result<bool> {
        let answer = self
            .get::<Value>(&format!("/collaborators/{}/permission", encoded(login)))
            .await;
        let level = unless_missing(answer)?.unwrap_or_default();
        Ok(matches!(
            level["permission"].as_str(),
            Some("admin" | "maintain" | "write")
        ))
    }

    pub async fn rerun_failed_jobs(&self, run: GitHubRunId) -> Result<()> {
        let path = format!("/actions/runs/{run}/rerun-failed-jobs");
        self.write(Method::POST, &path, Some(&json!({})))
            .await
            .map(drop)
    }

    /// Those after `good` up to `bad`, oldest first. Of more than 250, the newest.
    pub async fn commits_between(&self, good: &CommitSha, bad: &CommitSha) -> Result<Vec<Commit>> {
        let comparison: Comparison = self
            .get(&format!("/compare/{}...{}", in_path(good), in_path(bad)))
            .await?;
        Ok(comparison.commits)
    }

    pub async fn commit(&self, sha: &CommitSha) -> Result<Commit> {
        self.get(&format!("/commits/{}", encoded(sha))).await
    }

    /// The pull request that brought the commit.
    pub async fn pull_of_commit(&self, sha: &CommitSha) -> Result<Option<PullNumber>> {
        #[derive(Deserialize)]
        struct Pull {
            number: PullNumber,
        }
        let pulls: Vec<Pull> = self
            .get(&format!("/commits/{}/pulls", encoded(sha)))
            .await?;
        Ok(pulls.first().map(|pull| pull.number))
    }

    pub async fn issue(&self, number: IssueNumber) -> Result<Issue> {
        self.get(&format!("/issues/{number}")).await
    }

    /// Ours that begins with `marker`, if it has changed since then.
    pub async fn own_issue(&self, marker: &str, since: Time) -> Result<Option<Issue>> {
        let us = self.us().await?;
        let is_it = |issue: &Issue| us.has_written(&issue.by, issue.body.as_deref(), marker);
        let path = format!(
            "/issues?state=all&per_page=100&since={}",
            since.to_rfc3339_opts(SecondsFormat::Secs, true)
        );
        let found = self.pages(&path, |page: Vec<Issue>| {
            Some(page.into_iter().filter(is_it).collect())
        });
        Ok(found.await?.pop())
    }

    pub async fn create_issue(&self, title: &str, body: &str) -> Result<Issue> {
        self.write(
            Method::POST,
            "/issues",
            Some(&json!({"title": title, "body": body})),
        )
        .await?
        .json()
    }

    /// The title stays, since people improve on it.
    pub async fn change_issue(
        &self,
        number: IssueNumber,
        body: &str,
        change: IssueChange,
    ) -> Result<()> {
        let with_state = |state: &str, reason: &str| json!({"body": body, "state": state, "state_reason": reason});
        let fields = match change {
            IssueChange::OnlyItsText => json!({"body": body}),
            IssueChange::Reopen => with_state("open", "reopened"),
            IssueChange::Complete => with_state("closed", "completed"),
            IssueChange::Withdraw => with_state("closed", "not_planned"),
        };
        self.write(Method::PATCH, &format!("/issues/{number}"), Some(&fields))
            .await
            .map(drop)
    }
}
