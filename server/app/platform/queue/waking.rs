//! Wakes a group of workers only when one of its tasks is due. graphile_worker's own channel
//! announces every task, and then every slot of every group queries Postgres.

use super::Workers;
use graphile_worker::{
    BoxFuture, Database, DatabaseDriver, DbError, DbExecutor, DbParams, DbRow, DbTransaction,
    NotificationStream,
};
use sqlx::PgPool;

/// Wraps the pool for graphile_worker, so that it listens on the group's own channel.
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
