//! Applies stored deliveries. It never calls GitHub, so an outage there delays nothing here.

use super::Later;
use crate::{
    github::{
        event::Event,
        payloads::{PullRequest, Repository, WorkflowRun},
    },
    model::Document,
    service::Service,
    store::{
        self, deliveries,
        pulls::{self, PullHead},
        queue::{self, Task},
        repos::{self, GitHubRepo, Repo},
        runs::{self, Announce},
    },
};
use anyhow::Result;
use indexmap::IndexMap;
use sqlx::PgConnection;
use std::time::Duration;

const BATCH: usize = 500;

pub async fn deliveries(service: &Service, github_repo_id: i64) -> Result<()> {
    let waiting = deliveries::waiting(&service.pool, github_repo_id, BATCH as i64).await?;
    let is_full = waiting.len() == BATCH;
    // The events of one run go in one transaction, and any other event in its own.
    let mut by_run: IndexMap<_, Vec<(i64, Event)>> = IndexMap::new();
    for (id, json) in waiting {
        match serde_json::from_slice::<Event>(&json) {
            Ok(event) => by_run.entry(event.run_id().ok_or(id)).or_default().push((id, event)),
            Err(_) => deliveries::set_aside(&service.pool, id, "it cannot be read back").await?,
        }
    }
    for events in by_run.values() {
        if refusal(apply(service, events).await)?.is_some() {
            // One bad event must not cost the others.
            for event in events {
                if let Some(why) = refusal(apply(service, std::slice::from_ref(event)).await)? {
                    tracing::warn!(delivery = event.0, "a delivery is set aside: {why}");
                    deliveries::set_aside(&service.pool, event.0, &why).await?;
                }
            }
        }
    }
    if is_full { Err(Later(Duration::ZERO).into()) } else { Ok(()) }
}

/// Why the content was refused, as opposed to an error that a retry may overcome.
fn refusal(result: store::Result<()>) -> store::Result<Option<String>> {
    match result {
        Err(store::Error::Input(error)) => Ok(Some(error.problem)),
        Err(store::Error::Database(error)) if store::refuses_content(&error) => Ok(Some(error.to_string())),
        other => other.map(|()| None),
    }
}

async fn apply(service: &Service, events: &[(i64, Event)]) -> store::Result<()> {
    let Some((_, latest)) = events.last() else { return Ok(()) };
    let repo = match &latest.repository {
        Some(repository) => Some(observe(service, repository, latest).await?),
        None => None,
    };
    let mut tx = service.pool.begin().await?;
    match &repo {
        Some(repo) if latest.run_id().is_some() => run_events(&mut tx, repo, events).await?,
        Some(repo) => repo_event(&mut tx, repo, latest).await?,
        None => installation_event(service, &mut tx, latest).await?,
    }
    deliveries::mark_applied(&mut *tx, &events.iter().map(|(id, _)| *id).collect::<Vec<_>>()).await?;
    Ok(tx.commit().await?)
}

fn seen<'a>(repository: &'a Repository, event: &Event) -> GitHubRepo<'a> {
    GitHubRepo {
        id: repository.id,
        name: &repository.full_name,
        private: if matches!(event.action(), "privatized" | "deleted") && event.kind == "repository" {
            Some(true)
        } else {
            repository.private
        },
        default_branch: repository.default_branch.as_deref(),
        installation_id: event.installation.map(|installation| installation.id),
        confirmed: false,
    }
}

async fn observe(service: &Service, repository: &Repository, event: &Event) -> store::Result<Repo> {
    let mut tx = service.pool.begin().await?;
    let repo = repos::observe(&mut tx, seen(repository, event)).await?;
    if repo.github_checked_at.is_none() {
        queue::add(&mut *tx, &Task::SyncRepo { repo: repo.id }).await?;
    }
    tx.commit().await?;
    Ok(repo)
}

