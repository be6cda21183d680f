//! The calls about a repository, its commits and its pull requests.

use super::api::{GitHubApi, in_path};
use crate::forge::github::payloads::*;
use crate::forge::github::translate;
use crate::forge::{CodeApi, Error, ForgeCommit, ForgePull, ForgeRepo, Result, unless_missing};
use async_trait::async_trait;
use base64::prelude::*;
use matrixlens_core::model::{CommitSha, PullNumber, limits, text};
use matrixlens_core::wire::encoded;
use serde::Deserialize;
use serde_json::Value;

/// GitHub lists at most this many files of a pull request.
const MAX_FILES_LISTED: usize = 3000;

impl GitHubApi<'_> {
    /// The text of a file on the default branch, or why it cannot be read.
    async fn file(&self, path: &str, max_bytes: usize) -> Result<Result<String, String>> {
        let file: Value = self.get(&format!("/contents/{path}")).await?;
        if file["size"].as_u64() > Some(max_bytes as u64) {
            return Ok(Err(format!("it is larger than {max_bytes} bytes")));
        }
        let content = file["content"]
            .as_str()
            .map(|content| content.replace(['\n', '\r'], ""));
        let bytes = content.and_then(|content| BASE64_STANDARD.decode(content).ok());
        Ok(bytes
            .map(|bytes| text::decode(&bytes).into_owned())
            .ok_or_else(|| "it is not a file".to_owned()))
    }
}

#[async_trait]
impl CodeApi for GitHubApi<'_> {
    async fn repository(&self) -> Result<ForgeRepo> {
        Ok(translate::repo(self.get("").await?, None))
    }

    async fn config(&self) -> Result<Result<String, String>> {
        self.file(".github/matrixlens.toml", limits::CONFIG_BYTES)
            .await
    }

    async fn code_owners(&self) -> Result<Result<String, String>> {
        for path in [".github/CODEOWNERS", "CODEOWNERS", "docs/CODEOWNERS"] {
            if let Some(file) = unless_missing(self.file(path, limits::CODE_OWNERS_BYTES).await)? {
                return Ok(file);
            }
        }
        Err(Error::NotFound)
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
