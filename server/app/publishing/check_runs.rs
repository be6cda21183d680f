//! The check run that we last wrote for each workflow of a commit.

use crate::database::Result;
use matrixlens_core::model::{CheckRunId, CommitSha, RepoId, RunKey, RunNumber};
use sqlx::{PgExecutor, PgPool};
use std::time::Duration;

#[derive(Clone, Default)]
pub struct WrittenCheck {
    pub workflow: String,
    /// The newest run that the check covers, and that run's attempt.
    pub run: RunNumber,
    pub attempt: i32,
    /// `None` if the forge refused the check.
    pub id: Option<CheckRunId>,
    pub hash: CheckHash,
    pub is_completed: bool,
    /// We asked for a new check and got no answer. `id` is still that of the previous check.
    pub is_creating: bool,
    /// How many writes to the check any replica has begun.
    pub writes: i64,
}

/// A hash of what a check shows. Both halves are stored as one number.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct CheckHash {
    pub annotations: i32,
    /// 0 if we don't know what the check shows.
    pub summary: u32,
}

impl CheckHash {
    fn stored(self) -> i64 {
        i64::from(self.annotations) << 32 | i64::from(self.summary)
    }
}

pub async fn of_commit(
    db: impl PgExecutor<'_>,
    repo: RepoId,
    sha: &CommitSha,
) -> Result<Vec<WrittenCheck>> {
    let query = sqlx::query!(
        r#"select workflow, run_id as "run: RunNumber", attempt, github_id as "id: CheckRunId", hash,
                  is_completed, is_creating, writes
           from check_runs where repo_id = $1 and sha = $2"#,
        repo.0,
        sha.as_str(),
    );
    let checks = query.map(|row| WrittenCheck {
        workflow: row.workflow,
        run: row.run,
        attempt: row.attempt,
        id: row.id,
        hash: CheckHash {
            annotations: (row.hash >> 32) as i32,
            summary: row.hash as u32,
        },
        is_completed: row.is_completed,
        is_creating: row.is_creating,
        writes: row.writes,
    });
    Ok(checks.fetch_all(db).await?)
}

/// Records a write before it is made, and takes a lease on it. Returns false if another replica has
/// begun a write since `check` was read, or is in the middle of one.
pub async fn begin_write(
    pool: &PgPool,
    repo: RepoId,
    sha: &CommitSha,
    check: &WrittenCheck,
    lease: Duration,
) -> Result<bool> {
    // Citus takes `now()` in no condition of an upsert.
    let now = sqlx::query_scalar!(r#"select now() as "now!""#)
        .fetch_one(pool)
        .await?;
    let query = sqlx::query!(
        "insert into check_runs as stored
         values ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10::bigint + 1, $11)
         on conflict (repo_id, sha, workflow) do update
         set run_id = $4, attempt = $5, github_id = $6, hash = $7, is_completed = $8, is_creating = $9,
             writes = excluded.writes, writing_until = excluded.writing_until
         where stored.writes = $10 and coalesce(stored.writing_until < $12, true)",
        repo.0,
        sha.as_str(),
        check.workflow,
        check.run.0,
        check.attempt,
        check.id as _,
        check.hash.stored(),
        check.is_completed,
        check.is_creating,
        check.writes,
        now + lease,
        now,
    );
    Ok(query.execute(pool).await?.rows_affected() > 0)
}

/// Records what came of the write that `begin_write` allowed.
pub async fn end_write(
    db: impl PgExecutor<'_>,
    repo: RepoId,
    sha: &CommitSha,
    check: &WrittenCheck,
) -> Result<()> {
    sqlx::query!(
        "update check_runs set github_id = $4, hash = $5, is_creating = $6, writing_until = null
         where repo_id = $1 and sha = $2 and workflow = $3 and writes = $7::bigint + 1",
        repo.0,
        sha.as_str(),
        check.workflow,
        check.id as _,
        check.hash.stored(),
        check.is_creating,
        check.writes,
    )
    .execute(db)
    .await?;
    Ok(())
}

/// Records why the forge refused the repository's latest check, or clears the record.
pub async fn note_refusal(
    db: impl PgExecutor<'_>,
    repo: RepoId,
    refusal: Option<&str>,
) -> Result<()> {
    sqlx::query!(
        "update repos set check_run_trouble = $2 where id = $1 and check_run_trouble is distinct from $2",
        repo.0,
        refusal,
    )
    .execute(db)
    .await?;
    Ok(())
}

/// Finds the run of one of our checks, by the check's `external_id` or else by its id.
pub async fn run_of(
    db: impl PgExecutor<'_>,
    repo: RepoId,
    sha: &CommitSha,
    check: CheckRunId,
    external_id: Option<&str>,
) -> Result<Option<RunKey>> {
    let query = sqlx::query_as!(
        RunKey,
        "select repo_id as repo, id as run from runs
         where repo_id = $1 and sha = $2 and (external_id = $4 or id in (
             select run_id from check_runs where repo_id = $1 and sha = $2 and github_id = $3))
         order by external_id = $4 desc nulls last limit 1",
        repo.0,
        sha.as_str(),
        check.0,
        external_id,
    );
    Ok(query.fetch_optional(db).await?)
}

/// The latest run of each event, for each of the commit's workflows that has a check.
pub async fn runs_of_commit(
    db: impl PgExecutor<'_>,
    repo: RepoId,
    sha: &CommitSha,
) -> Result<Vec<RunKey>> {
    let query = sqlx::query_as!(
        RunKey,
        "select distinct on (workflow, event) repo_id as repo, id as run from runs
         where repo_id = $1 and sha = $2 and workflow in (
             select workflow from check_runs where repo_id = $1 and sha = $2 and github_id is not null)
         order by workflow, event, created_at desc",
        repo.0,
        sha.as_str(),
    );
    Ok(query.fetch_all(db).await?)
}

/// Forgets the check of the run's workflow, so that the next publishing writes a new one.
pub async fn forget(db: impl PgExecutor<'_>, key: RunKey) -> Result<()> {
    sqlx::query!(
        "delete from check_runs where repo_id = $1
             and (sha, workflow) = (select sha, workflow from runs where repo_id = $1 and id = $2)",
        key.repo.0,
        key.run.0
    )
    .execute(db)
    .await?;
    Ok(())
}
