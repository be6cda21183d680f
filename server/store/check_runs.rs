//! The check run that we last wrote for each run.

use super::{RepoId, Result, RunKey};
use crate::model::{CheckRunId, CommitSha};
use sqlx::PgExecutor;

pub struct WrittenCheck {
    /// `None` if GitHub refused it.
    pub id: Option<CheckRunId>,
    pub attempt: i32,
    pub hash: CheckHash,
}

/// Stands for what a check run shows. Its halves are stored as one number.
#[derive(Clone, Copy, PartialEq)]
pub struct CheckHash {
    pub annotations: i32,
    pub summary: u32,
}

pub async fn last(db: impl PgExecutor<'_>, key: RunKey) -> Result<Option<WrittenCheck>> {
    let query = sqlx::query!(
        r#"select check_id as "id: CheckRunId", check_attempt as "attempt!", check_hash as "hash!"
           from runs where repo_id = $1 and id = $2 and check_attempt is not null"#,
        key.repo.0,
        key.run.0,
    );
    Ok(query.fetch_optional(db).await?.map(|row| WrittenCheck {
        id: row.id,
        attempt: row.attempt,
        hash: CheckHash {
            annotations: (row.hash >> 32) as i32,
            summary: row.hash as u32,
        },
    }))
}

/// `refusal` is why GitHub did not take it.
pub async fn save(
    db: impl PgExecutor<'_>,
    key: RunKey,
    check: &WrittenCheck,
    refusal: Option<&str>,
) -> Result<()> {
    sqlx::query!(
        "with noted as (update repos set check_run_trouble = $6
                        where id = $1 and check_run_trouble is distinct from $6)
         update runs set check_id = $3, check_attempt = $4, check_hash = $5 where repo_id = $1
             and id = $2",
        key.repo.0,
        key.run.0,
        check.id as _,
        check.attempt,
        i64::from(check.hash.annotations) << 32 | i64::from(check.hash.summary),
        refusal,
    )
    .execute(db)
    .await?;
    Ok(())
}

/// The run that one of our check runs is about: by its `external_id`, else by its own id.
pub async fn run_of(
    db: impl PgExecutor<'_>,
    repo: RepoId,
    sha: &CommitSha,
    check: CheckRunId,
    external_id: Option<&str>,
) -> Result<Option<RunKey>> {
    let query = sqlx::query_as!(
        RunKey,
        "select repo_id as repo, id as run from runs where repo_id = $1 and sha = $2 and (check_id = $3 or external_id = $4)
         order by external_id = $4 desc nulls last limit 1",
        repo.0, sha.as_str(), check.0, external_id,
    );
    Ok(query.fetch_optional(db).await?)
}

/// The commit's runs that have one.
pub async fn runs_of_commit(
    db: impl PgExecutor<'_>,
    repo: RepoId,
    sha: &CommitSha,
) -> Result<Vec<RunKey>> {
    let query = sqlx::query_as!(
        RunKey,
        "select distinct on (workflow, event) repo_id as repo, id as run from runs
         where repo_id = $1 and sha = $2 and check_id is not null order by workflow, event, created_at desc",
        repo.0, sha.as_str(),
    );
    Ok(query.fetch_all(db).await?)
}

/// So that the next publishing writes a new one.
pub async fn forget(db: impl PgExecutor<'_>, key: RunKey) -> Result<()> {
    sqlx::query!(
        "update runs set check_attempt = null where repo_id = $1 and id = $2",
        key.repo.0,
        key.run.0
    )
    .execute(db)
    .await?;
    Ok(())
}
