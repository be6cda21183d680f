//! The forge's workflows, each with the key that history knows it by.

use crate::database::Result;
use matrixlens_core::model::RepoId;
use sqlx::{PgConnection, PgExecutor};

pub struct Workflow {
    pub key: String,
    pub name: String,
}

/// `source` is the forge's id of the workflow, or its path.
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

/// The key of the workflow that has this key or this name, if it has runs.
pub async fn key_of(db: impl PgExecutor<'_>, repo: RepoId, name: &str) -> Result<Option<String>> {
    let query = sqlx::query_scalar!(
        r#"select key as "key!" from (select $2::text as key
               union select key from workflows where repo_id = $1 and name = $2) keys
           where exists (select from runs where repo_id = $1 and workflow = key and not ignored)
           order by key = $2 desc, key limit 1"#,
        repo.0,
        name
    );
    Ok(query.fetch_optional(db).await?)
}

/// The keys of the workflows of which at least so many runs have failed lately.
pub async fn failed_at_least(
    db: impl PgExecutor<'_>,
    repo: RepoId,
    runs: usize,
) -> Result<Vec<String>> {
    let query = sqlx::query_scalar!(
        "select workflow from (select workflow, totals from runs where repo_id = $1 and not ignored
                               order by created_at desc limit 500) recent
         where totals->'failed' > '0' group by workflow having count(*) >= $2",
        repo.0,
        runs as i64,
    );
    Ok(query.fetch_all(db).await?)
}

/// The keys of the workflows that ran lately, with the most jobs on pull requests first.
pub async fn by_pull_jobs(db: impl PgExecutor<'_>, repo: RepoId) -> Result<Vec<String>> {
    let query = sqlx::query_scalar!(
        "select workflow from (select workflow, pr, next_job from runs where repo_id = $1 and not ignored
                               order by created_at desc limit 500) recent
         group by workflow
         order by sum(next_job) filter (where pr is not null) desc nulls last, sum(next_job) desc, workflow
         limit 100",
        repo.0,
    );
    Ok(query.fetch_all(db).await?)
}
