//! Fetches what only the forge has of a run's jobs: the artifacts of forks, the logs of failures,
//! and why jobs were stopped.

use super::fetcher::Fetcher;
use super::{CollectArtifacts, collect_artifacts, logs};
use crate::forge::{self, ForgeTask, Purpose, RepoApi};
use crate::ingest::merging::Announce;
use crate::queue::{self, Lane, Outcome, Priority};
use crate::repos::Repo;
use crate::{Error, Result, Service};
use matrixlens_core::model::{RepoId, RunKey};
use serde::{Deserialize, Serialize};
use std::time::Duration;

/// An artifact may give a job's error and so spare its log, but logs wait only for this many.
const FEW_ARTIFACTS: usize = 30;

#[derive(Debug, Serialize, Deserialize)]
pub struct FetchOutput {
    pub run: RunKey,
}

impl ForgeTask for FetchOutput {
    const KIND: &str = "examine";
    const PRIORITY: Priority = Priority::Prompt;
    const DEBOUNCE: Duration = Duration::from_millis(300);

    fn lane(&self) -> (RepoId, Lane) {
        (self.run.repo, Lane::Logs(self.run))
    }

    fn key(&self) -> String {
        format!("examine {}", self.run.run)
    }

    async fn run(&self, service: &Service, repo: Repo) -> Result<Outcome> {
        let api = service.api(&repo, Purpose::Logs).await?;
        let Some(fetcher) = Fetcher::new(service, api, self.run, Announce::Yes).await? else {
            return Ok(Outcome::Done);
        };
        let are_collected = match collect_if_few(&fetcher).await {
            Err(Error::Forge(forge::Error::Reserved(_))) => false,
            collected => collected?,
        };
        let outcome = logs::read_stopped_jobs(&fetcher).await;
        if !are_collected {
            queue::add_unless_waiting(&service.pool, &CollectArtifacts { run: self.run }).await?;
        }
        outcome
    }
}

/// Returns whether all artifacts have been collected.
async fn collect_if_few(fetcher: &Fetcher<'_>) -> Result<bool> {
    let wanted = collect_artifacts::wanted(fetcher).await?;
    if wanted.len() > FEW_ARTIFACTS {
        return Ok(false);
    }
    collect_artifacts::collect(fetcher, wanted).await?;
    Ok(true)
}

/// Fetches an imported run's output in one go, with no retries.
pub async fn for_import(service: &Service, api: Box<dyn RepoApi + '_>, key: RunKey) -> Result<()> {
    if let Some(fetcher) = Fetcher::new(service, api, key, Announce::No).await? {
        collect_artifacts::collect(&fetcher, collect_artifacts::wanted(&fetcher).await?).await?;
        logs::read_stopped_jobs(&fetcher).await?;
    }
    Ok(())
}
