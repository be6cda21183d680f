//! Webhook deliveries, from when they are acknowledged to when they are applied.

use super::{Result, queue, queue::Task};
use crate::model::Time;
use serde::{Deserialize, Serialize};
use sqlx::{PgConnection, PgExecutor, QueryBuilder};

pub struct NewDelivery {
    pub guid: String,
    pub label: String,
    pub event: Vec<u8>,
    /// Set for one that there is no use in applying.
    pub outcome: Option<String>,
}

/// Stores one repository's deliveries and their task. A redelivery changes nothing.
pub async fn add(db: impl PgExecutor<'_>, github_repo_id: i64, deliveries: &[NewDelivery]) -> Result<()> {
    let mut insert =
        QueryBuilder::new("with added as (insert into deliveries (github_repo_id, guid, label, event, outcome)");
    insert.push(" select ").push_bind(github_repo_id).push(", * from unnest(");
    insert
        .separated(", ")
        .push_bind(deliveries.iter().map(|delivery| &*delivery.guid).collect::<Vec<_>>())
        .push_bind(deliveries.iter().map(|delivery| &*delivery.label).collect::<Vec<_>>())
        .push_bind(deliveries.iter().map(|delivery| &*delivery.event).collect::<Vec<_>>())
        .push_bind(deliveries.iter().map(|delivery| delivery.outcome.as_deref()).collect::<Vec<_>>());
    // In order, so that replicas that get the same redeliveries cannot deadlock.
    insert.push(") order by 2 on conflict do nothing)");
    queue::add_with(db, &Task::ApplyDeliveries { github_repo_id }, insert).await
}

/// The oldest that wait: each one's id and event.
pub async fn waiting(db: impl PgExecutor<'_>, github_repo_id: i64, limit: i64) -> Result<Vec<(i64, Vec<u8>)>> {
    let query = sqlx::query!(
        "select id, event from deliveries where github_repo_id = $1 and outcome is null order by id limit $2",
        github_repo_id,
        limit
    );
    Ok(query.map(|row| (row.id, row.event)).fetch_all(db).await?)
}

pub async fn mark_applied(db: impl PgExecutor<'_>, ids: &[i64]) -> Result<()> {
    sqlx::query!("update deliveries set outcome = 'applied', event = '' where id = any($1)", ids).execute(db).await?;
    Ok(())
}

/// It keeps its event, for `retry_set_aside`.
pub async fn set_aside(db: impl PgExecutor<'_>, id: i64, why: &str) -> Result<()> {
    sqlx::query!("update deliveries set outcome = 'set aside: ' || $2 where id = $1", id, why).execute(db).await?;
    Ok(())
}

pub async fn retry_set_aside(tx: &mut PgConnection) -> Result<()> {
    let query = sqlx::query_scalar!(
        "with again as (update deliveries set outcome = null where outcome like 'set aside: %' returning github_repo_id)
         select distinct github_repo_id from again order by 1"
    );
    for github_repo_id in query.fetch_all(&mut *tx).await? {
        queue::add(&mut *tx, &Task::ApplyDeliveries { github_repo_id }).await?;
    }
    Ok(())
}

#[derive(Debug, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Delivery {
    pub guid: String,
    /// The event, its action and its repository.
    pub label: String,
    #[schema(value_type = String, format = DateTime)]
    pub received_at: Time,
    pub outcome: String,
}

impl Delivery {
    pub fn is_set_aside(&self) -> bool {
        self.outcome.starts_with("set aside: ")
    }
}

/// Those that are set aside come first, however old they are.
pub async fn recent(db: impl PgExecutor<'_>) -> Result<Vec<Delivery>> {
    let query = sqlx::query_as!(
        Delivery,
        r#"select guid as "guid!", label as "label!", received_at as "received_at!", coalesce(outcome, 'waiting') as "outcome!"
           from ((select * from deliveries where outcome like 'set aside: %' order by id desc limit 10)
                 union (select * from deliveries order by id desc limit 100)) shown
           order by (outcome like 'set aside: %') is true desc, id desc"#
    );
    Ok(query.fetch_all(db).await?)
}

/// How long the oldest delivery has been waiting.
pub async fn lag_seconds(db: impl PgExecutor<'_>) -> Result<f64> {
    let query = sqlx::query_scalar!(
        "select extract(epoch from now() - min(received_at))::float8 from deliveries where outcome is null"
    );
    Ok(query.fetch_one(db).await?.unwrap_or_default())
}
