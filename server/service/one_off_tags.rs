//! Leaves the tags that never recur out of a repository's configurations.

use super::{Service, compute, repo_changes};
use crate::{
    report::one_off_tags::{self, COMMITS_FOR_ANY_TAG},
    store::{RepoId, Result, history, runs::Filter},
};

/// A few runs of a large matrix tell enough, and cost much less to look at. The last is for several
/// workflows a commit.
const RUNS_READ: [usize; 3] = [6, COMMITS_FOR_ANY_TAG + 4, 10 * COMMITS_FOR_ANY_TAG];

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
                    return repo_changes::add_one_off_tags(&self.pool, repo, &found).await;
                }
            }
            if runs.len() < limit {
                break;
            }
        }
        Ok(())
    }
}
