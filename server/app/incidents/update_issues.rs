//! Keeps one issue at the forge for each incident.

use super::notifications::{self, Channel, Event, Notification, State, Write};
use super::{IssueState, StoredIncident};
use crate::forge::troubles::{self, Subject};
use crate::forge::writer::{LEASE, Writer};
use crate::forge::{self, CLOCKS_DIFFER_BY, ForgeIssue, ForgeTask, IssueChange, unless_missing};
use crate::queue::{Lane, Outcome, Priority, time_until};
use crate::repos::Repo;
use crate::{Error, Result, Service, incidents};
use chrono::TimeDelta;
use matrixlens_core::model::text::fingerprint;
use matrixlens_core::model::{IncidentId, RepoId};
use matrixlens_core::render::incident::IssueText;
use matrixlens_core::report::incidents::IncidentState;
use serde::{Deserialize, Serialize};
use std::time::Duration;

/// More issues than this at once help nobody. The rest wait, if their incidents are still open then.
const ISSUES_AN_HOUR: i64 = 5;

#[derive(Debug, Serialize, Deserialize)]
pub struct UpdateIssues {
    pub repo: RepoId,
}

impl ForgeTask for UpdateIssues {
    const KIND: &str = "keep_issues";
    const PRIORITY: Priority = Priority::Upkeep;
    const DEBOUNCE: Duration = Duration::from_millis(500);

    fn lane(&self) -> (RepoId, Lane) {
        (self.repo, Lane::Issues)
    }

    async fn run(&self, service: &Service, repo: Repo) -> Result<Outcome> {
        let pool = &service.pool;
        if !service.config(repo.id).await?.alerts.issues {
            troubles::note(pool, repo.id, Subject::Issues, None).await?;
            return Ok(Outcome::Done);
        }
        service.assign_owners(&repo).await?;
        let all = incidents::to_notify(pool, repo.id).await?;
        if all.is_empty() {
            return Ok(Outcome::Done);
        }
        let writer = Writer::after_comments(service, &repo).await?;
        let links = service.links(&repo.name);
        let mut outcome = Outcome::Done;
        for incident in all {
            let mut notifications = notifications::about(pool, repo.id, &[incident.id]).await?;
            notifications.retain(|notification| notification.channel == Channel::Issue);
            let wants_one = incident.state == IncidentState::Open && notifications.is_empty();
            if wants_one && let Some(wait) = wait_to_open(service, repo.id).await? {
                outcome = Outcome::Later(wait);
                continue;
            }
            let text = IssueText::of(&incident.shown(), links);
            IssueUpdater {
                writer: &writer,
                repo: repo.id,
                incident,
                notifications,
                text,
            }
            .keep()
            .await?;
        }
        Ok(outcome)
    }
}

/// How long until the hour's allowance has room for another issue. `None` if it has room now.
async fn wait_to_open(service: &Service, repo: RepoId) -> Result<Option<Duration>> {
    let opened_at = notifications::nth_latest_issue(&service.pool, repo, ISSUES_AN_HOUR).await?;
    Ok(opened_at.and_then(|time| time_until(time + TimeDelta::hours(1))))
}

struct IssueUpdater<'a> {
    writer: &'a Writer<'a>,
    repo: RepoId,
    incident: StoredIncident,
    notifications: Vec<Notification>,
    text: IssueText,
}

