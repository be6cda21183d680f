//! Durable background tasks, in graphile_worker's tables. A task is added in the transaction that makes it necessary.

use super::{RepoId, Result, RunKey};
use crate::model::Time;
use serde::{Deserialize, Serialize};
use sqlx::{PgExecutor, Postgres, QueryBuilder, types::Json};
use std::time::Duration;

pub const IDENTIFIER: &str = "matrixlens";
/// The waits between tries grow up to ten minutes, so the last comes about six hours after the first.
const TRIES: i32 = 40;

/// Stored as JSON, so a later release must still read these.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "task", rename_all = "snake_case")]
pub enum Task {
    ApplyDeliveries { github_repo_id: i64 },
    Digest { run: RunKey },
    DigestAll { repo: RepoId },
    RollUp { repo: RepoId },
    SyncRepo { repo: RepoId },
    SyncRun { run: RunKey },
    Examine { run: RunKey },
    CatchUp { repo: RepoId },
    Publish { repo: RepoId, pr: i32 },
    Sweep,
}

impl Task {
    pub fn repo(&self) -> Option<RepoId> {
        match self {
            Self::ApplyDeliveries { .. } | Self::Sweep => None,
            Self::Digest { run } | Self::SyncRun { run } | Self::Examine { run } => Some(run.repo),
            Self::DigestAll { repo }
            | Self::RollUp { repo }
            | Self::SyncRepo { repo }
            | Self::CatchUp { repo }
            | Self::Publish { repo, .. } => Some(*repo),
        }
    }

    /// Tasks with one key are one task, and never run at the same time.
    fn key(&self) -> String {
        match self {
            Self::ApplyDeliveries { github_repo_id } => format!("apply deliveries {github_repo_id}"),
            Self::Digest { run } => format!("digest {}", run.run),
            Self::DigestAll { repo } => format!("digest all {}", repo.0),
            Self::RollUp { repo } => format!("roll up {}", repo.0),
            Self::SyncRepo { repo } => format!("sync repo {}", repo.0),
            Self::SyncRun { run } => format!("sync run {}", run.run),
            Self::Examine { run } => format!("examine {}", run.run),
            Self::CatchUp { repo } => format!("catch up {}", repo.0),
            Self::Publish { repo, pr } => format!("publish {} #{pr}", repo.0),
            Self::Sweep => "sweep".to_owned(),
        }
    }

    /// A short wait lets a burst of changes share one run of the task.
    fn debounce(&self) -> Duration {
        Duration::from_millis(match self {
            Self::ApplyDeliveries { .. } => 200,
            Self::Examine { .. } => 300,
            Self::RollUp { .. } => 10_000,
            _ => 0,
        })
    }

    /// Lower goes first. What a comment waits for comes before upkeep.
    fn priority(&self) -> i32 {
        i32::from(matches!(self, Self::DigestAll { .. } | Self::RollUp { .. } | Self::CatchUp { .. } | Self::Sweep))
    }
}

pub async fn add(db: impl PgExecutor<'_>, task: &Task) -> Result<()> {
    add_with(db, task, QueryBuilder::default()).await
}

/// `change` is a `with` clause. It and the task are one statement, which commits in one round trip.
pub(super) async fn add_with(db: impl PgExecutor<'_>, task: &Task, change: QueryBuilder<Postgres>) -> Result<()> {
    schedule(db, task, When::Soon(task.debounce()), change).await
}

/// A digest reads the whole run, so a large one that is still arriving is digested less often.
pub async fn add_digest(db: impl PgExecutor<'_>, run: RunKey, jobs: usize) -> Result<()> {
    let wait = Duration::from_millis((400 + jobs as u64 / 2).min(2500));
    schedule(db, &Task::Digest { run }, When::Soon(wait), QueryBuilder::default()).await
}

/// For a clock, which must not start a failing task's tries afresh at every tick.
pub async fn add_unless_waiting(db: impl PgExecutor<'_>, task: &Task) -> Result<()> {
    schedule(db, task, When::UnlessWaiting, QueryBuilder::default()).await
}

/// Runs the task after `wait`, without holding back a run that `add` asks for sooner.
pub async fn add_later(db: impl PgExecutor<'_>, task: &Task, wait: Duration) -> Result<()> {
    schedule(db, task, When::Later(wait), QueryBuilder::default()).await
}

enum When {
    Soon(Duration),
    Later(Duration),
    UnlessWaiting,
}

