//! Fetches what only GitHub has of a run's jobs: the artifacts of forks, the logs of failures, and why jobs were stopped.

use super::optional;
use crate::{
    formats::log::Scanner,
    github::{self, RepoApi, artifact},
    model::{Config, Document, Job, JobError, Origin, Run, Status, seconds_between},
    report::Matrix,
    service::{Service, compute},
    store::{
        self, RunKey, reconciling,
        repos::Repo,
        runs::{self, Announce},
    },
};
use anyhow::Result;
use futures_util::{StreamExt, stream};
use std::{collections::HashSet, time::Duration};

/// For each attempt. When hundreds of jobs fail, a sample shows their errors.
const MOST_LOGS: usize = 30;
/// Of those, how many may go to a run that is still going.
const MOST_EARLY_LOGS: usize = 15;
const MOST_LOG_BYTES: usize = 128 << 20;
const MOST_CANCELLED: usize = 10;
const MOST_ARTIFACTS: usize = 1500;
/// What artifacts may add to a run in all, since a fork chooses their content.
const ARTIFACT_BYTES_PER_RUN: u64 = 64 << 20;
const AT_ONCE: usize = 4;

pub async fn run(service: &Service, repo: &Repo, key: RunKey, announce: Announce) -> Result<()> {
    let (api, config) = (service.api(repo).await?, service.config(repo.id).await?);
    let mut examiner = Examiner { service, api: &api, key, announce, done: HashSet::new() };
    examiner.done.extend(reconciling::sync_state(&service.pool, key, Duration::ZERO).await?.examined);
    let Some((run, _)) = runs::info(&service.pool, key).await? else { return Ok(()) };
    if config.ignores_workflow(run.workflow()) {
        return Ok(());
    }
    if run.finished {
        examiner.artifacts(&run).await?;
    }
    examiner.stopped_jobs(&service.matrix(key, &config).await?, &config).await
}

struct Examiner<'a> {
    service: &'a Service,
    api: &'a RepoApi<'a>,
    key: RunKey,
    announce: Announce,
    done: HashSet<String>,
}

