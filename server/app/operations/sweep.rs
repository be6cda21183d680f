//! Periodic work: asking the forge about runs that have gone quiet, and pruning.

use super::retention;
use crate::history::{DigestOutdatedRuns, DigestStaleRuns, digests};
use crate::queue::{self, Outcome, Priority, Task};
use crate::sync::{self, CatchUp, SyncRun};
use crate::tests::PruneTests;
use crate::{Result, Service, forge, repos};
use matrixlens_core::model::RepoId;
use serde::{Deserialize, Serialize};
use std::time::Duration;

const BATCHES_AT_A_TIME: usize = 20;
/// An active repository's runs are listed this many times less often than a quiet run is synced.
const ACTIVE_FACTOR: u32 = 3;
/// The factor for an idle repository. By default that makes it every six hours.
const IDLE_FACTOR: u32 = 240;

/// Every replica ticks; the queue makes one sweep of their ticks.
pub async fn tick_forever(service: &Service) {
    // We may have been down, so check everything now, however recently it changed.
    if let Ok(Err(error)) = service
        .database
        .unless_unresponsive(ask_forge(service, Duration::ZERO))
        .await
    {
        tracing::warn!("cannot look for missed runs: {error}");
    }
    tracing::info!("the worker has started");
    let mut ticks = tokio::time::interval(
        service
            .settings
            .reconcile_after
            .min(Duration::from_secs(30)),
    );
    ticks.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
    loop {
        ticks.tick().await;
        if let Ok(Err(error)) = service
            .database
            .unless_unresponsive(queue::add(&service.pool, &Sweep {}))
            .await
        {
            tracing::warn!("cannot start the sweep: {error}");
        }
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Sweep {}

impl Task for Sweep {
    const KIND: &str = "sweep";
    const PRIORITY: Priority = Priority::Upkeep;

    async fn run(&self, service: &Service) -> Result<Outcome> {
        let pool = &service.pool;
        ask_forge(service, service.settings.reconcile_after).await?;
        service.close_abandoned_runs().await?;
        for repo in digests::overdue_repos(pool).await? {
            queue::add(pool, &DigestStaleRuns { repo }).await?;
        }
        if !digests::outdated(pool, 1).await?.is_empty() {
            queue::add_unless_waiting(pool, &DigestOutdatedRuns {}).await?;
        }
        queue::tidy(&mut *pool.acquire().await?).await?;
        prune_some(service).await
    }
}

async fn prune_some(service: &Service) -> Result<Outcome> {
    let Service { pool, settings, .. } = service;
    retention::sessions(pool).await?;
    retention::plans(pool).await?;
    for task in PruneTests::due(pool, settings.keep_tests_days()).await? {
        queue::add_unless_waiting(pool, &task).await?;
    }
    for _ in 0..BATCHES_AT_A_TIME {
        let mut found = retention::deliveries(pool, settings.keep_deliveries_days).await?;
        if let Some(days) = settings.keep_details_days {
            found |= retention::details(pool, days).await?;
        }
        if let Some(days) = settings.keep_runs_days {
            found |= retention::runs(pool, days).await?;
        }
        if !found {
            return Ok(Outcome::Done);
        }
    }
    Ok(Outcome::Later(Duration::from_secs(1)))
}

async fn ask_forge(service: &Service, quiet: Duration) -> Result<()> {
    let mut repos = repos::all(&service.pool).await?;
    repos.retain(|repo| service.calls_forge_for(repo) && repo.forge_id.is_some());
    let ids: Vec<RepoId> = repos.iter().map(|repo| repo.id).collect();
    for run in sync::quiet_runs(&service.pool, &ids, quiet).await? {
        queue::add_unless_waiting(&service.pool, &SyncRun { run }).await?;
    }
    let every = quiet * ACTIVE_FACTOR..=quiet * IDLE_FACTOR;
    forge::recover_lost_deliveries(service, *every.start()).await?;
    for repo in sync::due_to_catch_up(&service.pool, &ids, every).await? {
        queue::add_unless_waiting(&service.pool, &CatchUp { repo }).await?;
    }
    Ok(())
}
