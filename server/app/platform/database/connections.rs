//! Connection pools, and a health check on Postgres. A host that freezes or drops off the network
//! closes no connection, so waiting queries must be cancelled from outside.

use super::Error;
use crate::Result;
use sqlx::postgres::{PgConnectOptions, PgPoolOptions};
use sqlx::{AssertSqlSafe, Connection, Executor, PgConnection, PgPool};
use std::time::{Duration, Instant};
use tokio::sync::watch;

const ACQUIRE_TIMEOUT: Duration = Duration::from_secs(3);
const PING_EVERY: Duration = Duration::from_secs(1);
const PING_TIMEOUT: Duration = Duration::from_secs(4);
/// A transaction that is idle for so long belongs to a replica that has frozen or vanished, and
/// others wait for its locks.
const IDLE_TRANSACTION: Duration = Duration::from_secs(60);
/// Looking up so many rows takes longer than preparing a connection's statements again.
const MANY_KEYS: usize = 2000;

const SILENT: sqlx::Error = sqlx::Error::PoolTimedOut;

#[derive(Clone)]
pub struct Database {
    options: PgConnectOptions,
    /// When a ping last went unanswered.
    silence: watch::Receiver<Option<Instant>>,
}

impl Database {
    pub fn watch(options: PgConnectOptions) -> Self {
        let (alarm, silence) = watch::channel(None);
        tokio::spawn(keep_watch(options.clone(), alarm));
        Self { options, silence }
    }

    pub fn pool(&self, size: u32) -> PgPool {
        self.pool_with_idle_timeout(size, IDLE_TRANSACTION)
    }

    /// Postgres ends any transaction of this pool that is idle for longer than `timeout`.
    pub fn pool_with_idle_timeout(&self, size: u32, timeout: Duration) -> PgPool {
        // None of our queries runs long enough to gain from JIT compilation. Citus would by itself
        // wait half a minute for a worker that has left the network.
        let settings = format!(
            "set jit = off; set idle_in_transaction_session_timeout = {}; \
             set citus.node_connection_timeout = {}",
            timeout.as_millis(),
            ACQUIRE_TIMEOUT.as_millis()
        );
        let silence = self.silence.clone();
        let predates_silence =
            move |age: Duration| silence.borrow().is_some_and(|at| at.elapsed() < age);
        let on_release = predates_silence.clone();
        PgPoolOptions::new()
            .max_connections(size)
            .acquire_timeout(ACQUIRE_TIMEOUT)
            .after_connect(move |connection, _| {
                let settings = AssertSqlSafe(settings.clone());
                Box::pin(async { connection.execute(settings).await.map(drop) })
            })
            // A connection that was just in use needs no round trip to prove that it lives.
            .test_before_acquire(false)
            .before_acquire(move |connection, used| {
                let is_trusted = used.idle_for < Duration::from_secs(1);
                // Drop connections from before the last missed ping, or each would make a request
                // wait for its whole timeout.
                let is_suspect = predates_silence(used.age);
                Box::pin(async move {
                    if is_suspect {
                        Err(SILENT)
                    } else {
                        Ok(is_trusted || connection.ping().await.is_ok())
                    }
                })
            })
            .after_release(move |connection, used| {
                // Else each connection would keep room for the largest message that it ever had.
                connection.shrink_buffers();
                // The pool would wait for ever for the reply that its last user gave up on.
                let is_suspect = on_release(used.age);
                Box::pin(async move { if is_suspect { Err(SILENT) } else { Ok(true) } })
            })
            .connect_lazy_with(self.options.clone())
    }

    /// Cancels `work` if Postgres stops answering pings meanwhile. There is no other time limit.
    pub async fn unless_unresponsive<T>(
        &self,
        work: impl Future<Output = T>,
    ) -> Result<T, sqlx::Error> {
        let mut silence = self.silence.clone();
        silence.mark_unchanged();
        tokio::select! {
            biased;
            done = work => Ok(done),
            Ok(()) = silence.changed() => Err(SILENT),
        }
    }
}

/// Call it before looking up `keys` rows at once. A connection keeps the plans that it made while a
/// table was small, and such a plan compares every key with every row.
pub async fn replan_for_many(db: &mut PgConnection, keys: usize) -> sqlx::Result<()> {
    if keys >= MANY_KEYS {
        db.clear_cached_statements().await?;
    }
    Ok(())
}

/// Raises the alarm only for a missed ping. If Postgres refuses us, every query sees that itself.
async fn keep_watch(options: PgConnectOptions, alarm: watch::Sender<Option<Instant>>) {
    let mut kept: Option<PgConnection> = None;
    while !alarm.is_closed() {
        let open = kept.take();
        let ping = async {
            match open {
                Some(mut connection) => connection.ping().await.map(|()| connection),
                None => PgConnection::connect_with(&options).await,
            }
        };
        match tokio::time::timeout(PING_TIMEOUT, ping).await {
            Ok(answer) => kept = answer.ok(),
            Err(_) => {
                tracing::warn!("Postgres has not answered for {} s", PING_TIMEOUT.as_secs());
                alarm.send_replace(Some(Instant::now()));
            }
        }
        tokio::time::sleep(PING_EVERY).await;
    }
}

pub async fn ping(pool: &PgPool) -> Result<(), Error> {
    sqlx::query("select 1").execute(pool).await?;
    Ok(())
}
