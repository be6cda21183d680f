//! The tasks that call a repository's forge.

use super::rate_limits;
use crate::queue::{Lane, Outcome, Priority, Task, Workers, default_key, time_until};
use crate::repos::Repo;
use crate::{Error, Result, Service, forge};
use matrixlens_core::model::RepoId;
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::time::Duration;

/// A [`Task`] that runs only if we may call the repository's forge, and that waits out rate limits.
pub trait ForgeTask: Serialize + DeserializeOwned + Send + Sync + 'static {
    const KIND: &str;
    const PRIORITY: Priority;
    const WORKERS: Workers = Workers::Forge;
    const DEBOUNCE: Duration = Duration::ZERO;

    fn lane(&self) -> (RepoId, Lane);

    fn key(&self) -> String {
        default_key(Self::KIND, Some(self.lane()))
    }

    fn run(&self, service: &Service, repo: Repo) -> impl Future<Output = Result<Outcome>> + Send;
}

impl<T: ForgeTask> Task for T {
    const KIND: &str = <T as ForgeTask>::KIND;
    const PRIORITY: Priority = <T as ForgeTask>::PRIORITY;
    const WORKERS: Workers = <T as ForgeTask>::WORKERS;
    const DEBOUNCE: Duration = <T as ForgeTask>::DEBOUNCE;

    fn lane(&self) -> Option<(RepoId, Lane)> {
        Some(ForgeTask::lane(self))
    }

    fn key(&self) -> String {
        ForgeTask::key(self)
    }

    async fn run(&self, service: &Service) -> Result<Outcome> {
        let (id, _) = ForgeTask::lane(self);
        let repo = service.repo(id).await?;
        service.load_credentials_if_none().await?;
        if !service.calls_forge_for(&repo) {
            return Ok(Outcome::Done);
        }
        // A repository that is paused holds up only its own tasks.
        if let Some(wait) = repo.forge_paused_until.and_then(time_until) {
            return Ok(Outcome::Later(wait));
        }
        let outcome = ForgeTask::run(self, service, repo).await;
        service.share_quotas().await?;
        match outcome {
            Err(Error::NotOurTurn(wait) | Error::Forge(forge::Error::Reserved(wait))) => {
                Ok(Outcome::Later(wait))
            }
            Err(Error::Forge(limit @ forge::Error::RateLimited(_, wait))) => {
                tracing::warn!("{limit}");
                rate_limits::pause(&service.pool, id, wait).await?;
                Ok(Outcome::Later(wait))
            }
            Err(Error::Forge(refusal)) if refusal.is_final() => {
                tracing::warn!("given up: {refusal}");
                Ok(Outcome::Done)
            }
            outcome => outcome,
        }
    }
}
