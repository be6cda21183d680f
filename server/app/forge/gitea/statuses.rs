//! Our commit statuses, which Gitea has in place of check runs.

use super::api::GiteaApi;
use crate::forge::rest::payloads::Id;
use crate::forge::rest::{Rest, in_path};
use crate::forge::{CheckResult, CheckRun, ChecksApi, ListedCheck, Result};
use async_trait::async_trait;
use matrixlens_core::model::{CheckRunId, text};
use reqwest::Method;
use serde_json::json;

const DESCRIPTION_BYTES: usize = 250;

#[async_trait]
impl ChecksApi for GiteaApi<'_> {
    /// A status replaces the earlier ones of its name, so writing one twice does no harm.
    async fn find_check_run(&self, _: &CheckRun) -> Result<Option<ListedCheck>> {
        Ok(None)
    }

    async fn write_check_run(&self, _: Option<CheckRunId>, check: &CheckRun) -> Result<CheckRunId> {
        let state = match check.result {
            CheckResult::Running => "pending",
            CheckResult::Success => "success",
            // Like a neutral check run, it lets a merge through.
            CheckResult::Neutral => "warning",
            CheckResult::Failure => "failure",
        };
        let status = json!({
            "context": check.name,
            "state": state,
            "description": text::clip(&check.title, DESCRIPTION_BYTES),
            "target_url": check.details_url,
        });
        let path = format!("/statuses/{}", in_path(&check.head_sha));
        Ok(self
            .send(Method::POST, &path, Some(&status))
            .await?
            .json::<Id<_>>()?
            .id)
    }
}
