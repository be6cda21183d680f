//! Handles a re-run that someone asks for at the forge, in a comment or on a check.

use super::send_rerun;
use crate::forge::{self, ForgeTask, Purpose, RerunButton};
use crate::publishing::{self, check_runs};
use crate::pulls::commit_runs::CommitResults;
use crate::pulls::reports::Depth;
use crate::queue::{self, Lane, Outcome, Priority};
use crate::repos::Repo;
use crate::{Result, Service, database, reruns, runs};
use chrono::Utc;
use matrixlens_core::model::text::{clip, without_nul};
use matrixlens_core::model::{Asker, PullNumber, RepoId, RunKey, Time, Via};
use serde::{Deserialize, Serialize};
use sqlx::PgConnection;

fn request(repo: RepoId, target: RerunTarget, login: &str, via: Via) -> RequestRerun {
    let who = Some(without_nul(clip(login, 100)));
    RequestRerun {
        repo,
        target,
        asker: Asker { who, via },
        asked_at: Utc::now(),
    }
}

pub async fn from_comment(
    tx: &mut PgConnection,
    repo: RepoId,
    pr: PullNumber,
    login: &str,
) -> database::Result<()> {
    let task = request(repo, RerunTarget::Pull(pr), login, Via::Comment);
    queue::add(tx, &task).await
}

pub async fn from_check(
    tx: &mut PgConnection,
    repo: RepoId,
    button: &RerunButton,
) -> database::Result<()> {
    let (sha, run) = (&button.sha, button.run.as_deref());
    let keys = match button.check {
        Some(check) => Vec::from_iter(check_runs::run_of(&mut *tx, repo, sha, check, run).await?),
        None => check_runs::runs_of_commit(&mut *tx, repo, sha).await?,
    };
    for key in keys {
        let task = request(repo, RerunTarget::Run(key), &button.login, Via::Check);
        queue::add(&mut *tx, &task).await?;
        if button.resets_check
            && let Some(pr) = runs::get(&mut *tx, key).await?.run.pr
        {
            check_runs::forget(&mut *tx, key).await?;
            publishing::queue_at_once(tx, repo, pr).await?;
        }
    }
    Ok(())
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RerunTarget {
    Run(RunKey),
    /// Each failed run of the pull request's head.
    Pull(PullNumber),
}

#[derive(Debug, Serialize, Deserialize)]
pub struct RequestRerun {
    pub repo: RepoId,
    pub target: RerunTarget,
    pub asker: Asker,
    pub asked_at: Time,
}

impl ForgeTask for RequestRerun {
    const KIND: &str = "request_rerun";
    const PRIORITY: Priority = Priority::Prompt;

    fn lane(&self) -> (RepoId, Lane) {
        (self.repo, Lane::Upkeep)
    }

    fn key(&self) -> String {
        let who = self.asker.who.as_deref().unwrap_or_default();
        match self.target {
            RerunTarget::Run(key) => format!("request rerun {} {who}", key.run),
            RerunTarget::Pull(pr) => format!("request rerun {} #{pr} {who}", self.repo),
        }
    }

    async fn run(&self, service: &Service, repo: Repo) -> Result<Outcome> {
        let failed = self.failed_runs(service, &repo).await?;
        if failed.is_empty() {
            return Ok(Outcome::Done);
        }
        let refusal = self.refusal(service, &repo).await?;
        for key in failed {
            // This task has run before, or another request has served it.
            let earlier = reruns::of_run(&service.pool, key).await?;
            if earlier
                .iter()
                .any(|one| one.asked_at >= self.asked_at && one.refusal.is_none())
            {
                continue;
            }
            send_rerun::ask(service, &repo, key, self.asker.clone(), refusal.clone()).await?;
        }
        Ok(Outcome::Done)
    }
}

impl RequestRerun {
    async fn refusal(&self, service: &Service, repo: &Repo) -> Result<Option<String>> {
        if let Some(obstacle) = service.obstacle_to_reruns(repo).await {
            return Ok(Some(obstacle));
        }
        let login = self.asker.who.as_deref().unwrap_or_default();
        Ok(
            match service
                .api(repo, Purpose::Run)
                .await?
                .may_write(login)
                .await
            {
                Ok(true) => None,
                Ok(false) => Some(
                    "only those who may write to the repository can have jobs run again".to_owned(),
                ),
                Err(refusal @ forge::Error::Refused(..)) => {
                    Some(format!("we cannot tell who may write. {refusal}"))
                }
                Err(error) => return Err(error.into()),
            },
        )
    }

    async fn failed_runs(&self, service: &Service, repo: &Repo) -> Result<Vec<RunKey>> {
        let config = service.config(repo.id).await?;
        let pr = match self.target {
            RerunTarget::Pull(pr) => pr,
            RerunTarget::Run(key) => {
                let totals = service.matrix(key, &config).await?.totals();
                return Ok(Vec::from_iter(
                    totals.has_jobs_to_run_again().then_some(key),
                ));
            }
        };
        let current = CommitResults::of(&service.pull(repo, pr, &config).await?);
        if !current.are_of_the_head() {
            return Ok(Vec::new());
        }
        let results = service
            .reports_of(repo, &current, &config, Depth::OnlyProblems)
            .await?;
        let failed = results.runs().filter(|run| {
            run.report.totals.has_jobs_to_run_again() && !run.report.run.is_merge_queue()
        });
        Ok(failed.map(|run| run.key).collect())
    }
}
