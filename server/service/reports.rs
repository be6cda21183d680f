//! From a stored run to its report, and to its digest.

use super::{Service, compute};
use crate::{
    model::{Config, Run, digest::Configuration},
    report::{History, Matrix, Report, Totals},
    store::{
        Error, Result, RunKey,
        digests::{self, Digested},
        history, is_outage,
        repos::Repo,
        runs::{self, Filter},
    },
};
use chrono::Days;
use std::time::{Duration, Instant};

const BASELINE_RUNS: usize = 50;
const FLAKES_REMEMBERED: Days = Days::new(30);
/// How long a reader waits for history to catch up. Only a change of config leaves more to do than fits in it.
const CATCH_UP_FOR: Duration = Duration::from_secs(5);

fn baseline_before<'a>(repo: &'a Repo, key: RunKey, run: &'a Run) -> Filter<'a> {
    let before = Some((run.created_at.unwrap_or_default(), key.run));
    Filter { before, ..Filter::baseline(repo.base_branch_of(run), run.workflow()) }
}

impl Service {
    pub async fn matrix(&self, key: RunKey, config: &Config) -> Result<Matrix> {
        let loaded = runs::load(&mut *self.pool.acquire().await?, key).await?;
        let (document, _) = loaded.ok_or(sqlx::Error::RowNotFound)?;
        Ok(compute(|| Matrix::new(document, config)))
    }

    pub async fn report(&self, repo: &Repo, key: RunKey, config: &Config) -> Result<(Matrix, Report)> {
        let matrix = self.matrix(key, config).await?;
        let history = self.history(repo, key, &matrix).await?;
        let mut report = compute(|| Report::build(&matrix, config, &history));
        if let Some(reference) = report.wanted_reference(&matrix, &history)
            && let Some(reference) = runs::find(&self.pool, repo.id, &reference.id).await?
        {
            report.locate_slowdowns(&matrix, &self.matrix(reference, config).await?);
        }
        Ok((matrix, report))
    }

    /// The id of the base branch's latest run of the same workflow before this one.
    pub async fn run_before(&self, repo: &Repo, key: RunKey, run: &Run) -> Result<Option<String>> {
        Ok(runs::list::<Totals>(&self.pool, repo, &baseline_before(repo, key, run), 1)
            .await?
            .pop()
            .map(|base| base.run.id))
    }

    pub async fn history(&self, repo: &Repo, key: RunKey, matrix: &Matrix) -> Result<History> {
        self.digest_stale(repo, Some(key)).await?;
        let run = &matrix.run;
        let created_at = run.created_at.unwrap_or_default();
        let mut history = History {
            base_branch: repo.base_branch_of(run).to_owned(),
            baseline: history::runs(&self.pool, repo.id, &baseline_before(repo, key, run), BASELINE_RUNS).await?,
            ..History::default()
        };
        let broken = matrix.digest.outcomes.iter().filter(|outcome| outcome.broke().is_some());
        let broken: Vec<i64> = broken.map(|outcome| outcome.configuration().0).collect();
        if !broken.is_empty() {
            history.same_commit =
                history::same_commit(&self.pool, key).await?.into_iter().map(|(_, run)| run).collect();
            let flakes =
                history::flakes(&self.pool, repo.id, (created_at - FLAKES_REMEMBERED, created_at), Some(&broken))
                    .await?;
            history.flakes = flakes.into_iter().map(|(_, _, flake)| flake).collect();
        }
        Ok(history)
    }

    pub async fn digest(&self, key: RunKey) -> Result<()> {
        if !digests::is_stale(&self.pool, key).await? {
            return Ok(());
        }
        let Some((document, version)) = runs::load(&mut *self.pool.acquire().await?, key).await? else { return Ok(()) };
        // After the version, so that a config that changes meanwhile leaves the run stale.
        let config = self.config(key.repo).await?;
        let matrix = compute(|| Matrix::new(document, &config));
        let Matrix { run, jobs, digest } = &matrix;
        let (totals, wall_s) = (Totals::of(matrix.latest()), matrix.wall_seconds());
        let new =
            Digested { key, version, run, digest, totals, wall_s, ignored: config.ignores_workflow(run.workflow()) };
        let mut tx = self.pool.begin().await?;
        digests::save(&mut tx, new, |place| Configuration::of(run, &jobs[place].job, &digest.outcomes[place], &config))
            .await?;
        Ok(tx.commit().await?)
    }

    pub async fn digest_latest(&self, repo: &Repo) -> Result<()> {
        match digests::stale(&self.pool, repo.id, None, 1).await?.pop() {
            Some(key) => self.digest_for_reader(key).await,
            None => Ok(()),
        }
    }

    /// Does the worker's pending digests now, so that a reader sees every upload that was acknowledged.
    /// For the report of one run, only those that it may depend on.
    pub async fn digest_stale(&self, repo: &Repo, for_run: Option<RunKey>) -> Result<()> {
        let started = Instant::now();
        for key in digests::stale(&self.pool, repo.id, for_run, 1000).await? {
            if started.elapsed() > CATCH_UP_FOR {
                break;
            }
            self.digest_for_reader(key).await?;
        }
        Ok(())
    }

    /// A run that cannot be digested shows as a failed task, and must not cost every page of its repository.
    async fn digest_for_reader(&self, key: RunKey) -> Result<()> {
        match self.digest(key).await {
            Err(Error::Database(error)) if is_outage(&error) => return Err(error.into()),
            Err(error) => tracing::warn!(run = key.run, "a run is left out of the history: {error}"),
            Ok(()) => {}
        }
        Ok(())
    }
}
