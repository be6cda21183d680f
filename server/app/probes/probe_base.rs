//! Probes a pull request's base commit for the failed jobs that have no result there.

use super::Reason;
use super::starting::{Start, Starter};
use crate::forge::ForgeTask;
use crate::pulls::commit_runs::target_of;
use crate::queue::{Lane, Outcome, Priority};
use crate::repos::Repo;
use crate::runs::Filter;
use crate::{Result, Service, history, probes, pulls, sync};
use matrixlens_core::model::{Config, Origin, PastRun, RepoId, RunKey};
use matrixlens_core::report::Matrix;
use matrixlens_core::report::probes::{ProbedJob, base};
use serde::{Deserialize, Serialize};
use std::time::Duration;

/// One pull request must not spend the whole day's probes.
const PROBES_FOR_A_PULL: usize = 5;
/// How many of the repository's own runs are searched for a fork's job.
const OWN_RUNS_READ: usize = 20;

#[derive(Debug, Serialize, Deserialize)]
pub struct ProbeBase {
    pub run: RunKey,
}

impl ForgeTask for ProbeBase {
    const KIND: &str = "probe_base";
    const PRIORITY: Priority = Priority::Upkeep;
    const DEBOUNCE: Duration = Duration::from_secs(1);

    fn lane(&self) -> (RepoId, Lane) {
        (self.run.repo, Lane::Issues)
    }

    fn key(&self) -> String {
        format!("probe base {}", self.run.run)
    }

    async fn run(&self, service: &Service, repo: Repo) -> Result<Outcome> {
        let (pool, config) = (&service.pool, service.config(repo.id).await?);
        let (matrix, judged) = service.verdicts(&repo, self.run, &config).await?;
        let (run, wanted) = (&matrix.run, base::wanted(&matrix, &judged));
        let (Some(pr), false) = (run.pr, wanted.is_empty() || config.ignores_run(run)) else {
            return Ok(Outcome::Done);
        };
        let target = target_of(pr, &pulls::get(pool, repo.id, pr).await?);
        if !run.finished || target.is_closed || !target.has_head(run.sha.as_ref()) {
            return Ok(Outcome::Done);
        }
        // A log may show an outage, which needs no probe.
        if judged.iter().any(|failed| failed.log_unread)
            && sync::may_still_get_logs(pool, self.run).await?
        {
            return Ok(Outcome::Later(Self::DEBOUNCE));
        }
        let sha = service.base_commit(&repo, self.run, run).await?;
        let (Some(sha), Some(starter)) = (sha, Starter::new(service, &repo, &config).await?) else {
            return Ok(Outcome::Done);
        };
        let mut jobs = jobs_to_run(service, &repo, &matrix, &wanted, &config).await?;
        let probed =
            probes::of_bases(pool, repo.id, jobs.iter().map(|job| job.configuration)).await?;
        jobs.retain(|job| {
            !probed
                .iter()
                .any(|probe| probe.sha == sha && probe.job.configuration == job.configuration)
        });
        let asked_for = probes::count_for_pull(pool, repo.id, pr, &sha).await?;
        for job in jobs
            .iter()
            .take(PROBES_FOR_A_PULL.saturating_sub(asked_for))
        {
            match starter.start(Reason::BaseOf(pr), job, &sha, &sha).await? {
                Start::Done => {}
                Start::OverBudget(wait) => return Ok(Outcome::Later(wait)),
                Start::ForeignCommit | Start::Refused(_) => break,
            }
        }
        Ok(Outcome::Done)
    }
}

/// A fork chooses its jobs' names and tags, which may name an image or a command. So for a fork we
/// take them from a run of the repository's own, and leave out a job that has none.
async fn jobs_to_run(
    service: &Service,
    repo: &Repo,
    matrix: &Matrix,
    wanted: &[usize],
    config: &Config,
) -> Result<Vec<ProbedJob>> {
    let run = &matrix.run;
    let job = |&index: &usize| {
        ProbedJob::of(
            &matrix.jobs[index].job,
            &matrix.digest.outcomes[index],
            &run.id,
        )
    };
    let jobs: Vec<ProbedJob> = wanted.iter().map(job).collect();
    if run.fork != Some(true) && run.origin != Origin::Untrusted {
        return Ok(jobs);
    }
    let own = Filter {
        workflow: Some(run.workflow()),
        without_forks: true,
        only_finished: true,
        ..Filter::default()
    };
    let own = history::runs(&service.pool, repo.id, &own, OWN_RUNS_READ).await?;
    let has_one = |past: &&PastRun| {
        past.outcomes()
            .any(|outcome| jobs.iter().any(|job| job.is(outcome)))
    };
    let Some(own) = own.iter().find(has_one) else {
        return Ok(Vec::new());
    };
    let Some(own) = service.matrix_of(repo, &own.id, config).await? else {
        return Ok(Vec::new());
    };
    let as_in_our_run = |job: ProbedJob| {
        let (ours, _) = own
            .latest()
            .zip(own.outcomes())
            .find(|(_, outcome)| job.is(outcome))?;
        Some(ProbedJob {
            name: ours.name.clone(),
            tags: ours.tags.clone(),
            ..job
        })
    };
    Ok(jobs.into_iter().filter_map(as_in_our_run).collect())
}
