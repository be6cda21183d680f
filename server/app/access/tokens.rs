//! What a replica remembers of the tokens in use.

use super::{Grant, SecretHash};
use crate::platform::http::{HttpError, Result};
use axum::http::StatusCode;
use governor::{DefaultKeyedRateLimiter, Quota, RateLimiter, clock::Clock};
use std::{
    num::NonZeroU32,
    time::{Duration, Instant},
};

/// Spares a burst of uploads with one token a look-up each.
pub struct RecentGrants(quick_cache::sync::Cache<SecretHash, RecentGrant>);

#[derive(Clone)]
struct RecentGrant {
    grant: Grant,
    asked_at: Instant,
}

impl RecentGrants {
    const LAST: Duration = Duration::from_millis(200);

    pub fn new() -> Self {
        Self(quick_cache::sync::Cache::new(1000))
    }

    pub fn get(&self, token: &SecretHash) -> Option<Grant> {
        let recent = self.0.get(token)?;
        (recent.asked_at.elapsed() < Self::LAST).then_some(recent.grant)
    }

    pub fn put(&self, token: SecretHash, grant: Grant, asked_at: Instant) {
        self.0.insert(token, RecentGrant { grant, asked_at });
    }

    /// Whoever ends a token waits for this before answering. Then no replica still takes it.
    pub async fn expired() {
        tokio::time::sleep(Self::LAST).await;
    }
}

/// Limits the requests of each token, on this replica.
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
