//! Reading digests, flakes and configurations back.

use super::{RepoId, Result, RunKey, runs::Filter};
use crate::model::{
    Time,
    digest::{Configuration, ConfigurationId, Flake, PastRun},
    signature::Symptom,
};
use futures_util::TryStreamExt;
use sqlx::{PgExecutor, Postgres, QueryBuilder, types::Json};
use std::collections::{BTreeSet, HashMap};

/// However many runs are asked for, reading stops after this many jobs.
const MOST_OUTCOMES: usize = 250_000;
pub(super) const SELECT: &str =
    "select id, external_id, workflow, sha, created_at, is_baseline, finished, wall_s, branch,
        (select body from digests where digests.repo_id = runs.repo_id and run_id = id)
    from runs where not ignored and digested_version > 0";

#[derive(sqlx::FromRow)]
pub(super) struct Row {
    id: i64,
    external_id: String,
    workflow: String,
    sha: Option<String>,
    created_at: Time,
    is_baseline: bool,
    finished: bool,
    wall_s: Option<f64>,
    pub branch: Option<String>,
    body: Vec<u8>,
}

impl Row {
    pub fn into_run(self) -> Result<PastRun> {
        Ok(PastRun {
            id: self.external_id,
            workflow: Some(self.workflow).filter(|workflow| !workflow.is_empty()),
            sha: self.sha,
            created_at: self.created_at,
            is_baseline: self.is_baseline,
            wall_s: self.wall_s.filter(|_| self.finished),
            digest: postcard::from_bytes(&self.body)?,
        })
    }
}

/// Newest first.
pub async fn runs(db: impl PgExecutor<'_>, repo: RepoId, filter: &Filter<'_>, limit: usize) -> Result<Vec<PastRun>> {
    let mut query = filter.query(SELECT, repo, limit);
    let mut rows = query.build_query_as::<Row>().fetch(db);
    let (mut runs, mut outcomes) = (Vec::new(), 0);
    while let Some(row) = rows.try_next().await?.filter(|_| outcomes < MOST_OUTCOMES) {
        let run = row.into_run()?;
        outcomes += run.digest.outcomes.len();
        runs.push(run);
    }
    Ok(runs)
}

/// Other runs of the same code. A push and a pull request of one commit are not: the latter tests a merge.
pub async fn same_commit(db: impl PgExecutor<'_>, key: RunKey) -> Result<Vec<(RunKey, PastRun)>> {
    let mut query = QueryBuilder::<Postgres>::new(SELECT);
    query.push(
        " and repo_id = $1 and id = any(array(
              select other.id from runs this, lateral
                  (select * from runs where repo_id = $1 and sha = this.sha and id <> $2 order by id desc limit 1000) other
              where this.repo_id = $1 and this.id = $2 and (this.workflow, this.pr, this.branch, this.event, this.is_fork)
                  is not distinct from (other.workflow, other.pr, other.branch, other.event, other.is_fork)
              order by other.id desc limit 10))",
    );
    let rows: Vec<Row> = query.build_query_as().bind(key.repo).bind(key.run).fetch_all(db).await?;
    rows.into_iter().map(|row| Ok((RunKey { run: row.id, ..key }, row.into_run()?))).collect()
}

/// The workflows that ran on a branch lately, the busiest first.
pub async fn workflows(db: impl PgExecutor<'_>, repo: RepoId, branch: &str) -> Result<Vec<String>> {
    let query = sqlx::query_scalar!(
        "select workflow from (select workflow, next_job from runs where repo_id = $1 and branch = $2 and is_baseline and not ignored
                               order by created_at desc limit 500) recent
         group by workflow order by sum(next_job) desc, workflow limit 30",
        repo.0,
        branch,
    );
    Ok(query.fetch_all(db).await?)
}

/// Newest first, each with its run's id and time. With `configurations`, only those that may serve as evidence for them.
pub async fn flakes(
    db: impl PgExecutor<'_>,
    repo: RepoId,
    period: (Time, Time),
    configurations: Option<&[i64]>,
) -> Result<Vec<(String, Time, Flake)>> {
    let query = sqlx::query!(
        r#"select external_id, flakes.created_at, configuration, symptom as "symptom: Json<Symptom>", tests, wasted_s
           from flakes join runs on (runs.repo_id, runs.id) = (flakes.repo_id, run_id)
           where flakes.repo_id = $1 and flakes.created_at between $2 and $3 and not ignored
             and ($4::bigint[] is null or (configuration = any($4) and not is_fork))
           order by flakes.created_at desc, run_id desc limit 50000"#,
        repo.0,
        period.0,
        period.1,
        configurations,
    );
    let flakes = query.map(|row| {
        let configuration = ConfigurationId(row.configuration);
        (
            row.external_id,
            row.created_at,
            Flake { configuration, symptom: row.symptom.0, tests: row.tests, wasted_s: row.wasted_s },
        )
    });
    Ok(flakes.fetch_all(db).await?)
}

pub async fn configurations(
    db: impl PgExecutor<'_>,
    repo: RepoId,
    ids: BTreeSet<ConfigurationId>,
) -> Result<HashMap<ConfigurationId, Configuration>> {
    let query = sqlx::query!(
        r#"select id, body as "body: Json<Configuration>" from configurations where repo_id = $1 and id = any($2)"#,
        repo.0,
        &ids.into_iter().map(|id| id.0).collect::<Vec<_>>(),
    );
    Ok(query.fetch_all(db).await?.into_iter().map(|row| (ConfigurationId(row.id), row.body.0)).collect())
}

/// The version of the history, and the finding as JSON if it was worked out from that version.
pub async fn finding(db: impl PgExecutor<'_>, repo: RepoId, kind: &str) -> Result<(i64, Option<String>)> {
    let query = sqlx::query!(
        r#"select repos.history_version, body as "body?" from repos left join findings
           on (repo_id, kind, findings.history_version) = (repos.id, $2, repos.history_version) where repos.id = $1"#,
        repo.0,
        kind,
    );
    Ok(query.map(|row| (row.history_version, row.body)).fetch_one(db).await?)
}

pub async fn save_finding(db: impl PgExecutor<'_>, repo: RepoId, kind: &str, version: i64, body: &str) -> Result<()> {
    sqlx::query!(
        "insert into findings values ($1, $2, $3, $4)
         on conflict (repo_id, kind) do update set history_version = $3, body = $4, made_at = now()
         where findings.history_version <= $3",
        repo.0,
        kind,
        version,
        body,
    )
    .execute(db)
    .await?;
    Ok(())
}

/// Runs with pending jobs don't void the findings, and some never end.
pub async fn drop_old_findings(db: impl PgExecutor<'_>, repo: RepoId) -> Result<()> {
    sqlx::query!("delete from findings where repo_id = $1 and made_at < now() - interval '10 minutes'", repo.0)
        .execute(db)
        .await?;
    Ok(())
}
