//! The commit of the default branch that a pull request's run stands on, and its probes.

use crate::database::Result;
use crate::repos::Repo;
use crate::runs::{self, Filter, Position};
use crate::{Service, branches, history, probes};
use chrono::TimeDelta;
use matrixlens_core::model::{CommitSha, Outcome, PastRun, Run, RunKey};
use matrixlens_core::report::Matrix;
use matrixlens_core::report::probes::ProbeResult;
use matrixlens_core::report::probes::base::{BaseProbe, as_base_runs};

impl Service {
    /// `None` for a run that stands on another branch, or on a commit that we could only guess.
    pub async fn base_commit(
        &self,
        repo: &Repo,
        key: RunKey,
        run: &Run,
    ) -> Result<Option<CommitSha>> {
        let branch = repo.default_branch.as_str();
        if !stands_on_the_default_branch(repo, run) {
            return Ok(None);
        }
        let began = Position {
            created_at: run.created_at.unwrap_or_default(),
            run: key.run,
        };
        let is_the_tip = match &run.base_sha {
            // The commit that the forge names may be older than the one that it merged with.
            Some(sha) if run.tests_a_merge() => {
                let its_run = branches::run_of_commit(&self.pool, repo.id, branch, sha).await?;
                its_run.is_some_and(|position| position < began)
            }
            Some(_) => false,
            None => !run.is_push() && !run.tests_head,
        };
        if !is_the_tip {
            return Ok(run.base_sha.clone());
        }
        let earlier = Filter {
            branch: Some(branch),
            only_baseline: true,
            before: Some(began),
            ..Filter::default()
        };
        let latest = runs::list(&self.pool, repo, &earlier, 1).await?.pop();
        Ok(latest
            .and_then(|listed| listed.run.sha)
            .or(run.base_sha.clone()))
    }

    /// What probes have shown of the run's failed jobs, as runs of its base commit.
    pub async fn probed_base(
        &self,
        repo: &Repo,
        key: RunKey,
        matrix: &Matrix,
    ) -> Result<Vec<PastRun>> {
        if !stands_on_the_default_branch(repo, &matrix.run) {
            return Ok(Vec::new());
        }
        let failed = matrix
            .outcomes()
            .filter(|outcome| outcome.broke().is_some());
        let mut stored =
            probes::of_bases(&self.pool, repo.id, failed.flat_map(Outcome::identities)).await?;
        if stored.is_empty() {
            return Ok(Vec::new());
        }
        let base = self.base_commit(repo, key, &matrix.run).await?;
        // A probe that did not fail like the first pull request may fail like this one.
        let results = [
            ProbeResult::Passed,
            ProbeResult::FailedAlike,
            ProbeResult::FailedOtherwise,
        ]
        .map(Some);
        stored.retain(|probe| Some(&probe.sha) == base.as_ref() && results.contains(&probe.result));
        let numbers: Vec<_> = stored.iter().filter_map(|probe| probe.run).collect();
        let runs = history::of_probes(&self.pool, repo.id, &numbers).await?;
        let began = matrix.run.created_at.unwrap_or_default();
        let with_its_run = |probe: probes::ProbeOfBase| {
            let run = runs
                .iter()
                .find(|run| Some(run.arrival) == probe.run.map(|number| number.0))?;
            Some(BaseProbe {
                job: probe.job.0,
                has_passed: probe.result == Some(ProbeResult::Passed)
                    && run.outcomes().all(|job| job.broke().is_none()),
                run: PastRun {
                    sha: Some(probe.sha),
                    branch: Some(repo.default_branch.clone()),
                    created_at: began - TimeDelta::microseconds(1),
                    ..run.clone()
                },
            })
        };
        let probes: Vec<BaseProbe> = stored.into_iter().filter_map(with_its_run).collect();
        Ok(as_base_runs(matrix, &probes))
    }
}

fn stands_on_the_default_branch(repo: &Repo, run: &Run) -> bool {
    run.pr.is_some() && !run.is_merge_queue() && repo.base_branch_of(run) == repo.default_branch
}
