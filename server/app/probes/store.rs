//! Each probe that we have asked for. Its row comes before the request.

use crate::database::Result;
use matrixlens_core::model::{
    CommitSha, ConfigurationId, IncidentId, ProbeId, PullNumber, RepoId, RunId, RunKey, RunNumber,
    Time,
};
use matrixlens_core::report::probes::{ProbeResult, ProbedJob};
use sqlx::PgExecutor;
use sqlx::types::Json;

/// What a probe belongs to.
#[derive(Clone, Copy)]
pub enum Reason {
    Incident {
        id: IncidentId,
        search: i32,
    },
    /// The first pull request that wanted the result of this commit.
    BaseOf(PullNumber),
}

pub struct NewProbe<'a> {
    pub id: ProbeId,
    pub reason: Reason,
    pub workflow: &'a str,
    pub sha: &'a CommitSha,
    pub job: &'a ProbedJob,
    pub started_at: Time,
}

/// Returns false if its incident awaits another probe, or if its base has been probed for this job.
pub async fn add(db: impl PgExecutor<'_>, repo: RepoId, probe: &NewProbe<'_>) -> Result<bool> {
    let (incident, search, pr) = match probe.reason {
        Reason::Incident { id, search } => (Some(id), search, None),
        Reason::BaseOf(pr) => (None, 0, Some(pr)),
    };
    let query = sqlx::query!(
        "insert into probes (repo_id, id, incident, search, pr, workflow, sha, configuration, job, started_at)
         values ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10) on conflict do nothing",
        repo.0, probe.id.as_str(), incident as _, search, pr as _, probe.workflow, probe.sha.as_str(),
        probe.job.configuration.0, Json(probe.job) as _, probe.started_at,
    );
    Ok(query.execute(db).await?.rows_affected() > 0)
}

/// Forgets a probe that certainly did not start.
pub async fn take_back(db: impl PgExecutor<'_>, repo: RepoId, id: &ProbeId) -> Result<()> {
    sqlx::query!(
        "delete from probes where repo_id = $1 and id = $2 and run is null",
        repo.0,
        id.as_str()
    )
    .execute(db)
    .await?;
    Ok(())
}

/// When the latest probe but `n - 1` was started, if there have been that many.
pub async fn nth_latest(db: impl PgExecutor<'_>, repo: RepoId, n: usize) -> Result<Option<Time>> {
    let query = sqlx::query_scalar!(
        "select started_at from probes where repo_id = $1 order by started_at desc offset $2 limit 1",
        repo.0,
        n.saturating_sub(1) as i64,
    );
    Ok(query.fetch_optional(db).await?)
}

/// Returns false if there is no such probe, or if it has a run already.
pub async fn set_run(
    db: impl PgExecutor<'_>,
    repo: RepoId,
    id: &ProbeId,
    run: &RunId,
) -> Result<bool> {
    let query = sqlx::query!(
        "update probes set run = $3 where repo_id = $1 and id = $2 and run is null",
        repo.0,
        id.as_str(),
        run.as_str(),
    );
    Ok(query.execute(db).await?.rows_affected() > 0)
}

/// Whether the latest probe was started through the workflow in this file.
pub async fn use_workflow(db: impl PgExecutor<'_>, repo: RepoId, file: &str) -> Result<bool> {
    let query = sqlx::query_scalar!(
        "select workflow from probes where repo_id = $1 order by started_at desc limit 1",
        repo.0,
    );
    Ok(query.fetch_optional(db).await?.as_deref() == Some(file))
}

pub struct StoredProbe {
    pub id: ProbeId,
    pub incident: Option<IncidentId>,
    pub pr: Option<PullNumber>,
    pub workflow: String,
    pub sha: CommitSha,
    pub job: Json<ProbedJob>,
    pub started_at: Time,
    pub run: Option<RunId>,
    pub result: Option<ProbeResult>,
}

pub async fn unanswered(db: impl PgExecutor<'_>, repo: RepoId) -> Result<Vec<StoredProbe>> {
    let query = sqlx::query_as!(
        StoredProbe,
        r#"select id as "id: _", incident as "incident: _", pr as "pr: _", workflow, sha as "sha: _",
               job as "job: _", started_at, run as "run: _", result as "result: _"
           from probes where repo_id = $1 and result is null order by started_at"#,
        repo.0,
    );
    Ok(query.fetch_all(db).await?)
}

pub async fn of_run(db: impl PgExecutor<'_>, key: RunKey) -> Result<Option<StoredProbe>> {
    let query = sqlx::query_as!(
        StoredProbe,
        r#"select id as "id: _", incident as "incident: _", pr as "pr: _", workflow, sha as "sha: _",
               job as "job: _", started_at, run as "run: _", result as "result: _"
           from probes where repo_id = $1
             and run = (select external_id from runs where repo_id = $1 and id = $2)"#,
        key.repo.0,
        key.run.0,
    );
    Ok(query.fetch_optional(db).await?)
}

/// Does nothing if the result has changed since the probe was read.
pub async fn set_result(
    db: impl PgExecutor<'_>,
    repo: RepoId,
    probe: &StoredProbe,
    result: ProbeResult,
) -> Result<()> {
    sqlx::query!(
        "update probes set result = $3 where repo_id = $1 and id = $2 and result is not distinct from $4",
        repo.0, probe.id.as_str(), result as _, probe.result as _,
    ).execute(db).await?;
    Ok(())
}

/// How many probes of this commit the pull request has asked for.
pub async fn count_for_pull(
    db: impl PgExecutor<'_>,
    repo: RepoId,
    pr: PullNumber,
    sha: &CommitSha,
) -> Result<usize> {
    let query = sqlx::query_scalar!(
        r#"select count(*) as "count!" from probes
           where repo_id = $1 and incident is null and sha = $3 and pr = $2"#,
        repo.0,
        pr.0,
        sha.as_str(),
    );
    Ok(query.fetch_one(db).await? as usize)
}

pub struct ProbeOfBase {
    pub sha: CommitSha,
    pub job: Json<ProbedJob>,
    pub run: Option<RunNumber>,
    pub result: Option<ProbeResult>,
}

/// The latest probes of pull requests' bases for these jobs, without those that never started.
pub async fn of_bases(
    db: impl PgExecutor<'_>,
    repo: RepoId,
    jobs: impl Iterator<Item = ConfigurationId>,
) -> Result<Vec<ProbeOfBase>> {
    let jobs: Vec<i64> = jobs.map(|id| id.0).collect();
    let query = sqlx::query_as!(
        ProbeOfBase,
        r#"select sha as "sha: _", job as "job: _", result as "result: _",
               (select id from runs where repo_id = $1 and external_id = run) as "run: _"
           from probes where repo_id = $1 and incident is null and configuration = any($2)
             and result is distinct from 'never_started'
           order by started_at desc limit 1000"#,
        repo.0,
        &jobs,
    );
    Ok(query.fetch_all(db).await?)
}
