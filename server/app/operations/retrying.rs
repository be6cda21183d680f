//! Tries again what has failed, and what the forge has refused.

use crate::database::Result;
use crate::forge::troubles;
use crate::imports;
use crate::incidents::{self, notifications};
use crate::ingest::{ApplyDeliveries, deliveries};
use crate::publishing::{Publish, RecheckPulls, comments};
use crate::sync::{CatchUp, SyncRun};
use crate::{Service, queue, repos};
use chrono::{TimeDelta, Utc};
use matrixlens_core::model::RepoId;
use sqlx::{PgConnection, PgPool};

/// Nobody waits for the results of an older run.
const RETRIED_DAYS: i32 = 14;

/// Retries every failed task, every delivery that was set aside or refused, and every refused call.
pub async fn retry_all(service: &Service) -> Result<()> {
    let pool = &service.pool;
    service
        .catch_up_on_refused_deliveries(Utc::now() - TimeDelta::days(RETRIED_DAYS.into()))
        .await?;
    let mut tx = pool.begin().await?;
    troubles::forget_taken_names(&mut *tx).await?;
    for forge_repo_id in deliveries::restore_set_aside(&mut *tx).await? {
        queue::add(&mut *tx, &ApplyDeliveries { forge_repo_id }).await?;
    }
    queue::retry_failed(&mut *tx).await?;
    tx.commit().await?;
    retry_refused(pool, &troubles::refused_repos(pool).await?).await
}

/// Retries the refused calls of repositories whose permissions may have changed.
pub async fn retry_refused(pool: &PgPool, repos: &[RepoId]) -> Result<()> {
    repos::note_access_changed(pool, repos).await?;
    for repo in troubles::refused_repos(pool).await? {
        if repos.contains(&repo) {
            let mut tx = pool.begin().await?;
            retry_repo(&mut tx, repo).await?;
            tx.commit().await?;
        }
    }
    Ok(())
}

async fn retry_repo(tx: &mut PgConnection, repo: RepoId) -> Result<()> {
    let pulls = troubles::take_refused_pulls(&mut *tx, repo, RETRIED_DAYS).await?;
    for &pr in &pulls {
        comments::mark_as_due(&mut *tx, repo, pr).await?;
    }
    for pr in pulls {
        queue::add(&mut *tx, &Publish { repo, pr }).await?;
    }
    for run in troubles::unread_runs(&mut *tx, repo, RETRIED_DAYS).await? {
        queue::add(&mut *tx, &SyncRun { run }).await?;
    }
    notifications::forget_refused(&mut *tx, repo).await?;
    incidents::tell_again(tx, repo).await?;
    // This also finds the pull requests whose base could not be probed.
    queue::add(&mut *tx, &RecheckPulls { repo }).await?;
    imports::resume(&mut *tx, repo).await?;
    queue::add(tx, &CatchUp { repo }).await
}
