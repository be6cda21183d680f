//! Which job this is and how it went: from flags, else from the CI system's variables.

use crate::ci::{CiEnvironment, JobName};
use crate::io::given;
use crate::strictness::Strictness;
use anyhow::{Context, Result};
use chrono::{DateTime, FixedOffset, Utc};
use matrixlens_core::model::text::fingerprint;
use matrixlens_core::model::{Job, JobId, Status, Time, flatten_tags};
use serde_json::value::RawValue;
use std::str::FromStr;

#[derive(clap::Args)]
#[command(next_help_heading = "Which job [default: what the CI system's variables say]")]
pub struct JobFlags {
    /// The job's name. In GitHub Actions, Gitea and Jenkins the default ends with the tags' values
    #[arg(long)]
    name: Option<String>,
    /// The CI system's id for this job; in GitHub Actions, `job.check_run_id`
    #[arg(long, env = "MATRIXLENS_JOB_ID")]
    id: Option<String>,
    /// passed, failed, cancelled, …, the CI system's own word for it, or an exit code
    #[arg(long, allow_negative_numbers = true)]
    pub status: Option<ReportedStatus>,
    /// The job's failure does not fail the run
    #[arg(long)]
    allow_failure: bool,
    /// The name of a job that this one waits for. Repeat it for each
    #[arg(long, value_name = "NAME")]
    needs: Vec<String>,
    /// How long the job took, for a CI system that sends no webhook
    #[arg(long, value_name = "SECONDS")]
    pub duration: Option<f64>,
    /// When the job was queued. A time is RFC 3339, or seconds since 1970
    #[arg(long, value_name = "TIME", value_parser = time)]
    queued_at: Option<Time>,
    /// When the job started
    #[arg(long, value_name = "TIME", value_parser = time)]
    pub started_at: Option<Time>,
    /// When the job ended [default: now, if the job has started and ended]
    #[arg(long, value_name = "TIME", value_parser = time)]
    pub completed_at: Option<Time>,
    /// The job's page in the CI system
    #[arg(long, value_name = "URL")]
    job_url: Option<String>,
    /// The computer that the job ran on
    #[arg(long, value_name = "NAME")]
    machine: Option<String>,
    /// One of the job's coordinates in the matrix. Repeat it for each
    #[arg(long, value_name = "NAME=VALUE", value_parser = tag)]
    tag: Vec<(String, String)>,
    /// Tags as a JSON object, such as `toJSON(matrix)`
    #[arg(long, value_name = "JSON")]
    matrix: Option<String>,
}

/// How a job went, as a script or a CI system says it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ReportedStatus {
    pub status: Status,
    /// The job failed, and the CI system goes on as if it had passed.
    pub is_tolerated: bool,
    pub exit_code: Option<i64>,
}

impl From<Status> for ReportedStatus {
    fn from(status: Status) -> Self {
        Self {
            status,
            is_tolerated: false,
            exit_code: None,
        }
    }
}

impl FromStr for ReportedStatus {
    type Err = String;

    fn from_str(word: &str) -> Result<Self, String> {
        let letters = word
            .trim()
            .to_ascii_lowercase()
            .replace([' ', '_', '-'], "");
        let is_tolerated = matches!(
            &*letters,
            "succeededwithissues" | "partiallysucceeded" | "softfailed"
        );
        let exit_code = word.trim().parse::<i64>().ok();
        let status = match exit_code {
            Some(0) => Status::Passed,
            Some(_) => Status::Failed,
            None if is_tolerated => Status::Failed,
            None => word
                .parse()
                .map_err(|takes| format!("{takes}, or an exit code"))?,
        };
        Ok(Self {
            status,
            is_tolerated,
            exit_code,
        })
    }
}

fn tag(text: &str) -> Result<(String, String), &'static str> {
    let pair = text
        .split_once('=')
        .filter(|(name, _)| !name.trim().is_empty())
        .ok_or("takes NAME=VALUE")?;
    Ok((pair.0.trim().to_owned(), pair.1.trim().to_owned()))
}

