//! Posts to a repository's alert address. We cannot ask a chat what it has received, so an alert
//! that may have arrived is never sent again.

use super::StoredIncident;
use super::notifications::{self, Channel, Event, Notification, State, Write};
use crate::forge::troubles::{self, Subject};
use crate::queue::{Lane, Outcome, Priority, Task, Workers, time_until};
use crate::repos::{self, Repo};
use crate::{Error, Result, Service, incidents};
use chrono::TimeDelta;
use matrixlens_core::model::text::{clip, without_nul};
use matrixlens_core::model::{IncidentId, RepoId};
use matrixlens_core::render::{Links, alert};
use matrixlens_core::report::incidents::IncidentState;
use reqwest::StatusCode;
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
        let Some(url) = repos::alert_url(&service.pool, self.repo).await? else {
            return Ok(Outcome::Done);
        };
        let repo = service.repo(self.repo).await?;
        let all = incidents::to_notify(&service.pool, repo.id).await?;
        let ids: Vec<IncidentId> = all.iter().map(|incident| incident.id).collect();
        let mut sent = notifications::about(&service.pool, repo.id, &ids).await?;
        sent.retain(|notification| notification.channel == Channel::Alert);
        let mut soonest = None;
        for event in [Event::Closed, Event::Opened] {
            let due = all.iter().filter(|incident| is_due(incident, event, &sent));
            let waits: Vec<_> = due
                .map(|incident| (incident, wait_of(incident, event, &all, &sent)))
                .collect();
            if waits.iter().any(|(_, wait)| wait.is_none()) {
                let due: Vec<_> = waits.into_iter().map(|(incident, _)| incident).collect();
                send(service, &repo, &url, event, &due).await?;
                return Ok(Outcome::Later(SPACING));
            }
            soonest = waits
                .into_iter()
                .filter_map(|(_, wait)| wait)
                .chain(soonest)
                .min();
        }
        Ok(soonest.map_or(Outcome::Done, Outcome::Later))
    }
}

fn notification_of(
    incident: IncidentId,
    event: Event,
    sent: &[Notification],
) -> Option<&Notification> {
    sent.iter()
        .find(|notification| notification.incident == incident && notification.event == event)
}

fn is_due(incident: &StoredIncident, event: Event, sent: &[Notification]) -> bool {
    let opening = notification_of(incident.id, Event::Opened, sent);
    match (event, incident.state) {
        (Event::Opened, IncidentState::Open) => opening.is_none(),
        (Event::Closed, IncidentState::Closed | IncidentState::Withdrawn) => {
            opening.is_some_and(|notification| notification.state != State::Refused)
                && notification_of(incident.id, event, sent).is_none()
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
        Event::Opened => incident.body.first_bad.clone(),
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
    url: &str,
    event: Event,
    due: &[&StoredIncident],
) -> Result<()> {
    let pool = &service.pool;
    // Build the client first, since a crash between the record and the post loses the alert.
    let client = client()?;
    let wanted: Vec<IncidentId> = due.iter().map(|incident| incident.id).collect();
    let wanted = Write {
        repo: repo.id,
        incidents: &wanted,
        channel: Channel::Alert,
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
    let links = Links {
        server: Some(&service.settings.public_url),
        repo: &repo.name,
        page: None,
    };
    let Some(text) = alert::text(&shown, links) else {
        return Ok(());
    };
    let refusal = match post(&client, url, &text).await {
        Posted::Taken => None,
        Posted::Refused(why) => Some(why),
        Posted::NotArrived(why) => {
            write.take_back(pool).await?;
            return Err(Error::AlertUndelivered(why));
        }
        Posted::Unanswered => {
            let why = "its address gave no answer. It may have arrived, so it is not sent again";
            return Ok(troubles::note(pool, repo.id, Subject::Alerts, Some(why)).await?);
        }
    };
    write.end(pool, refusal.as_deref()).await?;
    Ok(troubles::note(pool, repo.id, Subject::Alerts, refusal.as_deref()).await?)
}

enum Posted {
    Taken,
    Refused(String),
    NotArrived(String),
    Unanswered,
}

fn client() -> Result<reqwest::Client> {
    reqwest::Client::builder()
        .redirect(reqwest::redirect::Policy::none())
        .connect_timeout(Duration::from_secs(5))
        .timeout(Duration::from_secs(15))
        .build()
        .map_err(|error| Error::AlertUndelivered(error.to_string()))
}

/// The address is a secret, so no error message includes any part of it.
async fn post(client: &reqwest::Client, url: &str, text: &str) -> Posted {
    let request = client.post(url).json(&serde_json::json!({"text": text}));
    let mut response = match request.send().await {
        Ok(response) => response,
        Err(error) if error.is_connect() || error.is_builder() => {
            return Posted::NotArrived("no connection could be made".to_owned());
        }
        Err(_) => return Posted::Unanswered,
    };
    let status = response.status();
    if status.is_success() {
        return Posted::Taken;
    }
    if status == StatusCode::GATEWAY_TIMEOUT {
        return Posted::Unanswered;
    }
    if status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS {
        return Posted::NotArrived(status.to_string());
    }
    // Keep Slack's one-word reason, but not an error page, which may repeat the address.
    let start = response.chunk().await.ok().flatten().unwrap_or_default();
    let is_a_word = start
        .iter()
        .all(|byte| byte.is_ascii_lowercase() || *byte == b'_');
    let word = if is_a_word {
        String::from_utf8_lossy(&start)
    } else {
        "".into()
    };
    Posted::Refused(without_nul(clip(
        format!("{status} {word}").trim_end(),
        100,
    )))
}
