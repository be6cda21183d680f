//! The default branch's incidents, and each one's own page.

use super::StoredIncident;
use super::notifications::{self, Channel, Event, Notification};
use crate::access::extractors::UpToDate;
use crate::http::{HttpError, Result};
use crate::pages::{Cell, Column, Frame, Page, Params, Table};
use crate::{State, incidents};
use askama::Template;
use axum::extract::Path;
use axum::response::Response;
use matrixlens_core::model::{IncidentId, RepoName, Standing};
use matrixlens_core::render::incident::{self as phrases, IssueText};
use matrixlens_core::render::reasons::Plain;
use matrixlens_core::render::{Links, alert, web_url, words};
use matrixlens_core::report::incidents::{Ending, Incident, IncidentState, Suspect};
use matrixlens_core::report::quantile;
use matrixlens_core::wire::{incident_path, pull_path};
use std::collections::HashSet;

const MAX_LISTED: usize = 500;

#[derive(Template)]
#[template(path = "incidents/incidents.html")]
struct IncidentsPage<'a> {
    frame: Frame<'a>,
    branch: &'a str,
    median_repair_s: Option<f64>,
    open: &'a Table,
    closed: &'a Table,
}

pub async fn incidents(app: State, page: Page, UpToDate(repo): UpToDate) -> Result<Response> {
    app.service.catch_up_on_incidents(&repo).await?;
    let all = incidents::list(&app.pool, repo.id, None, 0, MAX_LISTED).await?;
    let (open, closed): (Vec<_>, Vec<_>) = all
        .into_iter()
        .partition(|one| one.state == IncidentState::Open);
    let repaired = closed
        .iter()
        .filter(|one| one.body.ending == Some(Ending::Passed));
    let median_repair_s = quantile(repaired.filter_map(|one| one.body.repair_s).collect(), 0.5);
    let (open, closed) = (
        open_table(&page.params, &repo.name, &open),
        closed_table(&page.params, &repo.name, &closed),
    );
    let body = IncidentsPage {
        frame: page.frame(Some(&repo)),
        branch: &repo.default_branch,
        median_repair_s,
        open: &open,
        closed: &closed,
    };
    page.show(body, [&open, &closed])
}

const COLUMNS: [&str; 5] = [
    "Incident",
    "Error",
    "First bad",
    "Likeliest suspect",
    "Began (UTC)",
];

fn cells(repo: &RepoName, one: &StoredIncident) -> Vec<Cell> {
    let about = &one.body;
    let name = format!("{}: {}", one.id, phrases::scope(about, words::unquoted));
    let symptom = match phrases::symptom(about) {
        Some(line) if about.error.is_some() => Cell::error(repo, line),
        Some(test) => Cell::test(repo, test),
        None => Cell::default(),
    };
    let suspect = match &one.suspects[..] {
        [] => String::new(),
        [first, _, ..] if first.clues.is_empty() => {
            format!("one of {}", words::count(one.suspects.len(), "commit"))
        }
        [first, ..] => first
            .title
            .clone()
            .unwrap_or_else(|| words::short_sha(&first.sha)),
    };
    vec![
        Cell::new(name)
            .to(incident_path(repo, one.id))
            .class("name"),
        symptom,
        Cell::witness(repo, &about.first_bad()),
        Cell::new(suspect).class("brief-prose"),
        Cell::time(Some(about.began_at)),
    ]
}

pub fn open_table(params: &Params, repo: &RepoName, open: &[StoredIncident]) -> Table {
    Table::new(
        params,
        "open-incidents",
        COLUMNS.map(Column::text),
        open.iter().map(|one| cells(repo, one)),
    )
}

fn closed_table(params: &Params, repo: &RepoName, closed: &[StoredIncident]) -> Table {
    let row = |one: &StoredIncident| {
        let repair = match one.body.ending {
            Some(Ending::LeftTheMatrix) => Cell::new("left the matrix").class("number quiet"),
            _ => Cell::duration(one.body.repair_s),
        };
        [cells(repo, one), vec![repair]].concat()
    };
    let columns = COLUMNS
        .map(Column::text)
        .into_iter()
        .chain([Column::number("Time to repair")]);
    Table::new(params, "closed-incidents", columns, closed.iter().map(row))
}

#[derive(Template)]
#[template(path = "incidents/incident.html")]
struct IncidentPage<'a> {
    frame: Frame<'a>,
    incident: &'a Incident,
    heading: Cell,
    links: Vec<Cell>,
    error: Option<Cell>,
    tests: &'a Table,
    suspects: &'a Table,
    jobs: &'a Table,
    notifications: &'a Table,
    alert: Option<String>,
    issue: IssueText,
}

