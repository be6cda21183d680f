//! Closes the uploaded runs that nobody finishes.

use super::merging::{self, Announce};
use crate::database::Result;
use crate::{Service, ingest, runs, sync};
use matrixlens_core::model::{Document, Job, RepoId, Run, RunKey, Status};

impl Service {
    pub async fn close_abandoned_runs(&self, repos: &[RepoId]) -> Result<()> {
        for key in sync::silent_uploads(&self.pool, repos, self.settings.close_after).await? {
            if let Err(error) = self.close(key).await {
                tracing::warn!(run = key.run.0, "cannot close a run: {error}");
            }
        }
        Ok(())
    }

    async fn close(&self, key: RunKey) -> Result<()> {
        let mut tx = merging::begin(&self.pool).await?;
        if !merging::lock_if_silent(&mut tx, key, self.settings.close_after).await? {
            return Ok(());
        }
        let Document { run, mut jobs } = runs::load(&mut tx, key).await?.document;
        jobs.retain(|job| !job.status().is_finished());
        let cancelled = |job: Job| Job {
            status: Some(Status::Cancelled),
            ..job
        };
        let ending = Document {
            run: Run {
                repo: run.repo,
                id: run.id,
                attempt: run.attempt,
                finished: true,
                abandoned: true,
                ..Run::default()
            },
            jobs: jobs.into_iter().map(cancelled).collect(),
        };
        // Closing a run does not change whether it gets a comment.
        ingest::merge(&mut tx, key.repo, vec![ending], Announce::No).await?;
        Ok(tx.commit().await?)
    }
}
