//! Keeps one comment on each pull request that probes have shown to have broken the default branch.

use crate::forge::writer::{LEASE, Writer};
use crate::forge::{self, ForgeTask};
use crate::incidents::notifications::{Channel, Event, Write};
use crate::incidents::{self, StoredIncident};
use crate::queue::{Lane, Outcome, Priority};
use crate::repos::Repo;
use crate::{Error, Result, Service};
use indexmap::IndexMap;
use matrixlens_core::model::text::fingerprint;
use matrixlens_core::model::{IncidentId, PullNumber, RepoId};
use matrixlens_core::render::probes::{CAUSE_MARKER, cause_comment};
use matrixlens_core::report::incidents::{Incident, IncidentState};
use serde::{Deserialize, Serialize};
use std::time::Duration;

#[derive(Debug, Serialize, Deserialize)]
pub struct TellPulls {
    pub repo: RepoId,
}

impl ForgeTask for TellPulls {
    const KIND: &str = "tell_pulls";
    const PRIORITY: Priority = Priority::Upkeep;
    const DEBOUNCE: Duration = Duration::from_millis(500);

    fn lane(&self) -> (RepoId, Lane) {
        (self.repo, Lane::Issues)
    }

    async fn run(&self, service: &Service, repo: Repo) -> Result<Outcome> {
        if !service.config(repo.id).await?.alerts.issues {
            return Ok(Outcome::Done);
        }
        let mut by_pull: IndexMap<PullNumber, Vec<StoredIncident>> = IndexMap::new();
        for incident in incidents::lately_bisected(&service.pool, repo.id).await? {
            let named = incident
                .bisection
                .as_ref()
                .and_then(|search| search.named_commit());
            if let Some(pr) = named.and_then(|commit| commit.pr) {
                by_pull.entry(pr).or_default().push(incident);
            }
        }
        for (pr, incidents) in by_pull {
            tell(service, &repo, pr, &incidents).await?;
        }
        Ok(Outcome::Done)
    }
}

async fn tell(
    service: &Service,
    repo: &Repo,
    pr: PullNumber,
    all: &[StoredIncident],
) -> Result<()> {
    let pool = &service.pool;
    let mut standing: Vec<Incident> = all.iter().map(StoredIncident::shown).collect();
    standing.retain(Incident::has_a_proven_cause);
    let body = cause_comment(&standing, service.links(&repo.name));
    let hash = fingerprint([body.as_str()]);
    if all
        .iter()
        .all(|incident| incident.cause_comment_hash == Some(hash))
    {
        return Ok(());
    }
    let ids: Vec<IncidentId> = all.iter().map(|incident| incident.id).collect();
    let write = Write {
        repo: repo.id,
        incidents: &ids,
        channel: Channel::Pull,
        recipient: "",
        event: Event::Cause,
    };
    let writer = Writer::after_comments(service, repo).await?;
    // A new comment is e-mailed, which helps nobody once the branch is repaired.
    let is_news = standing
        .iter()
        .any(|incident| incident.state != IncidentState::Closed);
    if !write.begin(pool, LEASE).await? {
        return Err(Error::NotOurTurn(Duration::from_secs(3)));
    }
    match keep_comment(&writer, pr, &body, is_news).await {
        Ok(true) => write.end(pool, None).await?,
        Ok(false) => write.take_back(pool).await?,
        Err(Error::Forge(refusal)) if refusal.is_final() => {
            write.end(pool, Some(&refusal.to_string())).await?
        }
        Err(error) => return Err(error),
    }
    Ok(incidents::set_cause_comment_hash(pool, repo.id, &ids, hash).await?)
}

/// Returns whether the pull request has the comment now. We look for it each time, since a reply
/// may have been lost.
async fn keep_comment(
    writer: &Writer<'_>,
    pr: PullNumber,
    body: &str,
    may_create: bool,
) -> Result<bool> {
    let api = &writer.api;
    // The number may be an issue's, if it comes from the commit's title.
    if forge::unless_missing(api.pull(pr).await)?.is_none() {
        return Ok(false);
    }
    match api.own_comments(pr, CAUSE_MARKER).await?.first() {
        Some(ours) if ours.body.as_deref().map(str::trim) == Some(body.trim()) => {}
        Some(ours) => {
            writer.turn().await?;
            api.edit_comment(ours.id, body).await?;
        }
        None if may_create => {
            writer.turn().await?;
            api.create_comment(pr, body).await?;
        }
        None => return Ok(false),
    }
    Ok(true)
}
