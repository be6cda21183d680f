//! Takes tasks from the queue, and starts again after an outage.

use super::{StoredTask, Workers, lanes, waking};
use crate::{Service, queue};
use anyhow::Result;
use graphile_worker::{
    IntoTaskHandlerResult, JobComplete, TaskHandler, WorkerContext, WorkerOptions,
};
use matrixlens_core::model::text::without_controls;
use serde::{Deserialize, Serialize};
use std::sync::Arc;
use std::time::Duration;
use tokio_util::sync::CancellationToken;

/// Connections for each group of workers, one of which listens for new tasks.
const QUEUE_CONNECTIONS: u32 = 3;
/// After this much silence a worker's tasks go to another, though it may only be frozen.
const GIVEN_UP_AFTER: Duration = Duration::from_secs(12);

#[derive(Clone)]
struct Shared(Arc<Service>);

impl std::fmt::Debug for Shared {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Service")
    }
}

/// Works until `stop`.
pub async fn work(service: Arc<Service>, stop: CancellationToken) {
    tokio::join!(
        keep_working(&service, Workers::Database, &stop),
        keep_working(&service, Workers::Forge, &stop),
        stop.run_until_cancelled(crate::operations::sweep::tick_forever(&service))
    );
}

/// An outage of Postgres ends a worker, and then a new one takes its place.
async fn keep_working(service: &Arc<Service>, workers: Workers, stop: &CancellationToken) {
    while !stop.is_cancelled() {
        let worker = run_worker(service, workers, stop.child_token());
        let ended = service.database.unless_unresponsive(worker).await;
        if let Err(error) = ended.unwrap_or_else(|silence| Err(silence.into())) {
            tracing::warn!("the worker stopped and will start again: {error}");
            stop.run_until_cancelled(tokio::time::sleep(Duration::from_secs(1)))
                .await;
        }
    }
}

async fn run_worker(
    service: &Arc<Service>,
    workers: Workers,
    stop: CancellationToken,
) -> Result<()> {
    let _stops_its_tasks = stop.clone().drop_guard();
    // A separate pool, so that busy tasks cannot delay the heartbeat. Its short idle timeout
    // matters because a worker that freezes while it looks for dead workers blocks all others.
    let pool = service
        .database
        .pool_with_idle_timeout(QUEUE_CONNECTIONS, GIVEN_UP_AFTER);
    // No local queue: graphile_worker's polls without pause, and takes a whole core.
    let options = WorkerOptions::default()
        .database(waking::database_of(workers, pool.clone()))
        // Wake the next task of the lane. If the notification is lost, the next poll finds it.
        .on(JobComplete, move |done| {
            let (pool, lane) = (pool.clone(), *done.job.job_queue_id());
            async move { drop(queue::wake_if_due(&pool, workers, lane).await) }
        })
        .concurrency(lanes::slots(workers))
        .heartbeat_interval(Duration::from_secs(2))
        .sweep_interval(Duration::from_secs(4))
        .sweep_threshold(GIVEN_UP_AFTER)
        .recovery_delay(Duration::ZERO)
        .listen_os_shutdown_signals(false)
        .shutdown_signal(stop.cancelled_owned())
        .shutdown_grace_period(Duration::from_secs(8))
        .shutdown_interrupted_job_retry_delay(Duration::ZERO)
        .add_extension(Shared(service.clone()));
    // The intervals differ because a group that polls locks all queues for that moment.
    let options = match workers {
        Workers::Database => options
            .poll_interval(Duration::from_millis(190))
            .define_job::<DatabaseTask>(),
        Workers::Forge => options
            .poll_interval(Duration::from_millis(310))
            .define_job::<ForgeTask>(),
    };
    Ok(options.init().await?.run().await?)
}

#[derive(Serialize, Deserialize)]
struct DatabaseTask(StoredTask);

#[derive(Serialize, Deserialize)]
struct ForgeTask(StoredTask);

impl TaskHandler for DatabaseTask {
    const IDENTIFIER: &'static str = Workers::Database.identifier();

    async fn run(self, context: WorkerContext) -> impl IntoTaskHandlerResult {
        handle(self.0, context).await
    }
}

impl TaskHandler for ForgeTask {
    const IDENTIFIER: &'static str = Workers::Forge.identifier();

    async fn run(self, context: WorkerContext) -> impl IntoTaskHandlerResult {
        handle(self.0, context).await
    }
}

async fn handle(task: StoredTask, context: WorkerContext) -> Result<(), String> {
    let Some(Shared(service)) = context.get_ext::<Shared>() else {
        return Err("no service".to_owned());
    };
    task.run(service)
        .await
        .map_err(|error| without_controls(&error.to_string()))
}
