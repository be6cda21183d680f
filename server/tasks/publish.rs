//! Decides when a pull request's comment and check runs are due, and what they say.

use super::{
    check_run,
    comment_writer::{CommentWriter, Placement},
    perform::{GitHubTask, Outcome, time_until},
    pull_links, sync_repo,
    writer::{Urgency, Writer},
};
use crate::{
    github::{self, RepoApi, payloads::PullRequest, unless_missing},
    model::{CommentMode, CommitSha, Config, PullNumber, Purpose, Totals, text::fingerprint},
    report::{CommitSummary, FailedJob, Why},
    service::{
        CommitReports, CommitResults, Error, Result, RunReport, Service,
        task_kinds::{ConsiderRetry, Publish},
    },
    store::{
        RepoId, check_runs,
        comments::{self, CommentState},
        pulls::PullRun,
        queue,
        repos::{Repo, Source},
    },
};
use chrono::{TimeDelta, Utc};
use std::time::Duration;

/// The least time between two edits while CI runs, and once it has finished.
const PROGRESS_SPACING: TimeDelta = TimeDelta::seconds(60);
const RESULT_SPACING: TimeDelta = TimeDelta::seconds(2);
/// How long the first post waits for the logs of a run that has ended.
const LOGS_AWAITED_FOR: TimeDelta = TimeDelta::seconds(12);
/// The config and the name that a comment uses are at most this old.
const REPO_TRUSTED_FOR: TimeDelta = TimeDelta::seconds(30);

impl GitHubTask for Publish {
    fn repo(&self) -> RepoId {
        self.repo
    }

    async fn run(&self, service: &Service, repo: Repo) -> Result<Outcome> {
        publish(service, repo, self.pr, Cause::OwnRun).await
    }
}

/// Why a pull request's results may have changed.
#[derive(Clone, Copy, PartialEq)]
pub enum Cause {
    OwnRun,
    /// Other runs have changed a verdict.
    NewEvidence,
}

/// All that can be decided without GitHub comes first, since this runs after every change to a run.
pub async fn publish(
    service: &Service,
    repo: Repo,
    pr: PullNumber,
    cause: Cause,
) -> Result<Outcome> {
    let pool = &service.pool;
    let state = comments::state(pool, repo.id, pr).await?;
    let config = service.config(repo.id).await?;
    let pull = service.pull(&repo, pr, &config).await?;
    let (runs, current) = (&pull.runs, CommitResults::of(&pull));
    let finished_hash = Some(hash_of_finished(runs));
    let is_news = finished_hash != state.finished_hash;
    let writes_checks = service.github.is_app();
    let lacks_a_check = writes_checks
        && config.check.blocking
        && has_outdated_check(service, &repo, &current).await?;
    let has_result = runs
        .iter()
        .any(|run| run.wants_comment && (run.finished || run.totals.is_red()));
    let is_too_early = !has_result && state.comment_id.is_none() && !lacks_a_check;
    // A comment that GitHub has refused is tried again when another run has ended.
    let skips_comment = state.trouble.is_some() && !is_news;
    if is_too_early || (skips_comment && !writes_checks) {
        return Ok(Outcome::Done);
    }
    if runs.iter().any(|run| run.awaits_sync) {
        return Ok(Outcome::Later(Duration::from_secs(1)));
    }

    let is_progress = current.is_running() && !is_news && !lacks_a_check;
    let is_first_failure =
        state.comment_id.is_none() && !skips_comment && runs.iter().any(|run| run.totals.is_red());
    let spacing = if is_progress && !is_first_failure {
        PROGRESS_SPACING
    } else {
        RESULT_SPACING
    };
    if let Some(wait) = state.written_at.and_then(|at| time_until(at + spacing)) {
        return Ok(Outcome::Later(wait));
    }

    let can_wait = is_progress || (cause == Cause::NewEvidence && !is_news);
    let urgency = if can_wait {
        Urgency::Progress
    } else {
        Urgency::Result
    };
    let state = CommentState {
        finished_hash,
        ..state
    };
    let mut publisher = Publisher {
        service,
        repo,
        pr,
        urgency,
        is_news,
        skips_comment,
        awaits_logs: runs
            .iter()
            .any(|run| Utc::now() - run.changed_at < LOGS_AWAITED_FOR),
        state,
    };
    match publisher.publish().await {
        Err(Error::GitHub(refusal)) if refusal.is_final() => {
            publisher.note_refusal(&refusal).await?;
            Ok(Outcome::Done)
        }
        outcome => outcome,
    }
}

