//! Events are hints. This asks the REST API what is so.

use super::{apply, examine, optional};
use crate::{
    github::{self, RepoApi, payloads::WorkflowRun},
    model::{Config, Document, Run, Time},
    service::{Service, compute},
    store::{
        self, RunKey, pulls,
        queue::{self, Task},
        reconciling,
        repos::{self, ConfigChange, GitHubRepo, Repo},
        runs::{self, Announce},
    },
};
use anyhow::Result;
use chrono::{TimeDelta, Utc};
use std::{collections::HashMap, time::Duration};

/// A re-run keeps its old place in GitHub's list, so catching up looks this far back.
const RERUN_WINDOW: TimeDelta = TimeDelta::days(1);

/// Refreshes the name, the visibility, the default branch and the config. Gives the repository as it is then.
pub async fn repo(service: &Service, repo: &Repo) -> Result<Repo> {
    let api = service.api(repo).await?;
    let found = optional(api.repository().await)?;
    // The name may have passed to another repository, or lead to one that we know under its new name.
    let is_ours = |found: &github::payloads::Repository| {
        repo.github_id.map_or(found.full_name.same_as(&repo.name), |id| id == found.id)
    };
    if found.as_ref().is_some_and(|found| !is_ours(found)) && repo.github_id.is_some() {
        repos::lose_sight(&service.pool, repo.id).await?;
        return Err(github::Error::Refused(format!("{} is now another repository", repo.name)).into());
    }
    let file = match api.config().await {
        // There is none, or we lack the optional permission to read files.
        Err(error) if error.is_final() => Ok(None),
        file => file?.and_then(|source| {
            compute(|| Config::parse(&source)).map(|_| Some(source)).map_err(|error| error.to_string())
        }),
    };

    let mut tx = service.pool.begin().await?;
    repos::lock_names(&mut tx).await?;
    match found.filter(is_ours) {
        Some(found) => {
            let (name, default_branch) = (&found.full_name, found.default_branch.as_deref());
            let change = file.as_ref().map_or_else(
                |error| ConfigChange::BrokenOnGitHub(error),
                |source| ConfigChange::OnGitHub(source.as_deref()),
            );
            repos::change_config(&mut tx, repo.id, change).await?;
            let seen = GitHubRepo {
                id: found.id,
                name,
                private: found.private,
                default_branch,
                installation_id: None,
                confirmed: true,
            };
            repos::observe(&mut tx, seen).await?;
        }
        None => repos::lose_sight(&mut *tx, repo.id).await?,
    }
    let repo = repos::get(&mut *tx, repo.id).await?.ok_or(store::Error::Database(sqlx::Error::RowNotFound))?;
    tx.commit().await?;
    Ok(repo)
}

pub(super) async fn stored_run(service: &Service, known: &Repo, key: RunKey) -> Result<()> {
    let Some((stored, _)) = runs::info(&service.pool, key).await? else { return Ok(()) };
    let Ok(id) = stored.id.parse() else { return Ok(()) };
    let repo = &repo(service, known).await?;
    let api = service.api(repo).await?;
    match optional(api.run(id).await)? {
        Some(run) => {
            if reconcile(service, repo, &api, &run, Announce::Yes).await?.1 {
                queue::add(&service.pool, &Task::Examine { run: key }).await?;
            }
        }
        // Then the events are all that there is.
        None => {
            reconciling::mark_synced(&service.pool, key, if stored.finished { stored.attempt() } else { 0 }).await?
        }
    }
    Ok(())
}

/// Imports one finished run for `backfill`. It never leads to a comment.
pub async fn import(service: &Service, repo: &Repo, id: i64) -> Result<()> {
    let api = service.api(repo).await?;
    let (key, _) = reconcile(service, repo, &api, &api.run(id).await?, Announce::No).await?;
    examine::run(service, repo, key, Announce::No).await
}

/// The finished runs of a period that we don't have in full, newest first.
pub async fn missing_runs(service: &Service, repo: &Repo, from: Time, to: Time) -> Result<Vec<i64>> {
    let missing = outdated(service, repo, from, to).await?;
    Ok(missing.iter().filter(|(run, _)| run.is_completed()).map(|(run, _)| run.id).collect())
}

/// Finds the runs whose events never reached us, as when we were down.
pub(super) async fn catch_up(service: &Service, known: &Repo) -> Result<()> {
    let now = Utc::now();
    let caught_up = merge_missed(service, known, now).await;
    // A repository that GitHub refuses us is not asked about at every sweep.
    if caught_up.as_ref().err().is_none_or(|error| error.downcast_ref().is_some_and(github::Error::is_final)) {
        reconciling::mark_caught_up(&service.pool, known.id, now).await?;
    }
    caught_up
}

async fn merge_missed(service: &Service, known: &Repo, now: Time) -> Result<()> {
    let repo = &repo(service, known).await?;
    for (run, is_known) in outdated(service, repo, repo.caught_up_to - RERUN_WINDOW, now + TimeDelta::hours(1)).await? {
        // What ran before we were set up is for `backfill`, which does not comment.
        if is_known || run.created_at.is_some_and(|at| at >= repo.created_at - TimeDelta::seconds(1)) {
            let mut tx = service.pool.begin().await?;
            let part = apply::run_document(&mut tx, repo, &run).await?;
            let merged = runs::merge(&mut tx, repo.id, vec![part], Announce::Yes).await?;
            queue::add(&mut *tx, &Task::SyncRun { run: merged.key }).await?;
            tx.commit().await?;
        }
    }
    Ok(())
}

