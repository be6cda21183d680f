//! Brings a pull request's comment and checks up to date.

use super::comment_writer::CommentWriter;
use super::comments::{self, CommentState};
use super::schedule::{
    Cause, Decision, Occasion, Situation, has_only_unread_failures, hash_of_finished,
};
use super::verdicts::hash_of_verdicts;
use super::{check_runs, checks};
use crate::forge::writer::Writer;
use crate::forge::{self, ForgePull, ForgeTask, Purpose, RepoApi, Source, unless_missing};
use crate::pulls::commit_runs::CommitResults;
use crate::pulls::reports::{CommitReports, RunReport};
use crate::pulls::{self, PullRun};
use crate::queue::{self, Lane, Outcome, Priority};
use crate::repos::{Repo, sync_repo};
use crate::reruns::AutoRetry;
use crate::{Error, Result, Service, database};
use chrono::{TimeDelta, Utc};
use matrixlens_core::model::{CommentMode, CommitSha, Config, PullNumber, RepoId, Run};
use matrixlens_core::report::GapReason;
use serde::{Deserialize, Serialize};
use sqlx::PgConnection;
use std::time::Duration;

/// The config and the name that a comment uses are at most this old.
const REPO_TRUSTED_FOR: TimeDelta = TimeDelta::seconds(30);

#[derive(Debug, Serialize, Deserialize)]
pub struct Publish {
    pub repo: RepoId,
    pub pr: PullNumber,
}

impl ForgeTask for Publish {
    const KIND: &str = "publish";
    const PRIORITY: Priority = Priority::Prompt;

    fn lane(&self) -> (RepoId, Lane) {
        (self.repo, Lane::Comments(self.pr))
    }

    fn key(&self) -> String {
        format!("publish {} #{}", self.repo, self.pr)
    }

    async fn run(&self, service: &Service, repo: Repo) -> Result<Outcome> {
        publish(service, repo, self.pr, Cause::OwnRun).await
    }
}

/// Queues publishing for every pull request that the run counts for.
pub async fn queue_for_run(db: &mut PgConnection, repo: &Repo, run: &Run) -> database::Result<()> {
    let pulls = match run.branch.as_deref().zip(run.sha.as_ref()) {
        // A push counts for the pull requests of its branch, though it names none.
        Some((branch, sha)) if run.pr.is_none() && run.is_push() => {
            pulls::of_pushed_head(&mut *db, repo, branch, sha).await?
        }
        _ => run.pulls().collect(),
    };
    for pr in pulls {
        queue::add(&mut *db, &Publish { repo: repo.id, pr }).await?;
    }
    Ok(())
}

/// Queues publishing as if a run had just ended, which also checks that the comment is still there.
pub async fn queue_at_once(
    db: &mut PgConnection,
    repo: RepoId,
    pr: PullNumber,
) -> database::Result<()> {
    comments::mark_as_due(&mut *db, repo, pr).await?;
    queue::add(db, &Publish { repo, pr }).await
}

