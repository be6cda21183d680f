//! What can go wrong with the database, and what that means.

use matrixlens_core::model::InputError;
use sqlx::postgres::PgDatabaseError;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Input(#[from] InputError),
    #[error(transparent)]
    Database(#[from] sqlx::Error),
    #[error("its run or its repository was deleted meanwhile")]
    Gone,
    #[error("stored history cannot be read: {0}")]
    Packed(#[from] postcard::Error),
    #[error("stored history has format {0}, which only a newer matrixlens reads")]
    NewerFormat(u8),
    #[error(transparent)]
    Json(#[from] serde_json::Error),
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The file in which Citus sends many rows to a worker.
const COPYING: &str = "multi_copy.c";

fn has_class(error: &sqlx::Error, classes: &[&str]) -> bool {
    let code = error.as_database_error().and_then(|error| error.code());
    code.is_some_and(|code| classes.iter().any(|class| code.starts_with(class)))
}

/// Whether Postgres is away, as opposed to having refused a query.
pub fn is_outage(error: &sqlx::Error) -> bool {
    use sqlx::Error::{Io, PoolClosed, PoolTimedOut, Protocol, Tls};
    // A primary that a failover has demoted is read-only.
    matches!(
        error,
        Io(_) | Tls(_) | PoolTimedOut | PoolClosed | Protocol(_)
    ) || has_class(error, &["08", "53", "57", "58", "25006"])
        || has_lost_a_worker(error)
}

/// Citus passes some of a worker's errors on without their code, so that they look like its own
/// faults. Returns the message if the error was raised in one of these files.
fn uncoded<'a>(error: &'a sqlx::Error, files: &[&str]) -> Option<&'a str> {
    let error: &PgDatabaseError = error.as_database_error()?.try_downcast_ref()?;
    (error.code() == "XX000" && files.contains(&error.file()?)).then(|| error.message())
}

fn has_lost_a_worker(error: &sqlx::Error) -> bool {
    let of_connections = [
        "remote_commands.c",
        "remote_transaction.c",
        "placement_connection.c",
    ];
    uncoded(error, &of_connections).is_some()
        || uncoded(error, &[COPYING]).is_some_and(|text| text.starts_with("terminating connection"))
}

/// Whether Postgres will refuse the same values again: a data error, a check, or one of its own
/// limits.
pub fn refuses_content(error: &sqlx::Error) -> bool {
    has_class(error, &["22", "23502", "23514", "54"])
        || (uncoded(error, &[COPYING]).is_some() && !has_lost_a_worker(error))
}
