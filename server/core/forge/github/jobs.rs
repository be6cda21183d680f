//! GitHub's record of a job, and its translation to a run document.

use super::fields::{or_default, storable, time};
use crate::model::runs::job::NEVER_STARTED;
use crate::model::{
    CommitSha, Document, ErrorKind, ForgeJobId, ForgeRunId, Job, JobError, Origin, RUNNER,
    RepoName, Run, Status, Tags, Time, Timing, limits, seconds_between, text,
};
use serde::{Deserialize, Serialize};

/// What GitHub calls a job's or a run's status.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Progress {
    #[serde(rename = "in_progress")]
    Running,
    Completed,
    /// Held back, for an approval or for the jobs that it needs.
    Waiting,
    #[serde(other)]
    Queued,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Conclusion {
    Success,
    Failure,
    StartupFailure,
    TimedOut,
    Skipped,
    Neutral,
    ActionRequired,
    /// Also any word that GitHub may add, so that it counts as neither a pass nor a failure.
    #[serde(other)]
    Cancelled,
}

#[serde_with::apply(
    Option<String> => #[serde(default, deserialize_with = "storable")],
    Option<CommitSha> => #[serde(default, deserialize_with = "storable")],
    Option<Time> => #[serde(default, deserialize_with = "time")],
)]
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WorkflowJob {
    pub id: ForgeJobId,
    pub run_id: ForgeRunId,
    pub run_attempt: Option<i32>,
    pub name: Option<String>,
    pub workflow_name: Option<String>,
    pub head_sha: Option<CommitSha>,
    pub head_branch: Option<String>,
    pub html_url: Option<String>,
    pub status: Option<Progress>,
    pub conclusion: Option<Conclusion>,
    pub created_at: Option<Time>,
    pub started_at: Option<Time>,
    pub completed_at: Option<Time>,
    pub labels: Option<Vec<String>>,
    pub runner_id: Option<i64>,
    pub runner_name: Option<String>,
    #[serde(default, deserialize_with = "or_default")]
    pub steps: Vec<Step>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Step {
    #[serde(default, deserialize_with = "storable")]
    pub name: Option<String>,
    pub conclusion: Option<Conclusion>,
    #[serde(default, deserialize_with = "time")]
    pub started_at: Option<Time>,
    #[serde(default, deserialize_with = "time")]
    pub completed_at: Option<Time>,
}

pub fn attempt(given: Option<i32>) -> Option<i32> {
    Some(given.unwrap_or(1).clamp(1, limits::ATTEMPT as i32))
}

pub fn ended_as(conclusion: Option<Conclusion>) -> Status {
    match conclusion {
        Some(Conclusion::Success) => Status::Passed,
        Some(Conclusion::Failure | Conclusion::StartupFailure) => Status::Failed,
        Some(Conclusion::TimedOut) => Status::TimedOut,
        Some(Conclusion::Skipped | Conclusion::Neutral) => Status::Skipped,
        Some(Conclusion::Cancelled | Conclusion::ActionRequired) | None => Status::Cancelled,
    }
}

/// GitHub fails a job without a runner if billing has stopped, or its environment refuses it.
fn never_started() -> JobError {
    JobError {
        line: Some(format!(
            "{NEVER_STARTED}, because no runner took it. Its page says why."
        )),
        kind: Some(ErrorKind::Infrastructure),
        ..JobError::default()
    }
}

impl Step {
    fn timing(&self) -> Option<Timing> {
        if self.conclusion == Some(Conclusion::Skipped) {
            return None;
        }
        let seconds = seconds_between(self.started_at?, self.completed_at?);
        Some(Timing {
            name: self.name.clone()?,
            duration_s: seconds.clamp(0.0, limits::SECONDS),
            started_at: self.started_at,
        })
    }
}

impl WorkflowJob {
    /// The job, with what it says about its run.
    pub fn document(&self, repo: &RepoName) -> Document {
        let run = Run {
            repo: repo.clone(),
            id: self.run_id.into(),
            attempt: attempt(self.run_attempt),
            workflow: self.workflow_name.clone(),
            sha: self.head_sha.clone(),
            branch: self.head_branch.clone(),
            ..Run::default()
        };
        Document {
            run,
            jobs: Vec::from_iter((!self.is_a_check_run()).then(|| self.job())),
        }
        .sent_by(Origin::Forge)
    }

    fn status(&self) -> Status {
        match self.status {
            Some(Progress::Completed) => ended_as(self.conclusion),
            Some(Progress::Running) => Status::Running,
            Some(Progress::Queued | Progress::Waiting) | None => Status::Queued,
        }
    }

    fn had_runner(&self) -> bool {
        self.runner_id.is_some_and(|id| id != 0)
            || self.runner_name.is_some()
            || !self.steps.is_empty()
    }

    /// GitHub reports a check run that some step created like a job.
    fn is_a_check_run(&self) -> bool {
        let status = self.status();
        let ended_at_once = status.is_result() && self.started_at >= self.completed_at;
        // A real job that never asked for a runner was skipped or cancelled first.
        let asked_for_no_runner = self.labels.is_some()
            && !matches!(status, Status::Queued | Status::Skipped | Status::Cancelled);
        let has_labels = self
            .labels
            .as_ref()
            .is_some_and(|labels| !labels.is_empty());
        !self.had_runner() && !has_labels && (ended_at_once || asked_for_no_runner)
    }

    pub fn job(&self) -> Job {
        let (status, had_runner) = (self.status(), self.had_runner());
        let waited = self.started_at > self.created_at && self.created_at.is_some();
        let labels = self.labels.clone().unwrap_or_default();
        // A job has a `started_at` from the moment that it is queued.
        let started = !matches!(status, Status::Queued | Status::Skipped)
            && (had_runner || waited || status == Status::Passed);
        let failed_step = self
            .steps
            .iter()
            .find(|step| ended_as(step.conclusion).is_failure());
        let label = text::clip(
            &text::without_nul(Tags::runner_label(labels)),
            limits::TEXT_BYTES,
        );
        Job {
            name: self
                .name
                .clone()
                .unwrap_or_else(|| format!("job {}", self.id)),
            id: Some(self.id.into()),
            attempt: attempt(self.run_attempt),
            status: Some(status),
            url: self.html_url.clone(),
            tags: [(RUNNER, label)].into_iter().collect(),
            runner_name: self.runner_name.clone(),
            queued_at: self.created_at,
            started_at: if started { self.started_at } else { None },
            completed_at: if status.is_finished() {
                self.completed_at
            } else {
                None
            },
            steps: self
                .steps
                .iter()
                .filter_map(Step::timing)
                .take(limits::DETAILS_PER_JOB)
                .collect(),
            failed_step: failed_step.and_then(|step| step.name.clone()),
            error: (status == Status::Failed && !had_runner).then(|| Box::new(never_started())),
            ..Job::default()
        }
    }
}
