//! What we know of our comment on each pull request, and whose turn it is to write it.

use crate::database::{Error, Result};
use matrixlens_core::model::{CommentId, CommitSha, PullNumber, RepoId, Time};
use sqlx::PgExecutor;
use std::time::Duration;

#[derive(Clone, Default)]
pub struct CommentState {
    pub comment_id: Option<CommentId>,
    pub comment_sha: Option<CommitSha>,
    pub comment_hash: Option<i64>,
    /// A hash of the runs that had finished when the comment was written.
    pub finished_hash: Option<i64>,
    /// A hash of the verdicts that were last published, if a job had failed.
    pub verdicts_hash: Option<i64>,
    pub written_at: Option<Time>,
    /// Why there is no comment.
    pub trouble: Option<String>,
    /// How many writes to the comment any replica has begun.
    pub writes: i64,
}

pub async fn state(
    db: impl PgExecutor<'_>,
    repo: RepoId,
    number: PullNumber,
) -> Result<CommentState> {
    let query = sqlx::query_as!(
        CommentState,
        r#"select comment_id as "comment_id: _", comment_sha as "comment_sha: _", comment_hash,
                  finished_hash, written_at, trouble, writes, verdicts_hash
           from pulls where repo_id = $1 and number = $2"#,
        repo.0,
        number.0,
    );
    Ok(query.fetch_optional(db).await?.unwrap_or_default())
}

/// Saves the state, unless another replica has written since it was read.
pub async fn save(
    db: impl PgExecutor<'_>,
    repo: RepoId,
    number: PullNumber,
    state: &CommentState,
) -> Result<()> {
    sqlx::query!(
        "insert into pulls (repo_id, number, comment_id, comment_sha, comment_hash, finished_hash,
                            written_at, trouble, trouble_at, verdicts_hash)
        values ($1, $2, $3, $4, $5, $6, $7, $8, now(), $10)
         on conflict (repo_id, number) do update
            set comment_id = $3, comment_sha = $4, comment_hash = $5, finished_hash = $6,
                written_at = $7, trouble = $8, trouble_at = excluded.trouble_at, verdicts_hash = $10
         where pulls.writes = $9",
        repo.0,
        number.0,
        state.comment_id as _,
        state.comment_sha.as_deref(),
        state.comment_hash,
        state.finished_hash,
        state.written_at,
        state.trouble,
        state.writes,
        state.verdicts_hash,
    )
    .execute(db)
    .await?;
    Ok(())
}

/// Takes a lease on the comment. Returns false if another replica has written or is writing.
pub async fn begin_write(
    db: impl PgExecutor<'_>,
    repo: RepoId,
    number: PullNumber,
    writes: i64,
    lease: Duration,
) -> Result<bool> {
    let query = sqlx::query!(
        "update pulls set writes = writes + 1, writing_until = now() + make_interval(secs => $4)
         where repo_id = $1 and number = $2 and writes = $3
           and (writing_until is null or writing_until < now())",
        repo.0,
        number.0,
        writes,
        lease.as_secs_f64(),
    );
    Ok(query.execute(db).await?.rows_affected() > 0)
}

/// Ends the lease. If another write came in between, forgets the comment's id and returns false.
pub async fn end_write(
    db: impl PgExecutor<'_>,
    repo: RepoId,
    number: PullNumber,
    writes: i64,
) -> Result<bool> {
    let query = sqlx::query_scalar!(
        r#"update pulls set writing_until = case when writes = $3 then null else writing_until end,
                            comment_id = case when writes = $3 then comment_id end
           where repo_id = $1 and number = $2 returning writes = $3 as "is_latest!""#,
        repo.0,
        number.0,
        writes,
    );
    query.fetch_optional(db).await?.ok_or(Error::Gone)
}

/// Makes the next publishing act as if a run had just ended.
pub async fn mark_as_due(db: impl PgExecutor<'_>, repo: RepoId, number: PullNumber) -> Result<()> {
    sqlx::query!(
        "update pulls set finished_hash = null where repo_id = $1 and number = $2",
        repo.0,
        number.0
    )
    .execute(db)
    .await?;
    Ok(())
}
