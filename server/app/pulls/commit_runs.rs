//! A pull request's runs, and which of them count for each of its commits.

use super::{PullRun, StoredPull};
use crate::database::Result;
use crate::repos::Repo;
use crate::{Service, pulls};
use indexmap::{IndexMap, IndexSet};
use matrixlens_core::forge::Trigger;
use matrixlens_core::model::{CommitSha, Config, PullNumber, Target};

/// A pull request's heads, and its runs except for those that the config ignores.
pub struct Pull {
    /// Newest first.
    pub runs: Vec<PullRun>,
    /// Oldest first.
    pub heads: Vec<CommitSha>,
    pub target: Target,
}

impl Service {
    pub async fn pull(&self, repo: &Repo, pr: PullNumber, config: &Config) -> Result<Pull> {
        let mut runs = pulls::pull_runs(&self.pool, repo, pr).await?;
        runs.retain(|run| {
            let mut names = run.workflow_name.iter().chain([&run.workflow]);
            !names.any(|name| config.ignores_workflow(name))
        });
        let stored = pulls::get(&self.pool, repo.id, pr).await?;
        let mut target = target_of(pr, &stored);
        // Without the forge, the latest run says what the base is.
        let latest_base = runs.iter().find_map(|run| run.base_branch.clone());
        target.base_branch = target.base_branch.or(latest_base);
        Ok(Pull {
            runs,
            heads: stored.heads,
            target,
        })
    }
}

/// The pull request as the forge has described it.
pub fn target_of(pr: PullNumber, stored: &StoredPull) -> Target {
    Target {
        pr,
        head: stored.heads.last().cloned(),
        base_branch: stored.base_branch.clone(),
        retargeted_at: stored.retargeted_at,
        is_closed: stored
            .open_until
            .is_some_and(|end| end < chrono::Utc::now()),
    }
}

#[derive(Clone)]
pub struct CommitResults {
    /// The latest head that has runs.
    pub sha: Option<CommitSha>,
    /// For each workflow and event, its runs of that commit, newest first.
    pub workflows: Vec<Vec<PullRun>>,
    /// The pull request as it stands, if these are its latest results.
    pub target: Option<Target>,
}

impl CommitResults {
    pub fn of(
        Pull {
            runs,
            heads,
            target,
        }: &Pull,
    ) -> Self {
        let (queued, mut current): (Vec<&PullRun>, Vec<&PullRun>) =
            runs.iter().partition(|run| is_queued(run));
        let sha = latest_commit(&current, heads);
        current.retain(|run| run.sha.is_none() || run.sha.as_ref() == sha);

        // The merge queue tests its own commit, which counts if it ran after this head did.
        if let Some(latest) = queued.first()
            && current
                .last()
                .is_none_or(|first| latest.created_at >= first.created_at)
        {
            current.extend(queued.iter().filter(|run| run.sha == latest.sha));
        }
        Self {
            target: Some(target.clone()),
            ..Self::by_workflow(sha, current)
        }
    }

    /// The results of every push, latest first. A run that names no commit is its own push.
    pub fn of_each_push(pull: &Pull) -> Vec<Self> {
        let Pull { runs, heads, .. } = pull;
        let latest = Self::of(pull);
        let is_in_latest = |run: &PullRun| match &run.sha {
            Some(sha) => Some(sha) == latest.sha.as_ref(),
            None => latest.workflows.iter().any(|runs| runs[0].run == run.run),
        };
        let mut earlier: IndexMap<_, Vec<&PullRun>> = IndexMap::new();
        for run in runs
            .iter()
            .rev()
            .filter(|run| !is_queued(run) && !is_in_latest(run))
        {
            let alone = run.sha.is_none().then_some(run.run);
            earlier
                .entry((run.sha.as_ref(), alone))
                .or_default()
                .push(run);
        }
        let push = |((sha, _), runs): (_, Vec<_>)| Self::by_workflow(sha, runs.into_iter().rev());
        let mut pushes: Vec<Self> = earlier.into_iter().map(push).collect();
        pushes.sort_by_cached_key(|push| place_among(heads, push.sha.as_ref()?));
        pushes.extend((!latest.workflows.is_empty()).then_some(latest));
        pushes.reverse();
        pushes
    }

    fn by_workflow<'a>(
        sha: Option<&CommitSha>,
        runs: impl IntoIterator<Item = &'a PullRun>,
    ) -> Self {
        let mut workflows: IndexMap<_, Vec<PullRun>> = IndexMap::new();
        for run in runs {
            let runs = workflows.entry((&run.workflow, &run.event)).or_default();
            // Without their commits, nothing says that two runs tested the same code.
            if runs
                .first()
                .is_none_or(|latest| latest.sha.is_some() && latest.sha == run.sha)
            {
                runs.push(run.clone());
            }
        }
        Self {
            sha: sha.cloned(),
            workflows: workflows.into_values().collect(),
            target: None,
        }
    }

    /// False if the pull request has been pushed to since, and nothing has run for that yet.
    pub fn are_of_the_head(&self) -> bool {
        let target = self.target.as_ref();
        target.is_some_and(|target| target.has_head(self.sha.as_ref()))
    }

    pub fn is_running(&self) -> bool {
        self.workflows
            .iter()
            .any(|runs| runs.first().is_some_and(|latest| !latest.finished))
    }
}

/// A commit that we never saw as a head is ordered by when its first run began.
fn latest_commit<'a>(runs: &[&'a PullRun], heads: &[CommitSha]) -> Option<&'a CommitSha> {
    let commits: IndexSet<&CommitSha> = runs
        .iter()
        .rev()
        .filter_map(|run| run.sha.as_ref())
        .collect();
    commits
        .into_iter()
        .max_by_key(|sha| place_among(heads, sha))
}

fn place_among(heads: &[CommitSha], sha: &CommitSha) -> Option<usize> {
    heads
        .iter()
        .rposition(|head| head.starts_with(sha.as_str()))
}

fn is_queued(run: &PullRun) -> bool {
    run.event.as_deref().map(Trigger::of) == Some(Trigger::MergeQueue)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_late_run_of_an_old_head_does_not_count() {
        let run = |sha: &str| PullRun {
            sha: Some(sha.into()),
            ..PullRun::default()
        };
        let results = CommitResults::of(&Pull {
            runs: vec![run("old"), run("new"), run("old")],
            heads: vec!["old".into(), "new-in-full".into()],
            target: Target::default(),
        });
        assert_eq!(results.sha, Some("new".into()));
        assert_eq!(results.workflows.len(), 1);
    }
}
