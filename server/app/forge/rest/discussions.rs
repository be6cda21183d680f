//! The calls about our comments and issues.

use super::Rest;
use super::payloads::{Comment, Id, Issue};
use crate::forge::{DiscussionApi, ForgeComment, ForgeIssue, IssueChange, Result};
use async_trait::async_trait;
use chrono::SecondsFormat;
use matrixlens_core::model::{CommentId, IssueNumber, PullNumber, Time};
use reqwest::Method;
use serde_json::json;

#[async_trait]
impl<T: Rest> DiscussionApi for T {
    async fn own_comments(&self, pull: PullNumber, marker: &str) -> Result<Vec<ForgeComment>> {
        let us = self.us().await?;
        let is_ours =
            |comment: &Comment| us.has_written(&comment.by, comment.body.as_deref(), marker);
        let ours = self
            .list(&format!("/issues/{pull}/comments"), is_ours)
            .await?;
        let translate = |Comment { id, body, .. }| ForgeComment { id, body };
        Ok(ours.into_iter().map(translate).collect())
    }

    async fn create_comment(&self, pull: PullNumber, body: &str) -> Result<CommentId> {
        let reply = self
            .send(
                Method::POST,
                &format!("/issues/{pull}/comments"),
                Some(&json!({"body": body})),
            )
            .await?;
        Ok(reply.json::<Id<_>>()?.id)
    }

    async fn edit_comment(&self, id: CommentId, body: &str) -> Result<()> {
        self.send(
            Method::PATCH,
            &format!("/issues/comments/{id}"),
            Some(&json!({"body": body})),
        )
        .await
        .map(drop)
    }

    async fn delete_comment(&self, id: CommentId) -> Result<()> {
        self.send(Method::DELETE, &format!("/issues/comments/{id}"), None)
            .await
            .map(drop)
    }

    async fn issue(&self, number: IssueNumber) -> Result<ForgeIssue> {
        let issue: Issue = self.get(&format!("/issues/{number}")).await?;
        Ok(issue.into())
    }

    async fn own_issue(&self, marker: &str, since: Time) -> Result<Option<ForgeIssue>> {
        let us = self.us().await?;
        let is_it = |issue: &Issue| us.has_written(&issue.by, issue.body.as_deref(), marker);
        let path = format!(
            "/issues?state=all&since={}",
            since.to_rfc3339_opts(SecondsFormat::Secs, true)
        );
        Ok(self.list(&path, is_it).await?.pop().map(Issue::into))
    }

    async fn create_issue(&self, title: &str, body: &str) -> Result<ForgeIssue> {
        self.send(
            Method::POST,
            "/issues",
            Some(&json!({"title": title, "body": body})),
        )
        .await?
        .json()
        .map(Issue::into)
    }

    async fn change_issue(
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
        self.send(Method::PATCH, &format!("/issues/{number}"), Some(&fields))
            .await
            .map(drop)
    }
}
