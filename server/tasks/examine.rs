//! Fetches what only GitHub has of a run's jobs: the artifacts of forks, the logs of failures, and
//! why jobs were stopped.

use super::{
    artifacts,
    examiner::Examiner,
    logs,
    perform::{GitHubTask, Outcome},
};
use crate::{
    github::{self, RepoApi},
    model::Purpose,
    service::{
        Error, Result, Service,
        task_kinds::{CollectArtifacts, Examine},
    },
    store::{RepoId, RunKey, merging::Announce, queue, repos::Repo},
};

/// An artifact may tell a job's error and so spare its log, but the logs wait for no more than these.
const FEW_ARTIFACTS: usize = 30;

impl GitHubTask for Examine {
    fn repo(&self) -> RepoId {
        self.run.repo
    }

    async fn run(&self, service: &Service, repo: Repo) -> Result<Outcome> {
        let api = service.api(&repo, Purpose::Logs).await?;
        let Some(examiner) = Examiner::new(service, api, self.run, Announce::Yes).await? else {
            return Ok(Outcome::Done);
        };
        let are_collected = match collect_if_few(&examiner).await {
            Err(Error::GitHub(github::Error::Reserved(_))) => false,
            collected => collected?,
        };
        let outcome = logs::read_stopped_jobs(&examiner).await;
        if !are_collected {
            queue::add_unless_waiting(&service.pool, &CollectArtifacts { run: self.run }).await?;
        }
        outcome
    }
}

/// Whether none is left.
async fn collect_if_few(examiner: &Examiner<'_>) -> Result<bool> {
    let wanted = artifacts::wanted(examiner).await?;
    if wanted.len() > FEW_ARTIFACTS {
        return Ok(false);
    }
    artifacts::collect(examiner, wanted).await?;
    Ok(true)
}

impl GitHubTask for CollectArtifacts {
    fn repo(&self) -> RepoId {
        self.run.repo
    }

    async fn run(&self, service: &Service, repo: Repo) -> Result<Outcome> {
        let api = service.api(&repo, Purpose::Artifacts).await?;
        if let Some(examiner) = Examiner::new(service, api, self.run, Announce::Yes).await? {
            artifacts::collect(&examiner, artifacts::wanted(&examiner).await?).await?;
        }
        Ok(Outcome::Done)
    }
}

/// All at once, and with no second try.
pub async fn for_import(service: &Service, api: RepoApi<'_>, key: RunKey) -> Result<()> {
    if let Some(examiner) = Examiner::new(service, api, key, Announce::No).await? {
        artifacts::collect(&examiner, artifacts::wanted(&examiner).await?).await?;
        logs::read_stopped_jobs(&examiner).await?;
    }
    Ok(())
}
