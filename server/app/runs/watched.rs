//! Lets the readers of a very large run share its matrix, which takes a second to make.

use crate::database::Result;
use crate::{Service, runs};
use matrixlens_core::model::{Config, RunKey};
use matrixlens_core::report::Matrix;
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::time::Duration;

/// The matrix of a smaller run is quick to make again.
const LARGE_JOBS: usize = 5000;
/// A matrix takes about a kilobyte for each job, so it is dropped soon after its last reader.
const KEPT_FOR: Duration = Duration::from_secs(2);

/// The large run that was read last.
#[derive(Default)]
pub struct WatchedRun(Mutex<Option<Watched>>);

struct Watched {
    key: RunKey,
    config: Arc<Config>,
    matrix: Weak<Matrix>,
}

impl WatchedRun {
    fn get(&self, key: RunKey, config: &Arc<Config>) -> Option<Arc<Matrix>> {
        let watched = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let watched = watched
            .as_ref()
            .filter(|one| one.key == key && Arc::ptr_eq(&one.config, config));
        watched?.matrix.upgrade()
    }

    fn keep(&self, key: RunKey, config: Arc<Config>, matrix: Arc<Matrix>) {
        let watched = Watched {
            key,
            config,
            matrix: Arc::downgrade(&matrix),
        };
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = Some(watched);
        tokio::spawn(async move {
            tokio::time::sleep(KEPT_FOR).await;
            drop(matrix);
        });
    }
}

impl Service {
    pub async fn shared_matrix(&self, key: RunKey, config: &Arc<Config>) -> Result<Arc<Matrix>> {
        let matrix = match self.watched_run.get(key, config) {
            Some(known) if self.is_current(key, &known).await? => known,
            _ => Arc::new(self.matrix(key, config).await?),
        };
        if matrix.jobs.len() >= LARGE_JOBS {
            self.watched_run.keep(key, config.clone(), matrix.clone());
        }
        Ok(matrix)
    }

    /// A run's date and its repository's name can change without raising its version.
    async fn is_current(&self, key: RunKey, matrix: &Matrix) -> Result<bool> {
        let stored = runs::get(&mut *self.pool.acquire().await?, key).await?;
        Ok(matrix.version == Some(stored.version) && matrix.run == stored.run)
    }
}
