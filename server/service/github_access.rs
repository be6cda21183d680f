//! Whether, as whom and within which quota we call GitHub for a repository.

use super::{Result, Service};
use crate::{
    github::{self, Meter, RepoApi},
    model::{Account, Purpose},
    store::{
        self, RepoId, rate_limits,
        repos::{self, Repo},
        troubles::{self, Subject},
    },
};

impl Service {
    pub fn calls_github_for(&self, repo: &Repo) -> bool {
        self.github.has_credentials()
            && repo.use_github
            && !repo.uninstalled
            && !repo.name.is_demo()
    }

    /// As an App, finds the repository's installation if we don't know it or it has changed.
    pub async fn api(&self, repo: &Repo, purpose: Purpose) -> Result<RepoApi<'_>> {
        if !self.github.is_app() {
            return self.api_as(repo, Account::Token, purpose).await;
        }
        if let Some(known) = repo.installation_id {
            match self
                .api_as(repo, Account::Installation(known), purpose)
                .await
            {
                Err(super::Error::GitHub(error)) if error.is_final() => {}
                api => return api,
            }
        }
        let installation = self.github.installation_of(&repo.name).await?;
        repos::set_installation(&self.pool, repo.id, installation).await?;
        self.api_as(repo, Account::Installation(installation), purpose)
            .await
    }

    async fn api_as(&self, repo: &Repo, account: Account, purpose: Purpose) -> Result<RepoApi<'_>> {
        self.share_quotas().await?;
        let meter = Meter::new(
            account,
            purpose,
            rate_limits::quota(&self.pool, account).await?,
        );
        Ok(self
            .github
            .repo(&repo.name, meter, repo.access_changed_at)
            .await?)
    }

    /// Tells the other replicas which accounts are running low.
    pub async fn share_quotas(&self) -> store::Result<()> {
        for (account, quota) in self.github.quotas.take_unshared() {
            rate_limits::save_quota(&self.pool, account, quota).await?;
        }
        Ok(())
    }

    /// Keeps a refusal for the administrator, until an answer shows that it is over.
    pub async fn watch_for_refusal<T>(
        &self,
        repo: RepoId,
        subject: Subject,
        call: impl Future<Output = Result<T, github::Error>>,
    ) -> store::Result<Result<T, github::Error>> {
        let answer = call.await;
        match &answer {
            Ok(_) => troubles::note(&self.pool, repo, subject, None).await?,
            Err(refusal @ github::Error::Refused(_)) => {
                troubles::note(&self.pool, repo, subject, Some(&refusal.to_string())).await?
            }
            Err(_) => {}
        }
        Ok(answer)
    }
}