/// Runs after every change to a run, so it decides all that it can before calling the forge.
pub async fn publish(
    service: &Service,
    repo: Repo,
    pr: PullNumber,
    cause: Cause,
) -> Result<Outcome> {
    let pool = &service.pool;
    let mut state = comments::state(pool, repo.id, pr).await?;
    let config = service.config(repo.id).await?;
    let pull = service.pull(&repo, pr, &config).await?;
    let current = CommitResults::of(&pull);
    let writes_checks = service.writes_checks(&repo);
    let is_required = writes_checks && service.checks_block(&repo, &config);
    let situation = Situation {
        has_outdated_check: is_required && has_outdated_check(service, &repo, &current).await?,
        now: Utc::now(),
        cause,
        runs: &pull.runs,
        is_running: current.is_running(),
        comment: &state,
        writes_checks,
    };
    let occasion = match situation.decide() {
        Decision::Nothing => return Ok(Outcome::Done),
        Decision::Wait(wait) => return Ok(Outcome::Later(wait.to_std().unwrap_or_default())),
        Decision::Publish(occasion) => occasion,
    };
    state.finished_hash = Some(hash_of_finished(&pull.runs));
    let mut publisher = Publisher {
        service,
        repo,
        pr,
        occasion,
        state,
    };
    match publisher.publish().await {
        Err(Error::Forge(refusal)) if refusal.is_final() => {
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

struct Publisher<'a> {
    service: &'a Service,
    repo: Repo,
    pr: PullNumber,
    occasion: Occasion,
    state: CommentState,
}

impl Publisher<'_> {
    async fn publish(&mut self) -> Result<Outcome> {
        let service = self.service;
        if self
            .repo
            .forge_checked_at
            .is_none_or(|at| Utc::now() - at > REPO_TRUSTED_FOR)
        {
            self.repo = sync_repo::refresh(service, &self.repo, Purpose::Comment).await?;
        }
        let config = service.config(self.repo.id).await?;
        let writer = Writer {
            service,
            api: service.api(&self.repo, Purpose::Comment).await?,
            urgency: self.occasion.urgency,
        };
        if config.comment.mode == CommentMode::Off && !service.writes_checks(&self.repo) {
            return self.stay_silent(&*writer.api).await;
        }
        let mut results = service.commit_reports(&self.repo, self.pr, &config).await?;
        let summary = results.summary();
        let is_first_post =
            self.state.comment_id.is_none() && config.comment.mode != CommentMode::Off;
        if is_first_post
            && self.occasion.awaits_logs
            && summary.finished
            && has_only_unread_failures(&summary)
        {
            return Ok(Outcome::Later(Duration::from_secs(1)));
        }
        let head = self.current_head(&*writer.api).await?;
        let target = service.pull(&self.repo, self.pr, &config).await?.target;
        if results.target != Some(target) {
            results = service.commit_reports(&self.repo, self.pr, &config).await?;
        }
        self.ask_for_due_retries(&results).await?;

        // Neither the comment nor the checks wait for the other to succeed.
        let commented = match self.write_comment(&writer, &results, &head, &config).await {
            Err(Error::Forge(refusal)) if refusal.is_final() => self.note_refusal(&refusal).await,
            commented => commented,
        };
        if service.writes_checks(&self.repo) {
            checks::publish_all(&writer, &self.repo, &results, &config).await?;
        }
        commented?;
        self.state.verdicts_hash =
            hash_of_verdicts(&results, service.checks_block(&self.repo, &config));
        comments::save(&service.pool, self.repo.id, self.pr, &self.state).await?;
        Ok(Outcome::Done)
    }

    /// A verdict or the config may have changed since the run ended. Without a retry task, the
    /// run's check would then wait for ever.
    async fn ask_for_due_retries(&self, results: &CommitReports) -> Result<()> {
        for RunReport { key, report, .. } in results.runs() {
            let is_due = report
                .gaps
                .iter()
                .any(|gap| gap.why == GapReason::AwaitsRerun);
            let is_asked_for = report
                .reruns
                .iter()
                .any(|one| one.attempt == report.run.attempt());
            if is_due && !is_asked_for {
                queue::add_unless_waiting(&self.service.pool, &AutoRetry { run: *key }).await?;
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
        let placement = self
            .occasion
            .placement(&self.state, config.comment.mode, commit, &summary);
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
            // Nothing to say yet, and no need to ask the forge again at every change.
            self.state.written_at = Some(Utc::now());
        }
        if !self.occasion.skips_comment {
            self.state.trouble = None;
        }
        // Save at once, since a check may have to wait for its turn.
        Ok(comments::save(&service.pool, self.repo.id, self.pr, &self.state).await?)
    }

    /// With neither a comment nor a check run, no report is needed now or when evidence changes.
    async fn stay_silent(&mut self, api: &dyn RepoApi) -> Result<Outcome> {
        // The pull request's page still needs to know its head.
        self.current_head(api).await?;
        self.state.written_at = Some(Utc::now());
        self.state.trouble = None;
        self.state.verdicts_hash = None;
        comments::save(&self.service.pool, self.repo.id, self.pr, &self.state).await?;
        Ok(Outcome::Done)
    }

    async fn current_head(&self, api: &dyn RepoApi) -> Result<CommitSha> {
        let Self { repo, pr, .. } = self;
        let is_ours = |pull: &ForgePull| {
            pull.base
                .repo
                .zip(repo.forge_id)
                .is_none_or(|(base, ours)| base == ours)
        };
        let Some(pull) = unless_missing(api.pull(*pr).await)?.filter(is_ours) else {
            let reason = format!("it shows us no pull request {pr} in {}", repo.name);
            return Err(forge::Error::Refused(self.service.forge_of(repo), reason).into());
        };
        pulls::note(&self.service.pool, repo.id, &pull, Source::Api, None).await?;
        Ok(pull.head.sha.unwrap_or_default())
    }

    /// Logs a refusal once. We try again when another run ends or the administrator asks.
    async fn note_refusal(&mut self, refusal: &forge::Error) -> Result<()> {
        let trouble = Some(refusal.to_string());
        if trouble != self.state.trouble {
            tracing::warn!(repo = %self.repo.name, pr = self.pr.0, "no comment: {refusal}");
        }
        self.state.trouble = trouble;
        Ok(comments::save(&self.service.pool, self.repo.id, self.pr, &self.state).await?)
    }
}
