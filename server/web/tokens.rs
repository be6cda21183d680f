//! What a replica remembers of the tokens in use.

use super::error::{HttpError, Result};
use crate::store::access::{Grant, SecretHash};
use axum::http::StatusCode;
use std::{
    collections::HashMap,
    sync::{Mutex, PoisonError},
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

/// Requests for each token in the current minute, on this replica.
pub struct RateLimit {
    most: u32,
    window: Mutex<Window>,
}

struct Window {
    opened_at: Instant,
    used: HashMap<SecretHash, u32>,
}

impl Window {
    fn open() -> Self {
        Self {
            opened_at: Instant::now(),
            used: HashMap::new(),
        }
    }
}

impl RateLimit {
    const WINDOW: Duration = Duration::from_secs(60);

    pub fn new(most: u32) -> Self {
        Self {
            most,
            window: Mutex::new(Window::open()),
        }
    }

    pub fn admit(&self, token: SecretHash) -> Result<()> {
        let mut window = self.window.lock().unwrap_or_else(PoisonError::into_inner);
        if window.opened_at.elapsed() >= Self::WINDOW {
            *window = Window::open();
        }
        let left = Self::WINDOW.saturating_sub(window.opened_at.elapsed());
        let used = window.used.entry(token).or_default();
        if *used >= self.most {
            let detail = format!("A token may make {} requests a minute.", self.most);
            return Err(HttpError::try_again(
                StatusCode::TOO_MANY_REQUESTS,
                detail,
                left.as_secs() + 1,
            ));
        }
        *used += 1;
        Ok(())
    }
}
