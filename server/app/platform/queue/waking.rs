//! Wakes a workers only when it has a task to take. graphile_worker's own channel tells of every task,
//! due or not, and then each slot of each workers asks Postgres for one.

use super::Workers;
use graphile_worker::{
    BoxFuture, Database, DatabaseDriver, DbError, DbExecutor, DbParams, DbRow, DbTransaction,
    NotificationStream,
};
use sqlx::PgPool;

/// The pool as graphile_worker takes it, but listening on the workers's channel.
pub fn database_of(workers: Workers, pool: PgPool) -> Database {
    Database::new(WorkersDatabase {
        database: pool.into(),
        channel: workers.identifier(),
    })
}

#[derive(Debug)]
struct WorkersDatabase {
    database: Database,
    channel: &'static str,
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
        self.database.fetch_all(sql, params)
    }
}
