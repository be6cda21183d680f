//! Each run's flakes.

use crate::database::Result;
use matrixlens_core::model::{
    ConfigurationId, Flake, PastFlake, RepoId, RunKey, Symptom, Time, TimeSpan,
};
use sqlx::types::Json;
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
            "symptom": flake.symptom,
            "tests": flake.tests,
            "wasted_s": flake.wasted_s,
        })
    };
    sqlx::query!(
        "insert into flakes
         select $1, $2, row_number() over (), $3, configuration, symptom, tests, wasted_s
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

/// The period's flakes, newest first. `evidence_for` keeps only the flakes of those configurations,
/// and leaves out forks.
pub async fn during(
    db: impl PgExecutor<'_>,
    repo: RepoId,
    period: TimeSpan,
    evidence_for: Option<&[ConfigurationId]>,
) -> Result<Vec<PastFlake>> {
    let forks = if evidence_for.is_some() {
        Forks::LeftOut
    } else {
        Forks::Included
    };
    read(db, repo, period, evidence_for, forks).await
}

/// The period's flakes, newest first, leaving out forks.
pub async fn of_own_code(
    db: impl PgExecutor<'_>,
    repo: RepoId,
    period: TimeSpan,
) -> Result<Vec<PastFlake>> {
    read(db, repo, period, None, Forks::LeftOut).await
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
    only: Option<&[ConfigurationId]>,
    forks: Forks,
) -> Result<Vec<PastFlake>> {
    let configurations = only.map(|ids| ids.iter().map(|id| id.0).collect::<Vec<_>>());
    let query = sqlx::query!(
        r#"select external_id, flakes.created_at, configuration, symptom
           as "symptom: Json<Symptom>",
                  tests, wasted_s
           from flakes join runs on (runs.repo_id, runs.id) = (flakes.repo_id, run_id)
           where flakes.repo_id = $1 and flakes.created_at between $2 and $3 and not ignored
             and ($4::bigint[] is null or configuration = any($4)) and ($5 or not is_fork)
           order by flakes.created_at desc, run_id desc limit 50000"#,
        repo.0,
        period.start,
        period.end,
        configurations.as_deref(),
        forks == Forks::Included,
    );
    let flakes = query.map(|row| PastFlake {
        run: row.external_id.into(),
        created_at: row.created_at,
        flake: Flake {
            configuration: ConfigurationId(row.configuration),
            symptom: row.symptom.0,
            tests: row.tests,
            wasted_s: row.wasted_s,
        },
    });
    Ok(flakes.fetch_all(db).await?)
}
