//! What maintainers have marked as known.

use crate::database::Result;
use matrixlens_core::model::{KnownIssue, KnownIssueId, RepoId};
use sqlx::PgExecutor;

/// All known issues, newest first, including those that have ended.
pub async fn all(db: impl PgExecutor<'_>, repo: RepoId) -> Result<Vec<KnownIssue>> {
    let query = sqlx::query_as!(
        KnownIssue,
        "select id, text, jobs, issue, until, created_by, created_at from known_issues
         where repo_id = $1 order by id desc",
        repo.0,
    );
    Ok(query.fetch_all(db).await?)
}

/// Stores a known issue, and returns it with its new id.
pub async fn add(db: impl PgExecutor<'_>, repo: RepoId, new: &KnownIssue) -> Result<KnownIssue> {
    let query = sqlx::query_as!(
        KnownIssue,
        "insert into known_issues (repo_id, text, jobs, issue, until, created_by) values ($1, $2, $3, $4, $5, $6)
         returning id, text, jobs, issue, until, created_by, created_at",
        repo.0, new.text, new.jobs, new.issue, new.until, new.created_by,
    );
    Ok(query.fetch_one(db).await?)
}

pub async fn delete(db: impl PgExecutor<'_>, repo: RepoId, id: KnownIssueId) -> Result<bool> {
    let query = sqlx::query!(
        "delete from known_issues where repo_id = $1 and id = $2",
        repo.0,
        id.0
    );
    Ok(query.execute(db).await?.rows_affected() > 0)
}
