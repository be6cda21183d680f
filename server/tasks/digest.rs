//! The tasks that derive history from runs.

use super::perform::{Outcome, Perform};
use crate::{
    service::{
        Following, Result, Service, repo_changes,
        task_kinds::{
            DigestAll, DigestOutdated, DigestRun, FindOneOffTags, FollowIncidents, RollUp,
        },
    },
    store::{digests, queue},
};
use std::time::Duration;

/// Then other tasks get their turn.
const RUNS_A_TURN: usize = 50;

fn again_if_full(runs: usize) -> Outcome {
    if runs == RUNS_A_TURN {
        Outcome::Later(Duration::ZERO)
    } else {
        Outcome::Done
    }
}

impl Perform for DigestRun {
    async fn run(&self, service: &Service) -> Result<Outcome> {
        service.digest(self.run).await?;
        Ok(Outcome::Done)
    }
}

impl Perform for DigestAll {
    async fn run(&self, service: &Service) -> Result<Outcome> {
        let stale = digests::stale(&service.pool, self.repo, None, RUNS_A_TURN).await?;
        // One that fails keeps none of the others waiting.
        let mut result = Ok(());
        for key in &stale {
            result = result.and(service.digest(*key).await);
        }
        result?;
        Ok(again_if_full(stale.len()))
    }
}

impl Perform for DigestOutdated {
    async fn run(&self, service: &Service) -> Result<Outcome> {
        let outdated = digests::outdated(&service.pool, RUNS_A_TURN).await?;
        for &key in &outdated {
            if service.digest(key).await.is_err() {
                // In a task of its own it shows in the status, and is out of the others' way.
                let mut tx = service.pool.begin().await?;
                digests::mark_stale(&mut *tx, key.repo, Some(key.run)).await?;
                queue::add(&mut *tx, &DigestRun { run: key }).await?;
                tx.commit().await?;
            }
        }
        Ok(again_if_full(outdated.len()))
    }
}

impl Perform for FindOneOffTags {
    async fn run(&self, service: &Service) -> Result<Outcome> {
        service.find_one_off_tags(self.repo).await?;
        Ok(Outcome::Done)
    }
}

impl Perform for RollUp {
    async fn run(&self, service: &Service) -> Result<Outcome> {
        repo_changes::guess_default_branch(&service.pool, self.repo).await?;
        service
            .refresh_findings(&service.repo(self.repo).await?)
            .await?;
        Ok(Outcome::Done)
    }
}

impl Perform for FollowIncidents {
    async fn run(&self, service: &Service) -> Result<Outcome> {
        Ok(
            match service
                .follow_incidents(&service.repo(self.repo).await?)
                .await?
            {
                Following::UpToDate => Outcome::Done,
                Following::Waiting => Outcome::Later(Duration::from_secs(2)),
            },
        )
    }
}
