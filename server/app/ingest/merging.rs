//! Merges documents into their stored run.

use crate::database::{Result, replan_for_many};
use crate::runs::jobs;
use crate::tests;
use chrono::Utc;
use matrixlens_core::model::runs::dating;
use matrixlens_core::model::{
    Document, InputError, Job, JobNumber, JobSet, NumberedJob, Origin, RepoId, Run, RunKey,
    RunNumber, Time, limits,
};
use sqlx::types::Json;
use sqlx::{PgConnection, PgPool, PgTransaction};

/// Whether a change may lead to a comment.
#[derive(Clone, Copy, PartialEq)]
pub enum Announce {
    Yes,
    No,
}

pub struct Merged {
    pub key: RunKey,
    /// `None` if the run is new.
    pub before: Option<Run>,
    pub run: Run,
    /// The number of jobs, including every attempt.
    pub jobs: usize,
    /// A job failed that had not before.
    pub new_failure: bool,
    /// The run's digest was up to date before this merge.
    pub became_stale: bool,
}

/// Begins a transaction with generic query plans. Otherwise Postgres plans each statement for its
/// number of jobs, which takes as long as storing a few. Citus needs the values to find a shard.
pub async fn begin(pool: &PgPool) -> Result<PgTransaction<'static>> {
    Ok(pool
        .begin_with(
            "begin; select set_config('plan_cache_mode', 'force_generic_plan', true)
             where current_setting('citus.version', true) is null",
        )
        .await?)
}

/// Merges parts of one run, all or none. The lock on the run's row makes concurrent uploads take
/// turns.
pub async fn merge(
    tx: &mut PgConnection,
    repo: RepoId,
    parts: Vec<Document>,
    announce: Announce,
) -> Result<Merged> {
    let first = &parts
        .first()
        .ok_or_else(|| InputError::new("document", "is required"))?
        .run;
    let blank = Run {
        repo: first.repo.clone(),
        id: first.id.clone(),
        origin: first.origin,
        ..Run::default()
    };
    let mut row = lock_or_create(tx, repo, &blank).await?;
    let key = RunKey { repo, run: row.id };
    let before = Run {
        origin: row.origin,
        ..std::mem::take(&mut row.info.0)
    };

    let new_jobs: Vec<&Job> = parts.iter().flat_map(|part| &part.jobs).collect();
    replan_for_many(tx, new_jobs.len()).await?;
    let mut related = Vec::new();
    if row.next_job > 0 && !new_jobs.is_empty() {
        related = jobs::related(tx, key, &new_jobs).await?;
        let retrying = parts.iter().filter(|part| part.run.retries_single_jobs);
        let unnumbered = retrying
            .flat_map(|part| &part.jobs)
            .filter(|job| job.attempt.is_none());
        related.extend(jobs::namesakes(tx, key, unnumbered).await?);
    }
    let mut set = JobSet::new(related, row.next_job);
    let mut run = before.clone();
    for mut part in parts {
        if part.run.retries_single_jobs {
            part.jobs.iter_mut().for_each(|job| set.number_retry(job));
            let attempts = part.jobs.iter().map(|job| job.attempt);
            part.run.attempt = attempts.fold(part.run.attempt, Ord::max);
        }
        let starts_a_job = part.jobs.iter().any(|job| !job.status().is_finished());
        let is_upload = part.run.origin == Origin::Upload && run.origin == Origin::Upload;
        run.resumed |= is_upload && part.run.retries_single_jobs && run.finished && starts_a_job;
        row.note_times(&part.jobs);
        run.merge(part.run);
        tests::intake::store_passes(tx, repo, &run, &mut part.jobs).await?;
        set.merge_all(part.jobs)?;
    }
    row.next_job = set.next_number();
    let changes = set.into_changes();
    let new_failure = failed(&changes.to_write) > failed(&changes.outdated);

    let growth = bytes(&changes.to_write) - bytes(&changes.outdated);
    row.job_bytes += growth;
    // The forge's own data is exempt: it is small, and without it the run would never end.
    if growth > 0 && row.job_bytes > limits::RUN_BYTES as i64 && blank.origin != Origin::Forge {
        let reason = format!(
            "a run takes at most {} bytes, all its documents counted",
            limits::RUN_BYTES
        );
        return Err(InputError::new("jobs", reason).into());
    }

    let has_changed = row.is_new || run != before || !changes.to_write.is_empty();
    let changed_files = run.changed_files.take();
    if has_changed {
        jobs::delete(tx, key, &changes.outdated).await?;
        jobs::insert(tx, key, changes.to_write).await?;
        update(tx, key, &row, &run, changed_files.as_deref(), announce).await?;
    }
    Ok(Merged {
        key,
        before: (!row.is_new).then_some(before),
        run,
        jobs: row.next_job as usize,
        new_failure,
        became_stale: has_changed && !row.stale,
    })
}

