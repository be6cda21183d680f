//! What we remember of our dealings with GitHub: pull requests and their comments, reconciled runs, and the budget.

use super::{RepoId, Result, RunKey};
use crate::model::Time;
use serde::{Deserialize, Serialize};
use sqlx::PgExecutor;
use std::time::Duration;

pub struct PullHead<'a> {
    pub number: i32,
    pub repo_id: Option<i64>,
    pub branch: &'a str,
    pub sha: &'a str,
    pub base_branch: &'a str,
}

/// `is_current` is for the REST API's word. An event may be late, so it never reorders the heads.
pub async fn note_pull(db: impl PgExecutor<'_>, repo: RepoId, head: PullHead<'_>, is_current: bool) -> Result<()> {
    sqlx::query!(
        "insert into pulls (repo_id, number, head_repo_id, head_branch, base_branch, heads) values ($1, $2, $3, $4, $5, array[$6])
         on conflict (repo_id, number) do update set head_repo_id = coalesce($3, pulls.head_repo_id), head_branch = $4, base_branch = $5,
             heads = case when $7 or $6 <> all(pulls.heads) then array_remove(pulls.heads, $6) || $6::text else pulls.heads end",
        repo.0,
        head.number,
        head.repo_id,
        head.branch,
        head.base_branch,
        head.sha,
        is_current,
    )
    .execute(db)
    .await?;
    Ok(())
}

/// The newest pull request that has had this commit as the head of this branch, with its base branch.
pub async fn pull_with_head(
    db: impl PgExecutor<'_>,
    repo: RepoId,
    head: (i64, &str, &str),
) -> Result<Option<(i32, Option<String>)>> {
    let query = sqlx::query!(
        "select number, base_branch from pulls
         where repo_id = $1 and head_repo_id = $2 and head_branch = $3 and $4 = any(heads) order by number desc limit 1",
        repo.0,
        head.0,
        head.1,
        head.2,
    );
    Ok(query.fetch_optional(db).await?.map(|row| (row.number, row.base_branch)))
}

#[derive(Clone, Default)]
pub struct PullState {
    pub heads: Vec<String>,
    pub comment_id: Option<i64>,
    pub comment_sha: Option<String>,
    pub comment_hash: Option<i64>,
    pub finished_hash: Option<i64>,
    pub written_at: Option<Time>,
    pub trouble: Option<String>,
}

pub async fn pull(db: impl PgExecutor<'_>, repo: RepoId, number: i32) -> Result<PullState> {
    let query = sqlx::query_as!(
        PullState,
        "select heads, comment_id, comment_sha, comment_hash, finished_hash, written_at, trouble
         from pulls where repo_id = $1 and number = $2",
        repo.0,
        number,
    );
    Ok(query.fetch_optional(db).await?.unwrap_or_default())
}

/// Stores all of `state` but the heads.
pub async fn save_comment(db: impl PgExecutor<'_>, repo: RepoId, number: i32, state: &PullState) -> Result<()> {
    sqlx::query!(
        "insert into pulls (repo_id, number, comment_id, comment_sha, comment_hash, finished_hash, written_at, trouble, trouble_at)
         values ($1, $2, $3, $4, $5, $6, $7, $8, now())
         on conflict (repo_id, number) do update set comment_id = $3, comment_sha = $4, comment_hash = $5,
             finished_hash = $6, written_at = $7, trouble = $8, trouble_at = now()",
        repo.0,
        number,
        state.comment_id,
        state.comment_sha,
        state.comment_hash,
        state.finished_hash,
        state.written_at,
        state.trouble,
    )
    .execute(db)
    .await?;
    Ok(())
}

/// Makes the next publishing count as news, so that it checks on the comment at once.
pub async fn look_again(db: impl PgExecutor<'_>, repo: RepoId, number: i32) -> Result<()> {
    sqlx::query!("update pulls set finished_hash = null where repo_id = $1 and number = $2", repo.0, number)
        .execute(db)
        .await?;
    Ok(())
}

/// Why a pull request has no comment or check run, or a repository not the config that it should have.
#[derive(Debug, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Trouble {
    pub repo: String,
    pub pr: Option<i32>,
    pub reason: String,
}

