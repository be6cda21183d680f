//! Leaves the tags that never recur out of a repository's configurations.

use crate::database::Result;
use crate::queue::{Lane, Outcome, Priority, Task};
use crate::repos::changes;
use crate::runs::Filter;
use crate::{Service, compute, history};
use matrixlens_core::model::RepoId;
use matrixlens_core::report::one_off_tags::{self, COMMITS_FOR_ANY_TAG};
use serde::{Deserialize, Serialize};
use std::time::Duration;

/// A few runs usually suffice and are much cheaper. The largest limit allows for several workflows
/// a commit.
const RUNS_READ: [usize; 3] = [6, COMMITS_FOR_ANY_TAG + 4, 10 * COMMITS_FOR_ANY_TAG];

/// Looks for the tags that keep a repository's configurations from recurring.
#[derive(Debug, Serialize, Deserialize)]
pub struct FindOneOffTags {
    pub repo: RepoId,
}

impl Task for FindOneOffTags {
    const KIND: &str = "find_one_off_tags";
    const PRIORITY: Priority = Priority::Upkeep;
    const DEBOUNCE: Duration = Duration::from_millis(300);

    fn lane(&self) -> Option<(RepoId, Lane)> {
        Some((self.repo, Lane::History))
    }

    async fn run(&self, service: &Service) -> crate::Result<Outcome> {
        service.find_one_off_tags(self.repo).await?;
        Ok(Outcome::Done)
    }
}

impl Service {
    pub async fn find_one_off_tags(&self, repo: RepoId) -> Result<()> {
        if self.config(repo).await?.names_identifying_tags() {
            return Ok(());
        }
        for limit in RUNS_READ {
            let runs = history::runs(&self.pool, repo, &Filter::default(), limit).await?;
            if compute(|| one_off_tags::may_be_in(&runs)) {
                let configurations = self.configurations_in(repo, &runs).await?;
                let found = compute(|| one_off_tags::find(&runs, &configurations));
                if !found.is_empty() {
                    return changes::add_one_off_tags(&self.pool, repo, &found).await;
                }
            }
            if runs.len() < limit {
                break;
            }
        }
        Ok(())
    }
}
