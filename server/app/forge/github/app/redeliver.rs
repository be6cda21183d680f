//! Asks for the App's deliveries that did not reach us, since GitHub does not retry them.

use super::store;
use crate::forge::{self, unless_refused};
use crate::ingest::deliveries;
use crate::queue::{self, Outcome, Priority, Task, Workers};
use crate::sync::CatchUp;
use crate::{Result, Service, repos};
use chrono::{TimeDelta, Utc};
use serde::{Deserialize, Serialize};
use std::collections::HashSet;
use std::time::Duration;

/// A delivery may show in the list some time after it was tried.
const LISTED_WITHIN: TimeDelta = TimeDelta::minutes(1);
/// Redeliveries in one go. Catching up finds the runs of any further ones.
const MAX_ASKED_FOR: usize = 100;

#[derive(Debug, Serialize, Deserialize)]
pub struct Redeliver {}

impl Task for Redeliver {
    const KIND: &str = "redeliver";
    const PRIORITY: Priority = Priority::Upkeep;
    const WORKERS: Workers = Workers::Forge;

    async fn run(&self, service: &Service) -> Result<Outcome> {
        let (pool, github) = (&service.pool, &service.forges.github);
        let now = Utc::now();
        let since = store::deliveries_checked_to(pool).await? - LISTED_WITHIN;
        let mut lost = match github.failed_deliveries(since).await {
            Err(forge::Error::RateLimited(_, wait)) => return Ok(Outcome::Later(wait)),
            listed => unless_refused(listed)?.unwrap_or_default(),
        };
        // Skip deliveries that we only answered late, and redeliveries, which could fail for ever.
        let guids: Vec<&str> = lost.iter().map(|sent| sent.guid.as_str()).collect();
        let received: HashSet<String> = deliveries::received(pool, &guids)
            .await?
            .into_iter()
            .collect();
        lost.retain(|sent| !sent.redelivery && !received.contains(&sent.guid));

        let concerned: HashSet<_> = lost.iter().filter_map(|sent| sent.repository_id).collect();
        for id in concerned {
            if let Some(repo) = repos::by_forge_id(pool, id).await? {
                queue::add_unless_waiting(pool, &CatchUp { repo: repo.id }).await?;
            }
        }
        // A run has thousands of job events, and one list of its jobs tells us the same.
        lost.retain(|sent| sent.event != "workflow_job");
        lost.sort_by_key(|sent| sent.event == "workflow_run");
        for sent in lost.iter().take(MAX_ASKED_FOR) {
            match github.redeliver(sent).await {
                Err(forge::Error::RateLimited(_, wait)) => return Ok(Outcome::Later(wait)),
                asked => unless_refused(asked)?,
            };
        }
        store::mark_deliveries_checked(pool, now).await?;
        Ok(Outcome::Done)
    }
}

/// Queues the task if the App's deliveries were last checked longer ago than `interval`.
pub async fn queue_if_due(service: &Service, interval: Duration) -> Result<()> {
    let pool = &service.pool;
    if service.forges.github.is_app()
        && store::deliveries_checked_to(pool).await? + interval <= Utc::now()
    {
        queue::add_unless_waiting(pool, &Redeliver {}).await?;
    }
    Ok(())
}
