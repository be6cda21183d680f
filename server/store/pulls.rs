//! Pull requests: their heads, their runs, and the comment and check runs that we wrote.

use super::{RepoId, Result, RunKey};
use crate::model::Time;
use sqlx::PgExecutor;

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
