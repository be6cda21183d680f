//! Asks the forge's API for a run's current state, since events can be late or lost.

use super::{SyncState, pull_links, workflow_names};
use crate::forge::troubles::{self, Subject};
use crate::forge::{
    self, ForgeRun, ForgeTask, Purpose, RepoApi, Source, unless_missing, unless_refused,
};
use crate::ingest::merging::Announce;
use crate::ingest::{self};
use crate::job_output::FetchOutput;
use crate::queue::{self, Lane, Outcome, Priority};
use crate::repos::{Repo, sync_repo};
use crate::{Error, Result, Service, publishing, pulls, runs, sync};
use matrixlens_core::model::text::{clip, without_nul};
use matrixlens_core::model::{
    Document, ForgeRunId, Origin, RepoId, Run, RunKey, Status, Time, limits,
};
use serde::{Deserialize, Serialize};
use std::ops::RangeInclusive;
use std::time::Duration;

/// A run that is still going has its jobs listed after this much silence, at the latest.
const QUIET: Duration = Duration::from_secs(30);

const ASK_AGAIN_AFTER: Duration = Duration::from_secs(3);

#[derive(Debug, Serialize, Deserialize)]
pub struct SyncRun {
    pub run: RunKey,
}

impl ForgeTask for SyncRun {
    const KIND: &str = "sync_run";
    const PRIORITY: Priority = Priority::Prompt;

    fn lane(&self) -> (RepoId, Lane) {
        (self.run.repo, Lane::Runs(self.run))
    }

    fn key(&self) -> String {
        format!("sync run {}", self.run.run)
    }

    async fn run(&self, service: &Service, repo: Repo) -> Result<Outcome> {
        let stored = service.stored_run(self.run).await?;
        let Ok(id) = stored.id.parse() else {
            return Ok(Outcome::Done);
        };
        let pool = &service.pool;
        match self.sync(service, &repo, id, &stored).await {
            Err(Error::Forge(refusal)) if refusal.is_final() => {
                troubles::note(pool, repo.id, Subject::Runs, Some(&refusal.to_string())).await?;
                // Mark no attempt as listed, so the sweep asks again at growing intervals.
                sync::mark_synced(pool, self.run, 0).await?;
                Ok(Outcome::Done)
            }
            Err(error) => Err(error),
            Ok(outcome) => {
                troubles::note(pool, repo.id, Subject::Runs, None).await?;
                Ok(outcome)
            }
        }
    }
}

impl SyncRun {
    async fn sync(
        &self,
        service: &Service,
        repo: &Repo,
        id: ForgeRunId,
        stored: &Run,
    ) -> Result<Outcome> {
        let pool = &service.pool;
        let repo = sync_repo::refresh(service, repo, Purpose::Run).await?;
        let api = service.api(&repo, Purpose::Run).await?;
        let Some(run) = unless_missing(api.run(id).await)? else {
            // The forge no longer has the run, so its events are all that we will get.
            let attempt = if stored.finished { stored.attempt() } else { 0 };
            sync::mark_synced(pool, self.run, attempt).await?;
            return Ok(Outcome::Done);
        };
        let syncer = RunSyncer {
            service,
            repo: &repo,
            api: &*api,
            announce: Announce::Yes,
        };
        let SyncedRun { listing, .. } = syncer.reconcile(&run).await?;
        if listing != Listing::NotAsked {
            queue::add(pool, &FetchOutput { run: self.run }).await?;
        }
        // Once the run is quiet, the sweep takes over and asks at growing intervals.
        if listing == Listing::Short && !sync::sync_state(pool, self.run, QUIET).await?.is_quiet {
            return Ok(Outcome::Later(ASK_AGAIN_AFTER));
        }
        Ok(Outcome::Done)
    }
}

pub struct RunSyncer<'a> {
    pub service: &'a Service,
    pub repo: &'a Repo,
    pub api: &'a dyn RepoApi,
    pub announce: Announce,
}

pub struct SyncedRun {
    pub key: RunKey,
    listing: Listing,
}

/// What came of asking for a run's jobs.
#[derive(Clone, Copy, PartialEq)]
enum Listing {
    NotAsked,
    Whole,
    /// The forge listed fewer jobs than it counts.
    Short,
}

