//! What the readers of a run's logs and artifacts share.

use super::Fetch;
use crate::forge::RepoApi;
use crate::ingest::merging::Announce;
use crate::ingest::{self};
use crate::{Result, Service, database, job_output};
use matrixlens_core::model::{Config, Document, Job, Origin, Run, RunKey};
use std::sync::Arc;

pub const DOWNLOADS_AT_ONCE: usize = 4;

pub struct Fetcher<'a> {
    pub service: &'a Service,
    pub api: Box<dyn RepoApi + 'a>,
    pub key: RunKey,
    pub run: Run,
    pub config: Arc<Config>,
    pub announce: Announce,
    /// The earlier fetches for this run.
    pub tried: Vec<Fetch>,
}

impl<'a> Fetcher<'a> {
    /// `None` for a run that the config ignores.
    pub async fn new(
        service: &'a Service,
        api: Box<dyn RepoApi + 'a>,
        key: RunKey,
        announce: Announce,
    ) -> Result<Option<Self>> {
        let config = service.config(key.repo).await?;
        let run = service.stored_run(key).await?;
        if config.ignores_run(&run) {
            return Ok(None);
        }
        Ok(Some(Self {
            service,
            api,
            tried: job_output::all(&service.pool, key).await?,
            key,
            run,
            config,
            announce,
        }))
    }
    /// Adds what was found to the run, and notes what came of each try.
    pub async fn record(&self, jobs: Vec<Job>, origin: Origin, fetched: &[Fetch]) -> Result<()> {
        let pool = &self.service.pool;
        // One transaction, so that no reader sees an error without knowing how much of its log was
        // read.
        let mut tx = pool.begin().await?;
        if !jobs.is_empty() {
            let run = Run {
                repo: self.run.repo.clone(),
                id: self.run.id.clone(),
                ..Run::default()
            };
            let part = Document { run, jobs }.sent_by(origin);
            match ingest::merge(&mut tx, self.key.repo, vec![part], self.announce).await {
                Ok(_) => {}
                Err(database::Error::Input(why)) => {
                    tracing::warn!("{fetched:?} is passed over: {why}");
                    tx.rollback().await?;
                    tx = pool.begin().await?;
                }
                Err(error) => return Err(error.into()),
            }
        }
        job_output::save(&mut *tx, self.key, fetched).await?;
        Ok(tx.commit().await?)
    }
}
