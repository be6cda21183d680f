//! Webhook deliveries, from when they are acknowledged to when they are applied.

use crate::database::Result;
use crate::queue::{self, Task};
use matrixlens_core::model::{DeliveryId, ForgeRepoId};
use matrixlens_core::wire::Delivery;
use sqlx::{PgExecutor, QueryBuilder};

pub struct NewDelivery {
    pub guid: String,
    pub label: String,
    pub event: Vec<u8>,
    /// Why the delivery need not be applied.
    pub passed_over: Option<String>,
}

/// Stores one repository's deliveries and `task` in one statement. A redelivery changes nothing.
pub async fn add(
    db: impl PgExecutor<'_>,
    repo: ForgeRepoId,
    deliveries: &[NewDelivery],
    task: &impl Task,
) -> Result<()> {
    let guids: Vec<&str> = deliveries.iter().map(|new| new.guid.as_str()).collect();
    let labels: Vec<&str> = deliveries.iter().map(|new| new.label.as_str()).collect();
    let events: Vec<&[u8]> = deliveries.iter().map(|new| new.event.as_slice()).collect();
    let reasons: Vec<_> = deliveries
        .iter()
        .map(|new| new.passed_over.as_deref())
        .collect();
    let mut insert = QueryBuilder::new(
        "with added as (insert into deliveries (github_repo_id, state, guid, label, event, reason)",
    );
    insert.push(" select ").push_bind(repo);
    insert.push(", case when reason is null then 'waiting' else 'passed_over' end, * from unnest(");
    insert
        .separated(", ")
        .push_bind(guids)
        .push_bind(labels)
        .push_bind(events)
        .push_bind(reasons);
    // Insert in order, so that replicas that get the same redeliveries cannot deadlock.
    insert.push(") given (guid, label, event, reason) order by guid on conflict do nothing)");
    queue::add_with(db, task, insert).await
}

/// Of these deliveries, the ones that have reached us.
pub async fn received(db: impl PgExecutor<'_>, guids: &[&str]) -> Result<Vec<String>> {
    let query = sqlx::query_scalar!(
        "select guid from deliveries where guid = any($1)",
        guids as _
    );
    Ok(query.fetch_all(db).await?)
}

pub struct Waiting {
    pub id: DeliveryId,
    pub event: Vec<u8>,
}

/// Oldest first.
pub async fn waiting(
    db: impl PgExecutor<'_>,
    repo: ForgeRepoId,
    limit: usize,
) -> Result<Vec<Waiting>> {
    let query = sqlx::query_as!(
        Waiting,
        "select id, event from deliveries where github_repo_id = $1 and state = 'waiting'
         order by id limit $2",
        repo.0,
        limit as i64,
    );
    Ok(query.fetch_all(db).await?)
}

pub async fn mark_applied(db: impl PgExecutor<'_>, ids: &[DeliveryId]) -> Result<()> {
    sqlx::query!(
        "update deliveries set state = 'applied', event = '' where id = any($1)",
        ids as _
    )
    .execute(db)
    .await?;
    Ok(())
}

/// Sets a delivery aside, and keeps its event for `restore_set_aside`.
pub async fn set_aside(db: impl PgExecutor<'_>, id: DeliveryId, reason: &str) -> Result<()> {
    sqlx::query!(
        "update deliveries set state = 'set_aside', reason = $2 where id = $1",
        id.0,
        reason
    )
    .execute(db)
    .await?;
    Ok(())
}

/// Queues the deliveries that were set aside again, and returns their repositories.
pub async fn restore_set_aside(db: impl PgExecutor<'_>) -> Result<Vec<ForgeRepoId>> {
    let query = sqlx::query_scalar!(
        r#"with restored as (update deliveries set state = 'waiting', reason = null
                             where state = 'set_aside' returning github_repo_id)
           select distinct github_repo_id as "id: ForgeRepoId" from restored order by 1"#
    );
    Ok(query.fetch_all(db).await?)
}

/// The latest deliveries, after any that were set aside, however old.
pub async fn recent(db: impl PgExecutor<'_>) -> Result<Vec<Delivery>> {
    let query = sqlx::query_as!(
        Delivery,
        r#"select guid as "guid!", label as "label!", received_at as "received_at!", state
           as "state!: _",
                  case when state = 'set_aside' then 'set aside: ' || reason
                       else coalesce(reason, state) end as "outcome!"
           from ((select * from deliveries where state = 'set_aside' order by id desc limit 10)
                 union (select * from deliveries order by id desc limit 100)) shown
           order by state = 'set_aside' desc, id desc"#
    );
    Ok(query.fetch_all(db).await?)
}

/// How long the oldest delivery has been waiting.
pub async fn lag_seconds(db: impl PgExecutor<'_>) -> Result<f64> {
    let query = sqlx::query_scalar!(
        "select extract(epoch from now() - min(received_at))::float8
         from deliveries where state = 'waiting'"
    );
    Ok(query.fetch_one(db).await?.unwrap_or_default())
}
