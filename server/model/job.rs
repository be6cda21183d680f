use super::{Tags, Time, lenient, seconds_between};
use serde::{Deserialize, Deserializer, Serialize};
use std::str::FromStr;
use utoipa::ToSchema;

/// One attempt of one job, or the part of it that a document gives.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(expecting = "a job: an object with a name")]
pub struct Job {
    #[serde(deserialize_with = "lenient::name")]
    pub name: String,
    /// Stays the same across attempts. Default: the name.
    #[serde(default, deserialize_with = "lenient::text", skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
    /// The CI system's id for this execution.
    #[serde(default, deserialize_with = "lenient::id", skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    #[serde(default, deserialize_with = "lenient::attempt", skip_serializing_if = "Option::is_none")]
    pub attempt: Option<i32>,
    #[serde(default, deserialize_with = "Status::read", skip_serializing_if = "Option::is_none")]
    pub status: Option<Status>,
    #[serde(default, deserialize_with = "lenient::flag", skip_serializing_if = "Option::is_none")]
    pub allow_failure: Option<bool>,
    #[serde(default, deserialize_with = "lenient::text", skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    #[serde(default)]
    pub tags: Tags,
    /// The machine's name. It finds the job on GitHub when the id is unknown and the name is not enough.
    #[serde(default, deserialize_with = "lenient::text", skip_serializing_if = "Option::is_none")]
    pub runner_name: Option<String>,
    #[serde(default, deserialize_with = "lenient::time", skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>, format = DateTime)]
    pub queued_at: Option<Time>,
    #[serde(default, deserialize_with = "lenient::time", skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>, format = DateTime)]
    pub started_at: Option<Time>,
    #[serde(default, deserialize_with = "lenient::time", skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>, format = DateTime)]
    pub completed_at: Option<Time>,
    #[serde(default, deserialize_with = "lenient::seconds", skip_serializing_if = "Option::is_none")]
    pub duration_s: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cache: Option<Cache>,
    #[serde(default, deserialize_with = "lenient::details", skip_serializing_if = "Vec::is_empty")]
    pub steps: Vec<Timing>,
    #[serde(default, deserialize_with = "lenient::details", skip_serializing_if = "Vec::is_empty")]
    pub targets: Vec<Timing>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tests: Option<Tests>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<JobError>,
    #[serde(skip)]
    pub origin: Origin,
}

impl Job {
    pub fn key(&self) -> &str {
        self.key.as_deref().unwrap_or(&self.name)
    }

    pub fn attempt(&self) -> i32 {
        self.attempt.unwrap_or(1)
    }

    pub fn status(&self) -> Status {
        self.status.unwrap_or(Status::Running)
    }

    pub fn passed(&self) -> bool {
        self.status() == Status::Passed
    }

    /// It failed, and was not allowed to.
    pub fn broke(&self) -> bool {
        self.status().is_failure() && self.allow_failure != Some(true)
    }

    /// Only a job that ran to a result has one.
    pub fn duration(&self) -> Option<f64> {
        let measured = self.span().map(|(start, end)| seconds_between(start, end));
        measured.or(self.duration_s).filter(|_| self.status().is_result())
    }

    pub fn span(&self) -> Option<(Time, Time)> {
        let (start, end) = self.started_at.zip(self.completed_at).filter(|_| self.status().is_result())?;
        Some((start, end.max(start)))
    }

    pub fn queue_seconds(&self) -> Option<f64> {
        let started = self.started_at.filter(|_| self.status().is_result() || self.status() == Status::Running)?;
        Some(seconds_between(self.queued_at?, started).max(0.0))
    }

    pub fn earliest_time(&self) -> Option<Time> {
        [self.queued_at, self.started_at, self.completed_at].into_iter().flatten().min()
    }

    /// About the memory that its text and its lists take.
    pub fn bytes(&self) -> usize {
        let own = [&self.key, &self.id, &self.url, &self.runner_name].into_iter().flatten();
        let error = self.error.iter().flat_map(|error| error.line.iter().chain(&error.excerpt));
        let timings = self.steps.iter().chain(&self.targets).map(|timing| &timing.name);
        let tests = self.tests.iter().flat_map(|tests| tests.failures.iter().chain(&tests.flakes));
        let tests = tests.flat_map(|test| [&test.name].into_iter().chain(&test.message));
        let texts: usize =
            own.chain(error).chain(timings).chain(tests).map(|text| size_of::<String>() + text.len()).sum();
        self.name.len() + texts + self.tags.iter().map(|(name, value)| name.len() + value.len()).sum::<usize>()
    }

