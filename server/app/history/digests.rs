//! Writing digests, and which runs need a new one.

use super::packed;
use crate::database::{Error, Result, locks};
use chrono::NaiveDate;
use matrixlens_core::model::{
    ANALYSIS_VERSION, Digest, MachineId, RepoId, RunKey, RunNumber, Time, Totals,
};
use sqlx::types::Json;
use sqlx::{PgConnection, PgExecutor};

/// The stale runs, newest first. `for_run` keeps only other runs that have ended or are baselines.
pub async fn stale(
    db: impl PgExecutor<'_>,
    repo: RepoId,
    for_run: Option<RunKey>,
    limit: usize,
) -> Result<Vec<RunKey>> {
    let query = sqlx::query_scalar!(
        r#"select id as "id: RunNumber" from runs
           where repo_id = $1 and stale and ($2::bigint is null or (id <> $2 and (finished
               or is_baseline)))
           order by created_at desc limit $3"#,
        repo.0,
        for_run.map(|key| key.run.0),
        limit as i64,
    );
    Ok(query
        .fetch_all(db)
        .await?
        .into_iter()
        .map(|run| RunKey { repo, run })
        .collect())
}

/// Runs that an older analysis has digested, newest first.
pub async fn outdated(
    db: impl PgExecutor<'_>,
    repos: &[RepoId],
    limit: usize,
) -> Result<Vec<RunKey>> {
    let query = sqlx::query_as!(
        RunKey,
        "select repo_id as repo, id as run from runs where analysis_version < $1 and not stale
           and repo_id = any($3)
         order by analysis_version desc, created_at desc limit $2",
        ANALYSIS_VERSION,
        limit as i64,
        repos as _,
    );
    Ok(query.fetch_all(db).await?)
}

pub async fn is_stale_or_outdated(db: impl PgExecutor<'_>, key: RunKey) -> Result<bool> {
    let query = sqlx::query_scalar!(
        "select stale or analysis_version < $3 from runs where repo_id = $1 and id = $2",
        key.repo.0,
        key.run.0,
        ANALYSIS_VERSION,
    );
    Ok(query
        .fetch_optional(db)
        .await?
        .flatten()
        .unwrap_or_default())
}

/// Changes whenever one of the repository's digests is saved or deleted.
pub async fn version(db: impl PgExecutor<'_>, repo: RepoId) -> Result<i64> {
    let query = sqlx::query_scalar!(
        "select digests_version from repo_states where repo_id = $1",
        repo.0
    );
    query.fetch_optional(db).await?.ok_or(Error::Gone)
}

pub async fn raise_version(db: impl PgExecutor<'_>, repo: RepoId) -> Result<()> {
    sqlx::query!(
        "update repo_states set digests_version = digests_version + 1 where repo_id = $1",
        repo.0
    )
    .execute(db)
    .await?;
    Ok(())
}

/// Repositories with runs whose digest no task has brought up to date.
pub async fn overdue_repos(db: impl PgExecutor<'_>, repos: &[RepoId]) -> Result<Vec<RepoId>> {
    let query = sqlx::query_scalar!(
        r#"select distinct repo_id as "id: RepoId" from runs
           where stale and changed_at < now() - interval '1 minute' and repo_id = any($1)"#,
        repos as _
    );
    Ok(query.fetch_all(db).await?)
}

/// Marks one run of a repository as stale, or all of its runs.
pub async fn mark_stale(
    db: impl PgExecutor<'_>,
    repo: RepoId,
    only: Option<RunNumber>,
) -> Result<()> {
    sqlx::query!(
        "update runs set version = version + 1, stale = true
         where repo_id = $1 and ($2::bigint is null or id = $2)",
        repo.0,
        only as _,
    )
    .execute(db)
    .await?;
    Ok(())
}

/// The state of a run before its new digest is saved.
pub struct Before {
    /// The day whose roll-up includes the run.
    pub digested_day: Option<NaiveDate>,
    /// The run itself has changed, as opposed to being imported or analysed again.
    pub has_news: bool,
    pub branch: Option<String>,
}

/// Takes the repository's digest lock. Returns `None` if this version is already digested.
pub async fn begin_saving(
    tx: &mut PgConnection,
    key: RunKey,
    version: i64,
) -> Result<Option<Before>> {
    locks::digests(tx, key.repo).await?;
    let query = sqlx::query_as!(
        Before,
        r#"select digested_day, wants_comment and changed_version > digested_version
           as "has_news!",
               branch
           from runs where repo_id = $1 and id = $2
            and (digested_version < $3 or (digested_version = $3 and analysis_version < $4))"#,
        key.repo.0,
        key.run.0,
        version,
        ANALYSIS_VERSION,
    );
    Ok(query.fetch_optional(tx).await?)
}

pub async fn save(tx: &mut PgConnection, key: RunKey, digest: &Digest) -> Result<()> {
    sqlx::query!(
        "insert into digests values ($1, $2, $3)
         on conflict (repo_id, run_id) do update set body = excluded.body",
        key.repo.0,
        key.run.0,
        packed::pack(digest)?,
    )
    .execute(tx)
    .await?;
    Ok(())
}

/// The parts of a digest that are copied to the run's row.
pub struct Digested {
    /// The version of the run that the digest was made from.
    pub version: i64,
    pub created_at: Time,
    pub failed_machines: Vec<MachineId>,
    pub totals: Totals,
    pub wall_s: Option<f64>,
    pub ignored: bool,
    pub is_baseline: bool,
}

#[derive(PartialEq)]
pub enum Freshness {
    Current,
    /// The run has changed again meanwhile.
    Stale,
}

/// Updates the run's row, which blocks uploads to the run until the commit.
pub async fn finish_saving(
    tx: &mut PgConnection,
    key: RunKey,
    digested: &Digested,
) -> Result<Freshness> {
    let query = sqlx::query_scalar!(
        "update runs set digested_version = $3, stale = version > $3, analysis_version = $4,
                         totals = $5, wall_s = $6, ignored = $7, digested_day = $8,
            created_at = case when version = $3 then $9 else created_at end,
            earliest_job_at = case when version = $3 and earliest_job_at is not null then $9
                else earliest_job_at end,
            failed_machines = $10, is_baseline = case when version = $3 then $11 else is_baseline end
         where repo_id = $1 and id = $2 returning stale",
        key.repo.0,
        key.run.0,
        digested.version,
        ANALYSIS_VERSION,
        Json(&digested.totals) as _,
        digested.wall_s,
        digested.ignored,
        digested.created_at.date_naive(),
        digested.created_at,
        &digested
            .failed_machines
            .iter()
            .map(|machine| machine.0)
            .collect::<Vec<_>>(),
digested.is_baseline,
    );
    let is_stale = query.fetch_optional(tx).await?.ok_or(Error::Gone)?;
    Ok(if is_stale {
        Freshness::Stale
    } else {
        Freshness::Current
    })
}

/// The digest that was saved when retention deleted the run's details, if that has happened.
pub async fn before_pruning(db: impl PgExecutor<'_>, key: RunKey) -> Result<Option<Digest>> {
    let query = sqlx::query_scalar!(
        "select body from remains where repo_id = $1 and run_id = $2",
        key.repo.0,
        key.run.0
    );
    query
        .fetch_optional(db)
        .await?
        .map(|body| packed::digest(&body))
        .transpose()
}
