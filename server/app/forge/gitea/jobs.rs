//! Gitea's record of a job. It has GitHub's fields, but several of them mean something else.

use super::payloads::blank_run;
use matrixlens_core::forge::github::jobs::{Progress, WorkflowJob, attempt};
use matrixlens_core::model::{Document, Job, Origin, RepoName, Run, Time};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GiteaJob(pub WorkflowJob);

impl GiteaJob {
    /// How often a runner has taken the job.
    pub fn starts(&self) -> i32 {
        self.0.run_attempt.unwrap_or_default().max(0)
    }

    /// Gitea counts an attempt only once it starts, so a job that waits again has the old number.
    pub fn attempt(&self) -> i32 {
        let has_started = self.0.started_at.is_some() || self.0.status == Some(Progress::Running);
        attempt(Some(self.starts().saturating_add((!has_started).into()))).unwrap_or(1)
    }

    /// Gitea does not record when a job began to wait for a runner, so the caller must know.
    pub fn document(&self, repo: &RepoName, queued_at: Option<Time>) -> Document {
        let mut listed = self.0.clone();
        listed.run_attempt = Some(self.attempt());
        listed.created_at = queued_at;
        // Every step may carry the job's conclusion, and a step that cleans up starts after the one
        // that failed.
        listed.steps.retain(|step| step.started_at.is_some());
        if listed.steps.len() > 1
            && self
                .0
                .steps
                .iter()
                .all(|step| step.conclusion == self.0.conclusion)
        {
            listed
                .steps
                .iter_mut()
                .for_each(|step| step.conclusion = None);
        }
        self.with(repo, listed.job())
    }

    /// A document with this job's run, and one of its attempts.
    pub fn with(&self, repo: &RepoName, job: Job) -> Document {
        let run = Run {
            repo: repo.clone(),
            attempt: job.attempt,
            sha: self.0.head_sha.clone(),
            branch: self.0.head_branch.clone(),
            // A run's jobs are all created with it, and a re-run keeps them.
            created_at: self.0.created_at,
            ..blank_run(self.0.run_id)
        };
        Document {
            run,
            jobs: vec![job],
        }
        .sent_by(Origin::Forge)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::{Value, json};

    const NEVER: &str = "1970-01-01T00:00:00Z";
    const NOON: &str = "2026-05-01T12:00:00Z";

    fn job(mut fields: Value) -> Job {
        fields["id"] = json!(1);
        fields["run_id"] = json!(1);
        let listed: GiteaJob = serde_json::from_value(fields).unwrap();
        listed.document(&RepoName::default(), None).jobs.remove(0)
    }

    #[test]
    fn a_job_that_waits_is_in_the_attempt_after_the_one_that_gitea_counts() {
        let attempt = |count: i32, status: &str, started_at: &str| {
            job(json!({"run_attempt": count, "status": status, "started_at": started_at})).attempt()
        };
        assert_eq!(attempt(0, "queued", NEVER), 1);
        assert_eq!(attempt(1, "completed", NOON), 1);
        assert_eq!(attempt(1, "waiting", NEVER), 2);
        assert_eq!(attempt(2, "in_progress", NOON), 2);
    }

    #[test]
    fn a_step_is_named_as_failed_only_where_no_other_can_be() {
        let failed_step = |steps: [(&str, &str); 2]| {
            let step = |(name, (conclusion, started_at))| json!({"name": name, "conclusion": conclusion, "started_at": started_at});
            let steps: Vec<Value> = ["build", "test"].into_iter().zip(steps).map(step).collect();
            job(json!({"status": "completed", "conclusion": "failure", "steps": steps})).failed_step
        };
        assert_eq!(
            failed_step([("failure", NOON), ("failure", NEVER)]).unwrap(),
            "build"
        );
        assert_eq!(failed_step([("failure", NOON), ("failure", NOON)]), None);
        assert_eq!(
            failed_step([("success", NOON), ("failure", NOON)]).unwrap(),
            "test"
        );
    }
}
