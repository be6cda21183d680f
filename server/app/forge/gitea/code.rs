//! The calls about a repository, its commits and its pull requests.

use super::api::GiteaApi;
use super::client;
use super::payloads::PullRequest;
use crate::forge::rest::payloads::{Commit, Id};
use crate::forge::rest::{Rest, calls, in_path, replies};
use crate::forge::{
    CodeApi, Forge, ForgeCommit, ForgePull, ForgeRepo, ForgeRun, Result, unless_missing,
};
use async_trait::async_trait;
use matrixlens_core::forge::{gitea, github};
use matrixlens_core::formats::code_owners::{CodeOwnersFile, Syntax};
use matrixlens_core::model::{CommitSha, PullNumber, limits};
use matrixlens_core::wire::encoded;
use reqwest::Method;
use serde::Deserialize;
use std::collections::HashSet;
use std::ops::ControlFlow;

const MAX_COMMITS: usize = 250;
/// Without these, Gitea works out a diff and checks a signature for every commit.
const QUICKLY: &str = "stat=false&verification=false";

#[async_trait]
impl CodeApi for GiteaApi<'_> {
    async fn repository(&self) -> Result<ForgeRepo> {
        let mut repo = ForgeRepo::from(self.record().await?.clone());
        if repo.private.is_none() {
            repo.private = Some(!self.is_shown_to_visitors().await?);
        }
        Ok(repo)
    }

    async fn config(&self) -> Result<Result<String, String>> {
        match unless_missing(calls::file(self, gitea::CONFIG_PATH, limits::CONFIG_BYTES).await)? {
            Some(file) => Ok(file),
            None => calls::file(self, github::CONFIG_PATH, limits::CONFIG_BYTES).await,
        }
    }

    async fn code_owners(&self) -> Result<Result<CodeOwnersFile, String>> {
        let places = [
            ("CODEOWNERS", Syntax::Expressions),
            ("docs/CODEOWNERS", Syntax::Expressions),
            (".gitea/CODEOWNERS", Syntax::Expressions),
            // Gitea does not look here, so a file here was written for GitHub.
            (".github/CODEOWNERS", Syntax::Globs),
        ];
        calls::code_owners(self, &places).await
    }

    async fn may_write(&self, login: &str) -> Result<bool> {
        calls::may_write(self, login).await
    }

    async fn commit(&self, sha: &CommitSha) -> Result<ForgeCommit> {
        let path = format!("/git/commits/{}?{QUICKLY}", encoded(sha));
        Ok(self.get::<Commit>(&path).await?.into())
    }

    async fn commits_between(&self, good: &CommitSha, bad: &CommitSha) -> Result<Vec<ForgeCommit>> {
        // Gitea answers 500 if the commit to leave out does not exist.
        self.commit_without_files(good).await?;
        let newest_first = self.commits_only_in(bad, good).await?.into_iter();
        Ok(newest_first.rev().map(Into::into).collect())
    }

    /// Gitea's comparison has no merge base, so we take the newest parent that the commits which
    /// are not on the branch have on it.
    async fn merge_base(&self, branch: &str, sha: &CommitSha) -> Result<Option<ForgeCommit>> {
        #[derive(Deserialize)]
        struct Branch {
            commit: Id<CommitSha>,
        }
        let branch: Branch = self.get(&format!("/branches/{}", in_path(branch))).await?;
        let own = self.commits_only_in(sha, &branch.commit.id).await?;
        if own.len() == MAX_COMMITS {
            return Ok(None);
        }
        let mut seen: HashSet<&CommitSha> = own.iter().flat_map(|commit| &commit.sha).collect();
        let parents = own
            .iter()
            .flat_map(|commit| &commit.parents)
            .map(|parent| &parent.sha);
        let mut on_branch: Vec<&CommitSha> = parents.filter(|sha| seen.insert(sha)).collect();
        on_branch.extend(own.is_empty().then_some(sha));
        let mut newest: Option<ForgeCommit> = None;
        for sha in on_branch {
            let commit = self.commit_without_files(sha).await?;
            if newest
                .as_ref()
                .is_none_or(|newest| newest.committed_at < commit.committed_at)
            {
                newest = Some(commit);
            }
        }
        Ok(newest)
    }

    async fn pull_of_commit(&self, sha: &CommitSha) -> Result<Option<PullNumber>> {
        let pull = self
            .get::<PullRequest>(&format!("/commits/{}/pull", encoded(sha)))
            .await;
        Ok(unless_missing(pull)?.map(|pull| pull.number))
    }

    async fn pull(&self, number: PullNumber) -> Result<ForgePull> {
        Ok(self
            .get::<PullRequest>(&format!("/pulls/{number}"))
            .await?
            .into())
    }

    /// A run names its pull request itself, and one that does not has none.
    async fn pulls_near(&self, _: &ForgeRun) -> Result<Vec<ForgePull>> {
        Ok(Vec::new())
    }

    async fn changed_files(&self, pull: &ForgePull) -> Result<Option<Vec<String>>> {
        calls::changed_files(self, pull).await
    }
}

impl GiteaApi<'_> {
    /// Asks without a token, which is the only way to learn that a site demands signing in.
    async fn is_shown_to_visitors(&self) -> Result<bool> {
        let request = self
            .gitea
            .request(None, Method::GET, &self.address("").await?)?;
        let response = client::send(request).await?;
        if response.status().is_server_error() {
            return Err(replies::failure(Forge::Gitea, response).await);
        }
        Ok(replies::is_an_answer(&response))
    }

    async fn commit_without_files(&self, sha: &CommitSha) -> Result<ForgeCommit> {
        let path = format!("/git/commits/{}?files=false&{QUICKLY}", encoded(sha));
        Ok(self.get::<Commit>(&path).await?.into())
    }

    /// The newest of the commits that `tip` has and `other` lacks, newest first.
    async fn commits_only_in(&self, tip: &CommitSha, other: &CommitSha) -> Result<Vec<Commit>> {
        let path = format!(
            "/commits?sha={}&not={}&files=false&{QUICKLY}",
            encoded(tip),
            encoded(other)
        );
        let mut commits = Vec::new();
        self.walk::<Vec<Commit>>(&path, |commit| {
            commits.push(commit);
            if commits.len() < MAX_COMMITS {
                ControlFlow::Continue(())
            } else {
                ControlFlow::Break(())
            }
        })
        .await?;
        Ok(commits)
    }
}