fn time(text: &str) -> Result<Time, &'static str> {
    /// In seconds this is the year 5138, so a larger number is of milliseconds, as Jenkins gives them.
    const MAX_SECONDS: i64 = 100_000_000_000;
    let time = match text.trim().parse::<i64>() {
        Ok(seconds @ ..MAX_SECONDS) => Time::from_timestamp(seconds, 0),
        Ok(milliseconds) => Time::from_timestamp_millis(milliseconds),
        Err(_) => text
            .trim()
            .parse::<DateTime<FixedOffset>>()
            .ok()
            .map(|time| time.to_utc()),
    };
    time.ok_or("takes a time with an offset, such as 2024-10-17T21:00:00Z, or seconds since 1970")
}

fn tags_in(json: String) -> Result<Vec<(String, String)>> {
    let tags =
        flatten_tags(serde_json::from_str::<&RawValue>(&json)?).map_err(anyhow::Error::msg)?;
    let owned = tags
        .into_iter()
        .map(|(name, value)| (name.into_owned(), value.into_owned()));
    Ok(owned.collect())
}

impl JobFlags {
    /// Describes the job from flags and variables. Its files are read afterwards.
    pub fn resolve(&self, environment: &CiEnvironment, strictness: Strictness) -> Result<Job> {
        let own = &environment.job;
        let matrix = given(self.matrix.clone()).map_or(Ok(Vec::new()), tags_in);
        let matrix = strictness
            .allow(matrix.context("--matrix"))?
            .unwrap_or_default();
        let in_name = if matrix.is_empty() {
            &self.tag
        } else {
            &matrix
        };
        let mut own_id = own.id.clone();
        let JobName { name, key } = match (given(self.name.clone()), own.name.clone()) {
            (Some(name), _) => {
                // One of the CI system's jobs may report several of ours.
                own_id = own_id.map(|id| format!("{id}-{:x}", fingerprint([&*name]) as u32));
                JobName { name, key: None }
            }
            (None, Some(name)) if let Some(legs) = own.leg_names => legs.name(name, in_name),
            (None, name) => JobName {
                name: name.context("which job? Give --name")?,
                key: None,
            },
        };
        let id = given(self.id.clone()).or(own_id);
        // With the id, the forge tells us the machine itself.
        let own_machine = if environment.has_forge && id.is_some() {
            None
        } else {
            own.machine.clone()
        };
        let reported = self.status.or_else(|| own.status.as_ref()?.parse().ok());
        let started_at = match self.duration {
            Some(_) => self.started_at,
            None => self.started_at.or(own.started_at),
        };
        let has_ended = reported.is_some_and(|reported| reported.status.is_finished());
        let ends_now = has_ended && started_at.is_some() && self.duration.is_none();
        let is_allowed =
            self.allow_failure || reported.is_some_and(|reported| reported.is_tolerated);
        Ok(Job {
            name,
            key,
            id: id.map(JobId::from),
            url: given(self.job_url.clone()).or(own.url.clone()),
            runner_name: given(self.machine.clone()).or(own_machine),
            status: reported.map(|reported| reported.status),
            allow_failure: is_allowed.then_some(true),
            needs: Some(self.needs.clone()).filter(|names| !names.is_empty()),
            queued_at: self.queued_at,
            started_at,
            completed_at: self.completed_at.or(ends_now.then(Utc::now)),
            duration_s: self.duration,
            tags: matrix.iter().chain(&self.tag).cloned().collect(),
            ..Job::default()
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_exit_code_or_a_ci_system_s_word_is_a_status() {
        for (status, words) in [
            (Status::Passed, "0 SUCCESS Succeeded"),
            (
                Status::Failed,
                "1 137 -1 UNSTABLE FAILURE SucceededWithIssues",
            ),
            (Status::Cancelled, "ABORTED Canceled"),
            (Status::Skipped, "NOT_BUILT"),
        ] {
            for word in words.split(' ') {
                let is_tolerated = word.contains("Issues");
                assert_eq!(
                    word.parse(),
                    Ok(ReportedStatus {
                        status,
                        is_tolerated,
                        exit_code: word.parse().ok(),
                    }),
                    "{word}"
                );
            }
        }
    }
}
