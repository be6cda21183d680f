//! What each configuration's id stands for.

use crate::database::{Result, replan_for_many};
use matrixlens_core::model::text::fingerprint;
use matrixlens_core::model::{
    ANALYSIS_VERSION, Configuration, ConfigurationId, Configurations, RepoId,
};
use matrixlens_core::report::Matrix;
use sqlx::types::Json;
use sqlx::{PgConnection, PgPool};
use std::collections::{BTreeMap, BTreeSet};

/// All the descriptions of a very large run would take tens of megabytes.
const SAVED_AT_ONCE: usize = 2000;

pub async fn read(
    pool: &PgPool,
    repo: RepoId,
    ids: BTreeSet<ConfigurationId>,
) -> Result<Configurations> {
    let mut db = pool.acquire().await?;
    replan_for_many(&mut db, ids.len()).await?;
    let query = sqlx::query!(
        r#"select id, body as "body: Json<Configuration>" from configurations
           where repo_id = $1 and id = any($2)"#,
        repo.0,
        &ids.into_iter().map(|id| id.0).collect::<Vec<_>>(),
    );
    let rows = query.fetch_all(&mut *db).await?;
    Ok(rows
        .into_iter()
        .map(|row| (ConfigurationId(row.id), row.body.0))
        .collect())
}

/// Stores the run's configurations that are new, that an older analysis described, or whose job has
/// a new name. Returns the number of the first two kinds. `describe` takes the index of an outcome.
pub async fn note(
    tx: &mut PgConnection,
    repo: RepoId,
    matrix: &Matrix,
    describe: impl Fn(usize) -> Configuration,
) -> Result<usize> {
    let outcomes = matrix.outcomes().enumerate();
    let indexes: BTreeMap<i64, usize> = outcomes
        .map(|(index, outcome)| (outcome.configuration().0, index))
        .collect();
    replan_for_many(tx, indexes.len()).await?;
    let name_hash = |index: &usize| fingerprint([matrix.jobs[*index].job.name.as_str()]);
    let named_at = matrix.run.created_at.unwrap_or_default();
    let query = sqlx::query!(
        r#"select wanted.id as "id!", known.analysis_version is null or known.analysis_version < $4 as "is_new!"
           from unnest($2::bigint[], $3::bigint[]) wanted (id, name_hash)
           left join lateral (select analysis_version, name_hash, named_at from configurations
                              where repo_id = $1 and id = wanted.id offset 0) known on true
           where known.analysis_version is null or known.analysis_version < $4
               or (known.name_hash <> wanted.name_hash and known.named_at < $5)"#,
        repo.0,
        &indexes.keys().copied().collect::<Vec<_>>(),
        &indexes.values().map(name_hash).collect::<Vec<_>>(),
        ANALYSIS_VERSION,
        named_at,
    );
    let changed = query.fetch_all(&mut *tx).await?;
    for batch in changed.chunks(SAVED_AT_ONCE) {
        let positions = || batch.iter().map(|row| &indexes[&row.id]);
        sqlx::query!(
            "insert into configurations (repo_id, id, body, name_hash, analysis_version, named_at)
             select $1, *, $5, $6 from unnest($2::bigint[], $3::jsonb[], $4::bigint[])
             on conflict (repo_id, id) do update
                 set body = excluded.body, name_hash = excluded.name_hash,
                     analysis_version = excluded.analysis_version, named_at = excluded.named_at",
            repo.0,
            &batch.iter().map(|row| row.id).collect::<Vec<_>>(),
            positions()
                .map(|index| Json(describe(*index)))
                .collect::<Vec<_>>() as _,
            &positions().map(name_hash).collect::<Vec<_>>(),
            ANALYSIS_VERSION,
            named_at,
        )
        .execute(&mut *tx)
        .await?;
    }
    Ok(changed.iter().filter(|row| row.is_new).count())
}
