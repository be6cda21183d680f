//! The App that `/setup` has made.

use crate::access::SecretHash;
use crate::database::Result;
use matrixlens_core::model::Time;
use sqlx::PgExecutor;

/// The App's secrets, encrypted once with each key.
pub async fn app(db: impl PgExecutor<'_>) -> Result<Option<Vec<Vec<u8>>>> {
    Ok(sqlx::query_scalar!("select sealed from github_app")
        .fetch_optional(db)
        .await?)
}

pub async fn save_app(db: impl PgExecutor<'_>, sealed: &[Vec<u8>]) -> Result<()> {
    sqlx::query!(
        "with used as (delete from setup_states)
         insert into github_app (sealed) values ($1) on conflict (one) do update set sealed = $1",
        sealed
    )
    .execute(db)
    .await?;
    Ok(())
}

/// GitHub allows the flow an hour, which starts only when the button is pressed.
pub async fn add_state(db: impl PgExecutor<'_>, state: &str) -> Result<()> {
    sqlx::query!(
        "with expired as (delete from setup_states where expires_at < now())
         insert into setup_states values ($1, now() + interval '3 hours')",
        SecretHash::of(state).0
    )
    .execute(db)
    .await?;
    Ok(())
}

pub async fn has_state(db: impl PgExecutor<'_>, state: &str) -> Result<bool> {
    let query = sqlx::query_scalar!(
        r#"select exists (select from setup_states where hash = $1 and expires_at > now()) as "found!""#,
        SecretHash::of(state).0
    );
    Ok(query.fetch_one(db).await?)
}

/// How far the App's list of failed deliveries has been read.
pub async fn deliveries_checked_to(db: impl PgExecutor<'_>) -> Result<Time> {
    let query = sqlx::query_scalar!("select checked_to from delivery_checks");
    Ok(query.fetch_one(db).await?)
}

pub async fn mark_deliveries_checked(db: impl PgExecutor<'_>, to: Time) -> Result<()> {
    sqlx::query!("update delivery_checks set checked_to = $1", to)
        .execute(db)
        .await?;
    Ok(())
}
