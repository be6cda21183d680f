//! Re-runs a run if the config asks for that, and all its failures came by chance.

use super::send_rerun;
use crate::forge::ForgeTask;
use crate::queue::{Lane, Outcome, Priority};
use crate::repos::Repo;
use crate::{Result, Service, sync};
use matrixlens_core::model::{Asker, RepoId, RunKey, Via};
use serde::{Deserialize, Serialize};
use std::time::Duration;

/// Counted from a run's last change. Without the job list, a real failure may be missing.
const JOB_LIST_AWAITED_FOR: Duration = Duration::from_secs(600);

#[derive(Debug, Serialize, Deserialize)]
pub struct AutoRetry {
    pub run: RunKey,
}

impl ForgeTask for AutoRetry {
    const KIND: &str = "consider_retry";
    const PRIORITY: Priority = Priority::Prompt;
    const DEBOUNCE: Duration = Duration::from_secs(1);

    fn lane(&self) -> (RepoId, Lane) {
        (self.run.repo, Lane::Runs(self.run))
    }

    fn key(&self) -> String {
        format!("consider retry {}", self.run.run)
    }

    async fn run(&self, service: &Service, repo: Repo) -> Result<Outcome> {
        let config = service.config(repo.id).await?;
        // Read the sync state first, so that the report has all the jobs that were listed.
        let state = sync::sync_state(&service.pool, self.run, JOB_LIST_AWAITED_FOR).await?;
        let report = service.report(&repo, self.run, &config).await?.report;
        let run = &report.run;
        // Retry despite an earlier request only if that was a person's and was refused.
        let is_asked_for = report.reruns.iter().any(|one| {
            one.attempt == run.attempt() && (one.refusal.is_none() || one.asker.via == Via::Config)
        });
        let is_wanted = config.retries(run) && report.is_worth_a_retry() && !is_asked_for;
        if !is_wanted
            || service.obstacle_to_reruns(&repo).await.is_some()
            || (state.synced_attempt < run.attempt() && state.is_quiet)
        {
            return Ok(Outcome::Done);
        }
        if state.synced_attempt < run.attempt() {
            return Ok(Outcome::Later(Duration::from_secs(3)));
        }
        if !send_rerun::is_replaced(service, &repo, self.run, run).await? {
            send_rerun::ask_for(
                service,
                &repo,
                self.run,
                run,
                Asker {
                    who: None,
                    via: Via::Config,
                },
                None,
            )
            .await?;
        }
        Ok(Outcome::Done)
    }
}
