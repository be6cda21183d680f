//! What follows from each event about a repository.

use super::merging::{Announce, Merged};
use crate::database::Result;
use crate::forge::{Event, ForgeRepo, PullChange, PullEvent, RepoEvent, Source};
use crate::job_output::FetchOutput;
use crate::platform::logging;
use crate::publishing::{self, comments};
use crate::repos::changes::Observed;
use crate::repos::{self, Repo, SyncRepo, changes};
use crate::reruns::request_rerun;
use crate::runs::jobs;
use crate::sync::{SyncRun, pull_links};
use crate::{Service, ingest, pulls, queue};
use matrixlens_core::model::{Document, InputError, RepoId, Run};
use sqlx::{PgConnection, PgTransaction};

/// Applies the events in a transaction, which is left for the caller to commit.
pub async fn apply(
    service: &Service,
    seen: &ForgeRepo,
    events: Vec<&Event>,
) -> Result<PgTransaction<'static>> {
    let repo = observe(service, seen).await?;
    logging::name_repo(&repo.name);
    let mut tx = service.pool.begin().await?;
    let mut parts = Vec::new();
    let mut has_run_event = false;
    for event in events {
        let Event::Repo(_, event) = event else {
            continue;
        };
        match event {
            RepoEvent::Job(_, job) => parts.push(Document::clone(job)),
            RepoEvent::Run(run, name) => {
                parts.push(pull_links::run_document(&mut tx, &repo, run, name.as_deref()).await?);
                has_run_event = true;
            }
            RepoEvent::Pull(event) => pull_event(&mut tx, repo.id, event).await?,
            RepoEvent::CommentDeleted(pr, id) => {
                if comments::state(&mut *tx, repo.id, *pr).await?.comment_id == Some(*id) {
                    publishing::queue_at_once(&mut tx, repo.id, *pr).await?;
                }
            }
            RepoEvent::RerunCommand(pr, Some(login)) => {
                request_rerun::from_comment(&mut tx, repo.id, *pr, login).await?
            }
            RepoEvent::RerunCommand(_, None) => {}
            RepoEvent::RerunButton(button) => {
                request_rerun::from_check(&mut tx, repo.id, button).await?
            }
            RepoEvent::Changed => queue::add(&mut *tx, &SyncRepo { repo: repo.id }).await?,
        }
    }
    if !parts.is_empty() {
        merge_run(&mut tx, repo.id, parts, has_run_event).await?;
    }
    Ok(tx)
}

/// Has a transaction of its own, so that it holds the lock on all names only briefly.
async fn observe(service: &Service, seen: &ForgeRepo) -> Result<Repo> {
    let known = repos::by_forge_id(&service.pool, seen.id).await?;
    let is_first_event = known.as_ref().is_none_or(|repo| !repo.sends_events);
    if let Some(repo) = known
        && repo.forge_checked_at.is_some()
        && repo.clone().after_hearing(seen, Source::Event) == repo
    {
        return Ok(repo);
    }
    let mut tx = service.pool.begin().await?;
    let repo = match changes::observe(&mut tx, seen, Source::Event).await? {
        Observed::Recorded(repo) => *repo,
        // The delivery is set aside, and can be applied once the name is free.
        Observed::NameTaken(why) => {
            tx.commit().await?;
            return Err(InputError::new("repository", why).into());
        }
    };
    if is_first_event && service.imports_at_first_event(&repo) {
        changes::import_history(&mut tx, repo.id).await?;
    }
    if repo.forge_checked_at.is_none() {
        queue::add(&mut *tx, &SyncRepo { repo: repo.id }).await?;
    }
    tx.commit().await?;
    Ok(repo)
}

async fn merge_run(
    tx: &mut PgConnection,
    repo: RepoId,
    parts: Vec<Document>,
    has_run_event: bool,
) -> Result<()> {
    let merged = ingest::merge(tx, repo, parts, Announce::Yes).await?;
    let stage = |run: &Run| (run.origin, run.attempt(), run.finished);
    let has_moved_on = merged.before.as_ref().map(stage) != Some(stage(&merged.run));
    let may_have_a_pull = has_run_event && merged.run.pr.is_none() && !merged.run.is_baseline();
    if has_moved_on || may_have_a_pull || is_in_doubt(tx, &merged, has_run_event).await? {
        queue::add(&mut *tx, &SyncRun { run: merged.key }).await?;
    }
    if merged.new_failure {
        queue::add(tx, &FetchOutput { run: merged.key }).await?;
    }
    Ok(())
}

/// Events cannot settle the state of a run that restarts in place, and its own may never come.
async fn is_in_doubt(tx: &mut PgConnection, merged: &Merged, has_run_event: bool) -> Result<bool> {
    let Merged { key, run, .. } = merged;
    Ok(run.restarts_in_place()
        && (has_run_event || run.finished == jobs::any_unfinished(tx, *key).await?))
}

async fn pull_event(tx: &mut PgConnection, repo: RepoId, event: &PullEvent) -> Result<()> {
    use PullChange::{Closed, Pushed, Reopened, Unlocked};
    let pull = &event.pull;
    let base_before = pulls::get(&mut *tx, repo, pull.number).await?.base_branch;
    let retargeted_at = if event.is_retargeted {
        pull.updated_at
    } else {
        None
    };
    pulls::note(&mut *tx, repo, pull, Source::Event, retargeted_at).await?;
    let has_another_base = event.is_retargeted || base_before != pull.base.branch;
    if has_another_base || matches!(event.change, Pushed | Unlocked | Reopened) {
        publishing::queue_at_once(tx, repo, pull.number).await?;
    }
    // A commit's check speaks for all its open pull requests.
    if event.change == Closed
        && let Some(sha) = &pull.head.sha
    {
        for other in pulls::sharing_commit(&mut *tx, repo, pull.number, sha).await? {
            publishing::queue_at_once(tx, repo, other).await?;
        }
    }
    Ok(())
}
