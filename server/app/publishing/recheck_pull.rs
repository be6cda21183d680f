//! Publishes a pull request's results again if other runs have changed its verdicts.

use super::schedule::Cause;
use super::verdicts::hash_of_verdicts;
use super::{comments, publish};
use crate::forge::ForgeTask;
use crate::probes::ProbeBase;
use crate::pulls::reports::RunReport;
use crate::queue::{self, Lane, Outcome, Priority};
use crate::repos::Repo;
use crate::{Result, Service};
use matrixlens_core::model::{PullNumber, RepoId};
use matrixlens_core::report::probes::base;
use serde::{Deserialize, Serialize};

#[derive(Debug, Serialize, Deserialize)]
pub struct RecheckPull {
    pub repo: RepoId,
    pub pr: PullNumber,
}

impl ForgeTask for RecheckPull {
    const KIND: &str = "reconsider";
    const PRIORITY: Priority = Priority::Upkeep;

    fn lane(&self) -> (RepoId, Lane) {
        (self.repo, Lane::Comments(self.pr))
    }

    fn key(&self) -> String {
        format!("reconsider {} #{}", self.repo, self.pr)
    }

    /// Calls the forge only if a verdict has changed.
    async fn run(&self, service: &Service, repo: Repo) -> Result<Outcome> {
        let published = comments::state(&service.pool, self.repo, self.pr)
            .await?
            .verdicts_hash;
        let config = service.config(self.repo).await?;
        let now = service.commit_reports(&repo, self.pr, &config).await?;
        // Probes may have been turned on since the run, or one may have been lost.
        for RunReport {
            key,
            matrix,
            report,
            ..
        } in now.runs()
        {
            if config.probes.workflow().is_some()
                && !base::wanted(matrix, &report.failures).is_empty()
            {
                queue::add_unless_waiting(&service.pool, &ProbeBase { run: *key }).await?;
            }
        }
        if hash_of_verdicts(&now, service.checks_block(&repo, &config)) == published {
            return Ok(Outcome::Done);
        }
        publish::publish(service, repo, self.pr, Cause::NewEvidence).await
    }
}
