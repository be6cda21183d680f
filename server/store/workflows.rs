//! GitHub's workflows, each with the key that history knows it by.

use super::{RepoId, Result};
use sqlx::{PgConnection, PgExecutor};

pub struct Workflow {
    pub key: String,
    pub name: String,
}

/// `source` is GitHub's id of the workflow, or its path.
pub async fn find(db: impl PgExecutor<'_>, repo: RepoId, source: &str) -> Result<Option<Workflow>> {
    let query = sqlx::query_as!(
        Workflow,
        "select key, name from workflows where repo_id = $1 and source = $2",
        repo.0,
        source
    );
    Ok(query.fetch_optional(db).await?)
}

/// Adds the workflow under the first of `keys` that no other has.
pub async fn add(
    db: &mut PgConnection,
    repo: RepoId,
    source: &str,
    name: &str,
    keys: &[String],
) -> Result<Option<Workflow>> {
    for key in keys {
        sqlx::query!(
            "insert into workflows values ($1, $2, $3, $4) on conflict do nothing",
            repo.0,
            source,
            key,
            name
        )
        .execute(&mut *db)
        .await?;
    }
    find(db, repo, source).await
}

pub async fn rename(db: impl PgExecutor<'_>, repo: RepoId, source: &str, name: &str) -> Result<()> {
    sqlx::query!(
        "update workflows set name = $3 where repo_id = $1 and source = $2",
        repo.0,
        source,
        name
    )
    .execute(db)
    .await?;
    Ok(())
}
