//! Keeps idle workers from querying Postgres more than they must. By itself, graphile_worker sends a
//! query for every slot of every group, at each poll and for each new task.

use super::Workers;
use graphile_worker::{
    BoxFuture, Database, DatabaseDriver, DbError, DbExecutor, DbParams, DbRow, DbTransaction,
    NotificationStream,
};
use sqlx::PgPool;
use std::time::Instant;
use tokio::sync::Mutex;

/// How graphile_worker's statement for taking a task begins.
const TAKE_A_TASK: &str = "with j as";

/// Wraps the pool for graphile_worker, so that it listens on the group's own channel.
pub fn database_of(workers: Workers, pool: PgPool) -> Database {
    Database::new(WorkersDatabase {
        database: pool.into(),
        channel: workers.identifier(),
        found_empty_at: Mutex::default(),
    })
}

#[derive(Debug)]
struct WorkersDatabase {
    database: Database,
    channel: &'static str,
    /// When the latest try to take a task began, if it found none.
    found_empty_at: Mutex<Option<Instant>>,
}

impl WorkersDatabase {
    /// The slots take turns. A slot need not look if another has found nothing while it waited.
    async fn take_a_task(&self, sql: &str, params: DbParams) -> Result<Vec<DbRow>, DbError> {
        let asked_at = Instant::now();
        let mut found_empty_at = self.found_empty_at.lock().await;
        if *found_empty_at > Some(asked_at) {
            return Ok(Vec::new());
        }
        let began_at = Instant::now();
        let taken = self.database.fetch_all(sql, params).await?;
        *found_empty_at = taken.is_empty().then_some(began_at);
        Ok(taken)
    }
}

impl DatabaseDriver for WorkersDatabase {
    fn as_any(&self) -> &dyn std::any::Any {
        self
    }

    fn begin(&self) -> BoxFuture<'_, Result<DbTransaction, DbError>> {
        Box::pin(self.database.begin())
    }

    fn listen<'a>(
        &'a self,
        _all_tasks: &'a str,
    ) -> BoxFuture<'a, Result<Option<NotificationStream>, DbError>> {
        Box::pin(self.database.listen(self.channel))
    }
}

impl DbExecutor for WorkersDatabase {
    fn execute<'a>(
        &'a self,
        sql: &'a str,
        params: DbParams,
    ) -> BoxFuture<'a, Result<u64, DbError>> {
        self.database.execute(sql, params)
    }

    fn fetch_all<'a>(
        &'a self,
        sql: &'a str,
        params: DbParams,
    ) -> BoxFuture<'a, Result<Vec<DbRow>, DbError>> {
        if sql.trim_start().starts_with(TAKE_A_TASK) {
            return Box::pin(self.take_a_task(sql, params));
        }
        self.database.fetch_all(sql, params)
    }
}