/// Whether a workflow is running whose check still shows an earlier run's result.
async fn has_outdated_check(
    service: &Service,
    repo: &Repo,
    current: &CommitResults,
) -> Result<bool> {
    let latest = current.workflows.iter().filter_map(|runs| runs.first());
    let running: Vec<&PullRun> = latest.filter(|run| !run.finished).collect();
    let Some(sha) = running.first().and_then(|run| run.sha.as_ref()) else {
        return Ok(false);
    };
    let checks = check_runs::of_commit(&service.pool, repo.id, sha).await?;
    let mut completed = checks
        .iter()
        .filter(|check| check.is_completed && check.id.is_some());
    Ok(completed.any(|check| running.iter().any(|run| run.workflow == check.workflow)))
}

/// Changes when a job's verdict does, or the kind of its evidence, or what that links to, or what
/// keeps the head from being clear. `None` if there is nothing that other runs could change.
pub fn hash_of_verdicts(results: &CommitReports, config: &Config) -> Option<i64> {
    let failures = results.runs().flat_map(|run| &run.report.failures);
    let line = |FailedJob { job, evidence, .. }: &FailedJob| {
        let incident = evidence.incident().unwrap_or_default();
        let issue = evidence.issue().unwrap_or_default();
        format!("{job} {} {incident} {issue}", evidence.kind())
    };
    let mut lines: Vec<String> = failures.map(line).collect();
    let gaps = results.summary().gaps;
    let lasting = gaps
        .iter()
        .filter(|gap| !matches!(gap.why, Why::Running | Why::HeadNotRun));
    lines.extend(lasting.map(|gap| format!("{:?} {}", gap.why, gap.count)));
    let blocking = config.check.blocking.to_string();
    (!lines.is_empty()).then(|| fingerprint(lines.iter().chain([&blocking]).map(String::as_str)))
}

fn hash_of_finished(runs: &[PullRun]) -> i64 {
    let finished = runs.iter().filter(|run| run.finished);
    let attempts: Vec<String> = finished
        .map(|run| format!("{} {}", run.run, run.attempt))
        .collect();
    fingerprint(attempts.iter().map(String::as_str))
}

/// A new comment is e-mailed and an edit is not, so it must tell what broke, or that all is done.
fn is_worth_a_post(mode: CommentMode, summary: &CommitSummary) -> bool {
    let Totals { jobs, skipped, .. } = summary.totals;
    if summary.totals.is_red() {
        summary.finished || (!summary.problems.is_empty() && !has_only_unread_failures(summary))
    } else {
        summary.finished && mode != CommentMode::Failures && skipped < jobs.max(1)
    }
}

fn has_only_unread_failures(summary: &CommitSummary) -> bool {
    let mut failures = summary
        .reports
        .iter()
        .flat_map(|report| &report.failures)
        .peekable();
    failures.peek().is_some() && failures.all(|failed| failed.log_unread && failed.error.is_none())
}

struct Publisher<'a> {
    service: &'a Service,
    repo: Repo,
    pr: PullNumber,
    urgency: Urgency,
    /// A run has ended since the comment was written.
    is_news: bool,
    skips_comment: bool,
    /// A run has changed so lately that its logs may be on their way.
    awaits_logs: bool,
    state: CommentState,
}

