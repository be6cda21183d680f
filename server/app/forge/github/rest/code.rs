//! The calls about a repository, its commits and its pull requests.

use super::api::GitHubApi;
use crate::forge::github::payloads::{Comparison, PullRequest};
use crate::forge::github::translate;
use crate::forge::rest::payloads::Commit;
use crate::forge::rest::{Rest, calls, in_path};
use crate::forge::{CodeApi, ForgeCommit, ForgePull, ForgeRepo, ForgeRun, Result};
use async_trait::async_trait;
use matrixlens_core::forge::github::CONFIG_PATH;
use matrixlens_core::formats::code_owners::{CodeOwnersFile, Syntax};
use matrixlens_core::model::{CommitSha, PullNumber, limits};
use matrixlens_core::wire::encoded;
use serde::Deserialize;

#[async_trait]
impl CodeApi for GitHubApi<'_> {
    async fn repository(&self) -> Result<ForgeRepo> {
        Ok(translate::repo(self.get("").await?, None))
    }

    async fn config(&self) -> Result<Result<String, String>> {
        calls::file(self, CONFIG_PATH, limits::CONFIG_BYTES).await
    }

    async fn code_owners(&self) -> Result<Result<CodeOwnersFile, String>> {
        let places = [".github/CODEOWNERS", "CODEOWNERS", "docs/CODEOWNERS"];
        calls::code_owners(self, &places.map(|path| (path, Syntax::Globs))).await
    }

    async fn may_write(&self, login: &str) -> Result<bool> {
        calls::may_write(self, login).await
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

    async fn pulls_near(&self, run: &ForgeRun) -> Result<Vec<ForgePull>> {
        let Some((owner, branch)) = run.head_owner.as_ref().zip(run.run.branch.as_ref()) else {
            return Ok(Vec::new());
        };
        let head: String =
            url::form_urlencoded::byte_serialize(format!("{owner}:{branch}").as_bytes()).collect();
        let pulls = |page: Vec<PullRequest>| Some(page.into_iter().map(Into::into).collect());
        self.pages(&format!("/pulls?state=all&per_page=100&head={head}"), pulls)
            .await
    }

    async fn changed_files(&self, pull: &ForgePull) -> Result<Option<Vec<String>>> {
        calls::changed_files(self, pull).await
    }
}
