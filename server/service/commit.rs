//! Which results count for a pull request's current commit.

use super::{Service, compute, reports::Analysed};
use crate::{
    model::{
        CommitSha, Config, Job, PullNumber, Status, Style,
        superseding::{RunsOf, what_counts},
    },
    render::{Comment, Links},
    report::{CommitSummary, History, Matrix, Report},
    store::{
        Result, RunKey, configs,
        pulls::{self, PullRun},
        repos::Repo,
    },
    wire::pull_path,
};
use indexmap::{IndexMap, IndexSet};

#[derive(Clone)]
pub struct CommitResults {
    /// The latest head that has runs.
    pub sha: Option<CommitSha>,
    /// For each workflow and event, its runs of that commit, newest first.
    pub workflows: Vec<Vec<PullRun>>,
}

impl CommitResults {
    /// `runs` go newest first, and `heads` oldest first.
    pub fn of(runs: &[PullRun], heads: &[CommitSha]) -> Self {
        let (queued, mut current): (Vec<&PullRun>, Vec<&PullRun>) =
            runs.iter().partition(|run| is_queued(run));
        let sha = latest_commit(&current, heads);
        current.retain(|run| run.sha.is_none() || run.sha.as_ref() == sha);

        // The merge queue tests a commit of its own, which counts if it was made after this one.
        if let Some(latest) = queued.first()
            && current
                .last()
                .is_none_or(|first| latest.created_at >= first.created_at)
        {
            current.extend(queued.iter().filter(|run| run.sha == latest.sha));
        }
        Self::by_workflow(sha, current)
    }

    /// Those of every push, the latest first. A run that names no commit is a push of its own.
    pub fn of_each_push(runs: &[PullRun], heads: &[CommitSha]) -> Vec<Self> {
        let latest = Self::of(runs, heads);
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
        }
    }

    /// False if the pull request has been pushed to since, and nothing has run for that yet.
    pub fn are_of_the_head(&self, heads: &[CommitSha]) -> bool {
        self.sha
            .as_ref()
            .zip(heads.last())
            .is_none_or(|(sha, head)| head.starts_with(sha.as_str()))
    }

    pub fn is_running(&self) -> bool {
        self.workflows
            .iter()
            .any(|runs| runs.first().is_some_and(|latest| !latest.finished))
    }
}

/// The reports of a pull request's current commit. Each job counts in one of them.
pub struct CommitReports {
    pub sha: Option<CommitSha>,
    /// For each workflow and event, the runs of which something counts, newest first.
    pub workflows: Vec<Vec<RunReport>>,
}

pub struct RunReport {
    pub key: RunKey,
    pub wants_comment: bool,
    /// The part of the run that counts.
    pub matrix: Matrix,
    pub report: Report,
}

impl CommitReports {
    pub fn runs(&self) -> impl Iterator<Item = &RunReport> {
        self.workflows.iter().flatten()
    }

    pub fn summary(&self) -> CommitSummary<'_> {
        CommitSummary::of(&self.runs().map(|run| &run.report).collect::<Vec<_>>())
    }
}

/// A pull request's runs, but those that the config ignores, and its heads.
pub struct Pull {
    pub runs: Vec<PullRun>,
    pub heads: Vec<CommitSha>,
}

/// How much of a report is needed.
#[derive(Clone, Copy, PartialEq)]
pub enum Depth {
    Whole,
    /// Without slowdowns or a clearance to rely on. A run in which nothing broke needs no history.
    OnlyProblems,
}

impl Service {
    pub async fn pull(&self, repo: &Repo, pr: PullNumber, config: &Config) -> Result<Pull> {
        let mut runs = pulls::pull_runs(&self.pool, repo.id, pr).await?;
        runs.retain(|run| {
            let mut names = run.workflow_name.iter().chain([&run.workflow]);
            !names.any(|name| config.ignores_workflow(name))
        });
        let heads = pulls::heads(&self.pool, repo.id, pr).await?;
        Ok(Pull { runs, heads })
    }

