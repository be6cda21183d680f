//! Imports a newly installed repository's recent runs, so that its first pull request has verdicts.

use super::backfill;
use crate::forge::troubles::Subject;
use crate::forge::{ForgeTask, Purpose};
use crate::publishing::RecheckPulls;
use crate::queue::{self, Lane, Outcome, Priority};
use crate::repos::{Repo, sync_repo};
use crate::sync::catch_up;
use crate::{Error, Result, Service, imports};
use chrono::{TimeDelta, Utc};
use indexmap::IndexSet;
use matrixlens_core::model::{ForgeRunId, RepoId, TimeSpan};
use serde::{Deserialize, Serialize};
use std::time::Duration;

/// The limit for the default branch, and again for all branches. `backfill` imports more.
const MAX_RUNS: usize = 200;
/// After this many runs, another repository has its turn.
const RUNS_A_TURN: usize = 10;

#[derive(Debug, Serialize, Deserialize)]
pub struct ImportHistory {
    pub repo: RepoId,
}

impl ForgeTask for ImportHistory {
    const KIND: &str = "import_history";
    const PRIORITY: Priority = Priority::Idle;

    fn lane(&self) -> (RepoId, Lane) {
        (self.repo, Lane::Imports)
    }

    async fn run(&self, service: &Service, repo: Repo) -> Result<Outcome> {
        let pool = &service.pool;
        let Some(import) = imports::get(pool, repo.id).await? else {
            return Ok(Outcome::Done);
        };
        if service.settings.import_days == 0 {
            imports::forget(pool, repo.id).await?;
            return Ok(Outcome::Done);
        }
        let Some(waiting) = import.waiting else {
            imports::set_waiting(pool, repo.id, &recent_runs(service, &repo).await?).await?;
            return Ok(Outcome::Later(Duration::ZERO));
        };
        for &run in waiting.iter().take(RUNS_A_TURN) {
            match backfill::import(service, &repo, run).await {
                // Skip a run that was deleted meanwhile or is too large, and go on with the rest.
                Err(Error::Forge(refusal)) if refusal.is_final() => {}
                Err(Error::Store(crate::database::Error::Input(_))) => {}
                imported => imported?,
            }
            imports::mark_done(pool, repo.id, run).await?;
        }
        // A pull request that came before its history gets its verdicts now.
        queue::add(pool, &RecheckPulls { repo: repo.id }).await?;
        Ok(Outcome::again_if(waiting.len() > RUNS_A_TURN))
    }
}

/// The runs to import: first the default branch's, then the others, each newest first.
async fn recent_runs(service: &Service, repo: &Repo) -> Result<Vec<ForgeRunId>> {
    let repo = sync_repo::refresh(service, repo, Purpose::History).await?;
    let api = service.api(&repo, Purpose::History).await?;
    let end = Utc::now();
    let start = end - TimeDelta::days(service.settings.import_days.into());
    let mut wanted = IndexSet::new();
    for branch in [Some(repo.default_branch.as_str()), None] {
        let listing = api.latest_runs(branch, TimeSpan { start, end }, MAX_RUNS);
        let listed = service
            .watch_for_refusal(repo.id, Subject::Runs, listing)
            .await??;
        let behind = catch_up::those_behind(service, &repo, listed)
            .await?
            .into_iter();
        // Unfinished and known runs are kept up to date by events.
        let past = behind.filter(|one| one.run.is_completed && !one.is_known);
        wanted.extend(past.map(|one| one.run.id));
    }
    Ok(wanted.into_iter().collect())
}