#[derive(serde::Deserialize)]
pub struct IncidentPath {
    incident: IncidentId,
}

pub async fn incident(
    app: State,
    page: Page,
    UpToDate(repo): UpToDate,
    Path(path): Path<IncidentPath>,
) -> Result<Response> {
    let (pool, params, name) = (&app.pool, &page.params, &repo.name);
    app.service.catch_up_on_incidents(&repo).await?;
    let incident = incidents::get(pool, repo.id, path.incident)
        .await?
        .ok_or_else(HttpError::not_found)?
        .shown();
    let about = &incident.description;
    let test_rows = about.tests.iter().map(|test| {
        vec![
            Cell::test(name, &test.name),
            Cell::maybe(test.message.as_ref()).class("prose code"),
        ]
    });
    let tests = Table::new(
        params,
        "tests",
        ["Test", "Message"].map(Column::text),
        test_rows,
    );
    let suspects = suspect_table(params, name, &incident.suspects);
    let jobs = job_table(params, &incident);
    let notifications = notice_table(
        params,
        &notifications::about(pool, repo.id, &[incident.id]).await?,
    );
    let to_us = Links {
        server: Some(&app.service.settings.public_url),
        repo: name,
        page: None,
    };
    let body = IncidentPage {
        alert: alert::text(std::slice::from_ref(&incident), to_us),
        issue: IssueText::of(&incident, to_us),
        frame: page.frame(Some(&repo)),
        incident: &incident,
        heading: heading(&incident),
        links: links(name, &incident),
        error: about
            .error
            .as_ref()
            .and_then(|error| Some(Cell::error(name, error.line.as_deref()?))),
        tests: &tests,
        suspects: &suspects,
        jobs: &jobs,
        notifications: &notifications,
    };
    page.show(body, [&tests, &suspects, &jobs, &notifications])
}

fn heading(incident: &Incident) -> Cell {
    let about = &incident.description;
    match phrases::ending(incident, &Plain) {
        None => {
            let failing = words::count(about.still_failing.len(), "job");
            Cell::standing(Standing::Failed, format!("Open: {failing} still failing"))
        }
        Some(ending) if about.ending == Some(Ending::Passed) => {
            Cell::standing(Standing::Passed, ending)
        }
        Some(ending) => Cell::standing(Standing::NoResult, ending),
    }
}

/// Links to the incident's first and last runs, and to its issue.
fn links(repo: &RepoName, incident: &Incident) -> Vec<Cell> {
    let about = &incident.description;
    let runs = [
        ("Last good", about.last_good()),
        ("First bad", Some(about.first_bad())),
        ("Closed at", about.closed_by.clone()),
    ];
    let to_run = |(label, witness): (&str, Option<_>)| {
        let run = Cell::witness(repo, &witness?);
        Some(Cell {
            text: format!("{label} {}", run.text),
            ..run
        })
    };
    let issue = incident.issue.as_deref().and_then(web_url);
    let to_issue = issue.map(|url| Cell::new("Its issue").to(url));
    runs.into_iter()
        .filter_map(to_run)
        .chain(to_issue)
        .collect()
}

pub fn suspect_table(params: &Params, repo: &RepoName, suspects: &[Suspect]) -> Table {
    let row = |suspect: &Suspect| {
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
    };
    let columns = ["Commit", "Title", "Author", "Pull request", "Why"].map(Column::text);
    Table::new(params, "suspects", columns, suspects.iter().map(row))
}

fn job_table(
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
        vec![Cell::new(job).class("name"), now]
    };
    Table::new(
        params,
        "jobs",
        ["Job", "Now"].map(Column::text),
        description.jobs.iter().map(row),
    )
}

fn notice_table(params: &Params, notifications: &[Notification]) -> Table {
    let row = |notification: &Notification| {
        let what = match (notification.channel, notification.event) {
            (Channel::Issue, Event::Opened) => "Opened its issue",
            (Channel::Issue, Event::Updated) => "Last updated its issue",
            (Channel::Issue, Event::Closed) => "Closed its issue",
            (Channel::Alert, Event::Closed) => "Alert: it has closed",
            (Channel::Alert, _) => "Alert: it has opened",
        };
        let asker = match notification.channel {
            Channel::Issue => "the config's [alerts] issues",
            Channel::Alert => "the administrator's alert address",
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
