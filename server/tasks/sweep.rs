//! Work that a clock starts: asking GitHub about silences, and pruning.

use super::Later;
use crate::{
    service::Service,
    store::{
        digests, prune,
        queue::{self, Task},
        reconciling, repos,
    },
};
use anyhow::Result;
use chrono::Utc;
use std::time::Duration;

const BATCHES_AT_A_TIME: usize = 20;
/// A repository's list of runs is read this many times more rarely than a quiet run.
const CATCH_UP_FACTOR: u32 = 3;

/// Every replica ticks; the queue makes one sweep of their ticks.
pub async fn keep_time(service: &Service) {
    // We may have been down, so nothing waits for its usual silence.
    if let Ok(Err(error)) = service.database.unless_silent(ask_github(service, Duration::ZERO)).await {
        tracing::warn!("cannot look for missed runs: {error}");
    }
    let mut ticks = tokio::time::interval(service.settings.reconcile_after.min(Duration::from_secs(30)));
    ticks.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
    loop {
        ticks.tick().await;
        if let Ok(Err(error)) = service.database.unless_silent(queue::add(&service.pool, &Task::Sweep)).await {
            tracing::warn!("cannot start the sweep: {error}");
        }
    }
}

pub async fn sweep(service: &Service) -> Result<()> {
    let (pool, settings) = (&service.pool, &service.settings);
    ask_github(service, settings.reconcile_after).await?;
    for repo in digests::overdue_repos(pool).await? {
        queue::add(pool, &Task::DigestAll { repo }).await?;
    }
    queue::tidy(&mut *pool.acquire().await?).await?;
    prune::sessions(pool).await?;
    for _ in 0..BATCHES_AT_A_TIME {
        let mut found = prune::deliveries(pool, settings.keep_deliveries_days).await?;
        if let Some(days) = settings.keep_details_days {
            found |= prune::details(pool, days).await?;
        }
        if let Some(days) = settings.keep_runs_days {
            found |= prune::runs(pool, days).await?;
        }
        if !found {
            return Ok(());
        }
    }
    Err(Later(Duration::from_secs(1)).into())
}

async fn ask_github(service: &Service, quiet: Duration) -> Result<()> {
    let mut repos = repos::all(&service.pool).await?;
    repos.retain(|repo| service.calls_github_for(repo) && repo.github_id.is_some());
    let ids: Vec<i64> = repos.iter().map(|repo| repo.id.0).collect();
    for run in reconciling::quiet_runs(&service.pool, &ids, quiet).await? {
        queue::add_unless_waiting(&service.pool, &Task::SyncRun { run }).await?;
    }
    for repo in reconciling::with_github_runs(&service.pool, &ids, Utc::now() - quiet * CATCH_UP_FACTOR).await? {
        queue::add_unless_waiting(&service.pool, &Task::CatchUp { repo }).await?;
    }
    Ok(())
}