async fn run_events(tx: &mut PgConnection, repo: &Repo, events: &[(i64, Event)]) -> store::Result<()> {
    let (mut parts, mut has_run_event) = (Vec::new(), false);
    for (_, event) in events {
        parts.extend(event.workflow_job.as_ref().map(|job| job.document(&repo.name)));
        if let Some(run) = &event.workflow_run {
            parts.push(run_document(tx, repo, run).await?);
            has_run_event = true;
        }
    }
    let merged = runs::merge(tx, repo.id, parts, Announce::Yes).await?;
    let is_news = merged.before.as_ref().is_none_or(|before| {
        (before.origin, before.attempt(), before.finished)
            != (merged.run.origin, merged.run.attempt(), merged.run.finished)
    });
    if is_news || (has_run_event && merged.run.pr.is_none() && !merged.run.is_baseline()) {
        queue::add(&mut *tx, &Task::SyncRun { run: merged.key }).await?;
    }
    if merged.new_failure {
        queue::add(tx, &Task::Examine { run: merged.key }).await?;
    }
    Ok(())
}

/// The run's own fields, with its pull request if the run or our index of heads names it.
pub(super) async fn run_document(db: &mut PgConnection, repo: &Repo, run: &WorkflowRun) -> store::Result<Document> {
    let mut document = run.document(&repo.name, repo.github_id.unwrap_or_default(), &repo.default_branch);
    if document.run.pr.is_none()
        && run.is_for_a_pull_request()
        && let (Some(head), Some(branch), Some(sha)) = (&run.head_repository, &run.head_branch, &run.head_sha)
        && let Some((number, base_branch)) = pulls::pull_with_head(db, repo.id, (head.id, branch, sha)).await?
    {
        (document.run.pr, document.run.base_branch) = (Some(number), base_branch);
    }
    Ok(document)
}

pub(super) fn head_of(pull: &PullRequest) -> PullHead<'_> {
    PullHead {
        number: pull.number,
        repo_id: pull.head.repo_id(),
        branch: pull.head.branch.as_deref().unwrap_or_default(),
        sha: pull.head.sha.as_deref().unwrap_or_default(),
        base_branch: pull.base.branch.as_deref().unwrap_or_default(),
    }
}

async fn repo_event(tx: &mut PgConnection, repo: &Repo, event: &Event) -> store::Result<()> {
    let pr = match (&event.pull_request, &event.issue) {
        (Some(pull), _) => {
            pulls::note_pull(&mut *tx, repo.id, head_of(pull), false).await?;
            Some(pull.number).filter(|_| matches!(event.action(), "synchronize" | "unlocked" | "reopened"))
        }
        (_, Some(issue)) => {
            let ours = pulls::pull(&mut *tx, repo.id, issue.number).await?.comment_id;
            Some(issue.number).filter(|_| ours.is_some() && ours == event.comment.map(|comment| comment.id))
        }
        _ => return queue::add(tx, &Task::SyncRepo { repo: repo.id }).await,
    };
    if let Some(pr) = pr {
        pulls::look_again(&mut *tx, repo.id, pr).await?;
        queue::add(tx, &Task::Publish { repo: repo.id, pr }).await?;
    }
    Ok(())
}

async fn installation_event(service: &Service, tx: &mut PgConnection, event: &Event) -> store::Result<()> {
    let Some(installation) = event.installation.map(|installation| installation.id) else { return Ok(()) };
    if matches!(event.action(), "deleted" | "suspend") {
        return repos::set_installed(tx, installation, None, false).await;
    }
    let mut added = Vec::new();
    for repository in event.repositories.iter().flatten().filter(|repo| service.allows_owner(&repo.full_name)) {
        repos::observe(tx, seen(repository, event)).await?;
        added.push(repository.id);
    }
    let removed: Vec<i64> = event.repositories_removed.iter().flatten().map(|repo| repo.id).collect();
    repos::set_installed(&mut *tx, installation, Some(&removed), false).await?;
    repos::set_installed(&mut *tx, installation, (event.action() != "unsuspend").then_some(&added), true).await?;
    // A renamed account renames all its repositories, which the REST API then tells us.
    let is_concerned = |repo: &&Repo| repo.github_checked_at.is_none() || event.kind == "installation_target";
    for repo in repos::all(&mut *tx)
        .await?
        .iter()
        .filter(|repo| repo.installation_id == Some(installation))
        .filter(is_concerned)
    {
        queue::add(&mut *tx, &Task::SyncRepo { repo: repo.id }).await?;
    }
    Ok(())
}