impl IssueUpdater<'_> {
    async fn keep(mut self) -> Result<()> {
        if self.incident.issue_number.is_none() {
            self.find_or_create().await?;
        }
        let wanted = if self.incident.state == IncidentState::Open {
            IssueState::Open
        } else {
            IssueState::Closed
        };
        let is_due = match self.incident.issue_state {
            Some(IssueState::Open) => {
                wanted == IssueState::Closed || self.incident.issue_hash != self.hash()
            }
            Some(IssueState::Closed) => wanted == IssueState::Open,
            Some(IssueState::LeftAlone) | None => false,
        };
        if is_due {
            self.change(wanted).await
        } else {
            Ok(())
        }
    }

    fn hash(&self) -> Option<i64> {
        Some(fingerprint([self.text.body.as_str()]))
    }

    fn notification(&self, event: Event, state: State) -> Option<&Notification> {
        self.notifications
            .iter()
            .find(|notification| notification.event == event && notification.state == state)
    }

    async fn find_or_create(&mut self) -> Result<()> {
        let begun = self
            .notification(Event::Opened, State::Begun)
            .map(|notification| notification.begun_at);
        let is_open = self.incident.state == IncidentState::Open;
        if begun.is_none()
            && (!is_open || self.notification(Event::Opened, State::Refused).is_some())
        {
            return Ok(());
        }
        // An earlier request ended with its lease, but may have made the issue and lost the reply.
        if let Some(begun_at) = begun {
            self.begin(Event::Opened).await?;
            if let Some(issue) = self
                .writer
                .api
                .own_issue(&self.text.marker, begun_at - CLOCKS_DIFFER_BY)
                .await?
            {
                return self.adopt(issue).await;
            }
            // Give the lease back, so that the one below starts afresh.
            let ids = [self.incident.id];
            self.write(&ids, Event::Opened)
                .take_back(&self.writer.service.pool)
                .await?;
        }
        if !is_open {
            return Ok(());
        }
        self.writer.turn().await?;
        self.begin(Event::Opened).await?;
        match self
            .writer
            .api
            .create_issue(&self.text.title, &self.text.body)
            .await
        {
            Ok(issue) => self.adopt(issue).await,
            Err(error) => self.fail(Event::Opened, error).await,
        }
    }

    async fn adopt(&mut self, issue: ForgeIssue) -> Result<()> {
        self.incident.issue_number = Some(issue.number);
        self.incident.issue_state = Some(if issue.is_closed {
            IssueState::LeftAlone
        } else {
            IssueState::Open
        });
        self.incident.issue_hash = Some(fingerprint([issue
            .body
            .as_deref()
            .unwrap_or(&self.text.body)]));
        self.incident.issue_url = issue.url;
        self.record(Some(Event::Opened)).await
    }

    async fn change(&mut self, wanted: IssueState) -> Result<()> {
        let Some(number) = self.incident.issue_number else {
            return Ok(());
        };
        let was_closed_by_us = self.incident.issue_state == Some(IssueState::Closed)
            || self.notification(Event::Closed, State::Begun).is_some();
        let (change, event) = match (wanted, self.incident.state) {
            (IssueState::Open, _) if was_closed_by_us => (IssueChange::Reopen, Event::Updated),
            (IssueState::Open, _) => (IssueChange::OnlyItsText, Event::Updated),
            (_, IncidentState::Withdrawn) => (IssueChange::Withdraw, Event::Closed),
            _ => (IssueChange::Complete, Event::Closed),
        };
        if self.notification(event, State::Refused).is_some() {
            return Ok(());
        }
        let issue = match unless_missing(self.writer.api.issue(number).await) {
            Ok(Some(issue)) if !issue.is_closed || was_closed_by_us => issue,
            Ok(_) => {
                self.incident.issue_state = Some(IssueState::LeftAlone);
                return self.record(None).await;
            }
            Err(error) => return self.fail(event, error).await,
        };
        let is_so_already = match wanted {
            IssueState::Open => {
                !issue.is_closed
                    && issue.body.as_deref().map(str::trim) == Some(self.text.body.trim())
            }
            _ => issue.is_closed,
        };
        if !is_so_already {
            self.writer.turn().await?;
            self.begin(event).await?;
            if let Err(error) = self
                .writer
                .api
                .change_issue(number, &self.text.body, change)
                .await
            {
                return self.fail(event, error).await;
            }
        }
        self.incident.issue_state = Some(wanted);
        self.incident.issue_hash = self.hash();
        self.record(Some(event)).await
    }

    fn write<'i>(&self, incidents: &'i [IncidentId], event: Event) -> Write<'i> {
        Write {
            repo: self.repo,
            incidents,
            channel: Channel::Issue,
            recipient: "",
            event,
        }
    }

    async fn begin(&self, event: Event) -> Result<()> {
        let is_ours = self
            .write(&[self.incident.id], event)
            .begin(&self.writer.service.pool, LEASE)
            .await?;
        if is_ours {
            Ok(())
        } else {
            Err(Error::NotOurTurn(Duration::from_secs(3)))
        }
    }

    async fn record(&self, done: Option<Event>) -> Result<()> {
        let mut tx = self.writer.service.pool.begin().await?;
        incidents::save_issue(&mut *tx, self.repo, &self.incident).await?;
        if let Some(event) = done {
            self.write(&[self.incident.id], event)
                .end(&mut *tx, None)
                .await?;
            troubles::note(&mut *tx, self.repo, Subject::Issues, None).await?;
        }
        Ok(tx.commit().await?)
    }

    /// Records a refusal for the administrator. Any other error makes the task try again.
    async fn fail(&self, event: Event, error: forge::Error) -> Result<()> {
        let refusal = match error {
            forge::Error::NotFound(_) => "the repository has its issues turned off, or we lack the permission \"Issues: write\"".to_owned(),
            forge::Error::Refused(..) => error.to_string(),
            _ => return Err(error.into()),
        };
        let pool = &self.writer.service.pool;
        self.write(&[self.incident.id], event)
            .end(pool, Some(&refusal))
            .await?;
        Ok(troubles::note(pool, self.repo, Subject::Issues, Some(&refusal)).await?)
    }
}
