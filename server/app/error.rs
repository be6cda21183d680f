use crate::{database, forge};
use std::time::Duration;

/// Why work that involves both the database and the forge did not get done.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Store(#[from] database::Error),
    #[error(transparent)]
    Forge(#[from] forge::Error),
    /// Our allowance of writes is spent, or another replica is writing the same thing.
    #[error("it is not our turn to write to the forge for another {} s", .0.as_secs())]
    NotOurTurn(Duration),
    #[error("the alert address is unavailable: {0}")]
    AlertUndelivered(String),
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

impl From<sqlx::Error> for Error {
    fn from(error: sqlx::Error) -> Self {
        Self::Store(error.into())
    }
}
