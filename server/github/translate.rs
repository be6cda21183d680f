//! GitHub's runs and jobs as run documents.

use super::payloads::{PullRequest, WorkflowJob, WorkflowRun};
use crate::model::{Document, Job, Origin, RUNNER, RepoName, Run, Status, Tags, Timing, limits, seconds_between, text};

fn attempt(given: Option<i32>) -> Option<i32> {
    Some(given.unwrap_or(1).clamp(1, limits::ATTEMPT as i32))
}

/// Words that GitHub may add later count as neither a pass nor a failure.
fn conclusion(word: Option<&str>) -> Status {
    word.and_then(|word| word.parse().ok()).filter(|status: &Status| status.is_finished()).unwrap_or(Status::Cancelled)
}

impl WorkflowJob {
    /// The job, with what it tells of its run.
    pub fn document(&self, repo: &RepoName) -> Document {
        let run = Run {
            repo: repo.clone(),
            id: self.run_id.to_string(),
            attempt: attempt(self.run_attempt),
            workflow: self.workflow_name.clone(),
            sha: self.head_sha.clone(),
            branch: self.head_branch.clone(),
            ..Run::default()
        };
        Document { run, jobs: self.job().into_iter().collect() }.sent_by(Origin::GitHub)
    }

    /// `None` for a check run that some step created, which GitHub reports like a job.
    fn job(&self) -> Option<Job> {
        let status = match self.status.as_deref() {
            Some("completed") => conclusion(self.conclusion.as_deref()),
            Some("in_progress") => Status::Running,
            _ => Status::Queued,
        };
        let had_runner =
            self.runner_id.is_some_and(|id| id != 0) || self.runner_name.is_some() || !self.steps.is_empty();
        let waited = self.started_at > self.created_at && self.created_at.is_some();
        let ended_at_once = self.started_at >= self.completed_at;
        if !had_runner && self.labels.is_empty() && status.is_result() && ended_at_once {
            return None;
        }
        // A job has a `started_at` from the moment that it is queued.
        let started =
            !matches!(status, Status::Queued | Status::Skipped) && (had_runner || waited || status == Status::Passed);
        let steps = self.steps.iter().filter(|step| step.conclusion.as_deref() != Some("skipped")).filter_map(|step| {
            let seconds = seconds_between(step.started_at?, step.completed_at?);
            Some(Timing::new(step.name.clone()?, seconds.clamp(0.0, limits::SECONDS)))
        });
        let label = text::clip(&text::without_nul(Tags::runner_label(self.labels.clone())), limits::TEXT_BYTES);
        Some(Job {
            name: self.name.clone().unwrap_or_else(|| format!("job {}", self.id)),
            id: Some(self.id.to_string()),
            attempt: attempt(self.run_attempt),
            status: Some(status),
            url: self.html_url.clone(),
            tags: [(RUNNER, label)].into_iter().collect(),
            runner_name: self.runner_name.clone(),
            queued_at: self.created_at,
            started_at: self.started_at.filter(|_| started),
            completed_at: self.completed_at.filter(|_| status.is_finished()),
            steps: steps.take(limits::DETAILS_PER_JOB).collect(),
            ..Job::default()
        })
    }
}

impl WorkflowRun {
    pub fn is_completed(&self) -> bool {
        self.status.as_deref() == Some("completed")
    }

    /// A fork's run that a maintainer has yet to approve. It is "completed", but will start again in the same attempt.
    fn awaits_approval(&self) -> bool {
        self.conclusion.as_deref() == Some("action_required")
    }

    pub fn is_for_a_pull_request(&self) -> bool {
        self.event.as_deref().is_some_and(|event| event.starts_with("pull_request"))
    }

    pub fn document(&self, repo: &RepoName, repo_id: i64, default_branch: &str) -> Document {
        // A deleted fork leaves no head repository.
        let fork = self.head_repository.as_ref().map_or(self.is_for_a_pull_request(), |head| head.id != repo_id);
        let (pr, base_branch) = self.named_pull(repo_id, fork, default_branch).unzip();
        let finished = self.is_completed() && !self.awaits_approval();
        let run = Run {
            repo: repo.clone(),
            id: self.id.to_string(),
            attempt: attempt(self.run_attempt),
            finished,
            conclusion: finished.then(|| conclusion(self.conclusion.as_deref())),
            event: self.event.clone(),
            fork: Some(fork),
            created_at: self.created_at,
            workflow: self.name.clone(),
            sha: self.head_sha.clone(),
            branch: self.head_branch.clone(),
            base_branch: base_branch.flatten(),
            pr: pr.filter(|number| *number > 0),
            title: self.display_title.clone(),
            url: self.html_url.clone(),
            ..Run::default()
        };
        Document { run, jobs: Vec::new() }.sent_by(Origin::GitHub)
    }

    /// The pull request and its base branch, as far as the run itself tells.
    fn named_pull(&self, repo_id: i64, fork: bool, default_branch: &str) -> Option<(i32, Option<String>)> {
        let (event, branch) = (self.event.as_deref()?, self.head_branch.as_deref()?);
        // A fork can name its branch anything.
        let is_own_push = event == "push" && !fork && branch != default_branch;
        let by_name = Run::pull_in_branch(event, branch).filter(|_| !fork);
        let listed = self
            .pick(self.pull_requests.iter().flatten(), repo_id)
            .filter(|_| is_own_push || self.is_for_a_pull_request());
        by_name.or(listed.map(|pull| (pull.number, pull.base.branch.clone())))
    }

    /// Of pull requests that GitHub associates with this run, the one that it is for.
    pub fn pick<'a>(&self, pulls: impl Iterator<Item = &'a PullRequest>, repo_id: i64) -> Option<&'a PullRequest> {
        let head_id = self.head_repository.as_ref().map(|head| head.id);
        let fits = |pull: &&PullRequest| {
            let was_open = self
                .created_at
                .is_none_or(|at| pull.created_at <= Some(at) && pull.closed_at.is_none_or(|end| end >= at));
            pull.base.repo_id() == Some(repo_id)
                && pull.head.repo_id().zip(head_id).is_none_or(|(theirs, ours)| theirs == ours)
                && (pull.head.sha == self.head_sha || (pull.head.branch == self.head_branch && was_open))
        };
        let rank = |pull: &&PullRequest| {
            (pull.head.branch == self.head_branch, pull.head.sha == self.head_sha, pull.closed_at.is_none())
        };
        pulls.filter(fits).max_by_key(|pull| (rank(pull), std::cmp::Reverse(pull.number)))
    }
}
