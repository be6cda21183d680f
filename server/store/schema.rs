//! Migrations.

use anyhow::Context;
use sqlx::{Connection, PgConnection, PgPool, migrate::MigrateError, postgres::PgConnectOptions};

/// Brings our schema and the queue's up to date. Replicas that start together take turns.
pub async fn migrate(options: &PgConnectOptions, pool: &PgPool) -> anyhow::Result<()> {
    let mut connection = PgConnection::connect_with(options)
        .await
        .context("cannot connect to Postgres")?;
    sqlx::query("select pg_advisory_lock(hashtext('matrixlens migrations'))")
        .execute(&mut connection)
        .await?;
    sqlx::migrate!()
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
    Ok(connection.close().await?)
}
