//! Reads a probe's result from its run, once that has ended.

use super::{Bisect, StoredProbe};
use crate::publishing::RecheckPulls;
use crate::queue::{self, Outcome, Priority, Task};
use crate::{Result, Service, database, history, probes, sync};
use matrixlens_core::model::{RepoId, RunKey, Status};
use matrixlens_core::report::probes::ProbeResult;
use serde::{Deserialize, Serialize};
use sqlx::PgConnection;
use std::time::Duration;

#[derive(Debug, Serialize, Deserialize)]
pub struct JudgeProbe {
    pub run: RunKey,
}

impl Task for JudgeProbe {
    const KIND: &str = "judge_probe";
    const PRIORITY: Priority = Priority::Upkeep;

    fn key(&self) -> String {
        format!("judge probe {}", self.run.run)
    }

    /// A probe that told nothing is judged again when its run changes, as after a re-run.
    async fn run(&self, service: &Service) -> Result<Outcome> {
        let (pool, key) = (&service.pool, self.run);
        let probe = probes::of_run(pool, key).await?;
        let Some(probe) = probe.filter(|probe| !probe.result.is_some_and(ProbeResult::tells))
        else {
            return Ok(Outcome::Done);
        };
        let repo = service.repo(key.repo).await?;
        // Asked before the jobs are read, so that they are at least as complete as this says.
        let run = service.stored_run(key).await?;
        let lacks_jobs = service.may_lack_jobs(&repo, key, &run).await?;
        let matrix = service
            .matrix(key, &*service.config(repo.id).await?)
            .await?;
        if !matrix.run.finished {
            return Ok(Outcome::Done);
        }
        let is_whole = !lacks_jobs && service.unread_logs(&repo, key, &matrix).await?.is_empty();
        if !is_whole && sync::may_still_get_logs(pool, key).await? {
            return Ok(Outcome::Later(Duration::from_millis(500)));
        }
        let conclusion = matrix.run.conclusion;
        // Retention may have deleted the run that had the failure.
        let seen_in = history::with_id(pool, repo.id, &probe.job.seen_in).await?;
        let seen = seen_in
            .as_ref()
            .and_then(|run| probe.job.failure_in(&run.digest));
        // Without its log, a failure looks like any other that has no error.
        let seen = seen.filter(|seen| is_whole || seen.symptom.is_known());
        let result = match ProbeResult::of(conclusion, &matrix.digest, seen, &probe.job.signatures)
        {
            ProbeResult::Passed if !is_whole && conclusion != Some(Status::Passed) => {
                ProbeResult::FailedOtherwise
            }
            result => result,
        };
        if Some(result) != probe.result {
            let mut tx = pool.begin().await?;
            record(&mut tx, repo.id, &probe, result).await?;
            tx.commit().await?;
        }
        Ok(Outcome::Done)
    }
}

/// Stores the result, and wakes whatever asked for the probe.
pub async fn record(
    tx: &mut PgConnection,
    repo: RepoId,
    probe: &StoredProbe,
    result: ProbeResult,
) -> database::Result<()> {
    probes::set_result(&mut *tx, repo, probe, result).await?;
    match probe.incident {
        Some(_) => queue::add(tx, &Bisect { repo }).await,
        None => queue::add(tx, &RecheckPulls { repo }).await,
    }
}
