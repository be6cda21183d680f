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

/// Citus reports a worker that dies in mid-transaction as an internal error, like its own faults.
/// Only the file that raises the error tells them apart.
fn has_lost_a_worker(error: &sqlx::Error) -> bool {
    let error = error
        .as_database_error()
        .and_then(|error| error.try_downcast_ref::<PgDatabaseError>());
    error.is_some_and(|error| {
        error.code() == "XX000"
            && matches!(
                error.file(),
                Some("remote_commands.c" | "remote_transaction.c" | "placement_connection.c")
            )
    })
}

/// Whether Postgres will refuse the same values again: a data error, a check, or one of its own
/// limits.
pub fn refuses_content(error: &sqlx::Error) -> bool {
    has_class(error, &["22", "23502", "23514", "54"])
}