/// Locks the run, unless it has ended or has changed within `silence`.
pub async fn lock_if_silent(
    tx: &mut PgConnection,
    key: RunKey,
    silence: std::time::Duration,
) -> Result<bool> {
    let query = sqlx::query!(
        "select id from runs where repo_id = $1 and id = $2 and not finished
             and changed_at < now() - make_interval(secs => $3)
             and (select true from pg_advisory_xact_lock_shared(hashtext('merges'), $1::bigint::int))
         for no key update",
        key.repo.0,
        key.run.0,
        silence.as_secs_f64(),
    );
    Ok(query.fetch_optional(tx).await?.is_some())
}

fn failed(jobs: &[NumberedJob]) -> usize {
    jobs.iter()
        .filter(|numbered| numbered.job.status().is_failure())
        .count()
}

fn bytes(jobs: &[NumberedJob]) -> i64 {
    jobs.iter()
        .map(|numbered| numbered.job.bytes() as i64)
        .sum()
}

struct Row {
    id: RunNumber,
    info: Json<Run>,
    origin: Origin,
    next_job: JobNumber,
    job_bytes: i64,
    /// When the jobs say that the run began.
    earliest_job_at: Option<Time>,
    received_at: Time,
    stale: bool,
    is_new: bool,
}

impl Row {
    /// Gives the run a provisional date. Its digest settles the date from all the jobs.
    fn note_times(&mut self, jobs: &[Job]) {
        let Some(given) = dating::by_jobs(jobs, Some(Utc::now())) else {
            return;
        };
        if self
            .earliest_job_at
            .is_none_or(|date| given < date && date - given <= dating::LONGEST_PAUSE)
        {
            self.earliest_job_at = Some(given);
        }
    }
}

async fn lock_or_create(tx: &mut PgConnection, repo: RepoId, blank: &Run) -> Result<Row> {
    loop {
        // Take `locks::merges` before the row's lock, in one statement to save a round trip.
        let existing = sqlx::query_as!(
            Row,
            r#"select id, info as "info: _", origin as "origin: _", next_job, job_bytes,
                      earliest_job_at, received_at, stale, false as "is_new!"
               from runs where repo_id = $1 and external_id = $2
                 and (select true from pg_advisory_xact_lock_shared(hashtext('merges'), $1::bigint::int))
               for no key update"#,
            repo.0,
            blank.id.as_str(),
        );
        if let Some(row) = existing.fetch_optional(&mut *tx).await? {
            return Ok(row);
        }
        let created = sqlx::query_as!(
            Row,
            r#"insert into runs (repo_id, external_id, info, origin) values ($1, $2, $3, $4)
               on conflict do nothing
               returning id, info as "info: _", origin as "origin: _", next_job, job_bytes,
                         earliest_job_at, received_at, stale, true as "is_new!""#,
            repo.0,
            blank.id.as_str(),
            Json(blank) as _,
            blank.origin as i16,
        );
        if let Some(row) = created.fetch_optional(&mut *tx).await? {
            return Ok(row);
        }
    }
}

async fn update(
    tx: &mut PgConnection,
    key: RunKey,
    row: &Row,
    run: &Run,
    changed_files: Option<&[String]>,
    announce: Announce,
) -> Result<()> {
    // The column of the branch may have followed a renaming, which the run's own fields do not.
    sqlx::query!(
        "update runs set info = $3, changed_files = coalesce($4, changed_files), origin = $5,
                attempt = $6, finished = $7, is_baseline = $8, is_fork = $9, workflow = $10,
                    event = $11,
                sha = $12, pr = $14, other_prs = $20, earliest_job_at = $15,
                branch = case when info->>'branch' = $13 then branch else $13 end,
                created_at = coalesce($16, $15, received_at), next_job = $17, job_bytes = $18,
                wants_comment = wants_comment or $19, details_pruned = false,
                synced_attempt = case when $7 then synced_attempt else least(synced_attempt, $6 - 1) end,
                version = version + 1, changed_version = version + 1, stale = true,
                    changed_at = now()
         where repo_id = $1 and id = $2",
        key.repo.0,
        key.run.0,
        Json(run) as _,
        changed_files,
        run.origin as i16,
        run.attempt(),
        run.finished,
        run.is_baseline(),
        run.fork == Some(true),
        run.workflow(),
        run.event,
        run.sha.as_deref(),
        run.branch,
        run.pr as _,
        row.earliest_job_at,
        dating::given(run, row.received_at),
        row.next_job,
        row.job_bytes,
        announce == Announce::Yes,
        &run.other_prs as _,
    )
    .execute(tx)
    .await?;
    Ok(())
}
