//! Analyses the runs of all repositories that an older analysis has digested.

use super::{DigestRun, digests};
use crate::database::shards;
use crate::queue::{self, Outcome, Priority, Task};
use crate::{Result, Service};
use serde::{Deserialize, Serialize};

/// After this many runs, other tasks get their turn.
const RUNS_A_TURN: usize = 50;

#[derive(Debug, Serialize, Deserialize)]
pub struct DigestOutdatedRuns {}

impl Task for DigestOutdatedRuns {
    const KIND: &str = "digest_outdated";
    const PRIORITY: Priority = Priority::Idle;

    async fn run(&self, service: &Service) -> Result<Outcome> {
        let repos = shards::reachable_repos(&service.pool).await?;
        let outdated = digests::outdated(&service.pool, &repos, RUNS_A_TURN).await?;
        for &key in &outdated {
            if service.digest(key).await.is_err() {
                // A task of its own shows the failure in the status, and unblocks the other runs.
                let mut tx = service.pool.begin().await?;
                digests::mark_stale(&mut *tx, key.repo, Some(key.run)).await?;
                queue::add(&mut *tx, &DigestRun { run: key }).await?;
                tx.commit().await?;
            }
        }
        Ok(Outcome::again_if(outdated.len() == RUNS_A_TURN))
    }
}