impl RunSyncer<'_> {
    /// Merges the forge's record of a run.
    pub async fn reconcile(&self, run: &ForgeRun) -> Result<SyncedRun> {
        let Self {
            service,
            repo,
            api,
            announce,
        } = *self;
        let pool = &service.pool;
        let name = workflow_names::ask_if_new(service, api, repo.id, run).await?;
        let mut listed =
            pull_links::run_document(&mut *pool.acquire().await?, repo, run, name.as_deref())
                .await?;
        let mut stored = None;
        let mut state = SyncState::default();
        if let Some(key) = runs::find(pool, repo.id, &listed.run.id).await? {
            stored = Some(service.stored_run(key).await?);
            state =
                sync::sync_state(pool, key, service.settings.reconcile_after.min(QUIET)).await?;
        }
        let from_forge = stored
            .as_ref()
            .filter(|stored| stored.origin == Origin::Forge);
        self.add_pull_request(run, &mut listed.run, from_forge)
            .await?;
        let base_committed_at = self.add_merge_base(&mut listed.run, from_forge).await?;

        // The REST API may lag behind the event that said "completed".
        let attempt = listed
            .run
            .attempt()
            .max(stored.as_ref().map_or(1, Run::attempt));
        let is_current = listed.run.attempt() == attempt || listed.run.restarts_in_place();
        let has_ended = listed.run.finished && is_current;
        let lists_jobs =
            has_ended || state.is_quiet || stored.is_some_and(|stored| stored.finished);
        let mut parts: Vec<Document> = Vec::new();
        let mut listing = Listing::NotAsked;
        if lists_jobs {
            listing = self
                .list_jobs(
                    run,
                    (state.synced_attempt + 1).min(attempt)..=attempt,
                    &mut parts,
                )
                .await?;
        }
        let all_done = parts
            .iter()
            .flat_map(|part| &part.jobs)
            .all(|job| job.status().is_finished() || job.attempt() < attempt);
        parts.push(listed);

        let mut tx = pool.begin().await?;
        let merged = ingest::merge(&mut tx, repo.id, parts, announce).await?;
        if let Some(time) = base_committed_at {
            runs::set_base_committed_at(&mut *tx, merged.key, time).await?;
        }
        let synced_attempt = if has_ended && all_done && listing == Listing::Whole {
            attempt
        } else {
            0
        };
        sync::mark_synced(&mut *tx, merged.key, synced_attempt).await?;
        if has_ended && announce == Announce::Yes {
            publishing::queue_for_run(&mut tx, repo, &merged.run).await?;
        }
        tx.commit().await?;
        Ok(SyncedRun {
            key: merged.key,
            listing,
        })
    }

    async fn list_jobs(
        &self,
        run: &ForgeRun,
        attempts: RangeInclusive<i32>,
        parts: &mut Vec<Document>,
    ) -> Result<Listing> {
        let mut listing = Listing::Whole;
        for attempt in attempts {
            let list = unless_missing(self.api.jobs(run.id, attempt).await)?.unwrap_or_default();
            parts.extend(list.jobs);
            if list.is_short {
                listing = Listing::Short;
            }
        }
        Ok(listing)
    }

    /// Finds the commit at which a branch that was tested as it is left its base. Returns when that
    /// commit was made.
    async fn add_merge_base(&self, run: &mut Run, stored: Option<&Run>) -> Result<Option<Time>> {
        let stored_base = stored.and_then(|stored| stored.base_branch.as_ref());
        let base = run
            .base_branch
            .as_ref()
            .or(stored_base)
            .unwrap_or(&self.repo.default_branch);
        let is_side_branch_push = run.is_push() && run.branch.as_ref() != Some(base);
        let has_failed = run.conclusion.is_some_and(Status::is_failure);
        let is_unknown = stored.is_none_or(|stored| stored.base_sha.is_none());
        // For a push it matters only after a failure. A pull request may be merged by then.
        let is_needed =
            (is_side_branch_push && has_failed) || (run.is_pull_request() && run.tests_head);
        let (Some(sha), true) = (&run.sha, is_needed && is_unknown) else {
            return Ok(None);
        };
        let found = unless_refused(self.api.merge_base(base, sha).await)?.flatten();
        // A branch that has been merged since is its own merge base.
        let Some(commit) = found.filter(|commit| commit.sha != run.sha) else {
            return Ok(None);
        };
        run.base_sha = commit.sha;
        Ok(commit.committed_at)
    }

    /// A run is useful even without its pull request, so a refusal is only recorded.
    async fn of_pulls<T>(
        &self,
        call: impl Future<Output = Result<T, forge::Error>>,
    ) -> Result<Option<T>> {
        let answer = self
            .service
            .watch_for_refusal(self.repo.id, Subject::Pulls, call);
        Ok(unless_refused(answer.await?)?)
    }

    /// Finds a run's pull request if nothing has named it, then its base branch and its changed
    /// files.
    async fn add_pull_request(
        &self,
        listed: &ForgeRun,
        run: &mut Run,
        stored: Option<&Run>,
    ) -> Result<()> {
        if let Some(known) = stored.and_then(|stored| stored.pr) {
            run.other_prs.extend(run.pr.replace(known));
        }
        if run.pr.is_none() && listed.run.is_pull_request() {
            let search = pull_links::search(self.api, self.repo, listed);
            run.link_to(self.of_pulls(search).await?.unwrap_or_default());
        }
        if stored.is_some_and(|stored| stored.changed_files.is_some()) {
            return Ok(());
        }
        let Some(number) = run.pr else { return Ok(()) };
        let Some(pull) = self.of_pulls(self.api.pull(number)).await? else {
            return Ok(());
        };
        pulls::note(&self.service.pool, self.repo.id, &pull, Source::Api, None).await?;
        let author = pull.author.as_ref().or(listed.actor.as_ref());
        run.author = author.map(|login| clip(&without_nul(login.clone()), limits::ID_BYTES));
        run.base_branch = pull.base.branch.clone();
        if run.tests_a_merge() && pull.head.sha == run.sha && run.base_sha.is_none() {
            run.base_sha = pull.base.sha.clone();
        }
        // The forge lists the files of the current head only.
        if pull.head.sha == run.sha || run.is_merge_queue() {
            run.changed_files = unless_refused(self.api.changed_files(&pull).await)?.flatten();
        }
        Ok(())
    }
}
