//! Asks the forge to run an attempt's failed jobs again, once.

use crate::forge::writer::{LEASE, Urgency, Writer};
use crate::forge::{self, ForgeTask, Purpose, unless_missing};
use crate::ingest::merging::Announce;
use crate::queue::{self, Lane, Outcome, Priority};
use crate::repos::Repo;
use crate::sync::SyncRun;
use crate::{Error, Result, Service, branches, database, ingest, publishing, reruns};
use chrono::Utc;
use matrixlens_core::model::{
    Asker, Document, ForgeRunId, Origin, RepoId, Rerun, RerunState, Run, RunKey, Via,
};
use serde::{Deserialize, Serialize};
use sqlx::PgConnection;
use std::time::Duration;

/// Records a request for the run's latest attempt, tries to send it, and returns its state. With a
/// `refusal`, the request is only recorded.
pub async fn ask(
    service: &Service,
    repo: &Repo,
    key: RunKey,
    asker: Asker,
    refusal: Option<String>,
) -> Result<Rerun> {
    let run = service.stored_run(key).await?;
    ask_for(service, repo, key, &run, asker, refusal).await
}

pub async fn ask_for(
    service: &Service,
    repo: &Repo,
    key: RunKey,
    run: &Run,
    asker: Asker,
    refusal: Option<String>,
) -> Result<Rerun> {
    let still_running =
        || (!run.finished).then(|| "it is still running. Ask again when it has ended".to_owned());
    let refusal = refusal.or_else(still_running);
    let state = if refusal.is_some() {
        RerunState::Refused
    } else {
        RerunState::Asked
    };
    let attempt = run.attempt();
    let task = SendRerun { run: key, attempt };
    let mut tx = service.pool.begin().await?;
    reruns::add(
        &mut *tx,
        key,
        &Rerun {
            attempt,
            asker,
            asked_at: Utc::now(),
            state,
            refusal,
        },
    )
    .await?;
    if state == RerunState::Asked {
        queue::add(&mut *tx, &task).await?;
    } else {
        show(&mut tx, key, run).await?;
    }
    tx.commit().await?;
    if state == RerunState::Asked
        && repo
            .forge_paused_until
            .is_none_or(|until| until < Utc::now())
        && let Err(error) = task.send(service, repo).await
    {
        tracing::warn!("a re-run is left to the worker: {error}");
    }
    let recorded = reruns::of_run(&service.pool, key)
        .await?
        .into_iter()
        .find(|one| one.attempt == attempt);
    Ok(recorded.ok_or(database::Error::Gone)?)
}

/// Whether the run's commit is no longer the tip of its pull request or its branch.
pub async fn is_replaced(service: &Service, repo: &Repo, key: RunKey, run: &Run) -> Result<bool> {
    let is_default_branch = run.is_baseline() && run.branch.as_ref() == Some(&repo.default_branch);
    let (Some(pr), false) = (run.pr, is_default_branch) else {
        return Ok(branches::has_moved_on(&service.pool, key).await?);
    };
    let pull = unless_missing(service.api(repo, Purpose::Run).await?.pull(pr).await)?;
    Ok(pull.is_none_or(|pull| pull.head.sha != run.sha || pull.closed_at.is_some()))
}

/// Makes the pull request's comment show the state of the request.
async fn show(tx: &mut PgConnection, key: RunKey, run: &Run) -> database::Result<()> {
    let Some(pr) = run.pr else { return Ok(()) };
    publishing::queue_at_once(tx, key.repo, pr).await
}

#[derive(Debug, Serialize, Deserialize)]
pub struct SendRerun {
    pub run: RunKey,
    pub attempt: i32,
}

impl ForgeTask for SendRerun {
    const KIND: &str = "send_rerun";
    const PRIORITY: Priority = Priority::Prompt;
    /// The caller who recorded the request tries to send it first.
    const DEBOUNCE: Duration = Duration::from_secs(2);

    fn lane(&self) -> (RepoId, Lane) {
        (self.run.repo, Lane::Runs(self.run))
    }

    fn key(&self) -> String {
        format!("send rerun {} {}", self.run.run, self.attempt)
    }

    async fn run(&self, service: &Service, repo: Repo) -> Result<Outcome> {
        self.send(service, &repo).await?;
        Ok(Outcome::Done)
    }
}

/// What came of a request.
enum Answer {
    Started,
    Refused(String),
}

impl SendRerun {
    async fn send(&self, service: &Service, repo: &Repo) -> Result<()> {
        let Some(request) = reruns::unanswered(&service.pool, self.run, self.attempt).await? else {
            return Ok(());
        };
        let run = service.stored_run(self.run).await?;
        let refusal = match self.answer(service, repo, &run, &request).await {
            Ok(Answer::Started) => None,
            Ok(Answer::Refused(why)) => Some(why),
            Err(Error::Forge(refusal)) if refusal.is_final() => {
                Some(forge::explain_rerun_refusal(&refusal))
            }
            Err(error) => return Err(error),
        };
        let mut tx = service.pool.begin().await?;
        reruns::answer(&mut *tx, self.run, self.attempt, refusal.as_deref()).await?;
        if refusal.is_none() && run.restarts_in_place() {
            self.begin_next_attempt(&mut tx, &run).await?;
        }
        show(&mut tx, self.run, &run).await?;
        Ok(tx.commit().await?)
    }

    /// The jobs may all stay below the run's attempt, and the next request needs another number.
    async fn begin_next_attempt(&self, tx: &mut PgConnection, run: &Run) -> database::Result<()> {
        let next = Run {
            repo: run.repo.clone(),
            id: run.id.clone(),
            attempt: Some(self.attempt + 1),
            ..Run::default()
        };
        let part = Document {
            run: next,
            jobs: Vec::new(),
        }
        .sent_by(Origin::Forge);
        ingest::merge(tx, self.run.repo, vec![part], Announce::Yes).await?;
        queue::add(tx, &SyncRun { run: self.run }).await
    }

    async fn answer(
        &self,
        service: &Service,
        repo: &Repo,
        run: &Run,
        request: &reruns::Unanswered,
    ) -> Result<Answer> {
        let refused = |why: &str| Ok(Answer::Refused(why.to_owned()));
        let forge = service.forge_of(repo);
        let Ok(id) = run.id.parse::<ForgeRunId>() else {
            return refused(&format!("it is no run of {forge} Actions"));
        };
        let api = service.api(repo, Purpose::Run).await?;
        // The run's state at the forge shows whether an unanswered request arrived.
        let now = api.run(id).await?.run;
        if run.origin != Origin::Forge && now.sha != run.sha {
            return refused(&format!("{forge}'s run of that id is for another commit"));
        }
        if now.attempt() > self.attempt || (now.restarts_in_place() && !now.finished) {
            return if request.was_sent {
                Ok(Answer::Started)
            } else {
                refused("it has been run again already")
            };
        }
        if request.asker.via == Via::Config && is_replaced(service, repo, self.run, run).await? {
            return refused("a later commit has replaced this one");
        }
        let writer = Writer {
            service,
            api,
            urgency: Urgency::Result,
        };
        writer.turn().await?;
        if !reruns::begin_sending(&service.pool, self.run, self.attempt, LEASE).await? {
            return Err(Error::NotOurTurn(Duration::from_secs(3)));
        }
        writer.api.rerun_failed_jobs(id).await?;
        Ok(Answer::Started)
    }
}
