//! Asks the forge for the commits that may have caused each regression.

use super::commit_ranges;
use crate::forge::{ForgeTask, Purpose};
use crate::incidents::commit_range::SuspectFinder;
use crate::queue::{Lane, Outcome, Priority};
use crate::repos::Repo;
use crate::{Result, Service};
use matrixlens_core::model::RepoId;
use matrixlens_core::report::incidents::Clues;
use serde::{Deserialize, Serialize};
use std::time::Duration;

#[derive(Debug, Serialize, Deserialize)]
pub struct FindSlowCommits {
    pub repo: RepoId,
}

impl ForgeTask for FindSlowCommits {
    const KIND: &str = "name_slow_commits";
    const PRIORITY: Priority = Priority::Upkeep;

    fn lane(&self) -> (RepoId, Lane) {
        (self.repo, Lane::Upkeep)
    }

    async fn run(&self, service: &Service, repo: Repo) -> Result<Outcome> {
        let Some(regression) = service.regression_wanting_suspects(&repo).await? else {
            return Ok(Outcome::Done);
        };
        let config = service.config(repo.id).await?;
        let finder = SuspectFinder {
            service,
            repo: &repo,
            api: &*service.api(&repo, Purpose::History).await?,
            clues: &Clues::by_projects(&regression.projects, &config.projects),
        };
        let mut suspects = finder
            .suspects(regression.last_good.as_ref(), regression.first_bad.as_ref())
            .await?;
        suspects.reverse();
        commit_ranges::save(&service.pool, repo.id, &regression, &suspects).await?;
        Ok(Outcome::Later(Duration::ZERO))
    }
}