pub async fn troubles(db: impl PgExecutor<'_>) -> Result<Vec<Trouble>> {
    let query = sqlx::query_as!(
        Trouble,
        r#"(select name as "repo!", number as pr, trouble as "reason!" from pulls join repos on repos.id = repo_id
            where trouble is not null order by trouble_at desc limit 100)
           union all select name, null, 'its config has an error: ' || github_config_error from repos where github_config_error is not null
           union all select name, null, 'no check run: ' || check_run_trouble from repos where check_run_trouble is not null
           union all select name, null, 'the App is not installed for it' from repos where uninstalled
           union all select name, null, 'GitHub''s rate limit pauses it until ' || date_trunc('second', github_paused_until)
                     from repos where github_paused_until > now()"#
    );
    Ok(query.fetch_all(db).await?)
}

#[derive(Clone)]
pub struct PullRun {
    pub run: i64,
    pub workflow: String,
    pub event: Option<String>,
    pub sha: Option<String>,
    pub created_at: Time,
    pub attempt: i32,
    pub finished: bool,
    pub has_failures: bool,
    pub wants_comment: bool,
    /// It has only just ended on GitHub, and we are about to fetch its full list of jobs.
    pub awaits_sync: bool,
    pub check_id: Option<i64>,
    pub check_attempt: Option<i32>,
    pub check_hash: Option<i64>,
}

/// Newest first.
pub async fn pull_runs(db: impl PgExecutor<'_>, repo: RepoId, pr: i32) -> Result<Vec<PullRun>> {
    let query = sqlx::query_as!(
        PullRun,
        r#"select id as run, workflow, event, sha, created_at, attempt, finished, wants_comment, check_id, check_attempt, check_hash,
                  coalesce((totals->>'failed')::bigint > 0, false) as "has_failures!",
                  origin = 2 and finished and synced_attempt < attempt and changed_at > now() - interval '3 seconds' as "awaits_sync!"
           from runs where repo_id = $1 and pr = $2 order by created_at desc, id desc limit 1000"#,
        repo.0,
        pr,
    );
    Ok(query.fetch_all(db).await?)
}

/// `written` is the check run's id, or why GitHub refused it.
pub async fn save_check(
    db: impl PgExecutor<'_>,
    key: RunKey,
    written: Result<i64, String>,
    attempt: i32,
    hash: i64,
) -> Result<()> {
    sqlx::query!(
        "with noted as (update repos set check_run_trouble = $6 where id = $1 and check_run_trouble is distinct from $6)
         update runs set check_id = $3, check_attempt = $4, check_hash = $5 where repo_id = $1 and id = $2",
        key.repo.0,
        key.run,
        written.as_ref().ok(),
        attempt,
        hash,
        written.as_ref().err(),
    )
    .execute(db)
    .await?;
    Ok(())
}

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

/// Books an account's next write, `spacing` after the one before. Gives how long to wait for it, or nothing if
/// the turn is more than `patience` away or the hour's `allowance` is spent.
pub async fn book_write(
    db: impl PgExecutor<'_>,
    account: i64,
    spacing: Duration,
    patience: Duration,
    allowance: i32,
) -> Result<Option<Duration>> {
    let query = sqlx::query_scalar!(
        r#"insert into github_budgets as budget values ($1, now() + make_interval(secs => $2), now(), 1)
           on conflict (account) do update set
               next_write_at = greatest(budget.next_write_at, now()) + make_interval(secs => $2),
               writes_this_hour = case when budget.hour_started_at < now() - interval '1 hour' then 1 else budget.writes_this_hour + 1 end,
               hour_started_at = case when budget.hour_started_at < now() - interval '1 hour' then now() else budget.hour_started_at end
           where budget.next_write_at < now() + make_interval(secs => $3)
             and (budget.writes_this_hour < $4 or budget.hour_started_at < now() - interval '1 hour')
           returning extract(epoch from next_write_at - now())::float8 - $2 as "wait!""#,
        account,
        spacing.as_secs_f64(),
        patience.as_secs_f64(),
        allowance,
    );
    Ok(query.fetch_optional(db).await?.map(|wait| Duration::from_secs_f64(wait.max(0.0))))
}

/// How long until an account's hourly allowance starts again, if it is spent.
pub async fn allowance_returns_in(db: impl PgExecutor<'_>, account: i64, allowance: i32) -> Result<Option<Duration>> {
    let query = sqlx::query_scalar!(
        r#"select extract(epoch from hour_started_at + interval '1 hour' - now())::float8 as "wait!"
           from github_budgets where account = $1 and writes_this_hour >= $2"#,
        account,
        allowance,
    );
    Ok(query.fetch_optional(db).await?.and_then(|wait| Duration::try_from_secs_f64(wait).ok()))
}
