//! The App that `/setup` has made, and how far the setting up has come.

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

pub struct Progress {
    pub has_delivery: bool,
    /// The repositories that GitHub sends events for.
    pub repos: i64,
    /// The repositories that we have read over the API.
    pub repos_read: i64,
    /// One of GitHub's refusals for these repositories.
    pub refusal: Option<String>,
    pub has_history: bool,
    pub imports_going: i64,
    pub runs_to_import: i64,
    /// The page of a pull request that has our comment.
    pub commented: Option<String>,
}

pub async fn progress(db: impl PgExecutor<'_>) -> Result<Progress> {
    let query = sqlx::query_as!(
        Progress,
        r#"with ours as (select * from repos where sends_events and not uninstalled)
           select exists (select from deliveries) or exists (select from ours) as "has_delivery!",
               (select count(*) from ours) as "repos!",
               (select count(github_checked_at) from ours) as "repos_read!",
               (select name || ': ' || reason from refusals join ours on id = repo_id
                where subject in ('permissions', 'runs', 'pulls') limit 1) as refusal,
               exists (select from ours join runs on repo_id = ours.id
                       where is_baseline and branch = default_branch) as "has_history!",
               (select count(*) from imports join ours on id = repo_id
                where waiting is distinct from '{}') as "imports_going!",
               (select coalesce(sum(cardinality(waiting)), 0) from imports) as "runs_to_import!",
               (select '/r/' || name || '/pulls/' || number from pulls join repos on id = repo_id
                where comment_id is not null limit 1) as commented"#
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
