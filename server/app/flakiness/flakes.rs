//! Each run's flakes.

use crate::database::Result;
use matrixlens_core::model::failures::signature::Signature;
use matrixlens_core::model::{
    ConfigurationId, Digest, Flake, PastFlake, RepoId, RunKey, Time, TimeSpan,
};
use sqlx::{PgConnection, PgExecutor};

pub async fn replace(
    tx: &mut PgConnection,
    key: RunKey,
    created_at: Time,
    flakes: &[Flake],
) -> Result<()> {
    sqlx::query!(
        "delete from flakes where repo_id = $1 and run_id = $2",
        key.repo.0,
        key.run.0
    )
    .execute(&mut *tx)
    .await?;
    if flakes.is_empty() {
        return Ok(());
    }
    let row = |flake: &Flake| {
        serde_json::json!({
            "configuration": flake.configuration.0,
            "errors": flake.errors,
            "tests": flake.tests,
            "wasted_s": flake.wasted_s,
        })
    };
    sqlx::query!(
        "insert into flakes (repo_id, run_id, number, created_at, configuration, errors, tests, wasted_s)
         select $1, $2, row_number() over (), $3, configuration, errors, tests, wasted_s
         from jsonb_populate_recordset(null::flakes, $4)",
        key.repo.0,
        key.run.0,
        created_at,
        flakes.iter().map(row).collect::<serde_json::Value>(),
    )
    .execute(tx)
    .await?;
    Ok(())
}

/// The period's flakes, newest first.
pub async fn during(
    db: impl PgExecutor<'_>,
    repo: RepoId,
    period: TimeSpan,
) -> Result<Vec<PastFlake>> {
    read(db, repo, period, None, Forks::Included).await
}

/// The period's flakes, newest first, leaving out forks. With a run, they are only those of its
/// failed jobs and of its errors and tests.
pub async fn of_own_code(
    db: impl PgExecutor<'_>,
    repo: RepoId,
    period: TimeSpan,
    evidence_for: Option<&Digest>,
) -> Result<Vec<PastFlake>> {
    read(db, repo, period, evidence_for, Forks::LeftOut).await
}

#[derive(PartialEq)]
enum Forks {
    Included,
    LeftOut,
}

async fn read(
    db: impl PgExecutor<'_>,
    repo: RepoId,
    period: TimeSpan,
    only: Option<&Digest>,
    forks: Forks,
) -> Result<Vec<PastFlake>> {
    let outcomes = only.iter().flat_map(|digest| &digest.outcomes);
    let broken = outcomes.filter(|outcome| outcome.broke().is_some());
    let configurations: Vec<i64> = broken.map(|one| one.configuration().0).collect();
    let signatures = only.map(|digest| {
        digest
            .signatures()
            .iter()
            .map(|one| one.0)
            .collect::<Vec<_>>()
    });
    let query = sqlx::query!(
        r#"select external_id, flakes.created_at, configuration, errors, tests, wasted_s
           from flakes join runs on (runs.repo_id, runs.id) = (flakes.repo_id, run_id)
           where flakes.repo_id = $1 and flakes.created_at between $2 and $3 and not ignored
             and ($6::bigint[] is null or configuration = any($4) or (errors || tests) && $6)
             and ($5 or not is_fork)
           order by flakes.created_at desc, run_id desc limit 50000"#,
        repo.0,
        period.start,
        period.end,
        &configurations,
        forks == Forks::Included,
        signatures.as_deref(),
    );
    let flakes = query.map(|row| PastFlake {
        run: row.external_id.into(),
        created_at: row.created_at,
        flake: Flake {
            configuration: ConfigurationId(row.configuration),
            errors: row.errors.into_iter().map(Signature).collect(),
            tests: row.tests.into_iter().map(Signature).collect(),
            wasted_s: row.wasted_s,
        },
    });
    Ok(flakes.fetch_all(db).await?)
}
