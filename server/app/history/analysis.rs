//! Analyses a run: stores what is derived from it, and starts what follows from it.

use super::consequences::Change;
use super::digests::{self, Digested, Freshness};
use super::{cache_store, configurations};
use crate::database::{Error, Result, is_outage, locks};
use crate::failures::{self, FailureRows};
use crate::flakiness::flakes;
use crate::planning::plans;
use crate::repos::{self, Repo};
use crate::runs::{self, Loaded, dates};
use crate::tests::{lists, names};
use crate::usage::rollups;
use crate::{Service, compute, history, ingest};
use chrono::NaiveDate;
use matrixlens_core::model::runs::dating;
use matrixlens_core::model::{
    Config, Digest, Document, Flake, Run, RunKey, RunNumber, TestLists, Time,
};
use matrixlens_core::report::Matrix;
use sqlx::PgConnection;
use std::time::{Duration, Instant};

/// How long a reader waits for history to catch up. Only a new config or a bulk load leaves more
/// work than that.
const CATCH_UP_FOR: Duration = Duration::from_secs(5);
const MAX_CAUGHT_UP: usize = 1000;

impl Service {
    /// Does nothing if the run's digest is up to date.
    pub async fn digest(&self, key: RunKey) -> Result<()> {
        self.digesting.run(key, self.digest_in_turn(key)).await
    }

    async fn digest_in_turn(&self, key: RunKey) -> Result<()> {
        let _turn = self.digest_turns.take(key.repo).await;
        if !digests::is_stale_or_outdated(&self.pool, key).await? {
            return Ok(());
        }
        let Loaded {
            mut document,
            version,
        } = runs::load(&mut *self.pool.acquire().await?, key).await?;
        let created_at = self.date(key, &document).await?;
        document.run.created_at = Some(created_at);
        // Read the config after the version, so that a change meanwhile leaves the run stale. On
        // Citus the new version shows a moment before the new config, so wait for the change to end.
        locks::digests(&mut *self.pool.acquire().await?, key.repo).await?;
        let config = self.config(key.repo).await?;
        let matrix = self.count_jobs(key, document, &config).await?;
        let Matrix {
            run, jobs, digest, ..
        } = &matrix;
        let ignored = config.ignores_run(run) || run.is_probe();
        let rows = if ignored {
            FailureRows::default()
        } else {
            compute(|| FailureRows::of(run, jobs, digest))?
        };
        names::register_failed(&self.pool, key.repo, &matrix).await?;

        let mut tx = self.pool.begin().await?;
        let Some(before) = digests::begin_saving(&mut tx, key, version).await? else {
            return Ok(());
        };
        let repo = repos::get(&mut *tx, key.repo).await?.ok_or(Error::Gone)?;
        let digested = Digested {
            version,
            created_at,
            failed_machines: digest.failed_machines(),
            totals: matrix.totals(),
            wall_s: matrix.wall_seconds(),
            ignored,
            is_baseline: run.is_baseline()
                && !history::is_of_an_old_commit(&mut *tx, key, created_at).await?,
        };
        digests::save(&mut tx, key, digest).await?;
        let describe =
            |index: usize| digest.outcomes[index].describe(run, &jobs[index].job, &config);
        let never_seen = configurations::note(&mut tx, key.repo, &matrix, describe).await?;
        failures::replace(&mut tx, key, &rows).await?;
        if run.pr.is_some() {
            plans::claim(&mut *tx, key).await?;
        }
        let flakes = renew_flakes(&mut tx, &repo, key, created_at, digest).await?;

        if before.digested_day.is_none() && run.is_baseline() {
            redigest_runs_around(&mut tx, key, created_at).await?;
        }

        mark_days_stale(&mut tx, key, run, before.digested_day).await?;
        digests::raise_version(&mut *tx, key.repo).await?;
        if invalidates_cache(&matrix, flakes) {
            cache_store::invalidate(&mut *tx, key.repo).await?;
        }
        if digests::finish_saving(&mut tx, key, &digested).await? == Freshness::Stale {
            ingest::digest_soon(&mut tx, key, jobs.len()).await?;
        }
        let change = Change {
            key,
            matrix: &matrix,
            config: &config,
            repo: &repo,
            is_on_default_branch: before.branch.as_ref() == Some(&repo.default_branch),
            has_news: before.has_news,
            never_seen,
        };
        change.start_what_follows(&mut tx).await?;
        Ok(tx.commit().await?)
    }

    /// Works out when the run began, now that all its jobs are at hand.
    async fn date(&self, key: RunKey, Document { run, jobs }: &Document) -> Result<Time> {
        let heard = dates::heard(&self.pool, key).await?;
        if heard.is_dated
            && let Some(given) = dating::given(run, heard.first)
        {
            return Ok(given);
        }
        let Some(date) = dating::by_jobs(jobs, Some(heard.last)) else {
            return Ok(heard.first);
        };
        let earlier = dates::predecessor(&self.pool, key, run.workflow(), date).await?;
        Ok(earlier.map_or(date, |earlier| {
            dating::not_before(date, &run.id, heard.first, &earlier)
        }))
    }