impl Publisher<'_> {
    async fn publish(&mut self) -> Result<Outcome> {
        let service = self.service;
        if self
            .repo
            .github_checked_at
            .is_none_or(|at| Utc::now() - at > REPO_TRUSTED_FOR)
        {
            self.repo = sync_repo::refresh(service, &self.repo, Purpose::Comment).await?;
        }
        let config = service.config(self.repo.id).await?;
        let writer = Writer {
            service,
            api: service.api(&self.repo, Purpose::Comment).await?,
            urgency: self.urgency,
        };
        if config.comment.mode == CommentMode::Off && !service.github.is_app() {
            return self.stay_silent(&writer.api).await;
        }
        let mut results = service.commit_reports(&self.repo, self.pr, &config).await?;
        let summary = results.summary();
        let is_first_post =
            self.state.comment_id.is_none() && config.comment.mode != CommentMode::Off;
        if is_first_post
            && self.awaits_logs
            && summary.finished
            && has_only_unread_failures(&summary)
        {
            return Ok(Outcome::Later(Duration::from_secs(1)));
        }
        let head = self.current_head(&writer.api).await?;
        let target = service.pull(&self.repo, self.pr, &config).await?.target;
        if results.target != Some(target) {
            results = service.commit_reports(&self.repo, self.pr, &config).await?;
        }
        self.ask_for_due_retries(&results).await?;

        // Neither the comment nor the checks wait for the other to succeed.
        let commented = match self.write_comment(&writer, &results, &head, &config).await {
            Err(Error::GitHub(refusal)) if refusal.is_final() => self.note_refusal(&refusal).await,
            commented => commented,
        };
        if service.github.is_app() {
            check_run::publish_all(&writer, &self.repo, &results, &config).await?;
        }
        commented?;
        self.state.verdicts_hash = hash_of_verdicts(&results, &config);
        comments::save(&service.pool, self.repo.id, self.pr, &self.state).await?;
        Ok(Outcome::Done)
    }

    /// A verdict or the config may have changed since the run ended, and its check would wait for ever.
    async fn ask_for_due_retries(&self, results: &CommitReports) -> Result<()> {
        for RunReport { key, report, .. } in results.runs() {
            let is_due = report.gaps.iter().any(|gap| gap.why == Why::AwaitsRerun);
            let is_asked_for = report
                .reruns
                .iter()
                .any(|one| one.attempt == report.run.attempt());
            if is_due && !is_asked_for {
                queue::add_unless_waiting(&self.service.pool, &ConsiderRetry { run: *key }).await?;
            }
        }
        Ok(())
    }

    async fn write_comment(
        &mut self,
        writer: &Writer<'_>,
        results: &CommitReports,
        head: &CommitSha,
        config: &Config,
    ) -> Result<()> {
        let service = self.service;
        let summary = results.summary();
        let commit = results.sha.as_ref().unwrap_or(head);
        let placement = self.placement(config.comment.mode, commit, &summary);
        if let Some(placement) = placement {
            let body = service
                .comment(&self.repo, self.pr, results, config.comment.style)
                .await?;
            let mut comment = CommentWriter {
                writer,
                repo: self.repo.id,
                pr: self.pr,
                state: &mut self.state,
            };
            comment.say(&body, placement).await?;
            self.state.comment_sha = Some(commit.clone());
        } else if !summary.finished {
            // Nothing to say yet, and no need to ask GitHub again at every change.
            self.state.written_at = Some(Utc::now());
        }
        if !self.skips_comment {
            self.state.trouble = None;
        }
        // It is saved at once, since a check run may have to wait for its turn.
        Ok(comments::save(&service.pool, self.repo.id, self.pr, &self.state).await?)
    }

    /// With neither a comment nor a check run, no report is needed now or when evidence changes.
    async fn stay_silent(&mut self, api: &RepoApi<'_>) -> Result<Outcome> {
        // The pull request's page still needs to know its head.
        self.current_head(api).await?;
        self.state.written_at = Some(Utc::now());
        self.state.trouble = None;
        self.state.verdicts_hash = None;
        comments::save(&self.service.pool, self.repo.id, self.pr, &self.state).await?;
        Ok(Outcome::Done)
    }

    async fn current_head(&self, api: &RepoApi<'_>) -> Result<CommitSha> {
        let Self { repo, pr, .. } = self;
        let is_ours = |pull: &PullRequest| {
            pull.base
                .repo_id()
                .zip(repo.github_id)
                .is_none_or(|(base, ours)| base == ours)
        };
        let Some(pull) = unless_missing(api.pull(*pr).await)?.filter(is_ours) else {
            let reason = format!("it shows us no pull request {pr} in {}", repo.name);
            return Err(github::Error::Refused(reason).into());
        };
        pull_links::note(&self.service.pool, repo.id, &pull, Source::RestApi, None).await?;
        Ok(pull.head.sha.unwrap_or_default())
    }

    /// `None` if no comment is due.
    fn placement(
        &self,
        mode: CommentMode,
        commit: &CommitSha,
        summary: &CommitSummary,
    ) -> Option<Placement> {
        if mode == CommentMode::Off || self.skips_comment || summary.reports.is_empty() {
            return None;
        }
        let is_worth_a_post = is_worth_a_post(mode, summary);
        if self.state.comment_id.is_none() {
            is_worth_a_post.then_some(Placement::InPlaceChecked)
        } else if mode == CommentMode::Recreate && self.state.comment_sha.as_ref() != Some(commit) {
            is_worth_a_post.then_some(Placement::AtTheEnd)
        } else if self.is_news {
            Some(Placement::InPlaceChecked)
        } else {
            Some(Placement::InPlace)
        }
    }

    /// It is logged once, and tried again when another run has ended or the administrator asks.
    async fn note_refusal(&mut self, refusal: &github::Error) -> Result<()> {
        let trouble = Some(refusal.to_string());
        if trouble != self.state.trouble {
            tracing::warn!(repo = %self.repo.name, pr = self.pr.0, "no comment: {refusal}");
        }
        self.state.trouble = trouble;
        Ok(comments::save(&self.service.pool, self.repo.id, self.pr, &self.state).await?)
    }
}