    pub async fn commit_reports(
        &self,
        repo: &Repo,
        pr: PullNumber,
        config: &Config,
    ) -> Result<CommitReports> {
        let Pull { runs, heads } = self.pull(repo, pr, config).await?;
        self.reports_of(
            repo,
            &CommitResults::of(&runs, &heads),
            config,
            Depth::Whole,
        )
        .await
    }

    /// The comment's text.
    pub async fn comment(
        &self,
        repo: &Repo,
        pr: PullNumber,
        results: &CommitReports,
        head_sha: Option<&CommitSha>,
        style: Style,
    ) -> Result<String> {
        let config_error = configs::in_force(&self.pool, repo.id).await?.error;
        let page = self.url(&pull_path(&repo.name, pr));
        let links = Links {
            server: Some(&self.settings.public_url),
            repo: &repo.name,
            page: Some(&page),
        };
        Ok(compute(|| {
            let summary = &results.summary();
            let (sha, config_error) = (results.sha.as_ref(), config_error.as_deref());
            Comment {
                summary,
                style,
                sha,
                head_sha,
                config_error,
                links,
            }
            .render()
        }))
    }

    pub async fn reports_of(
        &self,
        repo: &Repo,
        results: &CommitResults,
        config: &Config,
        depth: Depth,
    ) -> Result<CommitReports> {
        let mut workflows = Vec::new();
        for runs in &results.workflows {
            workflows.push(self.workflow_reports(repo, runs, config, depth).await?);
        }
        Ok(CommitReports {
            sha: results.sha.clone(),
            workflows,
        })
    }

    async fn workflow_reports(
        &self,
        repo: &Repo,
        runs: &[PullRun],
        config: &Config,
        depth: Depth,
    ) -> Result<Vec<RunReport>> {
        let key_of = |run: &PullRun| RunKey {
            repo: repo.id,
            run: run.run,
        };
        let mut matrices = Vec::new();
        for run in runs {
            matrices.push(self.matrix(key_of(run), config).await?);
        }
        let counts = keep_what_counts(&mut matrices);
        let mut reports = Vec::new();
        for ((run, matrix), _) in runs
            .iter()
            .zip(matrices)
            .zip(counts)
            .filter(|(_, counts)| *counts)
        {
            let Analysed { matrix, report } = if depth == Depth::Whole
                || matrix.latest().any(Job::broke)
            {
                self.analyse(repo, key_of(run), matrix, config, depth)
                    .await?
            } else {
                let mut report = compute(|| Report::build(&matrix, config, &History::default()));
                report.plan = self.plan_followed_by(repo, &matrix).await?;
                Analysed { matrix, report }
            };
            reports.push(RunReport {
                key: key_of(run),
                wants_comment: run.wants_comment,
                matrix,
                report,
            });
        }
        Ok(reports)
    }
}

/// Takes out of a workflow's runs, newest first, what others replace. Gives for each whether it
/// still has something to say.
fn keep_what_counts(matrices: &mut [Matrix]) -> Vec<bool> {
    if matrices.len() > 1 {
        let results: Vec<_> = matrices.iter().map(Matrix::results).collect();
        let countings = what_counts(&results, RunsOf::OneCommit);
        matrices
            .iter_mut()
            .zip(&countings)
            .for_each(|(matrix, counting)| matrix.keep(counting));
    }
    let has_results = |matrix: &Matrix| {
        matrix.failed_itself || matrix.latest().any(|job| job.status() != Status::Skipped)
    };
    let mut counts: Vec<bool> = matrices.iter().map(has_results).collect();
    let is_silent = !counts.contains(&true);
    if let Some(latest) = matrices.first() {
        counts[0] |= is_silent || !latest.run.finished;
    }
    counts
}

/// A commit that we never saw as a head goes by when its first run began.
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
    run.event.as_deref() == Some("merge_group")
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
        let runs = [run("old"), run("new"), run("old")];
        let results = CommitResults::of(&runs, &["old".into(), "new-in-full".into()]);
        assert_eq!(results.sha, Some("new".into()));
        assert_eq!(results.workflows.len(), 1);
    }
}
