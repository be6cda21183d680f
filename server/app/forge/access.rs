//! Whether we call the forge for a repository, and how we remember its refusals.

use super::troubles::{self, Subject};
use super::{Purpose, RepoApi, rate_limits};
use crate::repos::Repo;
use crate::{Result, Service, database, forge};
use matrixlens_core::model::RepoId;

impl Service {
    pub fn calls_forge_for(&self, repo: &Repo) -> bool {
        self.forges.github.has_credentials()
            && repo.uses_forge
            && !repo.uninstalled
            && !repo.name.is_demo()
    }

    pub async fn api(&self, repo: &Repo, purpose: Purpose) -> Result<Box<dyn RepoApi + '_>> {
        Ok(Box::new(self.github_api(repo, purpose).await?))
    }

    /// Tells the other replicas which accounts are running low.
    pub async fn share_quotas(&self) -> database::Result<()> {
        for (account, quota) in self.forges.github.quotas.take_unshared() {
            rate_limits::save_quota(&self.pool, account, quota).await?;
        }
        Ok(())
    }

    /// Records a refusal for the administrator, and clears the record when the call succeeds.
    pub async fn watch_for_refusal<T>(
        &self,
        repo: RepoId,
        subject: Subject,
        call: impl Future<Output = Result<T, forge::Error>>,
    ) -> database::Result<Result<T, forge::Error>> {
        let answer = call.await;
        match &answer {
            Ok(_) => troubles::note(&self.pool, repo, subject, None).await?,
            Err(refusal @ forge::Error::Refused(_)) => {
                troubles::note(&self.pool, repo, subject, Some(&refusal.to_string())).await?
            }
            Err(_) => {}
        }
        Ok(answer)
    }
}
