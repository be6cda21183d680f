//! The tables of an incident's page.

use super::notifications::{self, Channel, Event, Notification};
use crate::pages::{Cell, Column, Params, Table};
use matrixlens_core::model::{RepoName, Standing};
use matrixlens_core::render::incident as phrases;
use matrixlens_core::render::reasons::Plain;
use matrixlens_core::render::{web_url, words};
use matrixlens_core::report::incidents::{Correction, Incident, IncidentState, Suspect};
use matrixlens_core::wire::pull_path;
use std::collections::HashSet;

pub fn test_table(params: &Params, repo: &RepoName, incident: &Incident) -> Table {
    let rows = incident.description.tests.iter().map(|test| {
        vec![
            Cell::test(repo, &test.name),
            Cell::maybe(test.message.as_ref()).class("prose code"),
        ]
    });
    Table::new(params, "tests", ["Test", "Message"].map(Column::text), rows)
}

/// A commit's id, title, author, pull request and clues.
pub fn commit_cells(repo: &RepoName, suspect: &Suspect) -> Vec<Cell> {
    vec![
        Cell {
            href: suspect.url.as_deref().and_then(web_url),
            ..Cell::commit(Some(&suspect.sha))
        },
        Cell::maybe(suspect.title.as_ref()).class("prose"),
        Cell::maybe(suspect.author.as_ref()),
        suspect
            .pr
            .map(|pr| Cell::new(format!("#{pr}")).to(pull_path(repo, pr)))
            .unwrap_or_default(),
        Cell::new(phrases::clues(suspect)).class("prose"),
    ]
}

pub fn suspect_table(params: &Params, repo: &RepoName, suspects: &[Suspect]) -> Table {
    let row = |suspect| commit_cells(repo, suspect);
    let columns = ["Commit", "Title", "Author", "Pull request", "Why"].map(Column::text);
    Table::new(params, "suspects", columns, suspects.iter().map(row))
}

pub fn job_table(
    params: &Params,
    Incident {
        description, state, ..
    }: &Incident,
) -> Table {
    let failing: HashSet<&String> = description.still_failing.iter().collect();
    let row = |job: &String| {
        let now = match state {
            IncidentState::Open if failing.contains(job) => {
                Cell::standing(Standing::Failed, "still failing")
            }
            IncidentState::Open => Cell::standing(Standing::NoResult, "no longer"),
            IncidentState::Closed | IncidentState::Withdrawn => Cell::default(),
        };
        vec![Cell::job(job), now]
    };
    Table::new(
        params,
        "jobs",
        ["Job", "Now"].map(Column::text),
        description.jobs.iter().map(row),
    )
}

pub fn correction_table(params: &Params, corrections: &[Correction]) -> Table {
    let row = |Correction { by, at, change }: &Correction| {
        let what = words::capitalised(&phrases::correction_made(change, &Plain));
        vec![
            Cell::new(by),
            Cell::new(what).class("prose"),
            Cell::time(Some(*at)),
        ]
    };
    Table::new(
        params,
        "corrections",
        ["Who", "What", "When (UTC)"].map(Column::text),
        corrections.iter().rev().map(row),
    )
}

pub fn notice_table(params: &Params, notifications: &[Notification]) -> Table {
    let row = |notification: &Notification| {
        let what = match (notification.channel, notification.event) {
            (Channel::Issue, Event::Opened) => "Opened its issue",
            (Channel::Issue, Event::Updated | Event::Cause) => "Last updated its issue",
            (Channel::Issue, Event::Closed) => "Closed its issue",
            (Channel::Alert, Event::Closed) => "Alert: it has closed",
            (Channel::Alert, Event::Cause) => "Alert: its cause is found",
            (Channel::Pull, _) => "Commented on the pull request that caused it",
            (Channel::Alert, _) => "Alert: it has opened",
        };
        let asker = match notification.channel {
            Channel::Issue | Channel::Pull => "the config's [alerts] issues".to_owned(),
            Channel::Alert if notification.recipient.is_empty() => {
                "the administrator's alert address".to_owned()
            }
            Channel::Alert => format!("the alert address of {}", notification.recipient),
        };
        let result = match notification.state {
            notifications::State::Begun => "sent, with no answer".to_owned(),
            notifications::State::Done => "done".to_owned(),
            notifications::State::Refused => {
                format!(
                    "refused: {}",
                    notification.refusal.as_deref().unwrap_or_default()
                )
            }
        };
        vec![
            Cell::new(what),
            Cell::time(Some(notification.begun_at)),
            Cell::new(asker),
            Cell::new(result).class("prose"),
        ]
    };
    Table::new(
        params,
        "notices",
        ["What", "When (UTC)", "Asked for by", "Result"].map(Column::text),
        notifications.iter().map(row),
    )
}