    pub fn failed_tests(&self) -> &[TestFailure] {
        self.tests.as_ref().map_or(&[], |tests| &tests.failures)
    }
}

/// Who told us, which decides whose word wins. The numbers are stored.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, sqlx::Type)]
#[repr(i16)]
pub enum Origin {
    /// A document sent with a token.
    #[default]
    Upload = 0,
    /// An OIDC upload or an artifact. It shows only once GitHub lists the job.
    Untrusted = 1,
    GitHub = 2,
}

/// The numbers and the order are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema, sqlx::Type)]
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
    pub(super) fn stage(self) -> Self {
        self.min(Self::Passed)
    }

    pub fn word(self) -> &'static str {
        ["queued", "running", "passed", "failed", "timed out", "cancelled", "skipped"][self as usize]
    }

    pub(super) fn read<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Self>, D::Error> {
        lenient::scalar(input, Self::TAKES, |word| word.parse().ok())
    }
}

impl FromStr for Status {
    type Err = String;

    fn from_str(word: &str) -> Result<Self, String> {
        Ok(match word.trim().to_ascii_lowercase().replace([' ', '-'], "_").as_str() {
            "queued" | "pending" | "waiting" | "requested" | "created" | "scheduled" | "preparing" => Self::Queued,
            "waiting_for_resource" | "waiting_for_callback" => Self::Queued,
            "running" | "in_progress" | "canceling" => Self::Running,
            "passed" | "success" => Self::Passed,
            "failed" | "failure" | "startup_failure" => Self::Failed,
            "timed_out" => Self::TimedOut,
            "cancelled" | "canceled" | "stale" | "action_required" => Self::Cancelled,
            "skipped" | "neutral" | "manual" => Self::Skipped,
            _ => return Err(format!("takes {}", Self::TAKES)),
        })
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(expecting = "an object with hits and misses")]
pub struct Cache {
    #[serde(default, deserialize_with = "lenient::count")]
    pub hits: u64,
    #[serde(default, deserialize_with = "lenient::count")]
    pub misses: u64,
}

impl Cache {
    pub fn miss_rate(self) -> Option<f64> {
        let calls = self.hits + self.misses;
        (calls > 0).then(|| self.misses as f64 / calls as f64)
    }
}

/// A step or a build target.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(expecting = "an object with name and duration_s")]
pub struct Timing {
    #[serde(deserialize_with = "lenient::name")]
    pub name: String,
    #[serde(default, deserialize_with = "lenient::seconds_or_zero")]
    pub duration_s: f64,
}

impl Timing {
    pub fn new(name: impl Into<String>, duration_s: f64) -> Self {
        Self { name: name.into(), duration_s }
    }

    pub fn longest_first(mut timings: Vec<Self>) -> Vec<Self> {
        timings.sort_by(|a, b| b.duration_s.total_cmp(&a.duration_s).then_with(|| a.name.cmp(&b.name)));
        timings
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, expecting = "an object with counts of tests")]
pub struct Tests {
    #[serde(deserialize_with = "lenient::count")]
    pub passed: u64,
    #[serde(deserialize_with = "lenient::count")]
    pub failed: u64,
    #[serde(deserialize_with = "lenient::count")]
    pub skipped: u64,
    /// Passed after a retry. These are among `passed` too.
    #[serde(deserialize_with = "lenient::count")]
    pub flaky: u64,
    #[serde(deserialize_with = "lenient::details")]
    pub failures: Vec<TestFailure>,
    /// The tests that `flaky` counts.
    #[serde(deserialize_with = "lenient::details", skip_serializing_if = "Vec::is_empty")]
    pub flakes: Vec<TestFailure>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(expecting = "an object with name and message")]
pub struct TestFailure {
    #[serde(deserialize_with = "lenient::name")]
    pub name: String,
    #[serde(default, deserialize_with = "lenient::message", skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, expecting = "an object with line, excerpt and kind")]
pub struct JobError {
    #[serde(deserialize_with = "lenient::message", skip_serializing_if = "Option::is_none")]
    pub line: Option<String>,
    #[serde(deserialize_with = "lenient::message", skip_serializing_if = "Option::is_none")]
    pub excerpt: Option<String>,
    #[serde(deserialize_with = "ErrorKind::read", skip_serializing_if = "Option::is_none")]
    pub kind: Option<ErrorKind>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum ErrorKind {
    #[default]
    Code,
    Infrastructure,
}

impl ErrorKind {
    fn read<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Self>, D::Error> {
        lenient::scalar(input, "code or infrastructure", |word| match word.trim().to_ascii_lowercase().as_str() {
            "code" => Some(Self::Code),
            "infrastructure" => Some(Self::Infrastructure),
            _ => None,
        })
    }
}
