//! Applies stored deliveries. It never calls the forge, so an outage there delays nothing here.

use super::deliveries::{self, Waiting};
use super::{installation_events, repo_events};
use crate::Service;
use crate::database::{Error, Result, refuses_content};
use crate::forge::Event;
use crate::queue::{self, Outcome, Priority, Task};
use indexmap::IndexMap;
use matrixlens_core::model::{DeliveryId, ForgeRepoId, ForgeRunId};
use serde::{Deserialize, Serialize};
use std::time::Duration;

const BATCH: usize = 500;

struct Delivered {
    id: DeliveryId,
    event: Event,
}

/// The events of one run go in one transaction, and any other event in its own.
#[derive(PartialEq, Eq, Hash)]
enum Transaction {
    OfRun(ForgeRunId),
    Alone(DeliveryId),
}

#[derive(Debug, Serialize, Deserialize)]
pub struct ApplyDeliveries {
    /// 0 for the events that are about no repository.
    #[serde(rename = "github_repo_id")]
    pub forge_repo_id: ForgeRepoId,
}

impl Task for ApplyDeliveries {
    const KIND: &str = "apply_deliveries";
    const PRIORITY: Priority = Priority::Prompt;
    const DEBOUNCE: Duration = Duration::from_millis(200);

    fn key(&self) -> String {
        format!("apply deliveries {}", self.forge_repo_id)
    }

    async fn run(&self, service: &Service) -> crate::Result<Outcome> {
        let waiting = deliveries::waiting(&service.pool, self.forge_repo_id, BATCH).await?;
        let is_full = waiting.len() == BATCH;
        let mut groups: IndexMap<Transaction, Vec<Delivered>> = IndexMap::new();
        for Waiting { id, event } in waiting {
            let Ok(event) = Event::read(self.forge_repo_id, &event) else {
                deliveries::set_aside(&service.pool, id, "it cannot be read back").await?;
                continue;
            };
            let transaction = event
                .run_id()
                .map_or(Transaction::Alone(id), Transaction::OfRun);
            groups
                .entry(transaction)
                .or_default()
                .push(Delivered { id, event });
        }
        for group in groups.values() {
            if refusal(apply(service, group).await)?.is_some() {
                apply_one_by_one(service, group).await?;
            }
        }
        if is_full {
            // While deliveries pour in, they have already queued this task with its debounce. That
            // wait stands, which leaves most of the time to acknowledging deliveries.
            queue::add_after(&service.pool, self, Duration::ZERO).await?;
        }
        Ok(Outcome::Done)
    }
}

/// One bad event must not cost the others.
async fn apply_one_by_one(service: &Service, group: &[Delivered]) -> Result<()> {
    for delivered in group {
        if let Some(why) = refusal(apply(service, std::slice::from_ref(delivered)).await)? {
            tracing::warn!(delivery = delivered.id.0, "a delivery is set aside: {why}");
            deliveries::set_aside(&service.pool, delivered.id, &why).await?;
        }
    }
    Ok(())
}

/// Why the content was refused, as opposed to an error that a retry may overcome.
fn refusal(result: Result<()>) -> Result<Option<String>> {
    match result {
        Err(Error::Input(error)) => Ok(Some(error.reason)),
        Err(Error::Database(error)) if refuses_content(&error) => Ok(Some(error.to_string())),
        other => other.map(|()| None),
    }
}

/// `group` is one event, or several of the same run.
async fn apply(service: &Service, group: &[Delivered]) -> Result<()> {
    let mut tx = match group.last().map(|delivered| &delivered.event) {
        None => return Ok(()),
        Some(Event::Installation(event)) => installation_events::apply(service, event).await?,
        Some(Event::Repo(seen, _)) => {
            let events = group.iter().map(|delivered| &delivered.event);
            repo_events::apply(service, seen, events.collect()).await?
        }
    };
    let ids: Vec<DeliveryId> = group.iter().map(|delivered| delivered.id).collect();
    deliveries::mark_applied(&mut *tx, &ids).await?;
    Ok(tx.commit().await?)
}
