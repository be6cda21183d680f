//! Asks the forge for the commits that may have caused each incident.

use super::UpdateIssues;
use super::commit_range::SuspectFinder;
use crate::forge::{ForgeTask, Purpose};
use crate::probes::Bisect;
use crate::queue::{self, Lane, Outcome, Priority};
use crate::repos::Repo;
use crate::{Result, Service, incidents};
use matrixlens_core::model::RepoId;
use matrixlens_core::report::incidents::Suspect;
use matrixlens_core::report::incidents::{Description, IncidentState};
use serde::{Deserialize, Serialize};
use std::time::Duration;

#[derive(Debug, Serialize, Deserialize)]
pub struct FindSuspects {
    pub repo: RepoId,
}

impl ForgeTask for FindSuspects {
    const KIND: &str = "name_suspects";
    const PRIORITY: Priority = Priority::Upkeep;

    fn lane(&self) -> (RepoId, Lane) {
        (self.repo, Lane::Issues)
    }

    async fn run(&self, service: &Service, repo: Repo) -> Result<Outcome> {
        let Some(tracked) = incidents::wanting_suspects(&service.pool, repo.id).await? else {
            return Ok(Outcome::Done);
        };
        let incident = &tracked.incident;
        let is_awaited = incident.is_news && incident.state == IncidentState::Open;
        let api = service
            .api(
                &repo,
                if is_awaited {
                    Purpose::Logs
                } else {
                    Purpose::History
                },
            )
            .await?;
        let config = service.config(repo.id).await?;
        let clues = service
            .clues(&repo, &incident.body, &tracked.streaks, &config)
            .await?;
        let finder = SuspectFinder {
            service,
            repo: &repo,
            api: &*api,
            clues: &clues,
        };
        let Description {
            last_good,
            first_bad,
            ..
        } = &incident.body;
        let mut suspects = finder
            .suspects(last_good.as_ref(), first_bad.as_ref())
            .await?;
        Suspect::rank(&mut suspects);
        let suspects = if suspects.is_empty() {
            &incident.suspects
        } else {
            &suspects
        };
        let mut tx = service.pool.begin().await?;
        incidents::set_suspects(&mut *tx, repo.id, incident, suspects).await?;
        if incident.is_news && config.alerts.issues {
            queue::add(&mut *tx, &UpdateIssues { repo: repo.id }).await?;
        }
        if config.probes.workflow().is_some() {
            queue::add(&mut *tx, &Bisect { repo: repo.id }).await?;
        }
        tx.commit().await?;
        Ok(Outcome::Later(Duration::ZERO))
    }
}