async fn schedule(db: impl PgExecutor<'_>, task: &Task, when: When, mut query: QueryBuilder<Postgres>) -> Result<()> {
    let (key, wait, mode) = match when {
        When::Soon(wait) => (task.key(), wait, "preserve_run_at"),
        When::Later(wait) => (format!("{} later", task.key()), wait, "replace"),
        When::UnlessWaiting => (task.key(), Duration::ZERO, "unsafe_dedupe"),
    };
    // A digest guards itself by the run's version, and needs no queue of its own.
    let queue = Some(task.key()).filter(|_| !matches!(task, Task::Digest { .. }));
    query.push(" select from graphile_worker.add_job(").push_bind(IDENTIFIER);
    query.push(", payload => ").push_bind(Json(task)).push("::json");
    query.push(", queue_name => ").push_bind(queue);
    query.push(", run_at => now() + make_interval(secs => ").push_bind(wait.as_secs_f64()).push(")");
    query.push(", max_attempts => ").push_bind(TRIES);
    query.push(", priority => ").push_bind(task.priority());
    query.push(", job_key => ").push_bind(&key);
    query.push(", job_key_mode => ").push_bind(mode).push(")");
    if !matches!(when, When::Later(_)) {
        // Adding wakes every worker, so a task that already waits is only kept from starting before we commit.
        query.push(" where not exists (select from graphile_worker._private_jobs where key = ").push_bind(&key);
        query.push(" and locked_at is null and attempts = 0 for share)");
    }
    query.build().execute(db).await?;
    Ok(())
}

#[derive(Debug, Serialize, Deserialize, sqlx::FromRow, utoipa::ToSchema)]
pub struct FailedTask {
    pub id: String,
    pub task: String,
    pub repo: Option<String>,
    pub tries: i16,
    /// It has used up its tries, and runs again only if the administrator says so.
    pub set_aside: bool,
    pub error: String,
    #[schema(value_type = String, format = DateTime)]
    pub failed_at: Time,
}

pub async fn failed(db: impl PgExecutor<'_>) -> Result<Vec<FailedTask>> {
    let query = sqlx::query_as(
        "select jobs.id::text, key as task, repos.name as repo, attempts as tries, attempts >= max_attempts as set_aside,
                replace(regexp_replace(last_error, '^TaskError\\(\"..(.*)..\"\\)$', '\\1'), '\\', '') as error,
                 jobs.updated_at as failed_at
         from graphile_worker._private_jobs jobs
         left join repos on repos.id::text = coalesce(payload->>'repo', payload->'run'->>'repo')
         where last_error is not null and key is not null order by jobs.updated_at desc limit 100",
    );
    Ok(query.fetch_all(db).await?)
}

pub async fn retry_failed(db: impl PgExecutor<'_>) -> Result<()> {
    sqlx::query(
        "select from graphile_worker.reschedule_jobs(
             array(select id from graphile_worker.jobs where last_error is not null and key is not null), now(), null, 0)",
    )
    .execute(db)
    .await?;
    Ok(())
}

#[derive(Default, sqlx::FromRow)]
pub struct Depth {
    pub due: i64,
    pub set_aside: i64,
    pub oldest_due_s: f64,
}

pub async fn depth(db: impl PgExecutor<'_>) -> Result<Depth> {
    let query = sqlx::query_as(
        "select count(*) filter (where attempts < max_attempts and run_at <= now()) as due,
                count(*) filter (where attempts >= max_attempts and key is not null and locked_at is null) as set_aside,
                greatest(extract(epoch from now() - min(run_at) filter (where attempts < max_attempts)), 0)::float8 as oldest_due_s
         from graphile_worker.jobs",
    );
    Ok(query.fetch_one(db).await?)
}

/// Shortens long waits between tries, and drops replaced tasks and the queues of runs that are over.
pub async fn tidy(db: &mut sqlx::PgConnection) -> Result<()> {
    sqlx::query(
        "select from graphile_worker.reschedule_jobs(
             array(select id from graphile_worker.jobs where attempts between 1 and max_attempts - 1
                   and run_at > now() + interval '10 minutes'), now() + interval '10 minutes')",
    )
    .execute(&mut *db)
    .await?;
    let replaced = "delete from graphile_worker._private_jobs where key is null and locked_at is null and attempts >= max_attempts";
    sqlx::query(replaced).execute(&mut *db).await?;
    // With the table locked, no transaction is about to add a task to a queue that looks empty.
    let mut tx = sqlx::Connection::begin(db).await?;
    if sqlx::query("lock table graphile_worker._private_job_queues in exclusive mode nowait")
        .execute(&mut *tx)
        .await
        .is_ok()
    {
        sqlx::query(
            "delete from graphile_worker._private_job_queues queues
             where locked_at is null and not exists (select from graphile_worker._private_jobs where job_queue_id = queues.id)",
        )
        .execute(&mut *tx)
        .await?;
        tx.commit().await?;
    }
    Ok(())
}
