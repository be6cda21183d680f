//! Reading digests back.

use super::rows::{self, SELECT, SELECT_WITH_PROBES};
use crate::database::Result;
use crate::repos::Repo;
use crate::runs::{Filter, Order};
use indexmap::IndexMap;
use matrixlens_core::model::{
    CommitSha, MachineId, Origin, PastRun, RepoId, Run, RunId, RunKey, RunNumber, TestedCode, Time,
    TimeSpan,
};
use sqlx::types::Json;
use sqlx::{PgConnection, PgExecutor, PgPool, Postgres, QueryBuilder};
use std::collections::HashMap;

/// However many runs are asked for, reading stops after this many jobs.
const MAX_OUTCOMES: usize = 250_000;

/// Returns the runs newest first, whichever end of the history the filter selects.
pub async fn runs(
    pool: &PgPool,
    repo: RepoId,
    filter: &Filter<'_>,
    limit: usize,
) -> Result<Vec<PastRun>> {
    let mut runs = read(pool, repo, filter.query(SELECT, repo, limit)).await?;
    if filter.order == Order::OldestFirst {
        runs.reverse();
    }
    Ok(runs)
}

/// Reads these runs, newest first.
pub async fn numbered(pool: &PgPool, repo: RepoId, numbers: &[RunNumber]) -> Result<Vec<PastRun>> {
    read_numbered(pool, SELECT, repo, numbers).await
}

/// `None` if the repository has no such run, or history lacks it.
pub async fn with_id(pool: &PgPool, repo: RepoId, id: &RunId) -> Result<Option<PastRun>> {
    let mut query = QueryBuilder::new(SELECT);
    query.push(" and repo_id = ").push_bind(repo);
    query.push(" and external_id = ").push_bind(id.as_str());
    Ok(read(pool, repo, query).await?.pop())
}

pub async fn of_probes(pool: &PgPool, repo: RepoId, numbers: &[RunNumber]) -> Result<Vec<PastRun>> {
    read_numbered(pool, SELECT_WITH_PROBES, repo, numbers).await
}

async fn read_numbered(
    pool: &PgPool,
    select: &str,
    repo: RepoId,
    numbers: &[RunNumber],
) -> Result<Vec<PastRun>> {
    let mut query = QueryBuilder::new(select);
    query.push(" and repo_id = ").push_bind(repo);
    query
        .push(" and id = any(")
        .push_bind(numbers)
        .push(") order by created_at desc, id desc");
    read(pool, repo, query).await
}

async fn read(pool: &PgPool, repo: RepoId, query: QueryBuilder<Postgres>) -> Result<Vec<PastRun>> {
    rows::read(&mut *pool.acquire().await?, repo, query, MAX_OUTCOMES).await
}

/// Whether reading stopped at `limit` runs or at the bound on jobs, so that more runs may match.
pub fn is_cut_short(runs: &[PastRun], limit: usize) -> bool {
    let jobs: usize = runs.iter().map(|run| run.digest.outcomes.len()).sum();
    runs.len() >= limit || jobs >= MAX_OUTCOMES
}

/// Whether a machine has failed in at least `least` runs since this time.
pub async fn any_machine_failed(
    db: impl PgExecutor<'_>,
    repo: RepoId,
    since: Time,
    least: usize,
) -> Result<bool> {
    let query = sqlx::query_scalar!(
        r#"select exists (
               select from runs, unnest(failed_machines) machine
               where repo_id = $1 and failed_machines <> '{}' and created_at >= $2
               group by machine having count(*) >= $3) as "found!""#,
        repo.0,
        since,
        least as i64
    );
    Ok(query.fetch_one(db).await?)
}

/// When these machines failed in the period's other runs. Counts only the machines that failed in
/// at least `least` runs.
pub async fn failures_on_machines(
    db: impl PgExecutor<'_>,
    key: RunKey,
    machines: &[MachineId],
    period: TimeSpan,
    least: usize,
) -> Result<Vec<Time>> {
    let query = sqlx::query_scalar!(
        r#"select distinct created_at as "created_at!" from (
            select created_at, count(*) over (partition by machine) as runs
            from runs, unnest(failed_machines) machine
            where repo_id = $1 and id <> $2 and failed_machines <> '{}' and failed_machines && $3
                and created_at between $4 and $5 and machine = any($3)
        ) counted where runs >= $6 order by created_at"#,
        key.repo.0,
        key.run.0,
        &machines.iter().map(|machine| machine.0).collect::<Vec<_>>(),
        period.start,
        period.end,
        least as i64
    );
    Ok(query.fetch_all(db).await?)
}

