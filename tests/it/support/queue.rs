//! Waiting for the server's background work.

use super::{TestApp, until};
use serde_json::json;
use sqlx::ConnectOptions;
use std::time::{Duration, Instant};

/// An assignment that moves a column's time back. Citus refuses to add an interval to a column with a
/// time zone.
pub fn earlier(column: &str, interval: &str) -> String {
    format!("{column} = ({column} at time zone 'UTC' - interval '{interval}') at time zone 'UTC'")
}

impl TestApp {
    /// Waits until no task runs or is about to. Those that failed or are put off for longer stay.
    pub async fn quiet(&self) {
        let busy = "graphile_worker.jobs where locked_at is not null or (attempts = 0 and run_at \
                    < now() + interval '5 seconds')";
        self.until_idle(async || self.count(busy).await == 0).await;
    }

    /// Waits until a sweep that began after this call, and all that it queued, has ended.
    pub async fn until_swept(&self) {
        // Every sweep deletes expired sessions near its end. The first may have begun earlier.
        for _ in 0..2 {
            self.sql("insert into sessions (hash, is_link, expires_at) values ('', false, now())")
                .await;
            until("a sweep", async || {
                self.count("sessions where hash = ''").await == 0
            })
            .await;
        }
        self.quiet().await;
    }

    /// Shows what the queue holds if that takes long.
    async fn until_idle(&self, mut is_idle: impl AsyncFnMut() -> bool) {
        let mut show_at = Some(Instant::now() + Duration::from_secs(40));
        until("an idle queue", async || {
        if show_at.take_if(|at| *at < Instant::now()).is_some() {
            let rows = "select concat_ws(' ', now(), job, queue) from graphile_worker._private_jobs job
                        left join graphile_worker._private_job_queues queue on queue.id = job_queue_id";
            let rows: Vec<String> = sqlx::query_scalar(rows).fetch_all(&self.db).await.unwrap();
            eprintln!("the queue holds {rows:#?}");
        }
        is_idle().await
    }).await;
    }

    pub async fn settle(&self) {
        self.quiet().await;
        assert_eq!(self.get("/api/v1/status").await["failed_tasks"], json!([]));
    }

    /// Lets some minutes pass for the queue, the comments and the rate limit.
    pub async fn later(&self) {
        self.sql(&format!(
            "update pulls set {};
             delete from github_quotas;
             update repos set github_paused_until = null,
                 github_checked_at = github_checked_at - interval '5 minutes';
             update graphile_worker._private_jobs set run_at = now(), attempts = 0
                 where locked_at is null and attempts < max_attempts",
            earlier("written_at", "5 minutes")
        ))
        .await;
        self.quiet().await;
    }

    /// As `quiet`, but skips the waits of up to a minute: for a retry, a pause or a turn to write.
    pub async fn hurry(&self) {
        self.until_idle(async || self.skip_waits().await).await;
    }

    /// The same, killing the server whenever the fake has swallowed a write.
    pub async fn hurry_through_kills(&mut self) {
        loop {
            let is_hanging = || {
                self.github
                    .world()
                    .swallowed
                    .as_ref()
                    .is_some_and(|all| all.is_hanging)
            };
            self.until_idle(async || is_hanging() || self.skip_waits().await)
                .await;
            if !is_hanging() {
                return;
            }
            // An alert is recorded first, so a kill before its write would lose it. None begins now.
            let mut pause = self.db.begin().await.unwrap();
            let lock = sqlx::query("lock notices in share mode");
            lock.execute(&mut *pause).await.unwrap();
            let begun = self
                .count("(select distinct begun_at from notices where channel = 'alert') alerts")
                .await;
            until("the alerts", async || {
                self.github.world().alerts.len() as i64 >= begun
            })
            .await;
            self.server.kill();
            self.sql(
                "select pg_terminate_backend(pid, 10000) from pg_stat_activity
     where datname = current_database() and application_name = 'matrixlens'",
            )
            .await;
            pause.rollback().await.unwrap();
            self.github.world().swallowed.as_mut().unwrap().is_hanging = false;
            // What the time after a crash would do.
            self.sql(
                "update graphile_worker._private_jobs set locked_at = null, locked_by = null;
                 update graphile_worker._private_job_queues set locked_at = null, locked_by = null;
                 update pulls set writing_until = null;
                 update check_runs set writing_until = null;
                 update notices set writing_until = now() where writing_until is not null;
                 update reruns set sending_until = now() where sending_until is not null",
            )
            .await;
            self.restart();
        }
    }

    /// Gives whether the queue is idle.
    async fn skip_waits(&self) -> bool {
        let soon = "attempts < max_attempts and run_at < now() + interval '1 minute'";
        let skip = format!(
            "update github_budgets set next_write_at = now() where next_write_at > now();
             update pulls set {}
                 where written_at > now() - interval '1 minute';
             update graphile_worker._private_jobs set run_at = now() where id in (
                 select id from graphile_worker._private_jobs
                 where locked_at is null and run_at > now() and {soon} for update skip locked)",
            earlier("written_at", "1 minute")
        );
        let busy = format!("graphile_worker._private_jobs where locked_at is not null or ({soon})");
        // One by one, so that we hold no lock while we wait for another.
        for statement in skip.split(';') {
            self.sql(statement).await;
        }
        self.count(&busy).await == 0
    }

    /// How many statements wait for a lock. On Citus they may do so on any node.
    pub async fn waiting_for_locks(&self) -> i64 {
        self.blocked_in("").await
    }

    /// Waits until a statement with this text waits for a lock.
    pub async fn until_blocked_in(&self, statement: &str) {
        until(statement, async || self.blocked_in(statement).await > 0).await;
    }

    /// Citus passes a statement on to a worker with its keywords in capitals.
    async fn blocked_in(&self, statement: &str) -> i64 {
        let mut waiting = 0;
        for node in self.postgres.nodes() {
            let query = sqlx::query_scalar::<_, i64>(
                "select count(*) from pg_stat_activity
                 where datname = $1 and wait_event_type = 'Lock' and query ilike '%' || $2 || '%'",
            );
            let query = query.bind(&self.database).bind(statement);
            let mut db = node.connect().await.unwrap();
            waiting += query.fetch_one(&mut db).await.unwrap();
        }
        waiting
    }
}
