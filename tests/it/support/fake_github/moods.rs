//! How the fake counts requests, and how it fails at random.

use super::{Trouble, rest::Reply};
use chrono::{TimeDelta, Utc};
use rand::{RngExt, SeedableRng, rngs::ChaCha8Rng};

/// An installation's requests in the present hour. A 404 is charged, and a 304 is not.
#[derive(Default)]
pub struct Quota {
    pub allowed: i64,
    pub used: i64,
    /// Requests that came when none was left.
    pub refused: usize,
    /// In seconds since 1970.
    pub resets_at: i64,
    /// Counts the hours. Each has its own token, and an ETag is good for only one token.
    pub hour: usize,
}

impl Quota {
    pub fn of(allowed: i64) -> Self {
        Self {
            allowed,
            resets_at: (Utc::now() + TimeDelta::hours(1)).timestamp(),
            ..Self::default()
        }
    }

    pub fn start_next_hour(&mut self) {
        *self = Self {
            refused: self.refused,
            hour: self.hour + 1,
            resets_at: Self::of(0).resets_at.max(self.resets_at + 1),
            ..Self::of(self.allowed)
        };
    }

    pub(super) fn refusal(&mut self) -> Option<Reply> {
        let is_spent = self.used >= self.allowed;
        self.refused += usize::from(is_spent);
        is_spent.then(|| Reply::refusal(403, "API rate limit exceeded for installation ID 5."))
    }

    pub(super) fn charge(&mut self, reply: &mut Reply) {
        self.used = self.allowed.min(self.used + i64::from(reply.status != 304));
        reply.headers.extend([
            ("x-ratelimit-limit", self.allowed.to_string()),
            (
                "x-ratelimit-remaining",
                (self.allowed - self.used).to_string(),
            ),
            ("x-ratelimit-reset", self.resets_at.to_string()),
        ]);
    }
}

/// Fails a tenth of all requests, in the ways that say nothing about what was asked for.
pub struct BadHour {
    random: ChaCha8Rng,
    pub failed: usize,
}

impl BadHour {
    pub fn new(seed: u64) -> Self {
        Self {
            random: ChaCha8Rng::seed_from_u64(seed),
            failed: 0,
        }
    }

    pub(super) fn strike(&mut self) -> Option<Trouble> {
        if !self.random.random_bool(0.1) {
            return None;
        }
        let saying = |status, message| Trouble {
            status,
            message,
            ..Trouble::default()
        };
        let page = |status| Trouble {
            is_html: true,
            ..saying(status, "")
        };
        // In turns, so that a few failures bring every kind.
        self.failed += 1;
        Some(match self.failed % 7 {
            0 => saying(401, "Bad credentials"),
            1 => page(403),
            2 => page(404),
            3 => Trouble {
                after_effect: true,
                ..page(502)
            },
            4 => page(200),
            5 => saying(500, "Server Error"),
            _ => Trouble {
                headers: vec![("retry-after", "1".into())],
                ..saying(403, "You have exceeded a secondary rate limit.")
            },
        })
    }
}
