//! Webhook deliveries, from when they are acknowledged to when they are applied.

use super::{Result, queue, queue::Task};
use crate::model::Time;
use serde::{Deserialize, Serialize};
use sqlx::{PgConnection, PgExecutor};

pub struct NewDelivery {
    pub guid: String,
    pub label: String,
    pub event: Vec<u8>,
    /// Set for one that there is no use in applying.
    pub outcome: Option<String>,
}

/// Stores one repository's deliveries and their task. A redelivery changes nothing.
pub async fn add(tx: &mut PgConnection, github_repo_id: i64, deliveries: &[NewDelivery]) -> Result<()> {
    // In order, so that replicas that get the same redeliveries cannot deadlock.
    sqlx::query!(
        "insert into deliveries (github_repo_id, guid, label, event, outcome)
         select $1, * from unnest($2::text[], $3::text[], $4::bytea[], $5::text[]) order by 2 on conflict do nothing",
        github_repo_id,
        deliveries.iter().map(|delivery| &*delivery.guid).collect::<Vec<_>>() as _,
        deliveries.iter().map(|delivery| &*delivery.label).collect::<Vec<_>>() as _,
        deliveries.iter().map(|delivery| &*delivery.event).collect::<Vec<_>>() as _,
        deliveries.iter().map(|delivery| delivery.outcome.as_deref()).collect::<Vec<_>>() as _,
    )
    .execute(&mut *tx)
    .await?;
    queue::add(tx, &Task::ApplyDeliveries { github_repo_id }).await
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

pub async fn settle(db: impl PgExecutor<'_>, ids: &[i64], outcome: &str) -> Result<()> {
    sqlx::query!("update deliveries set outcome = $2, event = '' where id = any($1)", ids, outcome).execute(db).await?;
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

pub async fn recent(db: impl PgExecutor<'_>) -> Result<Vec<Delivery>> {
    let query = sqlx::query_as!(
        Delivery,
        r#"select guid, label, received_at, coalesce(outcome, 'waiting') as "outcome!" from deliveries order by id desc limit 100"#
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
