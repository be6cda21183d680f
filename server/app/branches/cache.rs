//! How branches stood when this process last worked it out, which takes hundreds of runs.

use super::state::BranchState;
use crate::{Service, history::digests, platform::database::Result, repos::Repo};
use matrixlens_core::model::RepoId;
use quick_cache::sync::Cache;
use std::sync::Arc;

const BRANCHES: usize = 500;
/// With more, it is worked out each time, so that the memory stays small.
const MOST_RED_JOBS: usize = 100;

pub struct BranchMemory(Cache<Question, Remembered>);

#[derive(PartialEq, Eq, Hash)]
struct Question {
    repo: RepoId,
    branch: String,
    workflow: Option<String>,
}

#[derive(Clone)]
struct Remembered {
    digests_version: i64,
    state: Arc<BranchState>,
}

impl Default for BranchMemory {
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
        let question = Question {
            repo: repo.id,
            branch: branch.to_owned(),
            workflow: workflow.map(str::to_owned),
        };
        // First, so that a digest that is saved meanwhile makes what we remember out of date.
        let digests_version = digests::version(&self.pool, repo.id).await?;
        if let Some(known) = self.branches.0.get(&question)
            && known.digests_version == digests_version
        {
            return Ok(Some(known.state));
        }
        let Some(state) = self.work_out_branch(repo, branch, workflow).await? else {
            return Ok(None);
        };
        let state = Arc::new(state);
        let red_jobs: usize = state.workflows.iter().map(|one| one.red.len()).sum();
        if red_jobs <= MOST_RED_JOBS {
            let state = state.clone();
            self.branches.0.insert(
                question,
                Remembered {
                    digests_version,
                    state,
                },
            );
        }
        Ok(Some(state))
    }
}
