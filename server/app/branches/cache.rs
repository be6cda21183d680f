//! Caches each branch's state, since computing it reads hundreds of runs.

use super::state::BranchState;
use crate::Service;
use crate::database::Result;
use crate::history::digests;
use crate::repos::Repo;
use matrixlens_core::model::RepoId;
use quick_cache::sync::Cache;
use std::sync::Arc;

const BRANCHES: usize = 500;
/// A state with more red jobs is not cached, which keeps the cache small.
const MAX_RED_JOBS: usize = 100;

pub struct BranchCache(Cache<CacheKey, CachedState>);

#[derive(PartialEq, Eq, Hash)]
struct CacheKey {
    repo: RepoId,
    branch: String,
    workflow: Option<String>,
}

#[derive(Clone)]
struct CachedState {
    digests_version: i64,
    state: Arc<BranchState>,
}

impl Default for BranchCache {
    fn default() -> Self {
        Self(Cache::new(BRANCHES))
    }
}

impl Service {
    /// `None` until a run of the branch has a result.
    pub async fn branch_state(
        &self,
        repo: &Repo,
        branch: &str,
        workflow: Option<&str>,
    ) -> Result<Option<Arc<BranchState>>> {
        let key = CacheKey {
            repo: repo.id,
            branch: branch.to_owned(),
            workflow: workflow.map(str::to_owned),
        };
        // Read the version first, so that a digest saved meanwhile invalidates the entry.
        let digests_version = digests::version(&self.pool, repo.id).await?;
        if let Some(known) = self.branches.0.get(&key)
            && known.digests_version == digests_version
        {
            return Ok(Some(known.state));
        }
        let Some(state) = self.compute_branch_state(repo, branch, workflow).await? else {
            return Ok(None);
        };
        let state = Arc::new(state);
        let red_jobs: usize = state.workflows.iter().map(|one| one.red.len()).sum();
        if red_jobs <= MAX_RED_JOBS {
            let state = state.clone();
            self.branches.0.insert(
                key,
                CachedState {
                    digests_version,
                    state,
                },
            );
        }
        Ok(Some(state))
    }
}
