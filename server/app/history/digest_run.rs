//! Analyses a run that has changed.

use crate::queue::{Lane, Outcome, Priority, Task};
use crate::{Result, Service};
use matrixlens_core::model::{RepoId, RunKey};
use serde::{Deserialize, Serialize};

#[derive(Debug, Serialize, Deserialize)]
pub struct DigestRun {
    pub run: RunKey,
}

impl Task for DigestRun {
    const KIND: &str = "digest";
    const PRIORITY: Priority = Priority::Prompt;

    fn lane(&self) -> Option<(RepoId, Lane)> {
        Some((self.run.repo, Lane::Digests))
    }

    fn key(&self) -> String {
        format!("digest {}", self.run.run)
    }

    async fn run(&self, service: &Service) -> Result<Outcome> {
        service.digest(self.run).await?;
        Ok(Outcome::Done)
    }
}
