//! All that follows from a run's new digest is decided here.

use super::{FindOneOffTags, RefreshFindings};
use crate::{
    incidents::{self, UpdateIncidents},
    platform::{database::Result, queue},
    publishing::{self, RecheckPulls},
    reruns::AutoRetry,
};
use matrixlens_core::{
    model::{Config, RunKey},
    report::Matrix,
};
use sqlx::PgConnection;
use std::time::Duration;

/// An import brings run after run, and nobody waits for its incidents.
const IMPORTS_FOLLOWED_AFTER: Duration = Duration::from_secs(4);

pub struct Change<'a> {
    pub key: RunKey,
    pub matrix: &'a Matrix,
    pub config: &'a Config,
    pub default_branch: &'a str,
    /// The run has changed, and not only through a backfill or a new config.
    pub has_news: bool,
    /// How many of its configurations are new.
    pub never_seen: usize,
}

impl Change<'_> {
    pub async fn start_what_follows(&self, tx: &mut PgConnection) -> Result<()> {
        let Matrix { run, digest, .. } = self.matrix;
        let repo = self.key.repo;
        queue::add(&mut *tx, &RefreshFindings { repo }).await?;
        if 2 * self.never_seen > digest.outcomes.len() {
            queue::add(&mut *tx, &FindOneOffTags { repo }).await?;
        }
        self.follow_incidents(tx).await?;
        if !self.has_news {
            return Ok(());
        }
        publishing::queue_for_run(tx, repo, run).await?;
        if run.finished
            && self.matrix.totals().failed > 0
            && self.config.retry.allows_one_after(run.attempt())
        {
            queue::add(&mut *tx, &AutoRetry { run: self.key }).await?;
        }
        // What fails, or passes on a base, may change the verdicts of other runs.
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

    async fn follow_incidents(&self, tx: &mut PgConnection) -> Result<()> {
        let (run, repo) = (&self.matrix.run, self.key.repo);
        let began = run.created_at.unwrap_or_default();
        // Another default branch, too, ends the incidents of this one.
        let is_on_it = run.branch.as_deref() == Some(self.default_branch);
        if !run.is_baseline() || !self.has_settled() || (!is_on_it && self.has_news) {
            return Ok(());
        }
        let may_open_one = is_on_it && self.has_failures();
        // One that is being worked out is not stored yet.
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
            queue::add_after(tx, &UpdateIncidents { repo }, IMPORTS_FOLLOWED_AFTER).await
        }
    }

    fn has_failures(&self) -> bool {
        self.matrix.digest.has_failed_attempts()
    }

    fn has_settled(&self) -> bool {
        self.matrix.run.finished || self.matrix.digest.has_settled()
    }
}
