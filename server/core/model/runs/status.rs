//! How far a job has come, and how it ended.

use super::lenient;
use serde::{Deserialize, Deserializer, Serialize};
use std::str::FromStr;
use utoipa::ToSchema;

/// The numbers and the order are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[cfg_attr(feature = "sqlx", derive(sqlx::Type))]
#[serde(rename_all = "snake_case")]
#[repr(i16)]
pub enum Status {
    Queued = 0,
    Running = 1,
    Passed = 2,
    Failed = 3,
    TimedOut = 4,
    Cancelled = 5,
    Skipped = 6,
}

impl Status {
    const TAKES: &str = "queued, running, passed, failed, timed_out, cancelled or skipped";

    pub fn is_failure(self) -> bool {
        matches!(self, Self::Failed | Self::TimedOut)
    }

    /// Passed or failed, as opposed to unfinished, cancelled or skipped.
    pub fn is_result(self) -> bool {
        self == Self::Passed || self.is_failure()
    }

    pub fn is_finished(self) -> bool {
        self >= Self::Passed
    }

    /// Within an attempt a job's stage never goes down.
    pub(crate) fn stage(self) -> Self {
        self.min(Self::Passed)
    }

    pub fn word(self) -> &'static str {
        match self {
            Self::Queued => "queued",
            Self::Running => "running",
            Self::Passed => "passed",
            Self::Failed => "failed",
            Self::TimedOut => "timed out",
            Self::Cancelled => "cancelled",
            Self::Skipped => "skipped",
        }
    }

    pub(crate) fn read<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Self>, D::Error> {
        lenient::scalar(input, Self::TAKES, |word| word.parse().ok())
    }
}

impl FromStr for Status {
    type Err = String;

    fn from_str(word: &str) -> Result<Self, String> {
        Ok(
            match word
                .trim()
                .to_ascii_lowercase()
                .replace([' ', '-'], "_")
                .as_str()
            {
                "queued" | "pending" | "waiting" | "requested" | "created" | "scheduled"
                | "preparing" => Self::Queued,
                "waiting_for_resource" | "waiting_for_callback" => Self::Queued,
                "running" | "in_progress" | "canceling" => Self::Running,
                "passed" | "success" | "succeeded" => Self::Passed,
                "failed"
                | "failure"
                | "startup_failure"
                | "unstable"
                | "error"
                | "infrastructure_fail" => Self::Failed,
                "timed_out" | "timedout" => Self::TimedOut,
                "cancelled" | "canceled" | "stale" | "action_required" | "aborted" => {
                    Self::Cancelled
                }
                "skipped" | "neutral" | "manual" | "not_built" | "not_run" => Self::Skipped,
                _ => return Err(format!("takes {}", Self::TAKES)),
            },
        )
    }
}
