//! The calls about a repository, its commits and its pull requests.

use super::api::{GitHubApi, in_path};
use crate::forge::github::payloads::*;
use crate::forge::github::translate;
use crate::forge::{CodeApi, ForgeCommit, ForgePull, ForgeRepo, Result, unless_missing};
use async_trait::async_trait;
use base64::prelude::*;
use matrixlens_core::model::{CommitSha, PullNumber, limits, text};
use matrixlens_core::wire::encoded;
use serde::Deserialize;
use serde_json::Value;

/// GitHub lists at most this many files of a pull request.
const MAX_FILES_LISTED: usize = 3000;

#[async_trait]
impl CodeApi for GitHubApi<'_> {
    async fn repository(&self) -> Result<ForgeRepo> {
        Ok(translate::repo(self.get("").await?, None))
    }

    async fn config(&self) -> Result<Result<String, String>> {
        let file: Value = self.get("/contents/.github/matrixlens.toml").await?;
        if file["size"]
            .as_u64()
            .is_some_and(|size| size > limits::CONFIG_BYTES as u64)
        {
            return Ok(Err(format!(
                "it is larger than {} bytes",
                limits::CONFIG_BYTES
            )));
        }
        let bytes = file["content"].as_str().and_then(|content| {
            BASE64_STANDARD
                .decode(content.replace(['\n', '\r'], ""))
                .ok()
        });
        Ok(bytes
            .map(|bytes| text::decode(&bytes).into_owned())
            .ok_or_else(|| "it is not a file".to_owned()))
    }

    async fn may_write(&self, login: &str) -> Result<bool> {
        let answer = self
            .get::<Value>(&format!("/collaborators/{}/permission", encoded(login)))
            .await;
        let level = unless_missing(answer)?.unwrap_or_default();
        Ok(matches!(
            level["permission"].as_str(),
            Some("admin" | "maintain" | "write")
        ))
    }

    async fn commit(&self, sha: &CommitSha) -> Result<ForgeCommit> {
        let commit: Commit = self.get(&format!("/commits/{}", encoded(sha))).await?;
        Ok(commit.into())
    }

    async fn commits_between(&self, good: &CommitSha, bad: &CommitSha) -> Result<Vec<ForgeCommit>> {
        let comparison: Comparison = self
            .get(&format!("/compare/{}...{}", in_path(good), in_path(bad)))
            .await?;
        Ok(comparison.commits.into_iter().map(Into::into).collect())
    }

    async fn merge_base(&self, branch: &str, sha: &CommitSha) -> Result<Option<ForgeCommit>> {
        let [branch, sha] = [branch, sha].map(in_path);
        let comparison: Comparison = self
            .get(&format!("/compare/{branch}...{sha}?per_page=1"))
            .await?;
        Ok(comparison.merge_base_commit.map(Into::into))
    }

    async fn pull_of_commit(&self, sha: &CommitSha) -> Result<Option<PullNumber>> {
        #[derive(Deserialize)]
        struct Pull {
            number: PullNumber,
        }
        let pulls: Vec<Pull> = self
            .get(&format!("/commits/{}/pulls", encoded(sha)))
            .await?;
        Ok(pulls.first().map(|pull| pull.number))
    }

    async fn pull(&self, number: PullNumber) -> Result<ForgePull> {
        let pull: PullRequest = self.get(&format!("/pulls/{number}")).await?;
        Ok(pull.into())
    }

    async fn pulls_from(&self, owner: &str, branch: &str) -> Result<Vec<ForgePull>> {
        let head: String =
            url::form_urlencoded::byte_serialize(format!("{owner}:{branch}").as_bytes()).collect();
        let pulls = |page: Vec<PullRequest>| Some(page.into_iter().map(Into::into).collect());
        self.pages(&format!("/pulls?state=all&per_page=100&head={head}"), pulls)
            .await
    }

    async fn changed_files(&self, pull: &ForgePull) -> Result<Option<Vec<String>>> {
        #[derive(Deserialize)]
        struct File {
            filename: String,
            previous_filename: Option<String>,
        }
        if pull
            .changed_files
            .is_some_and(|count| count > MAX_FILES_LISTED)
        {
            return Ok(None);
        }
        let files: Vec<File> = self
            .pages(&format!("/pulls/{}/files?per_page=100", pull.number), Some)
            .await?;
        let paths = files
            .into_iter()
            .flat_map(|file| [Some(file.filename), file.previous_filename])
            .flatten();
        Ok(Some(paths.map(text::without_nul).collect()))
    }
}
