//! Reads CODEOWNERS from the default branch. That takes a request for each place where it may be, so
//! it is done once for each commit of that branch.

use crate::forge::troubles::{self, Subject};
use crate::forge::{ForgeTask, Purpose, unless_missing};
use crate::queue::{Lane, Outcome, Priority};
use crate::repos::Repo;
use crate::{Result, Service, owners};
use matrixlens_core::model::RepoId;
use serde::{Deserialize, Serialize};

#[derive(Debug, Serialize, Deserialize)]
pub struct ReadCodeOwners {
    pub repo: RepoId,
    /// Nothing has happened in the repository, so the busy ones get the requests first.
    #[serde(default)]
    pub is_idle: bool,
}

impl ForgeTask for ReadCodeOwners {
    const KIND: &str = "read_code_owners";
    const PRIORITY: Priority = Priority::Upkeep;

    fn lane(&self) -> (RepoId, Lane) {
        (self.repo, Lane::Issues)
    }

    async fn run(&self, service: &Service, repo: Repo) -> Result<Outcome> {
        let purpose = if self.is_idle {
            Purpose::History
        } else {
            Purpose::Logs
        };
        let api = service.api(&repo, purpose).await?;
        let file = unless_missing(api.code_owners().await)?.unwrap_or(Ok(Default::default()));
        let trouble = file
            .as_ref()
            .err()
            .map(|why| format!("its CODEOWNERS cannot be read: {why}"));
        let mut tx = service.pool.begin().await?;
        troubles::note(&mut *tx, repo.id, Subject::CodeOwners, trouble.as_deref()).await?;
        if let Ok(file) = file
            && owners::save_code_owners(&mut *tx, repo.id, &file).await?
        {
            crate::incidents::tell_again(&mut tx, repo.id).await?;
        }
        tx.commit().await?;
        Ok(Outcome::Done)
    }
}
