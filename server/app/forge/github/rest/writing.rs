//! The calls about our comments, check runs and issues.

use super::api::{GitHubApi, in_path};
use crate::forge::github::delivery::RERUN_ACTION;
use crate::forge::github::payloads::*;
use crate::forge::{
    Annotation, CheckRun, ForgeComment, ForgeIssue, IssueChange, ListedCheck, Result, WritingApi,
};
use async_trait::async_trait;
use chrono::SecondsFormat;
use matrixlens_core::forge::github::jobs::Progress;
use matrixlens_core::model::{AppId, CheckRunId, CommentId, IssueNumber, PullNumber, Time};
use reqwest::Method;
use serde::Deserialize;
use serde_json::{Value, json};

#[async_trait]
impl WritingApi for GitHubApi<'_> {
    async fn own_comments(&self, pull: PullNumber, marker: &str) -> Result<Vec<ForgeComment>> {
        let us = self.us().await?;
        let is_ours =
            |comment: &Comment| us.has_written(&comment.by, comment.body.as_deref(), marker);
        let translate = |Comment { id, body, .. }| ForgeComment { id, body };
        let ours =
            |page: Vec<Comment>| Some(page.into_iter().filter(is_ours).map(translate).collect());
        self.pages(&format!("/issues/{pull}/comments?per_page=100"), ours)
            .await
    }

    async fn create_comment(&self, pull: PullNumber, body: &str) -> Result<CommentId> {
        let reply = self
            .write(
                Method::POST,
                &format!("/issues/{pull}/comments"),
                Some(&json!({"body": body})),
            )
            .await?;
        Ok(reply.json::<Id<_>>()?.id)
    }

    async fn edit_comment(&self, id: CommentId, body: &str) -> Result<()> {
        self.write(
            Method::PATCH,
            &format!("/issues/comments/{id}"),
            Some(&json!({"body": body})),
        )
        .await
        .map(drop)
    }

    async fn delete_comment(&self, id: CommentId) -> Result<()> {
        self.write(Method::DELETE, &format!("/issues/comments/{id}"), None)
            .await
            .map(drop)
    }

    async fn find_check_run(&self, check: &CheckRun) -> Result<Option<ListedCheck>> {
        #[derive(Deserialize)]
        struct Page {
            check_runs: Vec<Check>,
        }
        #[derive(Deserialize)]
        struct Check {
            id: CheckRunId,
            name: Option<String>,
            status: Option<Progress>,
            app: Option<Id<AppId>>,
        }
        let (sha, name) = (
            in_path(&check.head_sha),
            matrixlens_core::wire::encoded(&check.name),
        );
        let path = format!("/commits/{sha}/check-runs?check_name={name}&filter=all&per_page=100");
        let listed = self
            .pages(&path, |page: Page| Some(page.check_runs))
            .await?;
        let us = self.us().await?;
        let is_ours = |one: &Check| {
            one.name.as_ref() == Some(&check.name)
                && one.app.is_none_or(|app| Some(app.id) == us.app)
        };
        let latest = listed.into_iter().filter(is_ours).max_by_key(|one| one.id);
        Ok(latest.map(|one| ListedCheck {
            id: one.id,
            is_completed: one.status == Some(Progress::Completed),
        }))
    }

    async fn write_check_run(
        &self,
        existing: Option<CheckRunId>,
        check: &CheckRun,
    ) -> Result<CheckRunId> {
        let button = json!({"label": "Re-run failed jobs", "description": "Run the failed jobs again", "identifier": RERUN_ACTION});
        let annotation = |Annotation {
                              path,
                              line,
                              title,
                              message,
                          }: &Annotation| {
            json!({"path": path, "start_line": line, "end_line": line, "annotation_level": "failure",
                "title": title, "message": message})
        };
        let annotations: Vec<Value> = check.annotations.iter().map(annotation).collect();
        let mut body = json!({
            "name": check.name,
            "external_id": check.run,
            "details_url": check.details_url,
            "status": "in_progress",
            "actions": Vec::from_iter(check.offers_rerun.then_some(button)),
            "output": {"title": check.title, "summary": check.summary, "annotations": annotations},
        });
        if let Some(conclusion) = check.result.conclusion() {
            body["status"] = json!("completed");
            body["conclusion"] = json!(conclusion);
        }
        let reply = match existing {
            Some(id) => {
                self.write(Method::PATCH, &format!("/check-runs/{id}"), Some(&body))
                    .await?
            }
            None => {
                body["head_sha"] = json!(check.head_sha);
                self.write(Method::POST, "/check-runs", Some(&body)).await?
            }
        };
        Ok(reply.json::<Id<_>>()?.id)
    }

    async fn issue(&self, number: IssueNumber) -> Result<ForgeIssue> {
        let issue: Issue = self.get(&format!("/issues/{number}")).await?;
        Ok(issue.into())
    }

    async fn own_issue(&self, marker: &str, since: Time) -> Result<Option<ForgeIssue>> {
        let us = self.us().await?;
        let is_it = |issue: &Issue| us.has_written(&issue.by, issue.body.as_deref(), marker);
        let path = format!(
            "/issues?state=all&per_page=100&since={}",
            since.to_rfc3339_opts(SecondsFormat::Secs, true)
        );
        let found = self.pages(&path, |page: Vec<Issue>| {
            Some(page.into_iter().filter(is_it).collect())
        });
        Ok(found.await?.pop().map(Issue::into))
    }

    async fn create_issue(&self, title: &str, body: &str) -> Result<ForgeIssue> {
        self.write(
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
        self.write(Method::PATCH, &format!("/issues/{number}"), Some(&fields))
            .await
            .map(drop)
    }
}
