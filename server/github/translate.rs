//! GitHub's runs and jobs as run documents.

use super::payloads::{Conclusion, Progress, PullRequest, Step, WorkflowJob, WorkflowRun};
use crate::model::{
    CommitSha, Document, GitHubRepoId, Job, Origin, PullLink, RUNNER, RepoName, Run, Status, Tags,
    Timing, limits, seconds_between, text,
};

fn attempt(given: Option<i32>) -> Option<i32> {
    Some(given.unwrap_or(1).clamp(1, limits::ATTEMPT as i32))
}

fn ended_as(conclusion: Option<Conclusion>) -> Status {
    match conclusion {
        Some(Conclusion::Success) => Status::Passed,
        Some(Conclusion::Failure | Conclusion::StartupFailure) => Status::Failed,
        Some(Conclusion::TimedOut) => Status::TimedOut,
        Some(Conclusion::Skipped | Conclusion::Neutral) => Status::Skipped,
        Some(Conclusion::Cancelled | Conclusion::ActionRequired) | None => Status::Cancelled,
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
    /// The job, with what it tells of its run.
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
            jobs: self.job().into_iter().collect(),
        }
        .sent_by(Origin::GitHub)
    }

    /// `None` for a check run that some step created, which GitHub reports like a job.
    fn job(&self) -> Option<Job> {
        let status = match self.status {
            Some(Progress::Completed) => ended_as(self.conclusion),
            Some(Progress::Running) => Status::Running,
            Some(Progress::Queued) | None => Status::Queued,
        };
        let had_runner = self.runner_id.is_some_and(|id| id != 0)
            || self.runner_name.is_some()
            || !self.steps.is_empty();
        let waited = self.started_at > self.created_at && self.created_at.is_some();
        let labels = self.labels.clone().unwrap_or_default();
        let ended_at_once = status.is_result() && self.started_at >= self.completed_at;
        // A real job that never asked for a runner was skipped or cancelled first.
        let asked_for_no_runner = self.labels.is_some()
            && !matches!(status, Status::Queued | Status::Skipped | Status::Cancelled);
        if !had_runner && labels.is_empty() && (ended_at_once || asked_for_no_runner) {
            return None;
        }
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
        Some(Job {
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
            ..Job::default()
        })
    }
}

impl WorkflowRun {
    pub fn is_completed(&self) -> bool {
        self.status == Some(Progress::Completed)
    }

    pub fn has_ended(&self) -> bool {
        self.is_completed() && !self.awaits_approval()
    }

    /// A fork's run that a maintainer has yet to approve. It is "completed", but will start again
    /// in the same attempt.
    fn awaits_approval(&self) -> bool {
        self.conclusion == Some(Conclusion::ActionRequired)
    }

    pub fn is_for_a_pull_request(&self) -> bool {
        self.event
            .as_deref()
            .is_some_and(|event| event.starts_with("pull_request"))
    }

    pub fn document(
        &self,
        repo: &RepoName,
        repo_id: GitHubRepoId,
        default_branch: &str,
    ) -> Document {
        let finished = self.has_ended();
        let mut run = Run {
            repo: repo.clone(),
            id: self.id.into(),
            attempt: attempt(self.run_attempt),
            finished,
            conclusion: finished.then(|| ended_as(self.conclusion)),
            awaits_approval: self.awaits_approval(),
            event: self.event.clone(),
            base_sha: self.merged_base(repo_id),
            fork: Some(self.is_from_a_fork(repo_id)),
            created_at: self.created_at,
            workflow: self.name.clone(),
            sha: self.head_sha.clone(),
            branch: self.head_branch.clone(),
            title: self.display_title.clone(),
            url: self.html_url.clone(),
            ..Run::default()
        };
        run.link_to(self.named_pulls(repo_id, default_branch));
        Document {
            run,
            jobs: Vec::new(),
        }
        .sent_by(Origin::GitHub)
    }

    /// What tells this workflow from the repository's others, whatever their names.
    pub fn workflow_source(&self) -> Option<String> {
        self.workflow_id
            .map(|id| id.to_string())
            .or(self.file().map(str::to_owned))
    }

    /// The path of the workflow's file, without the ref that GitHub may add.
    pub fn file(&self) -> Option<&str> {
        self.path.as_deref()?.split('@').next()
    }

    /// The commit of the base that a pull request's run was merged with, or an earlier one.
    fn merged_base(&self, repo_id: GitHubRepoId) -> Option<CommitSha> {
        let pull = *self
            .pick(self.pull_requests.iter().flatten(), repo_id)
            .first()?;
        let is_this_push = self.is_for_a_pull_request() && pull.head.sha == self.head_sha;
        pull.base.sha.clone().filter(|_| is_this_push)
    }

    fn is_from_a_fork(&self, repo_id: GitHubRepoId) -> bool {
        // A deleted fork leaves no head repository.
        self.head_repository
            .as_ref()
            .map_or(self.is_for_a_pull_request(), |head| head.id != repo_id)
    }

    /// The pull requests that it may be for, as far as the run itself tells.
    fn named_pulls(&self, repo_id: GitHubRepoId, default_branch: &str) -> Vec<PullLink> {
        let Some((event, branch)) = self.event.as_deref().zip(self.head_branch.as_deref()) else {
            return Vec::new();
        };
        // A fork can name its branch anything.
        let is_own = !self.is_from_a_fork(repo_id);
        if is_own && let Some(named) = PullLink::in_branch(event, branch) {
            return vec![named];
        }
        let is_own_push = is_own && event == "push" && branch != default_branch;
        if !is_own_push && !self.is_for_a_pull_request() {
            return Vec::new();
        }
        let listed = self.pick(self.pull_requests.iter().flatten(), repo_id);
        listed.into_iter().map(PullRequest::link).collect()
    }

    /// Of pull requests that GitHub associates with this run, the one that it is for. There are
    /// several, the oldest first, where one branch is proposed to several bases.
    pub fn pick<'a>(
        &self,
        pulls: impl Iterator<Item = &'a PullRequest>,
        repo_id: GitHubRepoId,
    ) -> Vec<&'a PullRequest> {
        let head_id = self.head_repository.as_ref().map(|head| head.id);
        let fits = |pull: &&PullRequest| {
            let was_open = self.created_at.is_none_or(|at| {
                pull.created_at <= Some(at) && pull.closed_at.is_none_or(|end| end >= at)
            });
            pull.base.repo_id() == Some(repo_id)
                && pull
                    .head
                    .repo_id()
                    .zip(head_id)
                    .is_none_or(|(theirs, ours)| theirs == ours)
                && (pull.head.sha == self.head_sha
                    || (pull.head.branch == self.head_branch && was_open))
        };
        let rank = |pull: &&PullRequest| {
            (
                pull.head.branch == self.head_branch,
                pull.head.sha == self.head_sha,
                pull.closed_at.is_none(),
            )
        };
        let mut fitting: Vec<&PullRequest> = pulls.filter(fits).collect();
        let best = fitting.iter().map(rank).max();
        fitting.retain(|pull| Some(rank(pull)) == best);
        fitting.sort_by_key(|pull| pull.number);
        if fitting.iter().any(|pull| pull.closed_at.is_some()) {
            fitting.truncate(1);
        }
        fitting
    }
}

impl PullRequest {
    pub fn link(&self) -> PullLink {
        PullLink {
            number: self.number,
            base_branch: self.base.branch.clone(),
        }
    }
}
