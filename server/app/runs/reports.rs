//! From a stored run to its report.

use super::{Filter, Position};
use crate::database::Result;
use crate::planning::plans;
use crate::pulls::commit_runs::target_of;
use crate::pulls::reports::Depth;
use crate::pulls::{self};
use crate::repos::Repo;
use crate::{Service, compute, reruns, runs, sync};
use matrixlens_core::model::{Config, Origin, PastRun, Run, RunId, RunKey, Status, Style, Target};
use matrixlens_core::render::briefing::Briefing;
use matrixlens_core::report::clearance::{ExcusedJobs, may_owe_results};
use matrixlens_core::report::{CommitSummary, FailedJob, Matrix, Report, judge};
use std::sync::Arc;
use std::time::Duration;

const RUNS_TO_COMPARE_WITH: usize = 20;

pub struct Analysed {
    pub matrix: Arc<Matrix>,
    pub report: Report,
}

fn baseline_before<'a>(repo: &'a Repo, key: RunKey, run: &'a Run) -> Filter<'a> {
    let position = Position {
        created_at: run.created_at.unwrap_or_default(),
        run: key.run,
    };
    Filter {
        before: Some(position),
        ..Filter::baseline(repo.base_branch_of(run), run.workflow())
    }
}

impl Service {
    pub async fn matrix(&self, key: RunKey, config: &Config) -> Result<Matrix> {
        let loaded = runs::load(&mut *self.pool.acquire().await?, key).await?;
        let matrix = self.count_jobs(key, loaded.document, config).await?;
        Ok(Matrix {
            version: Some(loaded.version),
            ..matrix
        })
    }

    /// `None` if the repository has no such run.
    pub async fn matrix_of(
        &self,
        repo: &Repo,
        id: &RunId,
        config: &Config,
    ) -> Result<Option<Matrix>> {
        match runs::find(&self.pool, repo.id, id).await? {
            Some(key) => Ok(Some(self.matrix(key, config).await?)),
            None => Ok(None),
        }
    }

    pub async fn report(&self, repo: &Repo, key: RunKey, config: &Arc<Config>) -> Result<Analysed> {
        let matrix = self.shared_matrix(key, config).await?;
        let mut target = None;
        if let Some(pr) = matrix.run.pr {
            target = Some(target_of(pr, &pulls::get(&self.pool, repo.id, pr).await?));
        }
        self.analyse(repo, key, matrix, target.as_ref(), config, Depth::Whole)
            .await
    }

    pub async fn run_briefing(&self, repo: &Repo, key: RunKey, style: Style) -> Result<Briefing> {
        let report = self
            .report(repo, key, &self.config(repo.id).await?)
            .await?
            .report;
        let page = self.run_url(&repo.name, &report.run.id);
        Ok(compute(|| {
            Briefing::of(&CommitSummary::of(&[&report]), style, Some(page))
        }))
    }

    /// `matrix` is the whole run, or the part of it that still counts.
    pub async fn analyse(
        &self,
        repo: &Repo,
        key: RunKey,
        mut matrix: Arc<Matrix>,
        target: Option<&Target>,
        config: &Config,
        depth: Depth,
    ) -> Result<Analysed> {
        if let Some(target) = target.filter(|target| matrix.needs_aiming_at(target)) {
            Arc::make_mut(&mut matrix).aim_at(target);
        }
        let mut history = self.history(repo, key, &matrix, depth).await?;
        let (run, totals) = (&matrix.run, matrix.totals());
        history.plan = plans::of_run(&self.pool, repo.id, &run.id).await?;
        if history.plan.is_some() && may_owe_results(&matrix, &history.earlier_pushes) {
            history.excused_before = self
                .excused_jobs(repo, &history.earlier_pushes, config)
                .await?;
        }
        if totals.has_jobs_to_run_again() || run.attempt() > 1 {
            history.reruns = reruns::of_run(&self.pool, key).await?;
        }
        // A failure that is not excused may be among the jobs that we have not heard of.
        history.awaits_job_list = totals.is_red() && self.may_lack_jobs(repo, key, run).await?;
        let is_current =
            target.is_some_and(|target| !target.is_closed && target.has_head(run.sha.as_ref()));
        history.may_be_retried = is_current
            && !matrix.is_trimmed
            && config.retries(run)
            && self.obstacle_to_reruns(repo).await.is_none();

        let mut report = compute(|| Report::build(&matrix, config, &history));
        if let Some(reference) = report.wanted_reference(&matrix, &history)
            && let Some(reference) = self.matrix_of(repo, &reference.id, config).await?
        {
            report.locate_slowdowns(&matrix, &reference);
        }
        if !report.failures.is_empty() {
            let owners = self.owners(repo).await?;
            compute(|| report.name_owners(&matrix, &owners));
            report.link_sources(self.source_site(repo, &matrix.run).as_ref());
        }
        self.link_incidents(repo, &mut report, &matrix, &history)
            .await?;
        self.name_absent_jobs(repo, &mut report, config).await?;
        Ok(Analysed { matrix, report })
    }

