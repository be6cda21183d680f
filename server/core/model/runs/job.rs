use super::lenient;
use crate::model::{
    Cache, Command, JobError, JobId, Status, Tags, TestFailure, TestListId, Tests, Time, TimeSpan,
    Timing, seconds_between,
};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// The error of a job that no runner took begins like this. GitHub's own notes do too.
pub const NEVER_STARTED: &str = "The job was not started";

/// One attempt of one job, or the part of it that a document gives.
#[serde_with::apply(
    Option => #[serde(default, skip_serializing_if = "Option::is_none")],
    Option<Time> => #[serde(deserialize_with = "lenient::time")]
        #[schema(value_type = Option<String>, format = DateTime)],
    bool => #[serde(default, deserialize_with = "lenient::flag_or_false")]
        #[serde(skip_serializing_if = "std::ops::Not::not")],
    Vec => #[serde(default, deserialize_with = "lenient::details")]
        #[serde(skip_serializing_if = "Vec::is_empty")],
)]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(expecting = "a job: an object with a name")]
pub struct Job {
    #[serde(deserialize_with = "lenient::name")]
    pub name: String,
    /// Stays the same across attempts. Default: the name.
    #[serde(deserialize_with = "lenient::text")]
    pub key: Option<String>,
    /// The CI system's id for this execution.
    #[serde(deserialize_with = "lenient::id")]
    pub id: Option<JobId>,
    #[serde(deserialize_with = "lenient::attempt")]
    pub attempt: Option<i32>,
    #[serde(deserialize_with = "Status::read")]
    pub status: Option<Status>,
    #[serde(deserialize_with = "lenient::flag")]
    pub allow_failure: Option<bool>,
    /// The job only sums up others. Default: recognised, or matched by `[jobs] gates`.
    #[serde(deserialize_with = "lenient::flag")]
    pub gate: Option<bool>,
    /// The names of the jobs that it waits for. Default: learned from when jobs start.
    #[serde(deserialize_with = "lenient::job_names")]
    pub needs: Option<Vec<String>>,
    #[serde(deserialize_with = "lenient::text")]
    pub url: Option<String>,
    #[serde(default)]
    pub tags: Tags,
    /// The machine's name, which finds the job at the forge if its id is unknown and its name is
    /// shared.
    #[serde(deserialize_with = "lenient::text")]
    pub runner_name: Option<String>,
    pub queued_at: Option<Time>,
    pub started_at: Option<Time>,
    pub completed_at: Option<Time>,
    #[serde(deserialize_with = "lenient::seconds")]
    pub duration_s: Option<f64>,
    pub cache: Option<Cache>,
    pub steps: Vec<Timing>,
    pub targets: Vec<Timing>,
    // Few jobs have these two, which would be a third of every job's size without their boxes.
    pub tests: Option<Box<Tests>>,
    pub error: Option<Box<JobError>>,
    /// Further distinct errors.
    pub errors: Vec<JobError>,
    /// The name of the step that failed.
    #[serde(deserialize_with = "lenient::text")]
    pub failed_step: Option<String>,
    /// The job may have more failures than its errors and tests name, so nothing excuses it.
    pub partial: bool,
    /// Its tests failed, and quarantine let it pass. It counts as failed, so that they keep their
    /// history.
    pub quarantined: bool,
    /// The commands whose results these are, where a job may report more than once.
    pub commands: Vec<Command>,
    #[serde(skip)]
    pub origin: Origin,
}

impl Job {
    pub fn key(&self) -> &str {
        self.key.as_deref().unwrap_or(&self.name)
    }