/// Whether the branch had moved on from the run's commit before the run began. Such a run says
/// nothing about the branch as it was then.
pub async fn is_of_an_old_commit(
    db: impl PgExecutor<'_>,
    key: RunKey,
    created_at: Time,
) -> Result<bool> {
    let query = sqlx::query_scalar!(
        r#"select exists (
               select from runs this, lateral (
                   select created_at, id from runs
                   where repo_id = $1 and sha = this.sha and id <> $2 and is_baseline
                       and (branch, workflow) = (this.branch, this.workflow)
                   order by created_at, id limit 1) first,
               lateral (
                   select from runs
                   where repo_id = $1 and is_baseline and branch = this.branch and workflow = this.workflow
                       and (created_at, id) > (first.created_at, first.id) and (created_at, id) < ($3, $2)
                       and sha <> this.sha
                   limit 1) newer
               where this.repo_id = $1 and this.id = $2) as "is_old!""#,
        key.repo.0,
        key.run.0,
        created_at,
    );
    Ok(query.fetch_one(db).await?)
}

/// The code that each run tested. Runs that cannot be compared with any other are left out.
pub async fn tested_code(
    db: impl PgExecutor<'_>,
    repo: &Repo,
    runs: &[RunNumber],
) -> Result<HashMap<RunNumber, TestedCode>> {
    if runs.len() < 2 {
        return Ok(HashMap::new());
    }
    let query = sqlx::query!(
        r#"select this.id as "id: RunNumber", info as "info: Json<Run>", origin as "origin: Origin", (
               select sha from runs base
               where base.repo_id = $1 and not base.is_fork and base.sha is not null
                 and base.branch = coalesce(this.info->>'base_branch', $3)
                 and (base.created_at, base.id) < (this.created_at, this.id)
               order by base.created_at desc, base.id desc limit 1) as "base_tip: CommitSha"
           from runs this
           where this.repo_id = $1 and this.id = any($2)"#,
        repo.id.0,
        runs as _,
        repo.default_branch,
    );
    let rows = query.fetch_all(db).await?.into_iter();
    let codes = rows.filter_map(|row| {
        let run = Run {
            origin: row.origin,
            ..row.info.0
        };
        Some((row.id, run.tested_code(row.base_tip)?))
    });
    Ok(codes.collect())
}

/// The runs of pull requests and branches that began soon after this time, and whose head had a run before it.
pub async fn repeated_across(
    db: impl PgExecutor<'_>,
    repo: RepoId,
    time: Time,
) -> Result<Vec<RunKey>> {
    let query = sqlx::query_as!(
        RunKey,
        r#"select repo_id as "repo!: _", id as "run!: _" from (
               select repo_id, id, sha, workflow from runs
               where repo_id = $1 and created_at > $2 and (pr is not null or is_baseline)
               order by created_at limit 200) later
           where exists (select from runs where repo_id = $1 and sha = later.sha
                             and workflow = later.workflow and created_at <= $2)"#,
        repo.0,
        time,
    );
    Ok(query.fetch_all(db).await?)
}

/// Other runs of the same head, workflow and event. Their bases may differ.
pub async fn same_head(db: &mut PgConnection, key: RunKey) -> Result<IndexMap<RunKey, PastRun>> {
    let mut query = QueryBuilder::<Postgres>::new(SELECT);
    query.push(" and repo_id = ").push_bind(key.repo);
    query.push(
        " and id = any(array(
              select other.id from runs this, lateral
                  (select * from runs where repo_id = $1 and sha = this.sha and id <> ",
    );
    query.push_bind(key.run).push(
        " order by id desc limit 1000) other
              where this.repo_id = $1 and this.id = $2 and (this.workflow, this.pr, this.branch,
                  this.event, this.is_fork)
                  is not distinct from (other.workflow, other.pr, other.branch, other.event,
                      other.is_fork)
              order by other.id desc limit 10))",
    );
    let runs = rows::read(db, key.repo, query, usize::MAX).await?;
    let with_its_key = |past: PastRun| {
        let run = RunNumber(past.arrival);
        (RunKey { run, ..key }, past)
    };
    Ok(runs.into_iter().map(with_its_key).collect())
}

/// Counts the jobs in the repository's latest `runs`, including every attempt.
pub async fn count_jobs(db: impl PgExecutor<'_>, repo: RepoId, runs: usize) -> Result<i64> {
    let query = sqlx::query_scalar!(
        "select sum(next_job) from (
             select next_job from runs where repo_id = $1 order by created_at desc limit $2) latest",
        repo.0,
        runs as i64,
    );
    Ok(query.fetch_one(db).await?.unwrap_or_default())
}

/// The workflows that ran on a branch lately, the busiest first.
pub async fn workflows(db: impl PgExecutor<'_>, repo: RepoId, branch: &str) -> Result<Vec<String>> {
    let query = sqlx::query_scalar!(
        "select workflow from (select workflow, next_job from runs where repo_id = $1
         and branch = $2 and is_baseline and not ignored
                               order by created_at desc limit 500) recent
         group by workflow order by sum(next_job) desc, workflow limit 30",
        repo.0,
        branch,
    );
    Ok(query.fetch_all(db).await?)
}
