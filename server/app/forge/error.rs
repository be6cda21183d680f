//! What the forge's failures mean for us.

use super::Forge;
use std::time::Duration;

const UNAUTHORIZED: &str = "does not accept our credentials";

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error("{}'s rate limit asks us to wait {} s", .0, .1.as_secs())]
    RateLimited(Forge, Duration),
    /// We did not send the request, since the rest of the quota is kept for more urgent ones.
    #[error("what is left of GitHub's rate limit is kept for comments for another {} s", .0.as_secs())]
    Reserved(Duration),
    /// A new token is refused like this for a few seconds, so the error is not final.
    #[error("{} {UNAUTHORIZED} ({}). If this lasts, check {}", .0, .1, credentials(*.0))]
    Unauthorized(Forge, String),
    /// Trying again later may work.
    #[error("{0} is unavailable: {1}")]
    Unavailable(Forge, String),
    #[error("{0} does not have it, or does not show it to us")]
    NotFound(Forge),
    /// Trying again will not work.
    #[error("{0} refused: {1}")]
    Refused(Forge, String),
}

fn credentials(forge: Forge) -> &'static str {
    match forge {
        Forge::GitHub => "the token, or the App's id and key",
        Forge::Gitea => "MATRIXLENS_GITEA_TOKEN",
    }
}

impl Error {
    /// Whether this is the forge's own clear answer. No other error may change what we store.
    pub fn is_final(&self) -> bool {
        matches!(self, Self::NotFound(_) | Self::Refused(..))
    }
}

impl Forge {
    /// Whether this text, which a failed task has left, is that of our `Unauthorized`.
    pub(super) fn has_refused_credentials_in(self, error: &str) -> bool {
        error.contains(&format!("{self} {UNAUTHORIZED}"))
    }

    /// The error for a request that got no whole answer.
    pub(super) fn unreachable(self, error: reqwest::Error) -> Error {
        // Leave the address out, since a download's address holds a signature.
        let error = anyhow::Error::from(error.without_url());
        Error::Unavailable(self, format!("{error:#}"))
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
        Err(Error::NotFound(_)) => Ok(None),
        other => other.map(Some),
    }
}