impl Examiner<'_> {
    async fn artifacts(&self, run: &Run) -> Result<()> {
        let Ok(id) = run.id.parse() else { return Ok(()) };
        let mut listed = optional(self.api.artifacts(id).await)?.unwrap_or_default();
        listed.retain(|item| {
            item.name.starts_with(artifact::NAME_PREFIX)
                && !item.expired
                && item.size_in_bytes <= artifact::MOST_BYTES as u64
        });
        listed.sort_by_key(|item| item.id);
        listed.truncate(MOST_ARTIFACTS);
        let items: Vec<(String, i64)> = listed.iter().map(|item| (format!("artifact {}", item.id), item.id)).collect();
        let new = items.into_iter().filter(|(item, _)| !self.done.contains(item)).collect::<Vec<_>>();
        let mut downloads =
            stream::iter(new).map(|(item, id)| async move { (item, self.api.artifact(id).await) }).buffered(AT_ONCE);
        let mut room = ARTIFACT_BYTES_PER_RUN;
        while let Some((item, bytes)) = downloads.next().await {
            let jobs = compute(|| optional(bytes).map(|bytes| artifact::jobs(&bytes.unwrap_or_default(), &run.id)))?;
            let jobs = jobs.inspect_err(|why| tracing::warn!("{item} is passed over: {why}")).unwrap_or_default();
            let size = serde_json::to_vec(&jobs)?.len() as u64;
            let Some(left) = room.checked_sub(size.max(jobs.len() as u64 * 4096)) else { break };
            room = left;
            self.record(run, jobs, Origin::Untrusted, &[item]).await?;
        }
        Ok(())
    }

    /// The failed and cancelled jobs to ask about, each with the name under which that is remembered.
    fn worth_asking(&self, matrix: &Matrix) -> Vec<(String, Job)> {
        let attempt = matrix.run.attempt();
        let listed = matrix.jobs.iter().flat_map(|counted| [&counted.job].into_iter().chain(&counted.earlier));
        let listed = listed.filter(|job| job.origin == Origin::GitHub && job.error.is_none());
        let most_logs = if matrix.run.finished { MOST_LOGS } else { MOST_EARLY_LOGS };
        let failed =
            self.choose("log", attempt, most_logs, listed.clone().filter(|job| job.status().is_failure()).collect());

        // A job that ran out of time is listed as cancelled, and ran longer than those that were cancelled with it.
        let ran_for =
            |job: &Job| job.started_at.zip(job.completed_at).map(|(start, end)| seconds_between(start, end) as i64);
        let mut cancelled: Vec<&Job> =
            listed.filter(|job| job.status() == Status::Cancelled && ran_for(job).is_some()).collect();
        cancelled.sort_by_key(|job| std::cmp::Reverse(ran_for(job)));
        cancelled.truncate(if matrix.run.finished { MOST_CANCELLED } else { 0 });
        [failed, self.choose("notes", attempt, MOST_CANCELLED, cancelled)].concat()
    }

    async fn stopped_jobs(&self, matrix: &Matrix, config: &Config) -> Result<()> {
        let mut reads = stream::iter(self.worth_asking(matrix))
            .map(|(item, job)| async move { (item, self.read(job, config).await) })
            .buffered(AT_ONCE);
        let (mut jobs, mut items, mut trouble) = (Vec::new(), Vec::new(), None);
        while let Some((item, read)) = reads.next().await {
            match read {
                // GitHub may not have stored the log yet.
                Ok(None) if !matrix.run.finished => {}
                Ok(job) => {
                    jobs.extend(job);
                    items.push(item);
                }
                Err(error) => {
                    trouble = Some(error);
                    break;
                }
            }
        }
        self.record(&matrix.run, jobs, Origin::GitHub, &items).await?;
        trouble.map_or(Ok(()), |error| Err(error.into()))
    }

    /// Up to the allowance that is left, spread evenly over the names, where different errors are most likely.
    fn choose(&self, kind: &str, attempt: i32, allowance: usize, jobs: Vec<&Job>) -> Vec<(String, Job)> {
        let prefix = format!("{kind} {attempt} ");
        let left = allowance.saturating_sub(self.done.iter().filter(|item| item.starts_with(&prefix)).count());
        let item = |job: &Job| format!("{prefix}{}", job.id.as_deref().unwrap_or_default());
        let open: Vec<&Job> = jobs.into_iter().filter(|job| !self.done.contains(&item(job))).collect();
        let count = left.min(open.len());
        let identity = |job: &Job| Job {
            name: job.name.clone(),
            id: job.id.clone(),
            attempt: job.attempt,
            status: job.status,
            ..Job::default()
        };
        (0..count).map(|nth| open[nth * open.len() / count]).map(|job| (item(job), identity(job))).collect()
    }

    /// The job with its error, if GitHub has a log or a note that tells.
    async fn read(&self, mut job: Job, config: &Config) -> Result<Option<Job>, github::Error> {
        let Some(id) = job.id.as_deref().and_then(|id| id.parse().ok()) else { return Ok(None) };
        if job.status().is_failure() {
            job.error = self.error_in_log(id, config).await?;
        }
        if job.error.is_none() {
            let notes = optional(self.api.notes(id).await)?.unwrap_or_default();
            let timed_out = notes.iter().find(|note| note.contains("exceeded the maximum execution time"));
            if job.status() == Status::Cancelled {
                job.status = Some(if timed_out.is_some() { Status::TimedOut } else { return Ok(None) });
            }
            let mut scanner = Scanner::new(&config.errors);
            scanner.feed(timed_out.cloned().unwrap_or_else(|| notes.join("\n")).as_bytes());
            job.error = scanner.finish();
        }
        Ok(job.error.is_some().then_some(job))
    }

    async fn error_in_log(&self, job: i64, config: &Config) -> Result<Option<JobError>, github::Error> {
        let Some(mut log) = optional(self.api.log(job).await)? else { return Ok(None) };
        let (mut scanner, mut bytes) = (Scanner::new(&config.errors), 0);
        // A download that breaks off has still told us what it had so far.
        while let Ok(Some(chunk)) = log.chunk().await {
            compute(|| scanner.feed(&chunk));
            bytes += chunk.len();
            if bytes > MOST_LOG_BYTES {
                break;
            }
        }
        Ok(scanner.finish())
    }

    async fn record(&self, run: &Run, jobs: Vec<Job>, origin: Origin, items: &[String]) -> Result<()> {
        if !jobs.is_empty() {
            let run = Run { repo: run.repo.clone(), id: run.id.clone(), ..Run::default() };
            let mut tx = self.service.pool.begin().await?;
            match runs::merge(&mut tx, self.key.repo, vec![Document { run, jobs }.sent_by(origin)], self.announce).await
            {
                Err(store::Error::Input(why)) => tracing::warn!("{items:?} is passed over: {why}"),
                merged => merged.map(|_| tx.commit())?.await?,
            }
        }
        Ok(reconciling::mark_examined(&self.service.pool, self.key, items).await?)
    }
}
