//! All SQL, and the private cluster.

pub mod access;
#[cfg(unix)]
pub mod cluster;
mod connections;
pub mod deliveries;
pub mod digests;
pub mod history;
mod jobs;
pub mod prune;
pub mod pulls;
pub mod queue;
pub mod rate_limits;
pub mod reconciling;
pub mod repos;
pub mod rollups;
pub mod runs;
pub mod troubles;

pub use connections::Database;

use crate::model::InputError;
use anyhow::Context;
use serde::{Deserialize, Serialize};
use sqlx::{Connection, PgConnection, PgPool, migrate::MigrateError, postgres::PgConnectOptions};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, sqlx::Type)]
#[sqlx(transparent)]
pub struct RepoId(pub i64);

/// Our own number for a run. The CI system's is its `id`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct RunKey {
    pub repo: RepoId,
    pub run: i64,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Input(#[from] InputError),
    #[error(transparent)]
    Database(#[from] sqlx::Error),
    #[error("stored history cannot be read")]
    Packed(#[from] postcard::Error),
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

fn has_class(error: &sqlx::Error, classes: &[&str]) -> bool {
    let code = error.as_database_error().and_then(|error| error.code());
    code.is_some_and(|code| classes.iter().any(|class| code.starts_with(class)))
}

/// Whether Postgres is away, as opposed to having refused a query.
pub fn is_outage(error: &sqlx::Error) -> bool {
    use sqlx::Error::{Io, PoolClosed, PoolTimedOut, Protocol, Tls};
    // A primary that a failover has demoted is read-only.
    matches!(error, Io(_) | Tls(_) | PoolTimedOut | PoolClosed | Protocol(_))
        || has_class(error, &["08", "53", "57", "25006"])
}

/// Whether Postgres will refuse the same values again: a data error, a check, or one of its own limits.
pub fn refuses_content(error: &sqlx::Error) -> bool {
    has_class(error, &["22", "23502", "23514", "54"])
}

/// Brings our schema and the queue's up to date. Replicas that start together take turns.
pub async fn migrate(options: &PgConnectOptions, pool: &PgPool) -> anyhow::Result<()> {
    let mut connection = PgConnection::connect_with(options).await.context("cannot connect to Postgres")?;
    sqlx::query("select pg_advisory_lock(hashtext('matrixlens migrations'))").execute(&mut connection).await?;
    sqlx::migrate!().run(&mut connection).await.map_err(|error| match error {
        MigrateError::VersionMissing(version) => {
            anyhow::anyhow!(
                "the database is newer than this matrixlens (it has migration {version}): upgrade matrixlens"
            )
        }
        other => other.into(),
    })?;
    graphile_worker::WorkerOptions::default().pg_pool(pool.clone()).listen_os_shutdown_signals(false).init().await?;
    Ok(connection.close().await?)
}

pub async fn ping(pool: &PgPool) -> Result<()> {
    sqlx::query("select 1").execute(pool).await?;
    Ok(())
}

/// Holds until the transaction ends.
async fn lock(tx: &mut PgConnection, purpose: &str, repo: RepoId) -> Result<()> {
    sqlx::query("select pg_advisory_xact_lock(hashtext($1), $2)").bind(purpose).bind(repo.0 as i32).execute(tx).await?;
    Ok(())
}
