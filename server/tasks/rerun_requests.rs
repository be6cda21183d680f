//! Who asks for a re-run: someone at GitHub, or the config.

use super::{
    perform::{GitHubTask, Outcome},
    rerun,
};
use crate::{
    github::{
        self,
        event::{Action, CommentEvent, Event},
    },
    model::{
        Asker, Purpose, Via,
        text::{clip, without_nul},
    },
    service::{
        CommitResults, Depth, Result, Service,
        task_kinds::{ConsiderRetry, Publish, RequestRerun, RerunTarget},
    },
    store::{
        self, RepoId, RunKey, check_runs, comments, queue, reconciling, repos::Repo, reruns, runs,
    },
};
use chrono::Utc;
use sqlx::PgConnection;
use std::time::Duration;

/// After a run's last change. Without the list, a real failure may be missing.
const JOB_LIST_AWAITED_FOR: Duration = Duration::from_secs(600);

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
    event: &CommentEvent,
) -> store::Result<()> {
    let Some(user) = event.comment.user.as_ref().or(event.sender.as_ref()) else {
        return Ok(());
    };
    queue::add(
        tx,
        &request(
            repo,
            RerunTarget::Pull(event.issue.number),
            &user.login,
            Via::Comment,
        ),
    )
    .await
}

pub async fn from_check(tx: &mut PgConnection, repo: RepoId, event: &Event) -> store::Result<()> {
    let (Event::CheckRun(pressed) | Event::CheckSuite(pressed)) = event else {
        return Ok(());
    };
    let check = &pressed.check_run;
    let sha = check.head_sha.clone().unwrap_or_default();
    let keys = match event {
        Event::CheckSuite(_) => check_runs::runs_of_commit(&mut *tx, repo, &sha).await?,
        _ => Vec::from_iter(
            check_runs::run_of(&mut *tx, repo, &sha, check.id, check.external_id.as_deref())
                .await?,
        ),
    };
    for key in keys {
        queue::add(
            &mut *tx,
            &request(
                repo,
                RerunTarget::Run(key),
                &pressed.sender.login,
                Via::Check,
            ),
        )
        .await?;
        // GitHub shows the check as queued from now on, until we write another.
        if pressed.action == Action::Rerequested
            && let Some(pr) = runs::get(&mut *tx, key).await?.run.pr
        {
            check_runs::forget(&mut *tx, key).await?;
            comments::look_again(&mut *tx, repo, pr).await?;
            queue::add(&mut *tx, &Publish { repo, pr }).await?;
        }
    }
    Ok(())
}

impl GitHubTask for RequestRerun {
    fn repo(&self) -> RepoId {
        self.repo
    }

    async fn run(&self, service: &Service, repo: Repo) -> Result<Outcome> {
        let failed = self.failed_runs(service, &repo).await?;
        if failed.is_empty() {
            return Ok(Outcome::Done);
        }
        let login = self.asker.who.as_deref().unwrap_or_default();
        let refusal = match service
            .api(&repo, Purpose::Run)
            .await?
            .may_write(login)
            .await
        {
            Ok(true) => None,
            Ok(false) => Some(
                "only those who may write to the repository can have jobs run again".to_owned(),
            ),
            Err(refusal @ github::Error::Refused(_)) => {
                Some(format!("we cannot tell who may write. {refusal}"))
            }
            Err(error) => return Err(error.into()),
        };
        for key in failed {
            // This task has run before, or another request has served it.
            let earlier = reruns::of_run(&service.pool, key).await?;
            if earlier
                .iter()
                .any(|one| one.asked_at >= self.asked_at && one.refusal.is_none())
            {
                continue;
            }
            rerun::ask(service, &repo, key, self.asker.clone(), refusal.clone()).await?;
        }
        Ok(Outcome::Done)
    }
}

impl RequestRerun {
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

impl GitHubTask for ConsiderRetry {
    fn repo(&self) -> RepoId {
        self.run.repo
    }

    async fn run(&self, service: &Service, repo: Repo) -> Result<Outcome> {
        let config = service.config(repo.id).await?;
        // First, so that the report has all the jobs that were listed.
        let state = reconciling::sync_state(&service.pool, self.run, JOB_LIST_AWAITED_FOR).await?;
        let report = service.report(&repo, self.run, &config).await?.report;
        let run = &report.run;
        // Only a person's request that was refused leaves room for ours.
        let is_asked_for = report.reruns.iter().any(|one| {
            one.attempt == run.attempt() && (one.refusal.is_none() || one.asker.via == Via::Config)
        });
        let is_wanted = config.retries(run) && report.is_worth_a_retry() && !is_asked_for;
        if !is_wanted || (state.synced_attempt < run.attempt() && state.is_quiet) {
            return Ok(Outcome::Done);
        }
        if state.synced_attempt < run.attempt() {
            return Ok(Outcome::Later(Duration::from_secs(3)));
        }
        if !rerun::is_replaced(service, &repo, self.run, run).await? {
            rerun::ask_for(
                service,
                &repo,
                self.run,
                run,
                Asker {
                    who: None,
                    via: Via::Config,
                },
                None,
            )
            .await?;
        }
        Ok(Outcome::Done)
    }
}
