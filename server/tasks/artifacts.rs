//! Collects the reports that a fork's jobs leave as artifacts.

use super::examiner::{DOWNLOADS_AT_ONCE, Examiner};
use crate::{
    github::{artifact, unless_refused},
    model::{ArtifactId, Origin, Purpose},
    service::{Result, compute},
    store::examinations::{Examination, Fetched},
};
use futures_util::{StreamExt, stream};
use std::collections::HashSet;

const MOST_ARTIFACTS: usize = 1500;
/// What artifacts may add to a run in all, since a fork chooses their content.
const BYTES_FOR_A_RUN: usize = 64 << 20;
/// A job counts as at least this much.
const BYTES_FOR_A_JOB: usize = 4096;

/// Those of a finished run that we have not fetched yet.
pub async fn wanted(examiner: &Examiner<'_>) -> Result<Vec<ArtifactId>> {
    let Examiner { run, tried, .. } = examiner;
    let api = examiner.api.lowered_to(Purpose::Artifacts);
    let Some(id) = run.id.parse().ok().filter(|_| run.finished) else {
        return Ok(Vec::new());
    };
    let mut listed = unless_refused(api.artifacts(id).await)?.unwrap_or_default();
    listed.retain(|item| {
        item.name.starts_with(artifact::NAME_PREFIX)
            && !item.expired
            && item.size_in_bytes <= artifact::MOST_BYTES as u64
    });
    let mut ids: Vec<ArtifactId> = listed.iter().map(|item| item.id).collect();
    ids.sort();
    ids.truncate(MOST_ARTIFACTS);
    let fetched: HashSet<i64> = tried
        .iter()
        .filter(|one| one.kind == Fetched::Artifact)
        .map(|one| one.github_id)
        .collect();
    ids.retain(|id| !fetched.contains(&id.0));
    Ok(ids)
}

pub async fn collect(examiner: &Examiner<'_>, ids: Vec<ArtifactId>) -> Result<()> {
    let run = &examiner.run;
    let api = &examiner.api.lowered_to(Purpose::Artifacts);

    let mut downloads = stream::iter(ids)
        .map(|id| async move { (id, api.artifact(id).await) })
        .buffered(DOWNLOADS_AT_ONCE);
    let mut room = BYTES_FOR_A_RUN;
    while let Some((id, download)) = downloads.next().await {
        let bytes = unless_refused(download)?.unwrap_or_default();
        let jobs = compute(|| artifact::jobs(&bytes, &run.id)).unwrap_or_else(|why| {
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
        let fetched = Examination::done(Fetched::Artifact, id.0, run.attempt());
        examiner.record(jobs, Origin::Untrusted, &[fetched]).await?;
    }
    Ok(())
}
