//! Writing check runs.

use super::{RepoApi, api::in_path, error::Result};
use crate::{
    github::{
        event::RERUN_ACTION,
        payloads::{Id, Progress},
    },
    model::{AppId, CheckRunId, CommitSha, RunId},
};
use reqwest::Method;
use serde::{Deserialize, Serialize};
use serde_json::json;

pub struct CheckRun {
    pub name: String,
    pub head_sha: CommitSha,
    /// The run that its buttons are about.
    pub run: RunId,
    pub details_url: String,
    pub result: CheckResult,
    pub offers_rerun: bool,
    pub title: String,
    pub summary: String,
    pub annotations: Vec<Annotation>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum CheckResult {
    Running,
    Success,
    /// It blocks no merge, even where the check is required.
    Neutral,
    Failure,
}

impl CheckResult {
    pub fn conclusion(self) -> Option<&'static str> {
        match self {
            Self::Running => None,
            Self::Success => Some("success"),
            Self::Neutral => Some("neutral"),
            Self::Failure => Some("failure"),
        }
    }
}

#[derive(Serialize)]
pub struct Annotation {
    pub path: String,
    pub start_line: u32,
    pub end_line: u32,
    pub annotation_level: &'static str,
    pub title: String,
    pub message: String,
}

/// A check run as GitHub lists it.
#[derive(Deserialize)]
pub struct ListedCheck {
    pub id: CheckRunId,
    name: Option<String>,
    status: Option<Progress>,
    app: Option<Id<AppId>>,
}

impl ListedCheck {
    pub fn is_completed(&self) -> bool {
        self.status == Some(Progress::Completed)
    }
}

impl RepoApi<'_> {
    /// Our latest with this one's name and commit.
    pub async fn find_check_run(&self, check: &CheckRun) -> Result<Option<ListedCheck>> {
        #[derive(Deserialize)]
        struct Page {
            check_runs: Vec<ListedCheck>,
        }
        let (sha, name) = (in_path(&check.head_sha), crate::wire::encoded(&check.name));
        let path = format!("/commits/{sha}/check-runs?check_name={name}&filter=all&per_page=100");
        let listed = self
            .pages(&path, |page: Page| Some(page.check_runs))
            .await?;
        let us = self.us().await?;
        let is_ours = |one: &ListedCheck| {
            one.name.as_ref() == Some(&check.name)
                && one.app.is_none_or(|app| Some(app.id) == us.app)
        };
        Ok(listed.into_iter().filter(is_ours).max_by_key(|one| one.id))
    }

    pub async fn write_check_run(
        &self,
        existing: Option<CheckRunId>,
        check: &CheckRun,
    ) -> Result<CheckRunId> {
        let button = json!({"label": "Re-run failed jobs", "description": "Run the failed jobs again", "identifier": RERUN_ACTION});
        let mut body = json!({
            "name": check.name,
            "external_id": check.run,
            "details_url": check.details_url,
            "status": "in_progress",
            "actions": Vec::from_iter(check.offers_rerun.then_some(button)),
            "output": {"title": check.title, "summary": check.summary, "annotations": check.annotations},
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
}
