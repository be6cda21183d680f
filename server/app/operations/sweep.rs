//! Periodic work: asking the forge about runs that have gone quiet, and pruning.

use super::retention::{self, Part};
use crate::database::shards;
use crate::history::{DigestOutdatedRuns, DigestStaleRuns, digests};
use crate::queue::{self, Outcome, Priority, Task};
use crate::sync::{self, CatchUp, SyncRun};
use crate::tests::PruneTests;
use crate::{Result, Service, forge, repos};
use matrixlens_core::model::RepoId;
use serde::{Deserialize, Serialize};
use std::collections::HashSet;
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
        .unless_unresponsive(async {
            let repos = shards::reachable_repos(&service.pool).await?;
            ask_forge(service, &repos, Duration::ZERO).await
        })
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
        let repos = &shards::reachable_repos(pool).await?;
        ask_forge(service, repos, service.settings.reconcile_after).await?;
        queue::tidy(&mut *pool.acquire().await?).await?;
        if !repos.is_empty() {
            tend_results(service, repos).await?;
        }
        prune_some(service, repos).await
    }
}

async fn tend_results(service: &Service, repos: &[RepoId]) -> Result<()> {
    let pool = &service.pool;
    service.close_abandoned_runs(repos).await?;
    for repo in digests::overdue_repos(pool, repos).await? {
        queue::add(pool, &DigestStaleRuns { repo }).await?;
    }
    if !digests::outdated(pool, repos, 1).await?.is_empty() {
        queue::add_unless_waiting(pool, &DigestOutdatedRuns {}).await?;
    }
    retention::plans(pool, repos).await?;
    for task in PruneTests::due(pool, repos, service.settings.keep_tests_days()).await? {
        queue::add_unless_waiting(pool, &task).await?;
    }
    Ok(())
}

async fn prune_some(service: &Service, repos: &[RepoId]) -> Result<Outcome> {
    let Service { pool, settings, .. } = service;
    retention::sessions(pool).await?;
    for _ in 0..BATCHES_AT_A_TIME {
        let mut found = retention::deliveries(pool, settings.keep_deliveries_days).await?;
        if let Some(days) = settings.keep_details_days {
            found |= retention::runs(pool, repos, Part::Details, days).await?;
        }
        if let Some(days) = settings.keep_runs_days {
            found |= retention::runs(pool, repos, Part::Whole, days).await?;
        }
        if !found {
            return Ok(Outcome::Done);
        }
    }
    Ok(Outcome::Later(Duration::from_secs(1)))
}

async fn ask_forge(service: &Service, reachable: &[RepoId], quiet: Duration) -> Result<()> {
    let mut repos = repos::all(&service.pool).await?;
    repos.retain(|repo| service.calls_forge_for(repo) && repo.forge_id.is_some());
    let reachable: HashSet<&RepoId> = reachable.iter().collect();
    let ids = repos.iter().map(|repo| repo.id);
    let ids: Vec<RepoId> = ids.filter(|id| reachable.contains(id)).collect();
    let every = quiet * ACTIVE_FACTOR..=quiet * IDLE_FACTOR;
    if !ids.is_empty() {
        for run in sync::quiet_runs(&service.pool, &ids, quiet).await? {
            queue::add_unless_waiting(&service.pool, &SyncRun { run }).await?;
        }
    }
    forge::recover_lost_deliveries(service, *every.start()).await?;
    for repo in sync::due_to_catch_up(&service.pool, &ids, every).await? {
        queue::add_unless_waiting(&service.pool, &CatchUp { repo }).await?;
    }
    Ok(())
}
