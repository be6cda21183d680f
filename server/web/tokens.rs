//! What a replica remembers of the tokens in use.

use super::error::{Problem, Result};
use crate::store::access::{Grant, SecretHash};
use axum::http::StatusCode;
use std::{
    collections::HashMap,
    sync::{Mutex, PoisonError},
    time::{Duration, Instant},
};

/// Spares a burst of uploads with one token a look-up each.
#[derive(Default)]
pub struct RecentGrants(Mutex<HashMap<SecretHash, (Instant, Grant)>>);

impl RecentGrants {
    const LAST: Duration = Duration::from_millis(200);

    pub fn get(&self, token: &SecretHash) -> Option<Grant> {
        let grants = self.0.lock().ok()?;
        grants.get(token).filter(|(asked_at, _)| asked_at.elapsed() < Self::LAST).map(|(_, grant)| grant.clone())
    }

    pub fn put(&self, token: SecretHash, grant: Grant, asked_at: Instant) {
        let mut grants = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        grants.retain(|_, (asked_at, _)| asked_at.elapsed() < Self::LAST);
        grants.insert(token, (asked_at, grant));
    }

    /// Whoever ends a token waits for this before answering. Then no replica still takes it.
    pub async fn expired() {
        tokio::time::sleep(Self::LAST).await;
    }
}

/// Requests for each token in the current minute, on this replica.
pub struct RateLimit {
    most: u32,
    window: Mutex<(Instant, HashMap<SecretHash, u32>)>,
}

impl RateLimit {
    const WINDOW: Duration = Duration::from_secs(60);

    pub fn new(most: u32) -> Self {
        Self { most, window: Mutex::new((Instant::now(), HashMap::new())) }
    }

    pub fn admit(&self, token: SecretHash) -> Result<()> {
        let mut window = self.window.lock().unwrap_or_else(PoisonError::into_inner);
        if window.0.elapsed() >= Self::WINDOW {
            *window = (Instant::now(), HashMap::new());
        }
        let left = Self::WINDOW.saturating_sub(window.0.elapsed());
        let used = window.1.entry(token).or_default();
        if *used >= self.most {
            let detail = format!("A token may make {} requests a minute.", self.most);
            return Err(Problem::try_again(StatusCode::TOO_MANY_REQUESTS, detail, left.as_secs() + 1));
        }
        *used += 1;
        Ok(())
    }
}
