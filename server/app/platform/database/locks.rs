//! Advisory locks that last until the transaction ends. Take several in this file's order.

use super::Result;
use matrixlens_core::model::RepoId;
use sqlx::PgConnection;

/// Taken before any other lock by a transaction that may create or rename a repository.
pub async fn names(tx: &mut PgConnection) -> Result<()> {
    lock(tx, "names", RepoId(0)).await
}

/// Waits for all merges into the repository and blocks new ones. Each merge holds a shared lock.
pub async fn merges(tx: &mut PgConnection, repo: RepoId) -> Result<()> {
    // A merge takes its lock as it reads its run. On Citus that is on the repository's worker, so
    // this statement must run there too.
    sqlx::query!(
        "select from repo_states, pg_advisory_xact_lock(hashtext('merges'), $1::bigint::int)
         where repo_id = $1",
        repo.0
    )
    .execute(tx)
    .await?;
    Ok(())
}

/// A repository's digests are saved one by one, since each may change the flakes of others.
pub async fn digests(tx: &mut PgConnection, repo: RepoId) -> Result<()> {
    lock(tx, "digests", repo).await
}

pub async fn rollups(tx: &mut PgConnection, repo: RepoId) -> Result<()> {
    lock(tx, "rollups", repo).await
}

/// Tests are numbered one transaction at a time. A merge takes this while it holds its run's row.
pub async fn tests(tx: &mut PgConnection, repo: RepoId) -> Result<()> {
    lock(tx, "tests", repo).await
}

/// Deriving incidents and correcting them both set their states.
pub async fn incidents(tx: &mut PgConnection, repo: RepoId) -> Result<()> {
    lock(tx, "incidents", repo).await
}

/// Keeps a failure from being marked twice.
pub async fn known_issues(tx: &mut PgConnection, repo: RepoId) -> Result<()> {
    lock(tx, "known issues", repo).await
}

async fn lock(tx: &mut PgConnection, purpose: &str, repo: RepoId) -> Result<()> {
    sqlx::query("select pg_advisory_xact_lock(hashtext($1), $2)")
        .bind(purpose)
        .bind(repo.0 as i32)
        .execute(tx)
        .await?;
    Ok(())
}
