//! Runs: merging documents into them, and reading them back.

use super::{RepoId, Result, RunKey, jobs, queue, repos::Repo};
use crate::model::{Document, InputError, Job, JobSet, Origin, Run, Time, limits};
use serde::de::DeserializeOwned;
use sqlx::{PgConnection, PgExecutor, PgPool, PgTransaction, Postgres, QueryBuilder, types::Json};

/// Whether a change may lead to a comment.
#[derive(Clone, Copy, PartialEq)]
pub enum Announce {
    Yes,
    No,
}

pub struct Merged {
    pub key: RunKey,
    pub before: Option<Run>,
    pub run: Run,
    /// A job failed that had not before.
    pub new_failure: bool,
}

/// Postgres would plan each statement afresh for its number of jobs, which takes as long as storing a few.
pub async fn begin_merging(pool: &PgPool) -> Result<PgTransaction<'static>> {
    Ok(pool.begin_with("begin; set local plan_cache_mode = force_generic_plan").await?)
}

/// Merges parts of one run, all or none. The lock on the run's row makes concurrent uploads take turns.
pub async fn merge(tx: &mut PgConnection, repo: RepoId, parts: Vec<Document>, announce: Announce) -> Result<Merged> {
    let first = &parts.first().ok_or(sqlx::Error::RowNotFound)?.run;
    let blank = Run { repo: first.repo.clone(), id: first.id.clone(), origin: first.origin, ..Run::default() };
    let (row, is_new) = lock_or_create(tx, repo, &blank).await?;
    let key = RunKey { repo, run: row.id };
    let before = Run { origin: row.origin, ..row.info.0 };

    let mut set = JobSet::new(Vec::new(), row.next_job);
    let new_jobs: Vec<&Job> = parts.iter().flat_map(|part| &part.jobs).collect();
    if row.next_job > 0 && !new_jobs.is_empty() {
        set = JobSet::new(jobs::related(tx, key, &new_jobs).await?, row.next_job);
    }
    let earliest = parts.iter().filter_map(Document::earliest_time).chain(row.earliest_job_at).min();
    let mut run = before.clone();
    for part in parts {
        run.merge(part.run);
        set.merge_all(part.jobs)?;
    }
    let changed_files = run.changed_files.take();
    let next_job = set.next_number();
    let (outdated, current) = set.into_changes();
    let failures = |jobs: &[(i32, Job)]| jobs.iter().filter(|(_, job)| job.status().is_failure()).count();
    let new_failure = failures(&current) > failures(&outdated);
    let bytes = |jobs: &[(i32, Job)]| jobs.iter().map(|(_, job)| job.bytes() as i64).sum::<i64>();
    let job_bytes = row.job_bytes + bytes(&current) - bytes(&outdated);
    // What GitHub says is small, and without it the run would never end.
    if job_bytes > row.job_bytes.max(limits::RUN_BYTES as i64) && blank.origin != Origin::GitHub {
        let problem = format!("a run takes at most {} bytes, all its documents counted", limits::RUN_BYTES);
        return Err(InputError::new("jobs", problem).into());
    }

    if is_new || run != before || changed_files.is_some() || !current.is_empty() {
        jobs::delete(tx, key, &outdated).await?;
        jobs::insert(tx, key, current).await?;
        sqlx::query!(
            "update runs set info = $3, changed_files = coalesce($4, changed_files), origin = $5, attempt = $6, finished = $7,
                 is_baseline = $8, is_fork = $9, workflow = $10, event = $11, sha = $12, branch = $13, pr = $14,
                 earliest_job_at = $15, created_at = coalesce($16, $15, received_at), next_job = $17,
                 wants_comment = wants_comment or $18, version = version + 1, changed_version = version + 1,
                 job_bytes = $19, stale = true, changed_at = now()
             where repo_id = $1 and id = $2",
            repo.0,
            key.run,
            Json(&run) as _,
            changed_files.as_deref(),
            run.origin as i16,
            run.attempt(),
            run.finished,
            run.is_baseline(),
            run.fork == Some(true),
            run.workflow(),
            run.event,
            run.sha,
            run.branch,
            run.pr,
            earliest,
            run.created_at,
            next_job,
            announce == Announce::Yes,
            job_bytes,
        )
        .execute(&mut *tx)
        .await?;
        if !row.stale {
            queue::add_digest(tx, key, next_job as usize).await?;
        }
    }
    Ok(Merged { key, before: (!is_new).then_some(before), run, new_failure })
}

struct Locked {
    id: i64,
    info: Json<Run>,
    origin: Origin,
    next_job: i32,
    job_bytes: i64,
    earliest_job_at: Option<Time>,
    stale: bool,
}

async fn lock_or_create(tx: &mut PgConnection, repo: RepoId, blank: &Run) -> Result<(Locked, bool)> {
    loop {
        let existing = sqlx::query_as!(
            Locked,
            r#"select id, info as "info: _", origin as "origin: _", next_job, job_bytes, earliest_job_at, stale
               from runs where repo_id = $1 and external_id = $2 for no key update"#,
            repo.0,
            blank.id,
        );
        if let Some(row) = existing.fetch_optional(&mut *tx).await? {
            return Ok((row, false));
        }
        let created = sqlx::query_as!(
            Locked,
            r#"insert into runs (repo_id, external_id, info, origin) values ($1, $2, $3, $4) on conflict do nothing
               returning id, info as "info: _", origin as "origin: _", next_job, job_bytes, earliest_job_at, stale"#,
            repo.0,
            blank.id,
            Json(blank) as _,
            blank.origin as i16,
        );
        if let Some(row) = created.fetch_optional(&mut *tx).await? {
            return Ok((row, true));
        }
    }
}

