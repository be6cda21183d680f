//! How far the import of each repository's recent runs has come.

use crate::database::Result;
use matrixlens_core::model::{ForgeRunId, RepoId};
use sqlx::PgExecutor;

pub struct Import {
    /// The runs still to import, in order. `None` until the forge has listed them.
    pub waiting: Option<Vec<ForgeRunId>>,
    pub total: i32,
    /// The forge does not let us read runs, so the import waits.
    pub is_refused: bool,
}

impl Import {
    pub fn is_finished(&self) -> bool {
        self.waiting.as_ref().is_some_and(Vec::is_empty)
    }

    pub fn done(&self) -> usize {
        (self.total as usize).saturating_sub(self.waiting.as_ref().map_or(0, Vec::len))
    }
}

pub async fn get(db: impl PgExecutor<'_>, repo: RepoId) -> Result<Option<Import>> {
    let query = sqlx::query_as!(
        Import,
        r#"select waiting as "waiting: _", total,
               exists (select from refusals where repo_id = $1 and subject = 'runs') as "is_refused!"
           from imports where repo_id = $1"#,
        repo.0
    );
    Ok(query.fetch_optional(db).await?)
}

/// Starts an import unless the repository has had one. Returns whether there is work to do.
pub async fn begin(db: impl PgExecutor<'_>, repo: RepoId) -> Result<bool> {
    let query = sqlx::query_scalar!(
        r#"insert into imports (repo_id) values ($1)
           on conflict (repo_id) do update set total = imports.total
           returning waiting is distinct from '{}' as "is_going!""#,
        repo.0
    );
    Ok(query.fetch_one(db).await?)
}

pub async fn forget(db: impl PgExecutor<'_>, repo: RepoId) -> Result<()> {
    sqlx::query!("delete from imports where repo_id = $1", repo.0)
        .execute(db)
        .await?;
    Ok(())
}

pub async fn set_waiting(db: impl PgExecutor<'_>, repo: RepoId, runs: &[ForgeRunId]) -> Result<()> {
    sqlx::query!(
        "update imports set waiting = $2, total = cardinality($2::bigint[]) where repo_id = $1",
        repo.0,
        runs as _
    )
    .execute(db)
    .await?;
    Ok(())
}

pub async fn mark_done(db: impl PgExecutor<'_>, repo: RepoId, run: ForgeRunId) -> Result<()> {
    sqlx::query!(
        "update imports set waiting = array_remove(waiting, $2) where repo_id = $1",
        repo.0,
        run.0
    )
    .execute(db)
    .await?;
    Ok(())
}
