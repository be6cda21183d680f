//! Queues a recheck of the verdicts of each open pull request.

use super::RecheckPull;
use crate::forge::ForgeTask;
use crate::queue::{self, Lane, Outcome, Priority, Workers};
use crate::repos::Repo;
use crate::{Result, Service, pulls};
use matrixlens_core::model::RepoId;
use serde::{Deserialize, Serialize};
use std::time::Duration;

/// A pull request that has not run for this long is left alone.
const RECHECKED_FOR_DAYS: i32 = 14;
const MAX_RECHECKED: i64 = 200;
/// Each recheck costs a report, so they are spread out.
const SPACING: Duration = Duration::from_millis(250);

#[derive(Debug, Serialize, Deserialize)]
pub struct RecheckPulls {
    pub repo: RepoId,
}

impl ForgeTask for RecheckPulls {
    const KIND: &str = "follow_evidence";
    const PRIORITY: Priority = Priority::Upkeep;
    const WORKERS: Workers = Workers::Database;
    const DEBOUNCE: Duration = Duration::from_secs(1);

    fn lane(&self) -> (RepoId, Lane) {
        (self.repo, Lane::History)
    }

    async fn run(&self, service: &Service, _: Repo) -> Result<Outcome> {
        recheck_recent(service, self.repo, RECHECKED_FOR_DAYS).await
    }
}

/// Rechecks the open pull requests that ran in the last `days`.
pub async fn recheck_recent(service: &Service, repo: RepoId, days: i32) -> Result<Outcome> {
    let recent = pulls::with_verdicts(&service.pool, repo, days, MAX_RECHECKED).await?;
    for (position, pr) in (0..).zip(recent) {
        queue::add_after(&service.pool, &RecheckPull { repo, pr }, SPACING * position).await?;
    }
    Ok(Outcome::Done)
}
