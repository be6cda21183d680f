//! The forge's rate limits, kept across all replicas.

use super::Quota;
use crate::database::Result;
use matrixlens_core::model::{Account, RepoId};
use sqlx::PgExecutor;
use std::time::Duration;

pub async fn pause(db: impl PgExecutor<'_>, repo: RepoId, wait: Duration) -> Result<()> {
    sqlx::query!(
        "update repos set github_paused_until = now() + make_interval(secs => $2) where id = $1",
        repo.0,
        wait.as_secs_f64()
    )
    .execute(db)
    .await?;
    Ok(())
}

pub async fn quota(db: impl PgExecutor<'_>, account: Account) -> Result<Option<Quota>> {
    let query = sqlx::query_as!(
        Quota,
        "select allowed, remaining, resets_at from github_quotas where account = $1",
        number(account),
    );
    Ok(query.fetch_optional(db).await?)
}

/// Stores the quota, unless another replica has stored a later one.
pub async fn save_quota(db: impl PgExecutor<'_>, account: Account, quota: Quota) -> Result<()> {
    sqlx::query!(
        "insert into github_quotas as known values ($1, $2, $3, $4)
         on conflict (account) do update set allowed = $2, remaining = $3, resets_at = $4
         where ($4, known.remaining) > (known.resets_at, $3)",
        number(account),
        quota.allowed,
        quota.remaining,
        quota.resets_at,
    )
    .execute(db)
    .await?;
    Ok(())
}

/// Books an account's next write, `spacing` after the one before. Returns how long to wait, or
/// `None` if that would exceed `max_wait` or the hour's `allowance` is spent.
pub async fn book_write(
    db: impl PgExecutor<'_>,
    account: Account,
    spacing: Duration,
    max_wait: Duration,
    allowance: i32,
) -> Result<Option<Duration>> {
    let query = sqlx::query_scalar!(
        r#"insert into github_budgets as budget values ($1, now() + make_interval(secs => $2),
           now(), 1)
           on conflict (account) do update set
               next_write_at = greatest(budget.next_write_at, now()) + make_interval(secs => $2),
               writes_this_hour = case when budget.hour_started_at < now() - interval '1 hour'
                   then 1 else budget.writes_this_hour + 1 end,
               hour_started_at = case when budget.hour_started_at < now() - interval '1 hour'
                   then now() else budget.hour_started_at end
           where budget.next_write_at < now() + make_interval(secs => $3)
             and (budget.writes_this_hour < $4
                 or budget.hour_started_at < now() - interval '1 hour')
           returning extract(epoch from next_write_at - now())::float8 - $2 as "wait!""#,
        number(account),
        spacing.as_secs_f64(),
        max_wait.as_secs_f64(),
        allowance,
    );
    Ok(query
        .fetch_optional(db)
        .await?
        .map(|wait| Duration::from_secs_f64(wait.max(0.0))))
}

/// How long until an account's hourly allowance starts again, if it is spent.
pub async fn allowance_returns_in(
    db: impl PgExecutor<'_>,
    account: Account,
    allowance: i32,
) -> Result<Option<Duration>> {
    let query = sqlx::query_scalar!(
        r#"select extract(epoch from hour_started_at + interval '1 hour' - now())::float8 as "wait!"
           from github_budgets where account = $1 and writes_this_hour >= $2"#,
        number(account),
        allowance,
    );
    Ok(query
        .fetch_optional(db)
        .await?
        .and_then(|wait| Duration::try_from_secs_f64(wait).ok()))
}

/// No installation has the id 0.
fn number(account: Account) -> i64 {
    match account {
        Account::Token => 0,
        Account::Installation(id) => id.0,
    }
}
