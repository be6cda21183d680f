//! Tells the repository's and the owners' alert addresses of incidents.

use super::StoredIncident;
use super::notifications::{self, Channel, Event, Notification, State, Write};
use crate::alerts::posting::{self, Posted};
use crate::alerts::{self, Recipient};
use crate::queue::{Lane, Outcome, Priority, Task, Workers, time_until};
use crate::repos::Repo;
use crate::{Error, Result, Service, incidents};
use chrono::TimeDelta;
use matrixlens_core::model::{IncidentId, RepoId};
use matrixlens_core::render::alert::{self, Dialect, News};
use matrixlens_core::report::incidents::IncidentState;
use matrixlens_core::report::probes::{Bisection, BisectionState};
use serde::{Deserialize, Serialize};
use std::time::Duration;

/// A commit's workflows end one by one. Later incidents of the commit wait, and go as one alert.
const SAME_COMMIT_SPACING: TimeDelta = TimeDelta::minutes(10);
/// Slack takes a message a second.
const SPACING: Duration = Duration::from_secs(1);

#[derive(Debug, Serialize, Deserialize)]
pub struct SendAlerts {
    pub repo: RepoId,
}

impl Task for SendAlerts {
    const KIND: &str = "send_alerts";
    const PRIORITY: Priority = Priority::Upkeep;
    const WORKERS: Workers = Workers::Forge;
    /// Leaves time for the suspects to be found.
    const DEBOUNCE: Duration = Duration::from_secs(2);

    fn lane(&self) -> Option<(RepoId, Lane)> {
        Some((self.repo, Lane::Alerts))
    }

    async fn run(&self, service: &Service) -> Result<Outcome> {
        let recipients = alerts::recipients(&service.pool, self.repo).await?;
        if recipients.is_empty() {
            return Ok(Outcome::Done);
        }
        let repo = service.repo(self.repo).await?;
        service.assign_owners(&repo).await?;
        let all = incidents::to_notify(&service.pool, repo.id).await?;
        let ids: Vec<IncidentId> = all.iter().map(|incident| incident.id).collect();
        let sent = notifications::about(&service.pool, repo.id, &ids).await?;
        // An address that is down must not keep the others waiting.
        let mut results = Vec::new();
        for recipient in &recipients {
            let is_to_it = |one: &&Notification| {
                one.channel == Channel::Alert && one.recipient == recipient.name()
            };
            let sent: Vec<Notification> = sent.iter().filter(is_to_it).cloned().collect();
            results.push(send_next(service, &repo, recipient, &all, &sent).await);
        }
        let soonest = results.iter().flatten().flatten().min().copied();
        match (soonest, results.into_iter().find_map(Result::err)) {
            (Some(SPACING), _) => Ok(Outcome::Later(SPACING)),
            (_, Some(error)) => Err(error),
            (soonest, None) => Ok(soonest.map_or(Outcome::Done, Outcome::Later)),
        }
    }
}

/// Sends the next alert that is due. Returns how long to wait, if more may follow.
async fn send_next(
    service: &Service,
    repo: &Repo,
    recipient: &Recipient,
    all: &[StoredIncident],
    sent: &[Notification],
) -> Result<Option<Duration>> {
    let mut soonest = None;
    for event in [Event::Closed, Event::Opened, Event::Cause] {
        let due = all
            .iter()
            .filter(|incident| is_due(incident, event, recipient, sent));
        let waits: Vec<_> = due
            .map(|incident| (incident, wait_of(incident, event, all, sent)))
            .collect();
        if waits.iter().any(|(_, wait)| wait.is_none()) {
            let due: Vec<_> = waits.into_iter().map(|(incident, _)| incident).collect();
            send(service, repo, recipient, event, &due).await?;
            return Ok(Some(SPACING));
        }
        soonest = waits
            .into_iter()
            .filter_map(|(_, wait)| wait)
            .chain(soonest)
            .min();
    }
    Ok(soonest)
}

fn notification_of(
    incident: IncidentId,
    event: Event,
    sent: &[Notification],
) -> Option<&Notification> {
    sent.iter()
        .find(|notification| notification.incident == incident && notification.event == event)
}

fn is_due(
    incident: &StoredIncident,
    event: Event,
    recipient: &Recipient,
    sent: &[Notification],
) -> bool {
    let opening = notification_of(incident.id, Event::Opened, sent);
    match (event, incident.state) {
        (Event::Opened, IncidentState::Open) => {
            opening.is_none() && recipient.gets_alerts_of(&incident.owners)
        }
        (Event::Closed, IncidentState::Closed | IncidentState::Withdrawn) => {
            opening.is_some_and(|notification| notification.state != State::Refused)
                && notification_of(incident.id, event, sent).is_none()
        }
        (Event::Cause, IncidentState::Open) => {
            let has_an_answer = |search: &&Bisection| {
                matches!(
                    search.state,
                    BisectionState::Found { .. } | BisectionState::Outside
                )
            };
            let found_at = incident
                .bisection
                .as_ref()
                .filter(has_an_answer)
                .map(|search| search.since);
            // An opening alert that came later has told the cause already.
            let is_news =
                |one: &Notification| one.state != State::Refused && Some(one.begun_at) < found_at;
            opening.is_some_and(is_news) && notification_of(incident.id, event, sent).is_none()
        }
        _ => false,
    }
}

/// How long to hold the alert back, if one for the same commit has just been sent.
fn wait_of(
    incident: &StoredIncident,
    event: Event,
    all: &[StoredIncident],
    sent: &[Notification],
) -> Option<Duration> {
    let commit_of = |incident: &StoredIncident| match event {
        Event::Opened | Event::Cause => incident.body.first_bad.clone(),
        _ => incident.body.closed_by.as_ref()?.sha.clone(),
    };
    let commit = commit_of(incident)?;
    let of_its_commit = all
        .iter()
        .filter(|other| commit_of(other).as_ref() == Some(&commit));
    let last = of_its_commit
        .filter_map(|other| Some(notification_of(other.id, event, sent)?.begun_at))
        .max()?;
    time_until(last + SAME_COMMIT_SPACING)
}

async fn send(
    service: &Service,
    repo: &Repo,
    recipient: &Recipient,
    event: Event,
    due: &[&StoredIncident],
) -> Result<()> {
    let pool = &service.pool;
    let client = posting::client()?;
    let wanted: Vec<IncidentId> = due.iter().map(|incident| incident.id).collect();
    let wanted = Write {
        repo: repo.id,
        incidents: &wanted,
        channel: Channel::Alert,
        recipient: recipient.name(),
        event,
    };
    let ours = wanted.begin_once(pool).await?;
    let write = Write {
        incidents: &ours,
        ..wanted
    };
    let shown: Vec<_> = due
        .iter()
        .filter(|incident| ours.contains(&incident.id))
        .map(|incident| incident.shown())
        .collect();
    let links = service.links(&repo.name);
    let news = if event == Event::Cause {
        News::Cause
    } else {
        News::State
    };
    let Some(text) = alert::text(&shown, news, links, Dialect::of_address(&recipient.url)) else {
        return Ok(());
    };
    let posted = posting::post(&client, &recipient.url, &text).await;
    match posted {
        Posted::Taken | Posted::Refused(_) => write.end(pool, posted.trouble()).await?,
        Posted::NotArrived(why) => {
            write.take_back(pool).await?;
            return Err(Error::AlertUndelivered(why));
        }
        Posted::Unanswered => {}
    }
    Ok(recipient
        .note_trouble(pool, repo.id, posted.trouble())
        .await?)
}
