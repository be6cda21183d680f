//! Applies stored deliveries. It never calls GitHub, so an outage there delays nothing here.

use super::{
    perform::{Outcome, Perform},
    pull_links, rerun_requests,
};
use crate::{
    github::{
        event::{Action, CommentEvent, Envelope, Event, InstallationEvent, PullEvent},
        payloads::{Id, Repository},
    },
    model::{GitHubRunId, InstallationId, PullNumber},
    service::{
        self, Service, ingest, repo_changes, retrying,
        task_kinds::{ApplyDeliveries, CatchUp, Examine, Publish, SyncRepo, SyncRun},
    },
    store::{
        DeliveryId, Error, RepoId, Result, comments,
        deliveries::{self, Waiting},
        imports,
        merging::{Announce, Merged},
        pulls, queue, refuses_content,
        repos::{self, AppAccess, GitHubRepo, Repo, Source},
    },
};
use chrono::Utc;
use indexmap::IndexMap;
use sqlx::PgConnection;
use std::time::Duration;

const BATCH: usize = 500;

struct Delivered {
    id: DeliveryId,
    event: Event,
}

/// The events of one run go in one transaction, and any other event in its own.
#[derive(PartialEq, Eq, Hash)]
enum Transaction {
    OfRun(GitHubRunId),
    Alone(DeliveryId),
}

impl Perform for ApplyDeliveries {
    async fn run(&self, service: &Service) -> service::Result<Outcome> {
        let waiting = deliveries::waiting(&service.pool, self.github_repo_id, BATCH).await?;
        let is_full = waiting.len() == BATCH;
        let mut groups: IndexMap<Transaction, Vec<Delivered>> = IndexMap::new();
        for Waiting { id, event } in waiting {
            let Ok(event) = serde_json::from_slice::<Event>(&event) else {
                deliveries::set_aside(&service.pool, id, "it cannot be read back").await?;
                continue;
            };
            let transaction = event
                .run_id()
                .map_or(Transaction::Alone(id), Transaction::OfRun);
            groups
                .entry(transaction)
                .or_default()
                .push(Delivered { id, event });
        }
        for group in groups.values() {
            if refusal(apply(service, group).await)?.is_some() {
                apply_one_by_one(service, group).await?;
            }
        }
        if is_full {
            // While deliveries pour in, they have added this task already, with its wait. That one
            // stands, which leaves most of the time to acknowledging them.
            queue::add_after(&service.pool, self, Duration::ZERO).await?;
        }
        Ok(Outcome::Done)
    }
}

/// One bad event must not cost the others.
async fn apply_one_by_one(service: &Service, group: &[Delivered]) -> Result<()> {
    for delivered in group {
        if let Some(why) = refusal(apply(service, std::slice::from_ref(delivered)).await)? {
            tracing::warn!(delivery = delivered.id.0, "a delivery is set aside: {why}");
            deliveries::set_aside(&service.pool, delivered.id, &why).await?;
        }
    }
    Ok(())
}

/// Why the content was refused, as opposed to an error that a retry may overcome.
fn refusal(result: Result<()>) -> Result<Option<String>> {
    match result {
        Err(Error::Input(error)) => Ok(Some(error.reason)),
        Err(Error::Database(error)) if refuses_content(&error) => Ok(Some(error.to_string())),
        other => other.map(|()| None),
    }
}

