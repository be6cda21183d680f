//! Collects the reports that a fork's jobs leave as artifacts.

use super::fetcher::{DOWNLOADS_AT_ONCE, Fetcher};
use super::{Fetch, FetchKind, artifact_files};
use crate::forge::{ForgeTask, Purpose, unless_refused};
use crate::ingest::merging::Announce;
use crate::queue::{Lane, Outcome, Priority};
use crate::repos::Repo;
use crate::{Result, Service, compute};
use futures_util::{StreamExt, stream};
use matrixlens_core::model::{ArtifactId, Origin, RepoId, RunKey};
use serde::{Deserialize, Serialize};
use std::collections::HashSet;

const MAX_ARTIFACTS: usize = 1500;
/// What artifacts may add to a run in all, since a fork chooses their content.
const BYTES_FOR_A_RUN: usize = 64 << 20;
/// A job counts as at least this much.
const BYTES_FOR_A_JOB: usize = 4096;

/// Fetches the artifacts that would have kept a run's logs waiting.
#[derive(Debug, Serialize, Deserialize)]
pub struct CollectArtifacts {
    pub run: RunKey,
}

impl ForgeTask for CollectArtifacts {
    const KIND: &str = "collect_artifacts";
    const PRIORITY: Priority = Priority::Upkeep;

    fn lane(&self) -> (RepoId, Lane) {
        (self.run.repo, Lane::Upkeep)
    }

    fn key(&self) -> String {
        format!("collect artifacts {}", self.run.run)
    }

    async fn run(&self, service: &Service, repo: Repo) -> Result<Outcome> {
        let api = service.api(&repo, Purpose::Artifacts).await?;
        if let Some(fetcher) = Fetcher::new(service, api, self.run, Announce::Yes).await? {
            collect(&fetcher, wanted(&fetcher).await?).await?;
        }
        Ok(Outcome::Done)
    }
}

/// The artifacts of a finished run that we have not fetched yet.
pub async fn wanted(fetcher: &Fetcher<'_>) -> Result<Vec<ArtifactId>> {
    let Fetcher { run, tried, .. } = fetcher;
    let api = fetcher.api.lowered_to(Purpose::Artifacts);
    let (Ok(id), true) = (run.id.parse(), run.finished) else {
        return Ok(Vec::new());
    };
    let listed = api.artifacts(id, artifact_files::NAME_PREFIX, artifact_files::MAX_BYTES);
    let mut ids = unless_refused(listed.await)?.unwrap_or_default();
    ids.sort();
    ids.truncate(MAX_ARTIFACTS);
    let fetched: HashSet<i64> = tried
        .iter()
        .filter(|one| one.kind == FetchKind::Artifact)
        .map(|one| one.forge_id)
        .collect();
    ids.retain(|id| !fetched.contains(&id.0));
    Ok(ids)
}

pub async fn collect(fetcher: &Fetcher<'_>, ids: Vec<ArtifactId>) -> Result<()> {
    let run = &fetcher.run;
    let api = &fetcher.api.lowered_to(Purpose::Artifacts);

    let mut downloads = stream::iter(ids)
        .map(|id| async move { (id, api.artifact(id, artifact_files::MAX_BYTES).await) })
        .buffered(DOWNLOADS_AT_ONCE);
    let mut room = BYTES_FOR_A_RUN;
    while let Some((id, download)) = downloads.next().await {
        let bytes = unless_refused(download)?.unwrap_or_default();
        let jobs = compute(|| artifact_files::jobs(&bytes, &run.id)).unwrap_or_else(|why| {
            tracing::warn!("artifact {id} is passed over: {why}");
            Vec::new()
        });
        let size = jobs
            .iter()
            .map(|job| job.bytes().max(BYTES_FOR_A_JOB))
            .sum();
        let Some(left) = room.checked_sub(size) else {
            break;
        };
        room = left;
        let fetched = Fetch::done(FetchKind::Artifact, id.0, run.attempt());
        fetcher.record(jobs, Origin::Untrusted, &[fetched]).await?;
    }
    Ok(())
}
