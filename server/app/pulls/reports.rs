//! The reports of a pull request's commit, over all its workflows.

use super::PullRun;
use super::commit_runs::CommitResults;
use crate::database::Result;
use crate::planning::plans;
use crate::repos::{Repo, configs};
use crate::runs::reports::Analysed;
use crate::{Service, compute, history, pulls};
use indexmap::IndexSet;
use matrixlens_core::model::{CommitSha, Config, Job, PullNumber, RunKey, Style, Target};
use matrixlens_core::render::briefing::Briefing;
use matrixlens_core::render::{Comment, Links};
use matrixlens_core::report::clearance::{self, RunCounts};
use matrixlens_core::report::{CommitSummary, Gap, GapReason, History, Matrix, Report};
use matrixlens_core::wire::pull_path;
use std::sync::Arc;

/// The reports of a pull request's current commit. Each job counts in one of them.
pub struct CommitReports {
    pub sha: Option<CommitSha>,
    /// For each workflow and event, the runs that still count, newest first.
    pub workflows: Vec<Vec<RunReport>>,
    /// The pull request as it stands, if these are its latest results.
    pub target: Option<Target>,
    /// The gaps that no single run shows.
    pub gaps: Vec<Gap>,
}

pub struct RunReport {
    pub key: RunKey,
    pub wants_comment: bool,
    /// The part of the run that counts.
    pub matrix: Arc<Matrix>,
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

/// How much of a report is needed.
#[derive(Clone, Copy, PartialEq)]
pub enum Depth {
    Whole,
    /// Skips slowdowns, and the clearance is not reliable. A passing run needs no history.
    OnlyProblems,
}

impl Service {
    pub async fn commit_reports(
        &self,
        repo: &Repo,
        pr: PullNumber,
        config: &Config,
    ) -> Result<CommitReports> {
        let results = CommitResults::of(&self.pull(repo, pr, config).await?);
        self.reports_of(repo, &results, config, Depth::Whole).await
    }

    /// `None` if the pull request has no run.
    pub async fn pull_reports(
        &self,
        repo: &Repo,
        pr: PullNumber,
        config: &Config,
    ) -> Result<Option<CommitReports>> {
        let pull = self.pull(repo, pr, config).await?;
        if pull.runs.is_empty() {
            return Ok(None);
        }
        let results = CommitResults::of(&pull);
        self.reports_of(repo, &results, config, Depth::Whole)
            .await
            .map(Some)
    }

    pub async fn pull_briefing(
        &self,
        repo: &Repo,
        pr: PullNumber,
        results: &CommitReports,
        style: Style,
    ) -> Result<Briefing> {
        let page = self.url(&pull_path(&repo.name, pr));
        let mut briefing = compute(|| Briefing::of(&results.summary(), style, Some(page)));
        let config_error = configs::in_force(&self.pool, repo.id).await?.error;
        briefing.notes.extend(config_error.map(|error| {
            format!("matrixlens.toml has an error, so its last good version is in force: {error}")
        }));
        Ok(briefing)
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
            page: Some(&page),
            ..self.links(&repo.name)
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
                .extend((!results.are_of_the_head()).then(|| Gap::new(GapReason::HeadNotRun)));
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
            all.extend(pulls::pull_runs(&self.pool, repo, other).await?);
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
        let mut codes = history::tested_code(&self.pool, repo, &numbers).await?;
        let codes: Vec<_> = numbers.iter().map(|number| codes.remove(number)).collect();
        let counts = clearance::keep_what_counts(&mut matrices, &codes);
        let mut reports = Vec::new();
        for ((run, matrix), _) in runs
            .iter()
            .zip(matrices)
            .zip(counts)
            .filter(|(_, counts)| *counts)
        {
            let matrix = Arc::new(matrix);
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
