//! Works out which job to run for an incident, and on which commits.

use crate::forge::{ForgeCommit, RepoApi, unless_refused};
use crate::incidents::TrackedIncident;
use crate::pulls::reports::Depth;
use crate::repos::Repo;
use crate::{Result, Service, compute, history, runs};
use indexmap::{IndexMap, IndexSet};
use matrixlens_core::model::{CommitSha, Config, RunId, RunKey};
use matrixlens_core::report::Matrix;
use matrixlens_core::report::incidents::{StreakGroup, Suspect};
use matrixlens_core::report::probes::{IncidentJob, Plan, first_parents};
use std::collections::HashMap;

/// Of how many workflows the latest failed run is read.
const RUNS_READ: usize = 4;

/// The commits from `good` to `bad` that were the branch's tip in turn, oldest first. The clues are
/// taken from `suspects`.
pub async fn commits(
    api: &dyn RepoApi,
    (good, bad): &(CommitSha, CommitSha),
    suspects: &[Suspect],
) -> crate::forge::Result<Vec<Suspect>> {
    let between = api.commits_between(good, bad).await?;
    let listed: IndexMap<&CommitSha, &ForgeCommit> = between
        .iter()
        .filter_map(|commit| Some((commit.sha.as_ref()?, commit)))
        .collect();
    let Some((newest, _)) = listed.last() else {
        return Ok(Vec::new());
    };
    // A commit that is listed without its parents follows the one before it.
    let before = [good].into_iter().chain(listed.keys().copied());
    let parents: HashMap<_, _> = listed
        .iter()
        .zip(before)
        .map(|((sha, commit), before)| (*sha, commit.first_parent.as_ref().unwrap_or(before)))
        .collect();
    let line = first_parents(&parents, newest);
    let oldest = unless_refused(api.commit(line[0]).await)?;
    let described = |sha: &CommitSha| {
        let known = suspects.iter().find(|suspect| suspect.sha == *sha);
        let commit = listed.get(sha).copied().or(oldest.as_ref());
        let described = known.cloned().or_else(|| commit?.as_suspect());
        Suspect {
            sha: sha.clone(),
            ..described.unwrap_or_default()
        }
    };
    Ok(line.into_iter().map(described).collect())
}

impl Service {
    /// `None` if none of the incident's jobs can be probed.
    pub async fn plan_bisection(
        &self,
        repo: &Repo,
        TrackedIncident { incident, streaks }: &TrackedIncident,
        commits: Vec<Suspect>,
        config: &Config,
    ) -> Result<Option<Plan>> {
        let (Some(range), Some(good)) = (incident.body.range(), streaks.last_good()) else {
            return Ok(None);
        };
        let (keys, matrices) = self.latest_failed_runs(repo, streaks, config).await?;
        let good_run = history::with_id(&self.pool, repo.id, &good.run).await?;
        let Some(job) = IncidentJob::cheapest(streaks, &matrices, good_run.as_ref(), config) else {
            return Ok(None);
        };
        let key = keys[&job.matrix.run.id];
        let history = self
            .history(repo, key, job.matrix, Depth::OnlyProblems)
            .await?;
        let starts_at_last_good = commits
            .first()
            .is_some_and(|first| first.sha.is_same_commit(&range.0));
        Ok(Some(Plan {
            job: job.probed(),
            flakes: compute(|| job.flake_record(&history, good.at)),
            nature: job.nature(),
            starts_at_a_pass: starts_at_last_good && job.was_good_then,
            range,
            commits,
        }))
    }

    async fn latest_failed_runs(
        &self,
        repo: &Repo,
        group: &StreakGroup,
        config: &Config,
    ) -> Result<(HashMap<RunId, RunKey>, Vec<Matrix>)> {
        let lasting = group.streaks().iter().filter(|streak| streak.end.is_none());
        let ids: IndexSet<&RunId> = lasting.map(|streak| &streak.last_bad.run).collect();
        let (mut keys, mut matrices) = (HashMap::new(), Vec::new());
        for id in ids.into_iter().take(RUNS_READ) {
            if let Some(key) = runs::find(&self.pool, repo.id, id).await? {
                keys.insert(id.clone(), key);
                matrices.push(self.matrix(key, config).await?);
            }
        }
        Ok((keys, matrices))
    }
}
