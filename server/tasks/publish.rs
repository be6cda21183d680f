//! Keeps a pull request's one comment true, with as few writes as that takes.

use super::{Later, apply, check_run, optional, sync};
use crate::{
    github::{self, RepoApi},
    model::{CommentMode, Config, text::fingerprint},
    render::{Comment, MARKER},
    report::Report,
    service::{Service, compute},
    store::{
        RunKey,
        pulls::{self, PullRun, PullState},
        rate_limits,
        repos::{self, Repo},
    },
};
use anyhow::Result;
use chrono::{TimeDelta, Utc};
use std::{collections::HashSet, time::Duration};

/// The least time between two edits while CI runs, and once it has finished.
const PROGRESS_SPACING: TimeDelta = TimeDelta::seconds(60);
const RESULT_SPACING: TimeDelta = TimeDelta::seconds(2);
/// GitHub asks for a second between writes, and allows 500 an hour. Progress leaves the last of them to results.
const WRITE_SPACING: Duration = Duration::from_secs(1);
const PATIENCE: Duration = Duration::from_secs(4);
const RESULT_WRITES_AN_HOUR: i32 = 490;
const PROGRESS_WRITES_AN_HOUR: i32 = 300;
const MOST_WORKFLOWS: usize = 200;

pub async fn pull_request(service: &Service, mut repo: Repo, pr: i32) -> Result<()> {
    let mut runs = pulls::pull_runs(&service.pool, repo.id, pr).await?;
    let mut state = pulls::pull(&service.pool, repo.id, pr).await?;
    let finished: Vec<String> =
        runs.iter().filter(|run| run.finished).map(|run| format!("{} {}", run.run, run.attempt)).collect();
    let finished_hash = Some(fingerprint(finished.iter().map(String::as_str)));
    let is_news = finished_hash != state.finished_hash;

    // All that can be decided without GitHub comes first, since this runs after every change to a run.
    let has_result = runs.iter().any(|run| run.wants_comment && (run.finished || run.has_failures));
    if (!has_result && state.comment_id.is_none()) || (state.trouble.is_some() && !is_news) {
        return Ok(());
    }
    if runs.iter().any(|run| run.awaits_sync) {
        return Err(Later(Duration::from_secs(1)).into());
    }
    let is_progress = !is_news && !current_runs(&runs, &state.heads).1.iter().all(|run| run.finished);
    let first_failure = state.comment_id.is_none() && runs.iter().any(|run| run.has_failures && !run.finished);
    let spacing = if is_progress && !first_failure { PROGRESS_SPACING } else { RESULT_SPACING };
    if let Some(wait) = state.written_at.and_then(|at| (at + spacing - Utc::now()).to_std().ok()) {
        return Err(Later(wait).into());
    }

    let outcome = async {
        if repo.github_checked_at.is_none_or(|at| Utc::now() - at > TimeDelta::seconds(30)) {
            repo = sync::repo(service, &repo).await?;
        }
        let config = service.config(repo.id).await?;
        runs.retain(|run| !config.ignores_workflow(&run.workflow));
        let allowance = if is_progress { PROGRESS_WRITES_AN_HOUR } else { RESULT_WRITES_AN_HOUR };
        let writer = Writer { service, api: service.api(&repo).await?, allowance };
        Publisher { writer, repo: &repo, pr, config: &config, finished_hash }.publish(&runs, &mut state).await
    };
    match outcome.await {
        Err(error) if error.downcast_ref().is_some_and(github::Error::is_final) => {
            let trouble = Some(error.to_string());
            if trouble != state.trouble {
                tracing::warn!(repo = %repo.name, pr, "no comment: {error}");
            }
            Ok(pulls::save_comment(&service.pool, repo.id, pr, &PullState { trouble, finished_hash, ..state }).await?)
        }
        other => other,
    }
}

/// The commit that the comment is about, and the latest run of each workflow for it. `runs` go newest first.
fn current_runs<'a>(runs: &'a [PullRun], heads: &[String]) -> (Option<&'a str>, Vec<&'a PullRun>) {
    let is_queued = |run: &PullRun| run.event.as_deref() == Some("merge_group");
    // The latest head that has runs. A commit that we never saw as a head goes by when its first run began.
    let rank = |sha: &&str| {
        let began = runs.iter().rev().find(|run| run.sha.as_deref() == Some(sha)).map(|run| (run.created_at, run.run));
        (heads.iter().rposition(|head| head.starts_with(sha)), began)
    };
    let commits: HashSet<&str> =
        runs.iter().filter(|run| !is_queued(run)).filter_map(|run| run.sha.as_deref()).collect();
    let sha = commits.into_iter().max_by_key(rank);
    let mut current: Vec<&PullRun> =
        runs.iter().filter(|run| !is_queued(run) && (run.sha.is_none() || run.sha.as_deref() == sha)).collect();

    // The merge queue tests a commit of its own, which counts if it was made after this one.
    let began = current.last().map(|run| run.created_at);
    let queued = runs.iter().find(|run| is_queued(run)).filter(|run| Some(run.created_at) >= began);
    current.extend(runs.iter().filter(|run| is_queued(run) && queued.is_some_and(|latest| latest.sha == run.sha)));
    let mut workflows = HashSet::new();
    current.retain(|run| workflows.insert((&run.workflow, &run.event)));
    current.truncate(MOST_WORKFLOWS);
    (sha, current)
}

