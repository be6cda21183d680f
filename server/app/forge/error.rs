//! What the forge's failures mean for us.

use std::time::Duration;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error("GitHub's rate limit asks us to wait {} s", .0.as_secs())]
    RateLimited(Duration),
    /// We did not send the request, since the rest of the quota is kept for more urgent ones.
    #[error("what is left of GitHub's rate limit is kept for comments for another {} s", .0.as_secs())]
    Reserved(Duration),
    /// A new token is refused like this for a few seconds, so the error is not final.
    #[error(
        "GitHub does not accept our credentials ({0}). If this lasts, check the token, or the App's id and key"
    )]
    Unauthorized(String),
    /// Trying again later may work.
    #[error("GitHub is unavailable: {0}")]
    Unavailable(String),
    #[error("GitHub does not have it, or does not show it to us")]
    NotFound,
    /// Trying again will not work.
    #[error("GitHub refused: {0}")]
    Refused(String),
}

impl Error {
    /// Whether this is the forge's own clear answer. No other error may change what we store.
    pub fn is_final(&self) -> bool {
        matches!(self, Self::NotFound | Self::Refused(_))
    }
}

impl From<reqwest::Error> for Error {
    fn from(error: reqwest::Error) -> Self {
        // Leave the address out, since a download's address holds a signature.
        Self::Unavailable(format!("{:#}", anyhow::Error::from(error.without_url())))
    }
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Turns a final refusal, including "not found", into `None`.
pub fn unless_refused<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if error.is_final() => Ok(None),
        other => other.map(Some),
    }
}

/// Turns "not found" into `None`.
pub fn unless_missing<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(Error::NotFound) => Ok(None),
        other => other.map(Some),
    }
}
