//! The calls about our check runs.

use super::api::GitHubApi;
use crate::forge::github::delivery::RERUN_ACTION;
use crate::forge::rest::payloads::Id;
use crate::forge::rest::{Rest, in_path};
use crate::forge::{Annotation, CheckRun, ChecksApi, ListedCheck, Result};
use async_trait::async_trait;
use matrixlens_core::forge::github::jobs::Progress;
use matrixlens_core::model::{AppId, CheckRunId};
use reqwest::Method;
use serde::Deserialize;
use serde_json::{Value, json};

#[async_trait]
impl ChecksApi for GitHubApi<'_> {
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
                self.send(Method::PATCH, &format!("/check-runs/{id}"), Some(&body))
                    .await?
            }
            None => {
                body["head_sha"] = json!(check.head_sha);
                self.send(Method::POST, "/check-runs", Some(&body)).await?
            }
        };
        Ok(reply.json::<Id<_>>()?.id)
    }
}
