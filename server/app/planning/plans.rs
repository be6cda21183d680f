//! The plans that were given out, each with the run that followed it.

use crate::database::Result;
use crate::history::packed;
use matrixlens_core::model::{PullNumber, RepoId, RunId, RunKey, StoredPlan};
use sqlx::PgExecutor;
use std::collections::HashMap;

/// Stands for the id of a run that has yet to reach us.
const NEXT_RUN: &str = "";
/// Each matrix of a run has its own plan.
const MAX_PER_RUN: i64 = 50;

/// Identifies a plan. A later plan with the same key replaces it.
pub struct PlanKey<'a> {
    pub repo: RepoId,
    pub workflow: &'a str,
    pub pr: Option<PullNumber>,
    /// `None` for the pull request's next run.
    pub run: Option<&'a RunId>,
    pub matrix_hash: i64,
}

pub async fn save(db: impl PgExecutor<'_>, key: &PlanKey<'_>, plan: &StoredPlan) -> Result<()> {
    sqlx::query!(
        "insert into plans (repo_id, run, workflow, pr, matrix_hash, body)
         select $1, $2, $3, $4, $5, $6
         where (select count(*) from plans where (repo_id, run, workflow, pr) = ($1, $2, $3, $4)) < $7
         on conflict (repo_id, run, workflow, pr, matrix_hash)
             do update set body = excluded.body, made_at = excluded.made_at",
        key.repo.0,
        key.run.map_or(NEXT_RUN, |run| run.as_str()),
        key.workflow,
        key.pr.unwrap_or_default().0,
        key.matrix_hash,
        packed::pack(plan)?,
        MAX_PER_RUN,
    )
    .execute(db)
    .await?;
    Ok(())
}

pub async fn forget(db: impl PgExecutor<'_>, key: &PlanKey<'_>) -> Result<()> {
    sqlx::query!(
        "delete from plans where (repo_id, run, workflow, pr, matrix_hash) = ($1, $2, $3, $4, $5)",
        key.repo.0,
        key.run.map_or(NEXT_RUN, |run| run.as_str()),
        key.workflow,
        key.pr.unwrap_or_default().0,
        key.matrix_hash,
    )
    .execute(db)
    .await?;
    Ok(())
}

/// Attaches to a run the plans that were waiting for its pull request's next run.
pub async fn claim(db: impl PgExecutor<'_>, key: RunKey) -> Result<()> {
    sqlx::query!(
        "update plans set run = runs.external_id from runs
         where (runs.repo_id, runs.id) = ($1, $2) and plans.repo_id = $1 and plans.run = $3
             and (plans.workflow, plans.pr) = (runs.workflow, runs.pr)
             and received_at - made_at between interval '0' and interval '1 day'
             and not exists (select from plans own where own.repo_id = $1 and own.run = runs.external_id)",
        key.repo.0,
        key.run.0,
        NEXT_RUN,
    )
    .execute(db)
    .await?;
    Ok(())
}

struct Row {
    run: RunId,
    body: Vec<u8>,
}

fn by_run(rows: Vec<Row>) -> Result<HashMap<RunId, StoredPlan>> {
    let mut plans: HashMap<RunId, StoredPlan> = HashMap::new();
    for Row { run, body } in rows {
        plans.entry(run).or_default().join(packed::unpack(&body)?);
    }
    Ok(plans)
}

pub async fn of_run(
    db: impl PgExecutor<'_>,
    repo: RepoId,
    run: &RunId,
) -> Result<Option<StoredPlan>> {
    let query = sqlx::query_as!(
        Row,
        r#"select run as "run: _", body from plans where repo_id = $1 and run = $2"#,
        repo.0,
        run.as_str(),
    );
    Ok(by_run(query.fetch_all(db).await?)?.remove(run))
}

/// The plans of a workflow's latest runs.
pub async fn latest(
    db: impl PgExecutor<'_>,
    repo: RepoId,
    workflow: &str,
    limit: usize,
) -> Result<HashMap<RunId, StoredPlan>> {
    let query = sqlx::query_as!(
        Row,
        r#"select run as "run: _", body from plans where repo_id = $1 and workflow = $2 and run <> $3
           order by made_at desc limit $4"#,
        repo.0,
        workflow,
        NEXT_RUN,
        limit as i64,
    );
    by_run(query.fetch_all(db).await?)
}

/// The workflows that were given a plan in the last week.
pub async fn planned_workflows(db: impl PgExecutor<'_>, repo: RepoId) -> Result<Vec<String>> {
    let query = sqlx::query_scalar!(
        "select distinct workflow from plans where repo_id = $1 and made_at > now() - interval '7 days'",
        repo.0
    );
    Ok(query.fetch_all(db).await?)
}
