//! Analyses a repository's stale runs, as after a change of config.

use super::digests;
use crate::queue::{Lane, Outcome, Priority, Task};
use crate::{Result, Service};
use matrixlens_core::model::RepoId;
use serde::{Deserialize, Serialize};

/// After this many runs, other tasks get their turn.
const RUNS_A_TURN: usize = 50;

#[derive(Debug, Serialize, Deserialize)]
pub struct DigestStaleRuns {
    pub repo: RepoId,
}

impl Task for DigestStaleRuns {
    const KIND: &str = "digest_all";
    const PRIORITY: Priority = Priority::Upkeep;

    fn lane(&self) -> Option<(RepoId, Lane)> {
        Some((self.repo, Lane::History))
    }

    async fn run(&self, service: &Service) -> Result<Outcome> {
        let stale = digests::stale(&service.pool, self.repo, None, RUNS_A_TURN).await?;
        // Go on after a failure, so that one bad run does not block the others.
        let mut result = Ok(());
        for key in &stale {
            result = result.and(service.digest(*key).await);
        }
        result?;
        Ok(Outcome::again_if(stale.len() == RUNS_A_TURN))
    }
}