    /// Builds the run's matrix, restoring from the saved digest what retention has deleted.
    pub async fn count_jobs(
        &self,
        key: RunKey,
        document: Document,
        config: &Config,
    ) -> Result<Matrix> {
        // Read this after the jobs, so that details deleted meanwhile are in one of the two.
        let saved = digests::before_pruning(&self.pool, key).await?;
        let mut matrix = compute(|| Matrix::new(document, config));
        if let Some(saved) = saved {
            matrix.digest.carry_over(saved);
        }
        Ok(matrix)
    }

    pub async fn digest_latest(&self, repo: &Repo) -> Result<()> {
        match digests::stale(&self.pool, repo.id, None, 1).await?.pop() {
            Some(key) => self.digest_for_reader(key).await,
            None => Ok(()),
        }
    }

    /// Does the worker's pending digests now, so that a reader sees every acknowledged upload. With
    /// `for_run`, digests only the runs that its report may depend on.
    pub async fn digest_stale(&self, repo: &Repo, for_run: Option<RunKey>) -> Result<()> {
        let started = Instant::now();
        for key in digests::stale(&self.pool, repo.id, for_run, MAX_CAUGHT_UP).await? {
            if started.elapsed() > CATCH_UP_FOR {
                break;
            }
            self.digest_for_reader(key).await?;
        }
        Ok(())
    }

    /// Skips a run that cannot be digested, so that one bad run does not break every page. The run
    /// still shows as a failed task.
    async fn digest_for_reader(&self, key: RunKey) -> Result<()> {
        match self.digest(key).await {
            Err(Error::Database(error)) if is_outage(&error) => return Err(error.into()),
            Err(error) => {
                tracing::warn!(run = key.run.0, "a run is left out of the history: {error}")
            }
            Ok(()) => {}
        }
        Ok(())
    }
}

/// `digested_day` is the day whose roll-up has included the run so far.
async fn mark_days_stale(
    tx: &mut PgConnection,
    key: RunKey,
    run: &Run,
    digested_day: Option<NaiveDate>,
) -> Result<()> {
    let created_at = run.created_at.unwrap_or_default();
    let day = created_at.date_naive();
    let other_day = match digested_day {
        None if run.pr.is_some() || run.is_baseline() => {
            rollups::day_of_the_push_before(&mut *tx, key, created_at).await?
        }
        held_by => held_by,
    };
    rollups::mark_stale(tx, key.repo, &[day, other_day.unwrap_or(day)]).await
}

/// A run counts only once no job is pending. Otherwise a busy default branch would invalidate the
/// cache every few seconds.
fn invalidates_cache(matrix: &Matrix, flakes: usize) -> bool {
    let is_settled = matrix.latest().all(|job| job.status().is_finished());
    let has_tests = matrix.latest().any(|job| job.tests.is_some());
    matrix.run.finished || (is_settled && (flakes > 0 || has_tests || matrix.run.is_baseline()))
}

/// A late run of a branch can show that the branch moved between two runs of one head. Those runs
/// then tested different code, or the later one is of an old commit, so they are digested again.
async fn redigest_runs_around(tx: &mut PgConnection, key: RunKey, created_at: Time) -> Result<()> {
    for later in history::repeated_across(&mut *tx, key.repo, created_at).await? {
        digests::mark_stale(&mut *tx, key.repo, Some(later.run)).await?;
        ingest::digest_soon(tx, later, 0).await?;
    }
    Ok(())
}

/// Finds the flakes of every run of the same code, since a pass here may turn another run's failure
/// into a flake. Returns their total number.
async fn renew_flakes(
    tx: &mut PgConnection,
    repo: &Repo,
    key: RunKey,
    created_at: Time,
    digest: &Digest,
) -> Result<usize> {
    let others = history::same_head(tx, key).await?;
    let all = others.iter().map(|(key, run)| (key.run, &*run.digest));
    let all: Vec<(RunNumber, &Digest)> = all.chain([(key.run, digest)]).collect();
    let numbers: Vec<RunNumber> = all.iter().map(|(number, _)| *number).collect();
    let codes = history::tested_code(&mut *tx, repo, &numbers).await?;
    let digests: Vec<&Digest> = all.iter().map(|(_, digest)| *digest).collect();
    let mut test_lists = TestLists::default();
    lists::read_for_failures(tx, key.repo, &digests, &digests, &mut test_lists).await?;
    let find = |own: RunNumber, digest: &Digest| {
        let code = codes.get(&own);
        let of_same_code = all
            .iter()
            .filter(|(other, _)| *other != own && code.is_some() && codes.get(other) == code);
        let of_same_code: Vec<&Digest> = of_same_code.map(|(_, digest)| *digest).collect();
        Flake::find(digest, &of_same_code, &test_lists)
    };
    let found = find(key.run, digest);
    flakes::replace(tx, key, created_at, &found).await?;
    let mut count = found.len();

    for (other_key, other) in &others {
        if !other.digest.has_failed_attempts() {
            continue;
        }
        let found = find(other_key.run, &other.digest);
        flakes::replace(tx, *other_key, other.created_at, &found).await?;
        count += found.len();
    }
    Ok(count)
}
