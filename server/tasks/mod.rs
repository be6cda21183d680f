//! Background work. Every task can run twice without harm.

mod apply;
mod check_run;
mod examine;
mod publish;
mod sweep;
pub mod sync;

use crate::{
    github,
    service::Service,
    store::{self, RepoId, deliveries, digests, queue, queue::Task, rate_limits, repos, repos::Repo},
};
use anyhow::Result;
use chrono::Utc;
use futures_util::FutureExt;
use graphile_worker::{IntoTaskHandlerResult, TaskHandler, WorkerContext, WorkerOptions};
use std::{sync::Arc, time::Duration};
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

/// Most of a task's time is spent waiting for GitHub.
const CONCURRENCY: usize = 12;
/// One of them listens.
const QUEUE_CONNECTIONS: u32 = 4;
const DIGESTS_A_TURN: usize = 50;

/// Not a failure: the task wants to run again after this long.
#[derive(Debug, thiserror::Error)]
#[error("postponed")]
struct Later(Duration);

#[derive(Clone)]
struct Shared(Arc<Service>);

impl std::fmt::Debug for Shared {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Service")
    }
}

/// Works until `stop`. An outage of Postgres ends a worker, and then a new one takes its place.
pub async fn work(service: Arc<Service>, stop: CancellationToken) {
    let workers = async {
        while !stop.is_cancelled() {
            let ended = service.database.unless_silent(run_worker(&service, stop.child_token())).await;
            if let Err(error) = ended.unwrap_or_else(|silence| Err(silence.into())) {
                tracing::warn!("the worker stopped and will start again: {error}");
                stop.run_until_cancelled(tokio::time::sleep(Duration::from_secs(1))).await;
            }
        }
    };
    tokio::join!(workers, stop.run_until_cancelled(sweep::keep_time(&service)));
}

async fn run_worker(service: &Arc<Service>, stop: CancellationToken) -> Result<()> {
    let _stops_its_tasks = stop.clone().drop_guard();
    let worker = WorkerOptions::default()
        // Its own, so that busy tasks cannot keep its heartbeat waiting, and its dead connections end with it.
        .pg_pool(service.database.pool(QUEUE_CONNECTIONS))
        .concurrency(CONCURRENCY)
        .poll_interval(Duration::from_millis(250))
        .heartbeat_interval(Duration::from_secs(2))
        .sweep_interval(Duration::from_secs(2))
        .sweep_threshold(Duration::from_secs(12))
        .recovery_delay(Duration::ZERO)
        .listen_os_shutdown_signals(false)
        .shutdown_signal(stop.cancelled_owned())
        .shutdown_grace_period(Duration::from_secs(8))
        .shutdown_interrupted_job_retry_delay(Duration::ZERO)
        .add_extension(Shared(service.clone()))
        .define_job::<Task>();
    Ok(worker.init().await?.run().await?)
}

impl TaskHandler for Task {
    const IDENTIFIER: &'static str = queue::IDENTIFIER;

    async fn run(self, context: WorkerContext) -> impl IntoTaskHandlerResult {
        let Some(Shared(service)) = context.get_ext::<Shared>() else { return Err("no service".to_owned()) };
        let outcome = settle(service, &self).instrument(tracing::info_span!("task", task = ?self)).boxed().await;
        outcome.map_err(|error| format!("{error:#}"))
    }
}

/// Tries again all that has failed or was set aside.
pub async fn retry_failed(service: &Service) -> Result<()> {
    let mut tx = service.pool.begin().await?;
    deliveries::retry_set_aside(&mut tx).await?;
    queue::retry_failed(&mut *tx).await?;
    Ok(tx.commit().await?)
}

/// Runs a task, and decides what its error means.
async fn settle(service: &Service, task: &Task) -> Result<()> {
    let Err(error) = perform(service, task).await else { return Ok(()) };
    let wait = match (error.downcast_ref(), error.downcast_ref()) {
        (Some(Later(wait)), _) => *wait,
        (_, Some(github::Error::RateLimited(wait))) => {
            tracing::warn!("{error}");
            if let Some(repo) = task.repo() {
                rate_limits::pause(&service.pool, repo, *wait).await?;
            }
            *wait
        }
        (_, Some(refusal)) if refusal.is_final() => {
            tracing::warn!("given up: {error}");
            return Ok(());
        }
        // Its run or its repository was deleted meanwhile.
        _ if matches!(error.downcast_ref(), Some(store::Error::Database(sqlx::Error::RowNotFound))) => return Ok(()),
        _ => return Err(error),
    };
    Ok(queue::add_later(&service.pool, task, wait).await?)
}

async fn perform(service: &Service, task: &Task) -> Result<()> {
    let repo = async || {
        let found = repos::get(&service.pool, task.repo().unwrap_or(RepoId(0))).await?;
        found.ok_or(store::Error::Database(sqlx::Error::RowNotFound))
    };
    match task {
        Task::ApplyDeliveries { github_repo_id } => apply::deliveries(service, *github_repo_id).await,
        Task::Sweep => sweep::sweep(service).await,
        Task::Digest { run } => {
            let _turn = service.digest_turns.acquire().await?;
            Ok(service.digest(*run).await?)
        }
        Task::DigestAll { .. } => digest_all(service, &repo().await?).await,
        Task::RollUp { .. } => Ok(service.refresh_findings(&repo().await?).await?),
        with_github => call_github(service, repo().await?, with_github).await,
    }
}

/// A repository that is paused holds up only its own tasks.
async fn call_github(service: &Service, repo: Repo, task: &Task) -> Result<()> {
    if !service.calls_github_for(&repo) {
        return Ok(());
    }
    if let Some(wait) = repo.github_paused_until.and_then(|until| (until - Utc::now()).to_std().ok()) {
        return Err(Later(wait).into());
    }
    match task {
        Task::SyncRepo { .. } => sync::repo(service, &repo).await.map(drop),
        Task::SyncRun { run } => sync::stored_run(service, &repo, *run).await,
        Task::Examine { run } => examine::run(service, &repo, *run, store::runs::Announce::Yes).await,
        Task::CatchUp { .. } => sync::catch_up(service, &repo).await,
        Task::Publish { pr, .. } => publish::pull_request(service, repo, *pr).await,
        _ => Ok(()),
    }
}

async fn digest_all(service: &Service, repo: &Repo) -> Result<()> {
    let stale = digests::stale(&service.pool, repo.id, None, DIGESTS_A_TURN as i64).await?;
    // One that fails keeps none of the others waiting.
    let mut outcome = Ok(());
    for key in &stale {
        outcome = outcome.and(service.digest(*key).await);
    }
    outcome?;
    if stale.len() == DIGESTS_A_TURN { Err(Later(Duration::ZERO).into()) } else { Ok(()) }
}

/// Turns "GitHub does not have it or will not give it" into `None`.
fn optional<T>(result: Result<T, github::Error>) -> Result<Option<T>, github::Error> {
    match result {
        Err(error) if error.is_final() => Ok(None),
        other => other.map(Some),
    }
}
