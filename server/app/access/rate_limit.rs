//! Limits the requests of each token, on this replica.

use super::SecretHash;
use crate::http::{HttpError, Result};
use axum::http::StatusCode;
use governor::clock::Clock;
use governor::{DefaultKeyedRateLimiter, Quota, RateLimiter};
use std::num::NonZeroU32;

pub struct RateLimit {
    per_minute: NonZeroU32,
    limiter: DefaultKeyedRateLimiter<SecretHash>,
}

impl RateLimit {
    /// Beyond this many tokens, the idle ones are forgotten.
    const TOKENS_REMEMBERED: usize = 10_000;

    pub fn new(per_minute: NonZeroU32) -> Self {
        let limiter = RateLimiter::keyed(Quota::per_minute(per_minute));
        Self {
            per_minute,
            limiter,
        }
    }

    pub fn admit(&self, token: SecretHash) -> Result<()> {
        if self.limiter.len() > Self::TOKENS_REMEMBERED {
            self.limiter.retain_recent();
        }
        self.limiter.check_key(&token).map_err(|refusal| {
            let wait = refusal.wait_time_from(self.limiter.clock().now());
            let detail = format!("A token may make {} requests a minute.", self.per_minute);
            HttpError::try_again(StatusCode::TOO_MANY_REQUESTS, detail, wait.as_secs() + 1)
        })
    }
}
