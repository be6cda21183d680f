//! Rechecks the verdicts of open pull requests after the known issues have changed.

use crate::forge::ForgeTask;
use crate::publishing::recheck_pulls;
use crate::queue::{Lane, Outcome, Priority, Workers};
use crate::repos::Repo;
use crate::{Result, Service};
use matrixlens_core::model::{KnownIssueId, RepoId};
use serde::{Deserialize, Serialize};

/// A known issue reaches further back than the evidence of other runs does.
const RECHECKED_FOR_DAYS: i32 = 365;

#[derive(Debug, Serialize, Deserialize)]
pub struct RecheckKnownIssues {
    pub repo: RepoId,
    /// The known issue whose end this task waits for.
    pub ending: Option<KnownIssueId>,
}

impl ForgeTask for RecheckKnownIssues {
    const KIND: &str = "follow_known_issues";
    const PRIORITY: Priority = Priority::Upkeep;
    const WORKERS: Workers = Workers::Database;

    fn lane(&self) -> (RepoId, Lane) {
        (self.repo, Lane::History)
    }

    fn key(&self) -> String {
        format!(
            "follow known issues {} {}",
            self.repo,
            self.ending.unwrap_or_default()
        )
    }

    async fn run(&self, service: &Service, _: Repo) -> Result<Outcome> {
        recheck_pulls::recheck_recent(service, self.repo, RECHECKED_FOR_DAYS).await
    }
}
