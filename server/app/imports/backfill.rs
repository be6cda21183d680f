//! Lists and imports past runs.

use crate::forge::Purpose;
use crate::ingest::merging::Announce;
use crate::job_output::fetch_output;
use crate::repos::{Repo, sync_repo};
use crate::sync::catch_up;
use crate::sync::sync_run::RunSyncer;
use crate::{Result, Service};
use matrixlens_core::model::{ForgeRunId, TimeSpan};

/// The finished runs of a period that we don't have in full, newest first.
pub async fn missing_runs(
    service: &Service,
    repo: &Repo,
    period: TimeSpan,
) -> Result<Vec<ForgeRunId>> {
    let repo = sync_repo::refresh(service, repo, Purpose::History).await?;
    let api = service.api(&repo, Purpose::History).await?;
    let listed = api.runs_created(period.start, period.end).await?;
    let behind = catch_up::those_behind(service, &repo, listed).await?;
    let completed = behind.iter().filter(|behind| behind.run.is_completed);
    Ok(completed.map(|behind| behind.run.id).collect())
}

pub async fn import(service: &Service, repo: &Repo, id: ForgeRunId) -> Result<()> {
    let api = service.api(repo, Purpose::History).await?;
    let syncer = RunSyncer {
        service,
        repo,
        api: &*api,
        announce: Announce::No,
    };
    let key = syncer.reconcile(&api.run(id).await?).await?.key;
    fetch_output::for_import(service, api, key).await?;
    Ok(())
}
