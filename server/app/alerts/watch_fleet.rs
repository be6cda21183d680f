//! Alerts once when a trouble of the fleet begins, and once when it ends.

use super::posting::{self, Posted};
use crate::history::cache::Recency;
use crate::queue::{Lane, Outcome, Priority, Task, Workers, time_until};
use crate::repos::Repo;
use crate::runs::Filter;
use crate::{Error, Result, Service, alerts, compute, history};
use chrono::Utc;
use matrixlens_core::model::{Config, RepoId, Status, Time};
use matrixlens_core::render::alert::{self, Dialect};
use matrixlens_core::report::fleet::{self, Reading, Waiting};
use serde::{Deserialize, Serialize};
use std::collections::HashSet;
use std::time::Duration;

const RUNS_READ: usize = 100;
/// Of the runs with queued jobs, this many are read in full.
const WAITING_RUNS_READ: usize = 20;

#[derive(Debug, Serialize, Deserialize)]
pub struct WatchFleet {
    pub repo: RepoId,
}

impl Task for WatchFleet {
    const KIND: &str = "watch_fleet";
    const PRIORITY: Priority = Priority::Upkeep;
    const WORKERS: Workers = Workers::Forge;
    const DEBOUNCE: Duration = Duration::from_secs(5);

    fn lane(&self) -> Option<(RepoId, Lane)> {
        Some((self.repo, Lane::Alerts))
    }

    async fn run(&self, service: &Service) -> Result<Outcome> {
        let pool = &service.pool;
        let recipients = alerts::recipients(pool, self.repo).await?;
        let Some(recipient) = recipients.iter().find(|one| one.name().is_empty()) else {
            return Ok(Outcome::Done);
        };
        let repo = service.repo(self.repo).await?;
        service.digest_stale(&repo, None).await?;
        let told = alerts::told(pool, repo.id).await?;
        let (readings, deadline) = read_fleet(service, &repo, &told).await?;
        let outcome = deadline.map_or(Outcome::Done, |time| {
            Outcome::Later(time_until(time).unwrap_or_default())
        });

        let is_news = |reading: &&Reading| {
            let (kind, subject) = reading.key();
            reading.is_bad != told.contains(&(kind.to_owned(), subject))
        };
        let news: Vec<&Reading> = readings.iter().filter(is_news).collect();
        if news.is_empty() {
            return Ok(outcome);
        }
        let client = posting::client()?;
        let mut ours = Vec::new();
        for reading in news {
            if alerts::set_told(pool, repo.id, reading.key(), reading.is_bad).await? {
                ours.push(reading);
            }
        }
        if ours.is_empty() {
            return Ok(outcome);
        }
        let links = service.links(&repo.name);
        let text = alert::fleet_text(
            &ours,
            &repo.default_branch,
            links,
            Dialect::of_address(&recipient.url),
        );
        let posted = posting::post(&client, &recipient.url, &text).await;
        if let Posted::NotArrived(why) = posted {
            for reading in ours {
                alerts::set_told(pool, repo.id, reading.key(), !reading.is_bad).await?;
            }
            return Err(Error::AlertUndelivered(why));
        }
        recipient
            .note_trouble(pool, repo.id, posted.trouble())
            .await?;
        Ok(outcome)
    }
}

/// Also returns when a job that still waits will pass the limit, since no event tells of that.
async fn read_fleet(
    service: &Service,
    repo: &Repo,
    told: &HashSet<(String, String)>,
) -> Result<(Vec<Reading>, Option<Time>)> {
    let config = service.config(repo.id).await?;
    let (mut readings, deadline) = match config.alerts.queue_minutes {
        Some(limit) => read_queues(service, repo, &config, 60.0 * limit.0).await?,
        None => (Vec::new(), None),
    };
    if let Some(least) = config.alerts.cache_hits_below {
        let on_default = Filter {
            branch: Some(&repo.default_branch),
            only_baseline: true,
            ..Filter::default()
        };
        let runs = history::runs(&service.pool, repo.id, &on_default, RUNS_READ).await?;
        readings.extend(fleet::caches(&runs, least.0));
    }
    if config.alerts.tells_of_machines() {
        let machines = service.machines(repo, Recency::WithoutLongWait).await?;
        let told = told.iter().filter(|(kind, _)| kind == "machine");
        readings.extend(fleet::machines(
            &machines.value.machines,
            told.map(|(_, name)| name.as_str()),
        ));
    }
    Ok((readings, deadline))
}

async fn read_queues(
    service: &Service,
    repo: &Repo,
    config: &Config,
    limit_s: f64,
) -> Result<(Vec<Reading>, Option<Time>)> {
    let runs = history::runs(&service.pool, repo.id, &Filter::default(), RUNS_READ).await?;
    let now = Utc::now();
    let mut waiting = Waiting::default();
    let with_queued_jobs = runs
        .iter()
        .rev()
        .filter(|run| !run.finished && run.outcomes().any(|job| job.status == Status::Queued));
    for run in with_queued_jobs.take(WAITING_RUNS_READ).collect::<Vec<_>>() {
        if let Some(matrix) = service.matrix_of(repo, &run.id, config).await? {
            waiting.add(&matrix, now);
        }
    }
    Ok((
        compute(|| fleet::queues(&runs, &waiting, limit_s, now)),
        waiting.next_deadline(limit_s, now),
    ))
}