    /// The key as history keeps it.
    pub(crate) fn key_hash(&self) -> i32 {
        crate::model::text::fingerprint([self.key()]) as i32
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

    /// Whether the job failed and was not allowed to.
    pub fn broke(&self) -> bool {
        self.status().is_failure() && self.allow_failure != Some(true)
    }

    /// Whether the CI system, too, shows the job as failed.
    pub fn is_red_in_ci(&self) -> bool {
        self.status().is_failure() && !self.quarantined
    }

    /// Turns the CI system's view of a job that quarantine let pass into ours.
    pub(crate) fn count_quarantined_failures(&mut self) {
        if !self.quarantined {
            return;
        }
        // If the job failed all the same, something else failed after those tests.
        self.partial |= self.status().is_failure();
        self.quarantined = self.passed() && !self.failed_tests().is_empty();
        if self.quarantined {
            self.status = Some(Status::Failed);
        }
    }

    /// `None` unless the job passed or failed.
    pub fn duration(&self) -> Option<f64> {
        let seconds = self.span().map(TimeSpan::seconds).or(self.duration_s)?;
        self.status().is_result().then_some(seconds)
    }

    /// When the job ran. `None` unless it passed or failed.
    pub fn span(&self) -> Option<TimeSpan> {
        self.time_on_runner().filter(|_| self.status().is_result())
    }

    /// Like `span`, but a cancelled job has one too.
    pub fn time_on_runner(&self) -> Option<TimeSpan> {
        if !self.has_used_a_runner() {
            return None;
        }
        let start = self.started_at?;
        Some(TimeSpan {
            start,
            end: self.completed_at?.max(start),
        })
    }

    /// The runner time that the job took, even if it was cancelled.
    pub fn seconds_spent(&self) -> f64 {
        let seconds = self
            .time_on_runner()
            .map(TimeSpan::seconds)
            .or(self.duration_s);
        seconds
            .filter(|_| self.has_used_a_runner())
            .unwrap_or_default()
    }

    fn has_used_a_runner(&self) -> bool {
        self.status().is_result() || self.status() == Status::Cancelled
    }

    pub fn queue_seconds(&self) -> Option<f64> {
        let has_run = self.status().is_result() || self.status() == Status::Running;
        let waited = seconds_between(self.queued_at?, self.started_at?);
        has_run.then_some(waited.max(0.0))
    }

    /// Roughly how much memory the job's texts and lists take.
    pub fn bytes(&self) -> usize {
        let own = [&self.key, &self.url, &self.runner_name, &self.failed_step]
            .into_iter()
            .flatten();
        let errors = self
            .all_errors()
            .flat_map(|error| error.line.iter().chain(&error.excerpt));
        let timings = self
            .steps
            .iter()
            .chain(&self.targets)
            .map(|timing| &timing.name);
        let tests = self
            .tests
            .iter()
            .flat_map(|tests| tests.failures.iter().chain(&tests.flakes));
        let tests = tests.flat_map(|test| {
            [&test.name]
                .into_iter()
                .chain(&test.message)
                .chain(&test.file)
        });
        let texts = own
            .chain(errors)
            .chain(timings)
            .chain(tests)
            .chain(self.needs.iter().flatten())
            .chain(self.commands.iter().map(|command| &command.id))
            .map(String::as_str)
            .chain(self.id.as_deref());
        let text_bytes: usize = texts.map(|text| size_of::<String>() + text.len()).sum();
        let tag_bytes: usize = self
            .tags
            .iter()
            .map(|(name, value)| name.len() + value.len())
            .sum();
        self.name.len() + text_bytes + tag_bytes + self.errors.len() * size_of::<JobError>()
    }

    pub fn all_errors(&self) -> impl Iterator<Item = &JobError> + Clone {
        self.error.as_deref().into_iter().chain(&self.errors)
    }

    pub fn set_errors(&mut self, errors: Vec<JobError>) {
        let mut errors = errors.into_iter();
        self.error = errors.next().map(Box::new);
        self.errors = errors.collect();
    }

    pub fn first_error(&self) -> Option<&JobError> {
        self.all_errors().next()
    }

    /// Whether the job failed because no runner took it.
    pub fn never_started(&self) -> bool {
        let line = self.first_error().and_then(|error| error.line.as_deref());
        line.is_some_and(|line| line.starts_with(NEVER_STARTED))
    }

    pub fn flaky_tests(&self) -> &[TestFailure] {
        self.tests.as_ref().map_or(&[], |tests| &tests.flakes)
    }

    pub fn test_lists(&self) -> &[TestListId] {
        self.tests.as_ref().map_or(&[], |tests| &tests.lists)
    }

    pub fn failed_tests(&self) -> &[TestFailure] {
        self.tests.as_ref().map_or(&[], |tests| &tests.failures)
    }
}

/// Where our data on a run or a job came from, which decides conflicts. The numbers are stored.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "sqlx", derive(sqlx::Type))]
#[repr(i16)]
pub enum Origin {
    /// A document sent with a token.
    #[default]
    Upload = 0,
    /// An OIDC upload or an artifact, which is shown only once the forge lists the job.
    Untrusted = 1,
    Forge = 2,
}
