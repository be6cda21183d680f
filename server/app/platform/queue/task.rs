//! What every kind of background task declares, and how a stored task is run.

use super::{Lane, Workers};
use crate::features;
use crate::platform::logging;
use crate::{Error, Result, Service, database, queue};
use anyhow::Context;
use chrono::Utc;
use futures_util::future::BoxFuture;
use matrixlens_core::model::{RepoId, Time};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::sync::LazyLock;
use std::time::Duration;
use tracing::Instrument;

/// A task waits for the end of the transaction that added it, but not for ever.
const PAUSES_FOR_ITS_CHANGE: usize = 200;
const PAUSE: Duration = Duration::from_millis(10);

/// A task can run twice, and even beside itself, so running it must be idempotent. It is stored as
/// JSON, so a later release must still read its `KIND` and its fields.
pub trait Task: Serialize + DeserializeOwned + Send + Sync + 'static {
    const KIND: &str;
    const PRIORITY: Priority;
    const WORKERS: Workers = Workers::Database;
    /// A short wait lets a burst of changes share one run of the task.
    const DEBOUNCE: Duration = Duration::ZERO;

    /// The task's repository, and the lane in which it takes turns with that repository's other
    /// tasks. Without a lane, only tasks with the same key take turns.
    fn lane(&self) -> Option<(RepoId, Lane)> {
        None
    }

    /// Waiting tasks with the same key are merged into one.
    fn key(&self) -> String {
        default_key(Self::KIND, self.lane())
    }

    /// After an error the task is tried again, at growing intervals.
    fn run(&self, service: &Service) -> impl Future<Output = Result<Outcome>> + Send;
}

pub fn default_key(kind: &str, lane: Option<(RepoId, Lane)>) -> String {
    let repo = lane.map(|(repo, _)| format!(" {repo}"));
    kind.replace('_', " ") + &repo.unwrap_or_default()
}

pub enum Outcome {
    Done,
    /// Not a failure: the task wants to run again after this long.
    Later(Duration),
}

impl Outcome {
    /// Runs again after the shortest of these waits, if there is any.
    pub fn after_soonest(waits: impl IntoIterator<Item = Duration>) -> Self {
        waits.into_iter().min().map_or(Self::Done, Self::Later)
    }

    /// For a task that works in batches, so that others get their turn in between.
    pub fn again_if(has_more: bool) -> Self {
        if has_more {
            Self::Later(Duration::ZERO)
        } else {
            Self::Done
        }
    }
}

/// How long until `time`. `None` once it has passed.
pub fn time_until(time: Time) -> Option<Duration> {
    (time - Utc::now()).to_std().ok()
}

/// Tasks with a lower number run first.
#[derive(Clone, Copy)]
pub enum Priority {
    /// A comment may be waiting for the task.
    Prompt = 0,
    Upkeep = 1,
    /// Runs only when nothing else is due.
    Idle = 2,
}

/// How to run the stored tasks of one kind.
pub struct TaskKind {
    name: &'static str,
    run: fn(&Service, Value) -> BoxFuture<'_, anyhow::Result<()>>,
}

impl TaskKind {
    pub const fn of<T: Task>() -> Self {
        Self {
            name: T::KIND,
            run: |service, fields| Box::pin(read_and_run::<T>(service, fields)),
        }
    }
}

#[derive(Serialize, Deserialize)]
pub struct StoredTask {
    task: String,
    #[serde(flatten)]
    fields: Value,
}

impl StoredTask {
    pub async fn run(self, service: &Service) -> anyhow::Result<()> {
        static KINDS: LazyLock<Vec<TaskKind>> =
            LazyLock::new(|| features::all().flat_map(|feature| feature.tasks).collect());
        let kind = KINDS.iter().find(|kind| kind.name == self.task);
        let kind = kind
            .with_context(|| format!("only a newer matrixlens knows the task {:?}", self.task))?;
        (kind.run)(service, self.fields).await
    }
}

async fn read_and_run<T: Task>(service: &Service, fields: Value) -> anyhow::Result<()> {
    let task: T = serde_json::from_value(fields)?;
    let span = tracing::info_span!("task", task = task.key(), repo = tracing::field::Empty);
    match run(service, &task).instrument(span).await {
        Err(Error::Store(database::Error::Gone)) => Ok(()),
        result => Ok(result?),
    }
}

async fn run(service: &Service, task: &impl Task) -> Result<()> {
    if let Some((repo, _)) = task.lane() {
        logging::name_repo(&service.repo(repo).await?.name);
    }
    for _ in 0..PAUSES_FOR_ITS_CHANGE {
        if !queue::is_being_added(&service.pool, task).await? {
            break;
        }
        tokio::time::sleep(PAUSE).await;
    }
    tracing::debug!("running");
    if let Outcome::Later(wait) = task.run(service).await? {
        queue::add_later(&service.pool, task, wait).await?;
    }
    Ok(())
}