async fn apply(service: &Service, group: &[Delivered]) -> Result<()> {
    let Some(Delivered { event: latest, .. }) = group.last() else {
        return Ok(());
    };
    if let Event::Installation(event) = latest
        && event.action == Action::NewPermissionsAccepted
    {
        let repos = installed(&mut *service.pool.acquire().await?, event).await?;
        let ids: Vec<RepoId> = repos.iter().map(|repo| repo.id).collect();
        retrying::retry_refused(&service.pool, &ids).await?;
    }
    let repo = observe(service, latest).await?;
    let repo = || repo.as_ref().ok_or(Error::Gone);
    let mut tx = service.pool.begin().await?;
    match latest {
        Event::WorkflowJob(_) | Event::WorkflowRun(_) => {
            run_events(&mut tx, repo()?, group).await?
        }
        Event::PullRequest(event) => pull_event(&mut tx, repo()?.id, event).await?,
        Event::IssueComment(event) => comment_event(&mut tx, repo()?.id, event).await?,
        Event::CheckRun(_) | Event::CheckSuite(_) => {
            rerun_requests::from_check(&mut tx, repo()?.id, latest).await?
        }
        Event::Repository(_) => queue::add(&mut *tx, &SyncRepo { repo: repo()?.id }).await?,
        Event::Installation(event) | Event::InstallationRepositories(event) => {
            installation_event(service, &mut tx, event).await?;
        }
        // That renames all its repositories, which the REST API then tells us.
        Event::InstallationTarget(event) => {
            for repo in installed(&mut tx, event).await? {
                queue::add(&mut *tx, &SyncRepo { repo: repo.id }).await?;
            }
        }
    }
    let ids: Vec<DeliveryId> = group.iter().map(|delivered| delivered.id).collect();
    deliveries::mark_applied(&mut *tx, &ids).await?;
    Ok(tx.commit().await?)
}

fn seen(repository: &Repository, installation: Option<Id<InstallationId>>) -> GitHubRepo<'_> {
    GitHubRepo {
        id: repository.id,
        name: &repository.full_name,
        private: repository.private,
        default_branch: repository.default_branch.as_deref(),
        installation_id: installation.map(|installation| installation.id),
        source: Source::Event,
    }
}

/// The repository that the event is about, if any. In a transaction of its own, which holds the
/// lock on all names only briefly.
async fn observe(service: &Service, event: &Event) -> Result<Option<Repo>> {
    let Some(Envelope {
        action,
        repository,
        installation,
    }) = event.envelope()
    else {
        return Ok(None);
    };
    let mut seen = seen(repository, installation);
    if matches!(event, Event::Repository(_))
        && matches!(action, Action::Privatized | Action::Deleted)
    {
        seen.private = Some(true);
    }
    if let Some(repo) = repos::by_github_id(&service.pool, seen.id).await?
        && !seen.is_news_to(&repo)
        && repo.github_checked_at.is_some()
    {
        return Ok(Some(repo));
    }
    let mut tx = service.pool.begin().await?;
    let repo = repo_changes::observe(&mut tx, seen).await?;
    if repo.github_checked_at.is_none() {
        queue::add(&mut *tx, &SyncRepo { repo: repo.id }).await?;
    }
    tx.commit().await?;
    Ok(Some(repo))
}

async fn run_events(tx: &mut PgConnection, repo: &Repo, group: &[Delivered]) -> Result<()> {
    let mut parts = Vec::new();
    let mut has_run_event = false;
    for Delivered { event, .. } in group {
        if let Event::WorkflowJob(event) = event {
            parts.push(event.workflow_job.document(&repo.name));
        } else if let Event::WorkflowRun(event) = event {
            let name = event
                .workflow
                .as_ref()
                .and_then(|workflow| workflow.name.as_deref());
            parts.push(pull_links::run_document(tx, repo, &event.workflow_run, name).await?);
            has_run_event = true;
        }
    }
    let Merged {
        key,
        before,
        run,
        new_failure,
        ..
    } = ingest::merge(tx, repo.id, parts, Announce::Yes).await?;
    let has_moved_on = before.is_none_or(|before| {
        before.origin != run.origin
            || before.attempt() != run.attempt()
            || before.finished != run.finished
    });
    let may_have_a_pull = has_run_event && run.pr.is_none() && !run.is_baseline();
    if has_moved_on || may_have_a_pull {
        queue::add(&mut *tx, &SyncRun { run: key }).await?;
    }
    if new_failure {
        queue::add(tx, &Examine { run: key }).await?;
    }
    Ok(())
}

