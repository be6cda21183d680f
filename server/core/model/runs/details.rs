//! What a job tells beyond its result: cache counts, timings, tests and errors.

use super::lenient;
use crate::model::{TestListId, Time, TimeSpan};
use serde::{Deserialize, Deserializer, Serialize};
use std::collections::HashSet;
use utoipa::ToSchema;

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
    /// When a step began.
    #[serde(
        default,
        deserialize_with = "lenient::time",
        skip_serializing_if = "Option::is_none"
    )]
    #[schema(value_type = Option<String>, format = DateTime)]
    pub started_at: Option<Time>,
}

impl Timing {
    pub fn new(name: impl Into<String>, duration_s: f64) -> Self {
        Self {
            name: name.into(),
            duration_s,
            started_at: None,
        }
    }

    pub fn span(&self) -> Option<TimeSpan> {
        let start = self.started_at?;
        Some(TimeSpan {
            start,
            end: start + chrono::TimeDelta::milliseconds((1000.0 * self.duration_s) as i64),
        })
    }

    pub fn longest_first(mut timings: Vec<Self>) -> Vec<Self> {
        timings.sort_by(|a, b| {
            b.duration_s
                .total_cmp(&a.duration_s)
                .then_with(|| a.name.cmp(&b.name))
        });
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
    #[serde(
        deserialize_with = "lenient::details",
        skip_serializing_if = "Vec::is_empty"
    )]
    pub flakes: Vec<TestFailure>,
    /// The tests that passed. The server keeps them in the tests' history, and not with the job.
    #[serde(
        deserialize_with = "lenient::passes",
        skip_serializing_if = "Vec::is_empty"
    )]
    pub passes: Vec<PassedTest>,
    /// The stored lists of the tests that ran. Each of the job's commands may add one.
    #[serde(skip)]
    pub lists: Vec<TestListId>,
}

impl Tests {
    pub(crate) fn add(&mut self, more: Tests) {
        for (count, more) in [
            (&mut self.passed, more.passed),
            (&mut self.failed, more.failed),
            (&mut self.skipped, more.skipped),
            (&mut self.flaky, more.flaky),
        ] {
            *count = (*count + more).min(crate::model::limits::COUNT);
        }
        self.failures.extend(more.failures);
        self.flakes.extend(more.flakes);
        self.passes.extend(more.passes);
        self.lists.extend(more.lists);
    }

    /// A document may name its passed tests without counting them.
    pub(crate) fn count_named_passes(&mut self) {
        if self.passed > 0 || self.passes.is_empty() {
            return;
        }
        let mut flakes: HashSet<&str> = self.flakes.iter().map(|test| &*test.name).collect();
        self.flaky = self.flaky.max(flakes.len() as u64);
        for test in &self.passes {
            flakes.remove(&*test.name);
        }
        self.passed = (self.passes.len() + flakes.len()) as u64;
        self.failed = self.failed.max(self.failures.len() as u64);
    }
}

#[serde_with::apply(Option => #[serde(default, skip_serializing_if = "Option::is_none")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(expecting = "an object with name and message")]
pub struct TestFailure {
    #[serde(deserialize_with = "lenient::name")]
    pub name: String,
    #[serde(deserialize_with = "lenient::message")]
    pub message: Option<String>,
    /// The file that holds the test.
    #[serde(deserialize_with = "lenient::text")]
    pub file: Option<String>,
    #[serde(deserialize_with = "lenient::seconds")]
    pub duration_s: Option<f64>,
}

impl TestFailure {
    pub fn new(name: impl Into<String>, message: Option<&str>) -> Self {
        Self {
            name: name.into(),
            message: message.map(str::to_owned),
            ..Self::default()
        }
    }
}

#[serde_with::apply(Option => #[serde(default, skip_serializing_if = "Option::is_none")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(expecting = "an object with a name")]
pub struct PassedTest {
    #[serde(deserialize_with = "lenient::name")]
    pub name: String,
    /// The file that holds the test.
    #[serde(deserialize_with = "lenient::text")]
    pub file: Option<String>,
    #[serde(deserialize_with = "lenient::seconds")]
    pub duration_s: Option<f64>,
}

#[serde_with::apply(
    Option => #[serde(default, skip_serializing_if = "Option::is_none")],
    bool => #[serde(default, deserialize_with = "lenient::flag_or_false")]
        #[serde(skip_serializing_if = "std::ops::Not::not")],
)]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, expecting = "an object with line, excerpt and kind")]
pub struct JobError {
    #[serde(deserialize_with = "lenient::message")]
    pub line: Option<String>,
    #[serde(deserialize_with = "lenient::message")]
    pub excerpt: Option<String>,
    #[serde(deserialize_with = "ErrorKind::read")]
    pub kind: Option<ErrorKind>,
    /// The line is only our best guess at what went wrong, and excuses nothing.
    pub guess: bool,
    /// The job's failed test that the line reports.
    #[serde_with(skip_apply)]
    #[serde(skip)]
    pub test: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum ErrorKind {
    #[default]
    Code,
    Infrastructure,
}

impl ErrorKind {
    fn read<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Self>, D::Error> {
        lenient::scalar(input, "code or infrastructure", |word| {
            match word.trim().to_ascii_lowercase().as_str() {
                "code" => Some(Self::Code),
                "infrastructure" => Some(Self::Infrastructure),
                _ => None,
            }
        })
    }
}
