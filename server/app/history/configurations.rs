//! What each configuration's id stands for.

use crate::database::Result;
use matrixlens_core::model::{
    ANALYSIS_VERSION, Configuration, ConfigurationId, Configurations, Digest, RepoId,
};
use sqlx::types::Json;
use sqlx::{PgConnection, PgExecutor};
use std::collections::{BTreeMap, BTreeSet};

pub async fn read(
    db: impl PgExecutor<'_>,
    repo: RepoId,
    ids: BTreeSet<ConfigurationId>,
) -> Result<Configurations> {
    let query = sqlx::query!(
        r#"select id, body as "body: Json<Configuration>" from configurations
           where repo_id = $1 and id = any($2)"#,
        repo.0,
        &ids.into_iter().map(|id| id.0).collect::<Vec<_>>(),
    );
    let rows = query.fetch_all(db).await?;
    Ok(rows
        .into_iter()
        .map(|row| (ConfigurationId(row.id), row.body.0))
        .collect())
}

/// Stores the digest's configurations that are new or that an older analysis described, and returns
/// their number. `describe` takes the index of an outcome.
pub async fn add_new(
    tx: &mut PgConnection,
    repo: RepoId,
    digest: &Digest,
    describe: impl Fn(usize) -> Configuration,
) -> Result<usize> {
    let indexes: BTreeMap<i64, usize> = digest
        .outcomes
        .iter()
        .enumerate()
        .map(|(index, outcome)| (outcome.configuration().0, index))
        .collect();
    let query = sqlx::query_scalar!(
        r#"select wanted as "id!" from unnest($2::bigint[]) wanted
           where not exists (select from configurations where repo_id = $1
               and id = wanted
                and analysis_version >= $3 offset 0)"#,
        repo.0,
        &indexes.keys().copied().collect::<Vec<_>>(),
        ANALYSIS_VERSION,
    );
    let new = query.fetch_all(&mut *tx).await?;
    if new.is_empty() {
        return Ok(0);
    }
    let bodies: Vec<_> = new.iter().map(|id| Json(describe(indexes[id]))).collect();
    sqlx::query!(
        "insert into configurations select $1, *, $4 from unnest($2::bigint[], $3::jsonb[])
        on conflict (repo_id, id) do update set body = excluded.body, analysis_version = $4",
        repo.0,
        &new,
        bodies as _,
        ANALYSIS_VERSION
    )
    .execute(tx)
    .await?;
    Ok(new.len())
}