/// Runs of which GitHub knows more than we do, each with whether we know it at all.
async fn outdated(service: &Service, repo: &Repo, from: Time, to: Time) -> Result<Vec<(WorkflowRun, bool)>> {
    let listed = service.api(repo).await?.runs_created(from, to).await?;
    let ids: Vec<String> = listed.iter().map(|run| run.id.to_string()).collect();
    let known = reconciling::known_runs(&service.pool, repo.id, &ids).await?;
    let known: HashMap<String, (i32, bool)> =
        known.into_iter().map(|(id, attempt, synced)| (id, (attempt, synced))).collect();
    let outdated = listed.into_iter().zip(ids).filter_map(|(run, id)| match known.get(&id) {
        None => Some((run, false)),
        Some((attempt, synced)) => {
            let has_ended = run.document(&repo.name, 0, "").run.finished;
            (run.run_attempt.unwrap_or(1) > *attempt || (has_ended && !synced)).then_some((run, true))
        }
    });
    Ok(outdated.collect())
}

/// Merges GitHub's record of a run. Gives its key, and whether its jobs were listed.
async fn reconcile(
    service: &Service,
    repo: &Repo,
    api: &RepoApi<'_>,
    run: &WorkflowRun,
    announce: Announce,
) -> Result<(RunKey, bool)> {
    let mut own = apply::run_document(&mut *service.pool.acquire().await?, repo, run).await?;
    let (mut stored, mut state) = (None, reconciling::SyncState::default());
    if let Some(key) = runs::find(&service.pool, repo.id, &own.run.id).await? {
        stored = runs::info(&service.pool, key).await?.map(|(run, _)| run);
        state =
            reconciling::sync_state(&service.pool, key, service.settings.reconcile_after.min(Duration::from_secs(30)))
                .await?;
    }
    place(service, repo, api, run, &mut own.run, stored.as_ref()).await?;

    // The REST API may lag behind the event that said "completed".
    let attempt = own.run.attempt().max(stored.as_ref().map_or(1, Run::attempt));
    let has_ended = own.run.finished && own.run.attempt() == attempt;
    let lists_jobs = has_ended || state.is_quiet || stored.is_some_and(|stored| stored.finished);
    let mut parts: Vec<Document> = Vec::new();
    if lists_jobs {
        for attempt in (state.synced_attempt + 1).min(attempt)..=attempt {
            let jobs = optional(api.jobs(run.id, attempt).await)?.unwrap_or_default();
            parts.extend(jobs.iter().map(|job| job.document(&repo.name)));
        }
    }
    let all_done =
        parts.iter().flat_map(|part| &part.jobs).all(|job| job.status().is_finished() || job.attempt() < attempt);
    parts.push(own);

    let mut tx = service.pool.begin().await?;
    let merged = runs::merge(&mut tx, repo.id, parts, announce).await?;
    reconciling::mark_synced(&mut *tx, merged.key, if has_ended && all_done { attempt } else { 0 }).await?;
    if let Some(pr) = merged.run.pr.filter(|_| has_ended && announce == Announce::Yes) {
        queue::add(&mut *tx, &Task::Publish { repo: repo.id, pr }).await?;
    }
    tx.commit().await?;
    Ok((merged.key, lists_jobs))
}

/// Finds a run's pull request if nothing has named it, then its base branch and its changed files.
async fn place(
    service: &Service,
    repo: &Repo,
    api: &RepoApi<'_>,
    run: &WorkflowRun,
    own: &mut Run,
    stored: Option<&Run>,
) -> Result<()> {
    let stored = stored.filter(|stored| stored.origin == own.origin);
    own.pr = stored.and_then(|stored| stored.pr).or(own.pr);
    let owner = run.head_repository.as_ref().and_then(|head| head.owner.as_ref());
    if let (None, true, Some(owner), Some(branch)) = (own.pr, run.is_for_a_pull_request(), owner, &run.head_branch) {
        let pulls = optional(api.pulls_from(&owner.login, branch).await)?.unwrap_or_default();
        own.pr = run.pick(pulls.iter(), repo.github_id.unwrap_or_default()).map(|pull| pull.number);
    }
    let Some(number) = own.pr.filter(|_| stored.is_none_or(|stored| stored.changed_files.is_none())) else {
        return Ok(());
    };
    let Some(pull) = optional(api.pull(number).await)? else { return Ok(()) };
    pulls::note_pull(&service.pool, repo.id, apply::head_of(&pull), true).await?;
    own.base_branch = pull.base.branch.clone();
    // GitHub lists the files of the current head only.
    if pull.head.sha == own.sha || own.is_merge_queue() {
        own.changed_files = optional(api.changed_files(&pull).await)?.flatten();
    }
    Ok(())
}
