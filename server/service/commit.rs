//! Which results count for a pull request's current commit.

use super::{Service, compute, reports::Analysed};
use crate::{
    model::{CommitSha, Config, Job, PullNumber, Style, Target},
    render::{Comment, Links},
    report::{
        CommitSummary, Gap, History, Matrix, Report, Why,
        clearance::{self, RunCounts},
    },
    store::{
        Result, RunKey, configs, history, plans,
        pulls::{self, PullRun, StoredPull},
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

        // The merge queue tests a commit of its own, which counts if it was made after this one.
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

    /// Those of every push, the latest first. A run that names no commit is a push of its own.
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

/// The reports of a pull request's current commit. Each job counts in one of them.
pub struct CommitReports {
    pub sha: Option<CommitSha>,
    /// For each workflow and event, the runs of which something counts, newest first.
    pub workflows: Vec<Vec<RunReport>>,
    /// The pull request as it stands, if these are its latest results.
    pub target: Option<Target>,
    /// Those that no single run shows.
    pub gaps: Vec<Gap>,
}

pub struct RunReport {
    pub key: RunKey,
    pub wants_comment: bool,
    /// The part of the run that counts.
    pub matrix: Matrix,
    pub report: Report,
}

impl CommitReports {
    pub fn runs(&self) -> impl Iterator<Item = &RunReport> + Clone {
        self.workflows.iter().flatten()
    }

    pub fn summary(&self) -> CommitSummary<'_> {
        let reports: Vec<&Report> = self.runs().map(|run| &run.report).collect();
        let mut summary = CommitSummary::with_gaps(&reports, self.gaps.clone());
        summary.is_of_a_head = self.target.is_some();
        summary
    }
}

/// A pull request's runs, but those that the config ignores, and its heads.
pub struct Pull {
    /// Newest first.
    pub runs: Vec<PullRun>,
    /// Oldest first.
    pub heads: Vec<CommitSha>,
    pub target: Target,
}

/// As GitHub has described the pull request.
pub(super) fn target_of(pr: PullNumber, stored: &StoredPull) -> Target {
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
        let stored = pulls::get(&self.pool, repo.id, pr).await?;
        let mut target = target_of(pr, &stored);
        // Without GitHub, the latest run says what the base is.
        let latest_base = runs.iter().find_map(|run| run.base_branch.clone());
        target.base_branch = target.base_branch.or(latest_base);
        Ok(Pull {
            runs,
            heads: stored.heads,
            target,
        })
    }

    pub async fn commit_reports(
        &self,
        repo: &Repo,
        pr: PullNumber,
        config: &Config,
    ) -> Result<CommitReports> {
        let results = CommitResults::of(&self.pull(repo, pr, config).await?);
        self.reports_of(repo, &results, config, Depth::Whole).await
    }

    /// The comment's text.
    pub async fn comment(
        &self,
        repo: &Repo,
        pr: PullNumber,
        results: &CommitReports,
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
            let head_sha = results
                .target
                .as_ref()
                .and_then(|target| target.head.as_ref());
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
        let target = results.target.as_ref();
        let mut reports = CommitReports {
            sha: results.sha.clone(),
            workflows: Vec::new(),
            target: target.cloned(),
            gaps: Vec::new(),
        };
        for runs in &results.workflows {
            let of_workflow = self.workflow_reports(repo, runs, target, config, depth);
            reports.workflows.push(of_workflow.await?);
        }
        if let Some(target) = target {
            reports.gaps = self
                .gaps_of_head(repo, target.pr, results, &reports)
                .await?;
            reports
                .gaps
                .retain(|gap| !config.ignores_workflow(&gap.workflow_id));
            reports
                .gaps
                .extend((!results.are_of_the_head()).then(|| Gap::new(Why::HeadNotRun)));
        }
        Ok(reports)
    }

    async fn gaps_of_head(
        &self,
        repo: &Repo,
        pr: PullNumber,
        results: &CommitResults,
        reports: &CommitReports,
    ) -> Result<Vec<Gap>> {
        let of_the_head = |runs: Vec<PullRun>| -> Vec<RunCounts> {
            let runs = runs
                .into_iter()
                .filter(|run| run.sha.is_none() || run.sha == results.sha);
            runs.map(counts_of).collect()
        };
        let own = results.workflows.concat();
        let deleted = pulls::deleted_runs(&self.pool, repo.id, pr).await?;
        let mut gaps = clearance::of_deleted_runs(&of_the_head(deleted), &of_the_head(own.clone()));

        let shared = reports
            .runs()
            .map(|run| &run.report.run)
            .filter(|run| run.has_unknown_base());
        let others: IndexSet<PullNumber> = shared.clone().flat_map(|run| run.pulls()).collect();
        let mut all = own;
        for other in others.into_iter().filter(|other| *other != pr) {
            all.extend(pulls::pull_runs(&self.pool, repo.id, other).await?);
        }
        all.sort_by_key(|run| run.run.0);
        all.dedup_by_key(|run| run.run);
        let all = of_the_head(all);
        gaps.extend(shared.filter_map(|run| clearance::of_shared_head(run, &all)));
        Ok(gaps)
    }

    async fn workflow_reports(
        &self,
        repo: &Repo,
        runs: &[PullRun],
        target: Option<&Target>,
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
        let numbers: Vec<_> = runs.iter().map(|run| run.run).collect();
        let mut codes = history::tested_code(&self.pool, repo.id, &numbers).await?;
        let codes: Vec<_> = numbers.iter().map(|number| codes.remove(number)).collect();
        let counts = clearance::keep_what_counts(&mut matrices, &codes);
        let mut reports = Vec::new();
        for ((run, matrix), _) in runs
            .iter()
            .zip(matrices)
            .zip(counts)
            .filter(|(_, counts)| *counts)
        {
            let Analysed { matrix, report } =
                if depth == Depth::Whole || matrix.latest().any(Job::broke) {
                    self.analyse(repo, key_of(run), matrix, target, config, depth)
                        .await?
                } else {
                    let history = History {
                        plan: plans::of_run(&self.pool, repo.id, &matrix.run.id).await?,
                        ..History::default()
                    };
                    let report = compute(|| Report::build(&matrix, config, &history));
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

fn counts_of(run: PullRun) -> RunCounts {
    RunCounts {
        workflow: run.workflow,
        event: run.event,
        created_at: run.created_at,
        finished: run.finished,
        totals: run.totals.0,
    }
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
        let results = CommitResults::of(&Pull {
            runs: vec![run("old"), run("new"), run("old")],
            heads: vec!["old".into(), "new-in-full".into()],
            target: Target::default(),
        });
        assert_eq!(results.sha, Some("new".into()));
        assert_eq!(results.workflows.len(), 1);
    }
}