pub async fn find(db: impl PgExecutor<'_>, repo: RepoId, id: &str) -> Result<Option<RunKey>> {
    let query = sqlx::query_scalar!("select id from runs where repo_id = $1 and external_id = $2", repo.0, id);
    Ok(query.fetch_optional(db).await?.map(|run| RunKey { repo, run }))
}

/// The run's own fields, and the version that they and any jobs read afterwards have at least.
pub async fn info(db: impl PgExecutor<'_>, key: RunKey) -> Result<Option<(Run, i64)>> {
    let query = sqlx::query!(
        r#"select info as "info: Json<Run>", origin as "origin: Origin", changed_files, runs.created_at, version,
                  repos.name as "repo: crate::model::RepoName"
           from runs join repos on repos.id = repo_id where repo_id = $1 and runs.id = $2"#,
        key.repo.0,
        key.run,
    );
    Ok(query.fetch_optional(db).await?.map(|row| {
        let run = Run { repo: row.repo, origin: row.origin, changed_files: row.changed_files, ..row.info.0 };
        (run.with_defaults(Some(row.created_at)), row.version)
    }))
}

/// Every attempt of every job, those that wait for GitHub to list them included.
pub async fn load(db: &mut PgConnection, key: RunKey) -> Result<Option<(Document, i64)>> {
    let Some((run, version)) = info(&mut *db, key).await? else { return Ok(None) };
    let jobs = jobs::all(db, key).await?;
    Ok(Some((Document { run, jobs }, version)))
}

#[derive(Default)]
pub struct Filter<'a> {
    pub branch: Option<&'a str>,
    pub pr: Option<i32>,
    pub workflow: Option<&'a str>,
    pub only_failed: bool,
    pub only_finished: bool,
    /// Only runs that say how their branch itself is doing.
    pub only_baseline: bool,
    pub since: Option<Time>,
    /// Only runs before the one with this time and number.
    pub before: Option<(Time, i64)>,
}

impl<'a> Filter<'a> {
    pub fn baseline(branch: &'a str, workflow: &'a str) -> Self {
        Self { branch: Some(branch), workflow: Some(workflow), only_baseline: true, ..Self::default() }
    }

    /// Newest first. `select` ends in a condition. Built piece by piece, so that each filter gets its own index.
    pub(super) fn query(&self, select: &str, repo: RepoId, limit: usize) -> QueryBuilder<Postgres> {
        let mut query = QueryBuilder::new(select);
        query.push(" and repo_id = ").push_bind(repo);
        self.branch.map(|branch| query.push(" and branch = ").push_bind(branch));
        self.pr.map(|pr| query.push(" and pr = ").push_bind(pr));
        self.workflow.map(|workflow| query.push(" and workflow = ").push_bind(workflow));
        self.since.map(|since| query.push(" and created_at >= ").push_bind(since));
        self.before
            .map(|(at, id)| query.push(" and (created_at, id) < (").push_bind(at).push(", ").push_bind(id).push(")"));
        query.push(if self.only_failed { " and (totals->>'failed')::bigint > 0" } else { "" });
        query.push(if self.only_finished { " and finished" } else { "" });
        query.push(if self.only_baseline { " and is_baseline" } else { "" });
        query.push(" order by created_at desc, id desc limit ").push_bind(limit as i64);
        query
    }
}

pub struct Listed<Totals> {
    pub key: RunKey,
    pub run: Run,
    pub created_at: Time,
    pub totals: Totals,
    pub wall_s: Option<f64>,
}

/// Newest first, without `changed_files`.
pub async fn list<T>(db: impl PgExecutor<'_>, repo: &Repo, filter: &Filter<'_>, limit: usize) -> Result<Vec<Listed<T>>>
where
    T: DeserializeOwned + Send + Unpin + 'static,
{
    let select = "select id, info, origin, created_at, totals, wall_s from runs where not ignored";
    let mut query = filter.query(select, repo.id, limit);
    let listed =
        |(id, info, origin, created_at, totals, wall_s): (i64, Json<Run>, Origin, Time, Json<T>, Option<f64>)| Listed {
            key: RunKey { repo: repo.id, run: id },
            run: Run { repo: repo.name.clone(), origin, ..info.0 }.with_defaults(Some(created_at)),
            created_at,
            totals: totals.0,
            wall_s,
        };
    Ok(query.build_query_as().fetch_all(db).await?.into_iter().map(listed).collect())
}

/// History counts back from here.
pub async fn latest_time(db: impl PgExecutor<'_>, repo: RepoId) -> Result<Time> {
    let query = sqlx::query_scalar!(
        r#"select coalesce(max(created_at), now()) as "latest!" from runs where repo_id = $1 and created_at < now() + interval '7 days'"#,
        repo.0
    );
    Ok(query.fetch_one(db).await?)
}