async fn pull_event(tx: &mut PgConnection, repo: RepoId, event: &PullEvent) -> Result<()> {
    let mut pull = event.pull_request.clone();
    if event.action == Action::Closed {
        pull.closed_at.get_or_insert_with(Utc::now);
    }
    let base_before = pulls::get(&mut *tx, repo, pull.number).await?.base_branch;
    let says_retargeted = event.changes.base.is_some();
    let retargeted_at = if says_retargeted {
        pull.updated_at
    } else {
        None
    };
    pull_links::note(&mut *tx, repo, &pull, Source::Event, retargeted_at).await?;
    let has_another_base = says_retargeted || base_before != pull.base.branch;
    let may_need_a_write = matches!(
        event.action,
        Action::Synchronize | Action::Unlocked | Action::Reopened
    );
    if has_another_base || may_need_a_write {
        check_on_comment(tx, repo, pull.number).await?;
    }
    // A commit's check speaks for all its open pull requests.
    if event.action == Action::Closed
        && let Some(sha) = &pull.head.sha
    {
        for other in pulls::sharing_commit(&mut *tx, repo, pull.number, sha).await? {
            check_on_comment(tx, repo, other).await?;
        }
    }
    Ok(())
}

async fn comment_event(tx: &mut PgConnection, repo: RepoId, event: &CommentEvent) -> Result<()> {
    if event.action == Action::Created {
        return rerun_requests::from_comment(tx, repo, event).await;
    }
    let ours = comments::state(&mut *tx, repo, event.issue.number)
        .await?
        .comment_id;
    if ours == Some(event.comment.id) {
        check_on_comment(tx, repo, event.issue.number).await?;
    }
    Ok(())
}

async fn check_on_comment(tx: &mut PgConnection, repo: RepoId, pr: PullNumber) -> Result<()> {
    comments::look_again(&mut *tx, repo, pr).await?;
    queue::add(tx, &Publish { repo, pr }).await
}

async fn installation_event(
    service: &Service,
    tx: &mut PgConnection,
    event: &InstallationEvent,
) -> Result<()> {
    let installation = event.installation.id;
    if matches!(event.action, Action::Deleted | Action::Suspend) {
        return repos::set_app_access(tx, installation, None, AppAccess::Withdrawn).await;
    }
    let mut added = Vec::new();
    for repository in &event.repositories {
        if service.allows_owner(&repository.full_name) {
            repo_changes::observe(tx, seen(repository, Some(event.installation))).await?;
            added.push(repository.id);
        }
    }
    let removed: Vec<_> = event
        .repositories_removed
        .iter()
        .map(|repo| repo.id)
        .collect();
    repos::set_app_access(&mut *tx, installation, Some(&removed), AppAccess::Withdrawn).await?;
    let granted = if event.action == Action::Unsuspend {
        None
    } else {
        Some(&added[..])
    };
    repos::set_app_access(&mut *tx, installation, granted, AppAccess::Granted).await?;
    // They may be thousands, and nobody waits for them.
    for repo in installed(tx, event).await? {
        if repo.github_checked_at.is_none() {
            queue::add(&mut *tx, &CatchUp { repo: repo.id }).await?;
        }
        let is_new = repo.github_id.is_some_and(|id| added.contains(&id));
        // One that GitHub refused may go on now.
        let may_go_on = matches!(
            event.action,
            Action::NewPermissionsAccepted | Action::Unsuspend
        ) && imports::get(&mut *tx, repo.id).await?.is_some();
        if service.settings.import_days > 0 && (is_new || may_go_on) {
            repo_changes::import_history(tx, repo.id).await?;
        }
    }
    Ok(())
}

async fn installed(db: &mut PgConnection, event: &InstallationEvent) -> Result<Vec<Repo>> {
    let mut all = repos::all(db).await?;
    all.retain(|repo| repo.installation_id == Some(event.installation.id));
    Ok(all)
}
