//! Finds the runs of which the forge knows more than we do.

use super::{KnownRun, SyncRun, pull_links, workflow_names};
use crate::forge::troubles::Subject;
use crate::forge::{ForgeRun, ForgeTask, LatestRuns, Purpose, RepoApi};
use crate::ingest::merging::Announce;
use crate::ingest::{self};
use crate::queue::{self, Lane, Outcome, Priority};
use crate::repos::{Repo, sync_repo};
use crate::{Error, Result, Service, imports, runs, sync};
use chrono::{TimeDelta, Utc};
use matrixlens_core::model::{RepoId, RunId, Time};
use serde::{Deserialize, Serialize};
use std::collections::HashMap;

/// A repository counts as active for this long after its latest run.
const ACTIVE_FOR: TimeDelta = TimeDelta::days(1);

#[derive(Debug, Serialize, Deserialize)]
pub struct CatchUp {
    pub repo: RepoId,
}

impl ForgeTask for CatchUp {
    const KIND: &str = "catch_up";
    const PRIORITY: Priority = Priority::Idle;

    fn lane(&self) -> (RepoId, Lane) {
        (self.repo, Lane::Polling)
    }

    async fn run(&self, service: &Service, repo: Repo) -> Result<Outcome> {
        let now = Utc::now();
        let etag = match catch_up(service, &repo, now).await {
            // Count a refusal as caught up, so that we don't ask again at every sweep.
            Err(Error::Forge(refusal)) if refusal.is_final() => {
                tracing::warn!("given up: {refusal}");
                None
            }
            etag => etag?,
        };
        sync::mark_caught_up(&service.pool, &repo, now, etag.as_deref()).await?;
        Ok(Outcome::Done)
    }
}

/// Returns the ETag of the latest runs. While the repository is idle, every answer is a 304.
async fn catch_up(service: &Service, repo: &Repo, now: Time) -> Result<Option<String>> {
    // Active repositories go first, so that thousands of idle ones cannot use up the quota.
    let purpose = if sync::has_run_since(&service.pool, repo.id, now - ACTIVE_FOR).await? {
        Purpose::MissedRuns
    } else {
        Purpose::History
    };
    let repo = sync_repo::refresh_if_changed(service, repo, purpose).await?;
    let api = service.api(&repo, purpose).await?;
    let known = repo
        .runs_etag
        .as_deref()
        .filter(|_| repo.missed_since.is_none());
    let look = api.look_at_latest_runs(known);
    let etag = match service
        .watch_for_refusal(repo.id, Subject::Runs, look)
        .await??
    {
        LatestRuns::Unchanged => repo.runs_etag,
        LatestRuns::Changed { etag } => {
            merge_missed(service, &*api, &repo).await?;
            etag
        }
    };
    // The forge lets us read runs, so an import that it refused may go on.
    imports::resume(&mut *service.pool.acquire().await?, repo.id).await?;
    Ok(etag)
}

async fn merge_missed(service: &Service, api: &dyn RepoApi, repo: &Repo) -> Result<()> {
    let pool = &service.pool;
    let unless_missed = |time: Time| repo.missed_since.map_or(time, |missed| missed.min(time));
    let listed = api
        .runs_begun_since(unless_missed(repo.caught_up_to))
        .await?;
    // No list shows whether such a run has been started again, so we read those that we have.
    for ForgeRun { run, .. } in listed
        .iter()
        .filter(|listed| listed.run.restarts_in_place())
    {
        if let Some(run) = runs::find(pool, repo.id, &run.id).await? {
            queue::add_unless_waiting(pool, &SyncRun { run }).await?;
        }
    }
    for Behind { run, is_known } in those_behind(service, repo, listed).await? {
        // Runs from before we knew the repository are left to `backfill`, which does not comment.
        if is_known || run.began_at >= Some(unless_missed(repo.created_at - TimeDelta::seconds(1)))
        {
            take_in(service, api, repo, &run).await?;
        }
    }
    Ok(())
}

/// Stores a listed run as its event would have, and asks for the rest of it.
pub async fn take_in(
    service: &Service,
    api: &dyn RepoApi,
    repo: &Repo,
    run: &ForgeRun,
) -> Result<()> {
    let name = workflow_names::ask_if_new(service, api, repo.id, run).await?;
    let mut tx = service.pool.begin().await?;
    let part = pull_links::run_document(&mut tx, repo, run, name.as_deref()).await?;
    let merged = ingest::merge(&mut tx, repo.id, vec![part], Announce::Yes).await?;
    queue::add(&mut *tx, &SyncRun { run: merged.key }).await?;
    Ok(tx.commit().await?)
}

/// A run of which the forge knows more than we do.
pub struct Behind {
    pub run: ForgeRun,
    /// We have stored part of the run.
    pub is_known: bool,
}

/// Of these runs, the ones that we lack in whole or in part.
pub async fn those_behind(
    service: &Service,
    repo: &Repo,
    listed: Vec<ForgeRun>,
) -> Result<Vec<Behind>> {
    let ids: Vec<RunId> = listed.iter().map(|run| run.id.into()).collect();
    let known = sync::known_runs(&service.pool, repo.id, &ids).await?;
    let known: HashMap<&RunId, &KnownRun> = known.iter().map(|run| (&run.id, run)).collect();

    let mut behind = Vec::new();
    for (run, id) in listed.into_iter().zip(&ids) {
        let ours = known.get(id);
        let is_ahead_of = |ours: &&KnownRun| {
            run.run.attempt() > ours.attempt || (run.run.finished && !ours.is_synced)
        };
        if ours.is_none_or(is_ahead_of) {
            behind.push(Behind {
                run,
                is_known: ours.is_some(),
            });
        }
    }
    Ok(behind)
}
