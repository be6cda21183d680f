//! Starts a probe: at most once, within the day's budget, and only on the default branch's code.

use super::find_probe_runs::FIRST_LOOK;
use super::{FindProbeRuns, NewProbe, Reason};
use crate::database::locks;
use crate::forge::troubles::{self, Subject};
use crate::forge::writer::Writer;
use crate::forge::{self, unless_refused};
use crate::queue::{self, time_until};
use crate::repos::Repo;
use crate::runs::{self, Filter};
use crate::{Result, Service, incidents, probes};
use chrono::{TimeDelta, Utc};
use matrixlens_core::model::{CommitSha, Config};
use matrixlens_core::report::probes::ProbedJob;
use serde_json::json;
use sqlx::PgExecutor;
use std::time::Duration;

/// Pull requests leave one in this many of the day's probes to incidents.
const KEPT_FOR_INCIDENTS: usize = 4;

pub struct Starter<'a> {
    pub repo: &'a Repo,
    pub writer: Writer<'a>,
    workflow: &'a str,
    per_day: usize,
}

pub enum Start {
    /// The probe may be running by now, or is no longer wanted.
    Done,
    /// The budget has room again after this long.
    OverBudget(Duration),
    /// The commit is not one of the default branch.
    ForeignCommit,
    /// What the administrator has been told.
    Refused(String),
}

impl<'a> Starter<'a> {
    /// `None` if probes are off.
    pub async fn new(
        service: &'a Service,
        repo: &'a Repo,
        config: &'a Config,
    ) -> Result<Option<Self>> {
        let Some(workflow) = config.probes.workflow() else {
            return Ok(None);
        };
        let writer = Writer::after_comments(service, repo).await?;
        Ok(Some(Self {
            repo,
            writer,
            workflow,
            per_day: config.probes.per_day(),
        }))
    }

    /// `descendant` is the probed commit, or a later one that has it in its history.
    pub async fn start(
        &self,
        reason: Reason,
        job: &ProbedJob,
        sha: &CommitSha,
        descendant: &CommitSha,
    ) -> Result<Start> {
        let (pool, repo) = (&self.writer.service.pool, self.repo.id);
        if let Some(wait) = self.wait_for_budget(pool, reason).await? {
            return Ok(Start::OverBudget(wait));
        }
        if !self.is_on_the_default_branch(descendant).await? {
            return Ok(Start::ForeignCommit);
        }
        self.writer.turn().await?;

        let mut tx = pool.begin().await?;
        locks::incidents(&mut tx, repo).await?;
        if let Some(wait) = self.wait_for_budget(&mut *tx, reason).await? {
            return Ok(Start::OverBudget(wait));
        }
        if let Reason::Incident { id, .. } = reason {
            let incident = incidents::get(&mut *tx, repo, id).await?;
            if !incident.is_some_and(|incident| incident.wants_its_cause()) {
                return Ok(Start::Done);
            }
        }
        let probe = NewProbe {
            id: hex::encode(rand::random::<[u8; 6]>()).into(),
            reason,
            workflow: self.workflow,
            sha,
            job,
            started_at: Utc::now(),
        };
        if !probes::add(&mut *tx, repo, &probe).await? {
            return Ok(Start::Done);
        }
        queue::add_after(&mut *tx, &FindProbeRuns { repo }, FIRST_LOOK).await?;
        tx.commit().await?;
        self.dispatch(&probe).await
    }

    /// The request is never repeated. If it may have arrived, its run is looked for.
    async fn dispatch(&self, probe: &NewProbe<'_>) -> Result<Start> {
        let (api, pool) = (&self.writer.api, &self.writer.service.pool);
        let inputs = json!({
            "probe": probe.id,
            "sha": probe.sha,
            "job": probe.job.name,
            "tags": json!(probe.job.tags).to_string(),
        });
        let sent = api.dispatch(self.workflow, &self.repo.default_branch, inputs);
        let error = match sent.await {
            Ok(()) | Err(forge::Error::Unavailable(..)) => return Ok(Start::Done),
            Err(error) => error,
        };
        probes::take_back(pool, self.repo.id, &probe.id).await?;
        if !error.is_final() {
            return Err(error.into());
        }
        let why = forge::explain_dispatch_refusal(&error, self.workflow);
        Ok(Start::Refused(self.note_trouble(why).await?))
    }

    pub async fn note_trouble(&self, why: String) -> Result<String> {
        let pool = &self.writer.service.pool;
        troubles::note(pool, self.repo.id, Subject::Probes, Some(&why)).await?;
        Ok(why)
    }

    /// The budget is for any 24 hours, so that no time zone's day can have more.
    async fn wait_for_budget(
        &self,
        db: impl PgExecutor<'_>,
        reason: Reason,
    ) -> Result<Option<Duration>> {
        let allowed = match reason {
            Reason::Incident { .. } => self.per_day,
            Reason::BaseOf(_) => self.per_day - self.per_day / KEPT_FOR_INCIDENTS,
        };
        let started_at = probes::nth_latest(db, self.repo.id, allowed).await?;
        Ok(started_at.and_then(|time| time_until(time + TimeDelta::days(1))))
    }

    /// The forge's word comes first, since a branch can be rewritten and an upload can claim
    /// anything. Where it has none, the commit must have run on the branch.
    async fn is_on_the_default_branch(&self, sha: &CommitSha) -> Result<bool> {
        let branch = &self.repo.default_branch;
        let merge_base = unless_refused(self.writer.api.merge_base(branch, sha).await)?;
        if let Some(shared) = merge_base.flatten().and_then(|commit| commit.sha) {
            return Ok(shared.is_same_commit(sha));
        }
        let its_runs = Filter {
            branch: Some(branch),
            sha: Some(sha),
            only_baseline: true,
            ..Filter::default()
        };
        Ok(runs::count(&self.writer.service.pool, self.repo.id, &its_runs).await? > 0)
    }
}