/// Spaces an account's writes out, across all replicas.
pub(super) struct Writer<'a> {
    pub service: &'a Service,
    pub api: RepoApi<'a>,
    allowance: i32,
}

impl Writer<'_> {
    pub async fn turn(&self) -> Result<&RepoApi<'_>> {
        let (pool, account) = (&self.service.pool, self.api.account());
        let Some(wait) = rate_limits::book_write(pool, account, WRITE_SPACING, PATIENCE, self.allowance).await? else {
            return Err(Later(
                rate_limits::allowance_returns_in(pool, account, self.allowance).await?.unwrap_or(PATIENCE / 2),
            )
            .into());
        };
        tokio::time::sleep(wait).await;
        Ok(&self.api)
    }
}

struct Publisher<'a> {
    writer: Writer<'a>,
    repo: &'a Repo,
    pr: i32,
    config: &'a Config,
    finished_hash: Option<i64>,
}

impl Publisher<'_> {
    async fn publish(&self, runs: &[PullRun], state: &mut PullState) -> Result<()> {
        let (Writer { service, api, .. }, repo) = (&self.writer, self.repo);
        let pull = optional(api.pull(self.pr).await)?
            .filter(|pull| pull.base.repo_id().zip(repo.github_id).is_none_or(|(a, b)| a == b));
        let pull = pull.ok_or_else(|| {
            github::Error::Refused(format!("it shows us no pull request {} in {}", self.pr, repo.name))
        })?;
        let head = apply::head_of(&pull);
        let head_sha = head.sha;
        pulls::note_pull(&service.pool, repo.id, head, true).await?;
        state.heads.push(head_sha.to_owned());

        let (sha, current) = current_runs(runs, &state.heads);
        let mut reports: Vec<Report> = Vec::new();
        for run in &current {
            reports.push(service.report(repo, RunKey { repo: repo.id, run: run.run }, self.config).await?.1);
        }
        let has_failures = reports.iter().any(|report| report.totals.failed > 0);
        let has_result = has_failures
            || reports.iter().any(|report| report.run.finished && report.totals.skipped < report.totals.jobs.max(1));
        let is_new_push = state.comment_id.is_some() && state.comment_sha.as_deref() != Some(sha.unwrap_or(head_sha));
        let starts_afresh = self.config.comment.mode == CommentMode::Recreate && is_new_push;
        let is_due = !reports.is_empty()
            && match self.config.comment.mode {
                CommentMode::Off => false,
                _ if state.comment_id.is_some() && !starts_afresh => true,
                CommentMode::Failures => has_failures,
                CommentMode::Edit | CommentMode::Recreate => has_result,
            };
        if is_due {
            let config_error = repos::config(&service.pool, repo.id).await?.error;
            let page = format!("{}/r/{}/pulls/{}", service.settings.public_url, repo.name, self.pr);
            let with_pages =
                reports.iter().map(|report| (report, service.run_url(&repo.name, &report.run.id))).collect();
            let (style, config_error) = (self.config.comment.style, config_error.as_deref());
            let body =
                compute(|| Comment { reports: with_pages, style, sha, head_sha, config_error, page: &page }.render());
            self.write(&body, starts_afresh, state).await?;
            state.comment_sha = Some(sha.unwrap_or(head_sha).to_owned());
        } else if !reports.iter().all(|report| report.run.finished) {
            // Nothing to say yet, and no need to ask GitHub again at every change.
            state.written_at = Some(Utc::now());
        }
        (state.finished_hash, state.trouble) = (self.finished_hash, None);
        pulls::save_comment(&service.pool, repo.id, self.pr, state).await?;

        for (run, report) in current.iter().zip(&reports).filter(|_| service.github.is_app()) {
            check_run::publish(&self.writer, repo, run, report, self.config).await?;
        }
        Ok(())
    }

    async fn write(&self, body: &str, afresh: bool, state: &mut PullState) -> Result<()> {
        let hash = Some(fingerprint([body]));
        if let Some(id) = state.comment_id.filter(|_| !afresh) {
            if hash == state.comment_hash && self.finished_hash == state.finished_hash {
                return Ok(());
            }
            // With an unchanged body, only the list below shows whether the comment is still there.
            if hash != state.comment_hash
                && gone_is_none(self.writer.turn().await?.edit_comment(id, body).await)?.is_some()
            {
                (state.comment_hash, state.written_at) = (hash, Some(Utc::now()));
                return Ok(());
            }
        }

        // A reply may have been lost, so we always look before we create.
        let mut own = self.writer.api.own_comments(self.pr, MARKER).await?;
        let kept = own
            .iter()
            .position(|comment| !afresh || Some(comment.id) > state.comment_id)
            .map(|place| own.remove(place));
        let id = match kept {
            Some(comment) if comment.body.as_deref().map(str::trim) == Some(body.trim()) => comment.id,
            Some(comment) => self.writer.turn().await?.edit_comment(comment.id, body).await.map(|()| comment.id)?,
            None => self.writer.turn().await?.create_comment(self.pr, body).await?,
        };
        for surplus in own {
            gone_is_none(self.writer.turn().await?.delete_comment(surplus.id).await)?;
        }
        (state.comment_id, state.comment_hash, state.written_at) = (Some(id), hash, Some(Utc::now()));
        Ok(())
    }
}

fn gone_is_none(result: Result<(), github::Error>) -> Result<Option<()>, github::Error> {
    match result {
        Err(github::Error::NotFound) => Ok(None),
        other => other.map(Some),
    }
}
