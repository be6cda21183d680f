//! All that follows from a run's new digest is decided here.

use super::{FindOneOffTags, RefreshAnalyses};
use crate::alerts::WatchFleet;
use crate::database::Result;
use crate::incidents::{self, UpdateIncidents};
use crate::owners::{self, ReadCodeOwners};
use crate::probes::{JudgeProbe, ProbeBase};
use crate::publishing::{self, RecheckPulls};
use crate::queue;
use crate::repos::Repo;
use crate::reruns::AutoRetry;
use matrixlens_core::model::{Config, RunKey};
use matrixlens_core::report::Matrix;
use sqlx::PgConnection;
use std::time::Duration;

/// An import brings many runs in a row, and nobody is waiting for their incidents.
const DELAY_DURING_IMPORTS: Duration = Duration::from_secs(4);

pub struct Change<'a> {
    pub repo: &'a Repo,
    pub key: RunKey,
    pub matrix: &'a Matrix,
    pub config: &'a Config,
    pub is_on_default_branch: bool,
    /// The run itself has changed, as opposed to being imported or analysed again.
    pub has_news: bool,
    /// How many of the run's configurations are new.
    pub never_seen: usize,
}

impl Change<'_> {
    pub async fn start_what_follows(&self, tx: &mut PgConnection) -> Result<()> {
        let Matrix { run, digest, .. } = self.matrix;
        let repo = self.key.repo;
        queue::add(&mut *tx, &RefreshAnalyses { repo }).await?;
        if run.is_probe() {
            return match run.finished {
                true => queue::add(tx, &JudgeProbe { run: self.key }).await,
                false => Ok(()),
            };
        }
        if 2 * self.never_seen > digest.outcomes.len() {
            queue::add(&mut *tx, &FindOneOffTags { repo }).await?;
        }
        self.update_incidents(tx).await?;
        if !self.has_news {
            return Ok(());
        }
        publishing::queue_for_run(tx, self.repo, run).await?;
        if self.is_on_default_branch
            && run.is_baseline()
            && owners::note_commit(&mut *tx, self.key, run.sha.as_ref()).await?
        {
            queue::add(
                &mut *tx,
                &ReadCodeOwners {
                    repo,
                    is_idle: false,
                },
            )
            .await?;
        }
        if self.repo.has_alert_url
            && (self.has_settled() || self.config.alerts.queue_minutes.is_some())
        {
            queue::add(&mut *tx, &WatchFleet { repo }).await?;
        }
        if run.finished
            && self.matrix.totals().red_in_ci() > 0
            && self.config.retry.allows_one_after(run.attempt())
        {
            queue::add(&mut *tx, &AutoRetry { run: self.key }).await?;
        }
        if run.finished
            && run.pr.is_some()
            && self.has_failures()
            && self.config.probes.workflow().is_some()
        {
            queue::add(&mut *tx, &ProbeBase { run: self.key }).await?;
        }
        // A failure anywhere, or a pass on a base branch, may change other runs' verdicts.
        let changes_verdicts = if run.is_baseline() {
            self.has_settled() || self.has_failures()
        } else {
            self.has_settled() && self.has_failures()
        };
        if changes_verdicts {
            queue::add(tx, &RecheckPulls { repo }).await?;
        }
        Ok(())
    }

    async fn update_incidents(&self, tx: &mut PgConnection) -> Result<()> {
        let (run, repo) = (&self.matrix.run, self.key.repo);
        let began = run.created_at.unwrap_or_default();
        // A run of another branch matters only when it is analysed again for a new default branch.
        let is_on_it = self.is_on_default_branch;
        if !run.is_baseline() || !self.has_settled() || (!is_on_it && self.has_news) {
            return Ok(());
        }
        let may_open_one = is_on_it && self.has_failures();
        // An incident may be in the making and not stored yet.
        let matters = may_open_one
            || incidents::mark(&mut *tx, repo).await?.is_some()
            || incidents::any_lasts_until(&mut *tx, repo, began).await?;
        if !matters {
            return Ok(());
        }
        incidents::mark_stale(&mut *tx, repo, began, self.has_news.then_some(began)).await?;
        if self.has_news {
            queue::add(tx, &UpdateIncidents { repo }).await
        } else {
            queue::add_after(tx, &UpdateIncidents { repo }, DELAY_DURING_IMPORTS).await
        }
    }

    fn has_failures(&self) -> bool {
        self.matrix.digest.has_failed_attempts()
    }

    fn has_settled(&self) -> bool {
        self.matrix.run.finished || self.matrix.digest.has_settled()
    }
}
