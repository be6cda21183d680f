//! The account as which we call GitHub for a repository.

use super::rest::api::GitHubApi;
use super::rest::quotas::Meter;
use crate::forge::{Purpose, rate_limits};
use crate::repos::{self, Repo};
use crate::{Result, Service};
use matrixlens_core::model::Account;

impl Service {
    /// As an App, finds the repository's installation if we don't know it or it has changed.
    pub async fn github_api(&self, repo: &Repo, purpose: Purpose) -> Result<GitHubApi<'_>> {
        if !self.forges.github.is_app() {
            return self.api_as(repo, Account::Token, purpose).await;
        }
        if let Some(known) = repo.installation_id {
            match self
                .api_as(repo, Account::Installation(known), purpose)
                .await
            {
                Err(crate::Error::Forge(error)) if error.is_final() => {}
                api => return api,
            }
        }
        let installation = self.forges.github.installation_of(&repo.name).await?;
        repos::set_installation(&self.pool, repo.id, installation).await?;
        self.api_as(repo, Account::Installation(installation), purpose)
            .await
    }

    async fn api_as(
        &self,
        repo: &Repo,
        account: Account,
        purpose: Purpose,
    ) -> Result<GitHubApi<'_>> {
        self.share_quotas().await?;
        let meter = Meter::new(
            account,
            purpose,
            rate_limits::quota(&self.pool, account).await?,
        );
        Ok(self
            .forges
            .github
            .repo(&repo.name, meter, repo.access_changed_at)
            .await?)
    }
}
