//! How far each run and repository has been compared with GitHub's record.

use super::{RepoId, Result, RunKey};
use crate::model::Time;
use sqlx::PgExecutor;
use std::time::Duration;

#[derive(Default)]
pub struct SyncState {
    /// Every job of the attempts up to this one has been listed.
    pub synced_attempt: i32,
    pub examined: Vec<String>,
    /// Nothing has been heard of it for `quiet`.
    pub is_quiet: bool,
}

pub async fn sync_state(db: impl PgExecutor<'_>, key: RunKey, quiet: Duration) -> Result<SyncState> {
    let query = sqlx::query_as!(
        SyncState,
        r#"select synced_attempt, examined, changed_at < now() - make_interval(secs => $3) as "is_quiet!"
           from runs where repo_id = $1 and id = $2"#,
        key.repo.0,
        key.run,
        quiet.as_secs_f64(),
    );
    Ok(query.fetch_optional(db).await?.unwrap_or_default())
}

pub async fn mark_synced(db: impl PgExecutor<'_>, key: RunKey, attempt: i32) -> Result<()> {
    sqlx::query!(
        "update runs set synced_attempt = greatest(synced_attempt, $3), synced_at = now() where repo_id = $1 and id = $2",
        key.repo.0,
        key.run,
        attempt,
    )
    .execute(db)
    .await?;
    Ok(())
}

pub async fn mark_examined(db: impl PgExecutor<'_>, key: RunKey, items: &[String]) -> Result<()> {
    sqlx::query!(
        "update runs set examined = examined || $3 where repo_id = $1 and id = $2",
        key.repo.0,
        key.run,
        items
    )
    .execute(db)
    .await?;
    Ok(())
}

/// GitHub's runs that are unfinished or unlisted and have gone quiet. The longer the silence, the rarer we ask.
pub async fn quiet_runs(db: impl PgExecutor<'_>, repos: &[i64], quiet: Duration) -> Result<Vec<RunKey>> {
    let query = sqlx::query!(
        "select repo_id, id from runs where origin <> 0 and (not finished or synced_attempt < attempt)
           and changed_at between now() - interval '36 days' and now() - make_interval(secs => $1)
           and (synced_at is null or now() - synced_at > greatest(make_interval(secs => $1), (now() - changed_at) / 4))
           and repo_id = any($2) order by changed_at desc limit 200",
        quiet.as_secs_f64(),
        repos,
    );
    Ok(query.map(|row| RunKey { repo: RepoId(row.repo_id), run: row.id }).fetch_all(db).await?)
}

/// Of these repositories, those that send us events and whose runs were last listed before `time`.
/// One that only ever got uploads has chosen what we see of it.
pub async fn with_github_runs(db: impl PgExecutor<'_>, repos: &[i64], time: Time) -> Result<Vec<RepoId>> {
    let query = sqlx::query_scalar!(
        "select id from repos where id = any($1) and sends_events and caught_up_to <= $2",
        repos,
        time
    );
    Ok(query.fetch_all(db).await?.into_iter().map(RepoId).collect())
}

/// Of these runs, the ones that we have: each one's id, attempt, and whether that attempt is fully listed.
pub async fn known_runs(db: impl PgExecutor<'_>, repo: RepoId, ids: &[String]) -> Result<Vec<(String, i32, bool)>> {
    let query = sqlx::query!(
        r#"select external_id, attempt, synced_attempt >= attempt as "synced!" from runs where repo_id = $1 and external_id = any($2)"#,
        repo.0,
        ids
    );
    Ok(query.map(|row| (row.external_id, row.attempt, row.synced)).fetch_all(db).await?)
}

pub async fn mark_caught_up(db: impl PgExecutor<'_>, repo: RepoId, to: Time) -> Result<()> {
    sqlx::query!("update repos set caught_up_to = $2 where id = $1", repo.0, to).execute(db).await?;
    Ok(())
}
