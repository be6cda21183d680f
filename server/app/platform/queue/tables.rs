//! The only code that touches graphile_worker's tables, some of which are private.

use super::{Task, Workers};
use crate::database::Result;
use matrixlens_core::wire::FailedTask;
use serde::Serialize;
use sqlx::types::Json;
use sqlx::{PgExecutor, Postgres, QueryBuilder};
use std::time::Duration;

/// The waits between tries grow up to ten minutes, so the last comes about six hours after the
/// first.
const TRIES: i32 = 40;

#[derive(Serialize)]
struct Payload<'a, T> {
    task: &'static str,
    #[serde(flatten)]
    fields: &'a T,
}

pub async fn add<T: Task>(db: impl PgExecutor<'_>, task: &T) -> Result<()> {
    add_after(db, task, T::DEBOUNCE).await
}

/// Runs `change`, a `with` clause, in one statement with the task, to save a round trip.
pub async fn add_with<T: Task>(
    db: impl PgExecutor<'_>,
    task: &T,
    change: QueryBuilder<Postgres>,
) -> Result<()> {
    schedule(db, task, When::Soon(T::DEBOUNCE), change).await
}

/// Like `add`, but waits for `wait` instead of the task's debounce.
pub async fn add_after(db: impl PgExecutor<'_>, task: &impl Task, wait: Duration) -> Result<()> {
    let mut query = QueryBuilder::new("select pg_advisory_xact_lock_shared");
    push_adding_lock(&mut query, task);
    query.push(" union all");
    schedule(db, task, When::Soon(wait), query).await
}

/// For periodic work, which must not restart a failing or postponed task at every tick.
pub async fn add_unless_waiting(db: impl PgExecutor<'_>, task: &impl Task) -> Result<()> {
    schedule(db, task, When::UnlessWaiting, QueryBuilder::default()).await
}

/// Runs the task after `wait`, without holding back a run that `add` asks for sooner.
pub async fn add_later(db: impl PgExecutor<'_>, task: &impl Task, wait: Duration) -> Result<()> {
    schedule(db, task, When::Later(wait), QueryBuilder::default()).await
}

enum When {
    Soon(Duration),
    Later(Duration),
    UnlessWaiting,
}

async fn schedule<T: Task>(
    db: impl PgExecutor<'_>,
    task: &T,
    when: When,
    mut query: QueryBuilder<Postgres>,
) -> Result<()> {
    let later_key = format!("{} later", task.key());
    let (key, wait, mode) = match when {
        When::Soon(wait) => (task.key(), wait, "preserve_run_at"),
        When::Later(wait) => (later_key.clone(), wait, "replace"),
        When::UnlessWaiting => (task.key(), Duration::ZERO, "unsafe_dedupe"),
    };
    let queue_name = task
        .lane()
        .map_or(task.key(), |(repo, lane)| lane.queue_name(repo));
    let payload = Payload {
        task: T::KIND,
        fields: task,
    };
    // A task that is due later is found by a poll.
    if wait.is_zero() {
        query
            .push(" select pg_notify(")
            .push_bind(T::WORKERS.identifier())
            .push(", '')");
    } else {
        query.push(" select null");
    }
    query
        .push(" from graphile_worker.add_job(")
        .push_bind(T::WORKERS.identifier());
    query
        .push(", payload => ")
        .push_bind(Json(payload))
        .push("::json");
    query.push(", queue_name => ").push_bind(queue_name);
    query
        .push(", run_at => now() + make_interval(secs => ")
        .push_bind(wait.as_secs_f64())
        .push(")");
    query.push(", max_attempts => ").push_bind(TRIES);
    query.push(", priority => ").push_bind(T::PRIORITY as i32);
    query.push(", job_key => ").push_bind(&key);
    query.push(", job_key_mode => ").push_bind(mode).push(")");
    if !matches!(when, When::Later(_)) {
        // Adding is costly, so a task that already waits is only locked until we commit.
        query
            .push(" where not exists (select from graphile_worker._private_jobs where key = ")
            .push_bind(&key);
        query.push(" and locked_at is null and attempts = 0 for share)");
    }
    if matches!(when, When::UnlessWaiting) {
        query
            .push(" and not exists (select from graphile_worker._private_jobs where key = ")
            .push_bind(later_key);
        query.push(" and attempts < max_attempts)");
    }
    query.build().execute(db).await?;
    Ok(())
}

/// Whether a transaction that has added this task is still going. On Citus its task can be taken a
/// moment before its changes show on the worker.
pub async fn is_being_added(db: impl PgExecutor<'_>, task: &impl Task) -> Result<bool> {
    let mut query = QueryBuilder::new("select not pg_try_advisory_xact_lock");
    push_adding_lock(&mut query, task);
    Ok(query.build_query_scalar().fetch_one(db).await?)
}

/// Tasks share a few locks, since a transaction may add more tasks than Postgres has locks.
fn push_adding_lock(query: &mut QueryBuilder<Postgres>, task: &impl Task) {
    query
        .push("(hashtext('adding'), hashtext(")
        .push_bind(task.key())
        .push(") & 1023)");
}

/// Wakes the workers if a task is due in the queue with this id.
pub async fn wake_if_due(
    db: impl PgExecutor<'_>,
    workers: Workers,
    queue: Option<i32>,
) -> Result<()> {
    sqlx::query(
        "select pg_notify($1, '') where exists (select from graphile_worker._private_jobs
             where job_queue_id = $2 and is_available and run_at <= now())",
    )
    .bind(workers.identifier())
    .bind(queue)
    .execute(db)
    .await?;
    Ok(())
}

pub async fn failed(db: impl PgExecutor<'_>) -> Result<Vec<FailedTask>> {
    let query = sqlx::query_as(
        "select jobs.id::text, key as task, repos.name as repo, attempts as tries,
         attempts >= max_attempts as set_aside,
                replace(regexp_replace(last_error, '^TaskError\\(\"..(.*)..\"\\)$', '\\1'),
                    '\\', '') as error,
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
             array(select id from graphile_worker.jobs where last_error is not null
                 and key is not null), now(), null, 0)",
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
                count(*) filter (where attempts >= max_attempts and key is not null
                    and locked_at is null) as set_aside,
                greatest(extract(epoch from now() - min(run_at) filter (where attempts <
                    max_attempts)), 0)::float8 as oldest_due_s
         from graphile_worker.jobs",
    );
    Ok(query.fetch_one(db).await?)
}

/// Shortens long waits between tries, and drops replaced tasks and the queues of runs that are
/// over.
pub async fn tidy(db: &mut sqlx::PgConnection) -> Result<()> {
    sqlx::query(
        "select from graphile_worker.reschedule_jobs(
             array(select id from graphile_worker.jobs where attempts between 1 and max_attempts - 1
                   and run_at > now() + interval '10 minutes'), now() + interval '10 minutes')",
    )
    .execute(&mut *db)
    .await?;
    let replaced = "delete from graphile_worker._private_jobs where key is null
                    and locked_at is null and attempts >= max_attempts";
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
             where locked_at is null and not exists (select from graphile_worker._private_jobs
                 where job_queue_id = queues.id)",
        )
        .execute(&mut *tx)
        .await?;
        tx.commit().await?;
    }
    Ok(())
}
