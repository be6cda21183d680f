//! What a replica remembers of the tokens in use.

use super::{Grant, SecretHash};
use std::time::{Duration, Instant};

/// Caches token look-ups briefly, so that a burst of uploads needs only one.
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

    /// Waits until every replica's cache has expired, so that a revoked token is refused
    /// everywhere.
    pub async fn expired() {
        tokio::time::sleep(Self::LAST).await;
    }
}
