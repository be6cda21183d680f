//! Migrations.

use super::{distribution, shards};
use anyhow::{Context, ensure};
use sqlx::migrate::{MigrateError, Migration, Migrator};
use sqlx::postgres::PgConnectOptions;
use sqlx::{AssertSqlSafe, Connection, PgConnection, PgPool, SqlSafeStr};

/// Where the tables of results are to be.
#[derive(Clone, Copy, PartialEq)]
pub enum Layout {
    /// A migration's new tables go where the older ones are.
    Unchanged,
    Distributed,
}

/// A migration in the form that Citus takes. Citus passes on to its workers the whole text in which
/// a statement such as `create index` came, unless that is in a block. It also refuses some changes
/// after others, unless they share one connection to each worker. Plain Postgres ignores that setting.
pub fn as_migration_block(statements: &str) -> String {
    format!(
        "do $migration$ begin
         set local citus.multi_shard_modify_mode = 'sequential';
         {statements}
         end $migration$"
    )
}

/// The checksums remain those of the files.
fn migrator() -> Migrator {
    let as_block = |file: &Migration| Migration {
        sql: AssertSqlSafe(as_migration_block(file.sql.as_str())).into_sql_str(),
        ..file.clone()
    };
    Migrator::with_migrations(sqlx::migrate!().iter().map(as_block).collect())
}

/// Brings our schema and the queue's up to date. Replicas that start together take turns. Returns
/// the number of tables that it has distributed.
pub async fn migrate(
    options: &PgConnectOptions,
    pool: &PgPool,
    layout: Layout,
) -> anyhow::Result<usize> {
    let mut connection = PgConnection::connect_with(options)
        .await
        .context("cannot connect to Postgres")?;
    sqlx::query("select pg_advisory_lock(hashtext('matrixlens migrations'))")
        .execute(&mut connection)
        .await?;
    migrator()
        .run(&mut connection)
        .await
        .map_err(|error| match error {
            MigrateError::VersionMissing(version) => {
                anyhow::anyhow!(
                    "the database is newer than this matrixlens (it has migration {version}): \
                 upgrade matrixlens"
                )
            }
            other => other.into(),
        })?;
    graphile_worker::WorkerOptions::default()
        .pg_pool(pool.clone())
        .listen_os_shutdown_signals(false)
        .init()
        .await?;
    let mut distributed = 0;
    if layout == Layout::Distributed
        || !shards::distributed_tables(&mut connection)
            .await?
            .is_empty()
    {
        distributed = distribution::distribute_the_rest(&mut connection).await?;
    }
    connection.close().await?;
    Ok(distributed)
}

/// Checks the schema without writing, since the database may be another program's.
pub async fn require_current_schema(options: &PgConnectOptions) -> anyhow::Result<()> {
    let mut connection = PgConnection::connect_with(options)
        .await
        .context("cannot connect to Postgres")?;
    let has_migrations: bool =
        sqlx::query_scalar("select to_regclass('_sqlx_migrations') is not null")
            .fetch_one(&mut connection)
            .await?;
    let mut applied: Vec<Vec<u8>> = Vec::new();
    if has_migrations {
        applied = sqlx::query_scalar("select checksum from _sqlx_migrations order by version")
            .fetch_all(&mut connection)
            .await?;
    }
    let ours: Vec<Vec<u8>> = migrator()
        .iter()
        .map(|migration| migration.checksum.to_vec())
        .collect();
    ensure!(
        applied.first() == ours.first(),
        "this is no matrixlens database. Start `matrixlens serve` on it first, or name a server \
         with MATRIXLENS_URL and MATRIXLENS_TOKEN"
    );
    ensure!(
        applied.len() <= ours.len(),
        "the database is newer than this matrixlens: upgrade matrixlens"
    );
    ensure!(
        applied == ours,
        "the database is from an earlier release. Start `matrixlens serve`, which migrates it"
    );
    Ok(connection.close().await?)
}