    /// Judges as many of a pull request's earlier runs as it takes to tell which jobs must run again.
    pub async fn excused_jobs(
        &self,
        repo: &Repo,
        earlier: &[PastRun],
        config: &Config,
    ) -> Result<ExcusedJobs> {
        let mut excused = ExcusedJobs::default();
        while let Some(run) = excused.wanted_run(earlier) {
            let Some(key) = runs::find(&self.pool, repo.id, &run.id).await? else {
                excused.add(run, []);
                continue;
            };
            let (matrix, mut failed) = self.verdicts(repo, key, config).await?;
            failed.retain(|job| job.verdict.excuses());
            excused.add(
                run,
                failed.iter().map(|job| &matrix.digest.outcomes[job.index]),
            );
        }
        Ok(excused)
    }

    /// A run's failed jobs with their verdicts, without the rest of its report.
    pub async fn verdicts(
        &self,
        repo: &Repo,
        key: RunKey,
        config: &Config,
    ) -> Result<(Matrix, Vec<FailedJob>)> {
        let matrix = self.matrix(key, config).await?;
        let history = self
            .history(repo, key, &matrix, Depth::OnlyProblems)
            .await?;
        let failed = compute(|| judge(&matrix, &history));
        Ok((matrix, failed))
    }

    async fn name_absent_jobs(
        &self,
        repo: &Repo,
        report: &mut Report,
        config: &Config,
    ) -> Result<()> {
        for gap in &mut report.gaps {
            if let Some(place) = gap.named_in.take()
                && let Some(other) = self.matrix_of(repo, &place.run, config).await?
            {
                let jobs = place
                    .indexes
                    .iter()
                    .filter_map(|&index| other.jobs.get(index));
                gap.jobs = jobs.map(|counted| counted.job.name.clone()).collect();
            }
        }
        Ok(())
    }

    /// Whether the forge has yet to list the run's jobs, whose events may have been lost.
    pub async fn may_lack_jobs(&self, repo: &Repo, key: RunKey, run: &Run) -> Result<bool> {
        if run.origin != Origin::Forge || !self.calls_forge_for(repo) {
            return Ok(false);
        }
        Ok(sync::sync_state(&self.pool, key, Duration::ZERO)
            .await?
            .synced_attempt
            < run.attempt())
    }

    /// The workflow's latest complete run on the base branch before this run. A run with less than
    /// half the jobs of another recent one is skipped.
    pub async fn run_before(&self, repo: &Repo, key: RunKey, run: &Run) -> Result<Option<RunId>> {
        let ended = Filter {
            only_finished: true,
            ..baseline_before(repo, key, run)
        };
        let mut runs = runs::list(&self.pool, repo, &ended, RUNS_TO_COMPARE_WITH).await?;
        runs.retain(|listed| {
            let was_cancelled = listed.run.conclusion == Some(Status::Cancelled);
            !was_cancelled
                && listed.totals.cancelled + listed.totals.pending == 0
                && listed.totals.decided() > 0
        });
        let largest = runs
            .iter()
            .map(|listed| listed.totals.decided())
            .max()
            .unwrap_or_default();
        let whole = runs
            .into_iter()
            .find(|listed| 2 * listed.totals.decided() >= largest);
        Ok(whole.map(|listed| listed.run.id))
    }
}
