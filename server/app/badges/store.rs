//! The key that shows a private repository's badge. It is meant to be published, so is not hashed.

use crate::database::Result;
use matrixlens_core::model::RepoId;
use sqlx::PgExecutor;

pub async fn key(db: impl PgExecutor<'_>, repo: RepoId) -> Result<Option<String>> {
    let query = sqlx::query_scalar!("select badge_key from repos where id = $1", repo.0);
    Ok(query.fetch_optional(db).await?.flatten())
}

pub async fn renew_key(db: impl PgExecutor<'_>, repo: RepoId) -> Result<String> {
    let key = hex::encode(rand::random::<[u8; 16]>());
    set(db, repo, Some(&key)).await?;
    Ok(key)
}

pub async fn revoke_key(db: impl PgExecutor<'_>, repo: RepoId) -> Result<()> {
    set(db, repo, None).await
}

async fn set(db: impl PgExecutor<'_>, repo: RepoId, key: Option<&str>) -> Result<()> {
    sqlx::query!("update repos set badge_key = $2 where id = $1", repo.0, key)
        .execute(db)
        .await?;
    Ok(())
}
