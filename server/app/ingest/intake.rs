//! Takes in documents and deliveries, each with the task that it makes necessary.

use super::ApplyDeliveries;
use super::deliveries::{self, NewDelivery};
use super::merging::{self, Announce, Merged};
use crate::database::Result;
use crate::history::DigestRun;
use crate::queue;
use matrixlens_core::model::{Document, ForgeRepoId, RepoId, RunKey};
use sqlx::{PgConnection, PgPool};
use std::time::Duration;

/// Merges parts of one run, all or none.
pub async fn merge(
    tx: &mut PgConnection,
    repo: RepoId,
    parts: Vec<Document>,
    announce: Announce,
) -> Result<Merged> {
    let merged = merging::merge(tx, repo, parts, announce).await?;
    if merged.became_stale {
        digest_soon(tx, merged.key, merged.jobs).await?;
    }
    Ok(merged)
}

/// A digest reads the whole run, so a large one that is still arriving is digested less often.
pub async fn digest_soon(tx: &mut PgConnection, run: RunKey, jobs: usize) -> Result<()> {
    let wait = Duration::from_millis((400 + jobs as u64 / 2).min(2500));
    queue::add_after(tx, &DigestRun { run }, wait).await
}

pub async fn add_deliveries(
    pool: &PgPool,
    forge_repo_id: ForgeRepoId,
    new: &[NewDelivery],
) -> Result<()> {
    deliveries::add(pool, forge_repo_id, new, &ApplyDeliveries { forge_repo_id }).await
}
