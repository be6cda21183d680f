//! The list of the default branch's incidents.

use super::StoredIncident;
use crate::access::extractors::UpToDate;
use crate::http::Result;
use crate::pages::{Cell, Column, Form, Frame, Page, Params, Table, Tone, job_names};
use crate::{State, incidents};
use askama::Template;
use axum::response::Response;
use matrixlens_core::model::RepoName;
use matrixlens_core::render::incident as phrases;
use matrixlens_core::render::words;
use matrixlens_core::report::incidents::{Ending, Incident, IncidentState};
use matrixlens_core::report::{owners, quantile};
use matrixlens_core::wire::incident_path;

const MAX_LISTED: usize = 500;

#[derive(Template)]
#[template(path = "incidents/incidents.html")]
struct IncidentsPage<'a> {
    frame: Frame<'a>,
    branch: &'a str,
    form: Form,
    median_repair_s: Option<f64>,
    open: &'a Table,
    closed: &'a Table,
}

impl IncidentsPage<'_> {
    fn tone(&self) -> Tone {
        if self.open.rows.is_empty() {
            Tone::Passed
        } else {
            Tone::Failed
        }
    }
}

pub async fn incidents(app: State, page: Page, UpToDate(repo): UpToDate) -> Result<Response> {
    app.service.catch_up_on_incidents(&repo).await?;
    let all = incidents::list(&app.pool, repo.id, None, None, 0, MAX_LISTED).await?;
    let mut all: Vec<Incident> = all.iter().map(StoredIncident::shown).collect();
    let form = Form::new(&page.params, "").owner(all.iter().flat_map(|one| &one.owners));
    all.retain(|one| owners::include(&one.owners, page.params.get("owner")));
    let (open, closed): (Vec<_>, Vec<_>) = all
        .into_iter()
        .partition(|one| one.state == IncidentState::Open);
    let repaired = closed
        .iter()
        .filter(|one| one.description.ending == Some(Ending::Passed));
    let median_repair_s = quantile(
        repaired
            .filter_map(|one| one.description.repair_s)
            .collect(),
        0.5,
    );
    let (open, closed) = (
        open_table(&page.params, &repo.name, &open),
        closed_table(&page.params, &repo.name, &closed),
    );
    let body = IncidentsPage {
        frame: page.frame(Some(&repo)),
        branch: &repo.default_branch,
        form,
        median_repair_s,
        open: &open,
        closed: &closed,
    };
    page.show(body, [&open, &closed])
}

fn columns() -> impl Iterator<Item = Column> {
    let later = ["First bad", "Likeliest suspect", "Began (UTC)"].map(Column::text);
    [Column::text("Incident"), Column::below(0, "Error")]
        .into_iter()
        .chain(later)
}

fn cells(repo: &RepoName, one: &Incident) -> Vec<Cell> {
    let about = &one.description;
    let prefix = job_names::shared_prefix(about.jobs.iter().map(String::as_str));
    let scope = job_names::fold_in(&phrases::scope(about, words::unquoted), prefix);
    let name = format!("{}: {scope}", one.id);
    let symptom = match phrases::symptom(about) {
        Some(line) if about.error.is_some() => Cell::error(repo, line),
        Some(test) => Cell::test(repo, test),
        None => Cell::default(),
    };
    let title_or_id =
        |title: &Option<String>, sha: &str| title.clone().unwrap_or_else(|| words::short_sha(sha));
    let author = match (&one.cause, &one.suspects[..]) {
        (Some(cause), _) => cause.author.clone(),
        (None, [first, rest @ ..]) if rest.is_empty() || !first.clues.is_empty() => {
            first.author.clone()
        }
        _ => None,
    };
    let suspect = match &one.suspects[..] {
        _ if let Some(cause) = &one.cause => {
            format!("Its cause: {}", title_or_id(&cause.title, &cause.sha))
        }
        [] => String::new(),
        [first, _, ..] if first.clues.is_empty() => {
            format!("one of {}", words::count(one.suspects.len(), "commit"))
        }
        [first, ..] => title_or_id(&first.title, &first.sha),
    };
    vec![
        Cell::new(name)
            .to(incident_path(repo, one.id))
            .class("name"),
        symptom.class("code error-line"),
        Cell::witness(repo, &about.first_bad()),
        Cell::new(suspect).class("brief-prose").detail(author),
        Cell::time(Some(about.began_at)),
    ]
}

pub fn open_table(params: &Params, repo: &RepoName, open: &[Incident]) -> Table {
    Table::new(
        params,
        "open-incidents",
        columns().chain([Column::text("Owners")]),
        open.iter()
            .map(|one| [cells(repo, one), vec![Cell::owners(&one.owners)]].concat()),
    )
}

fn closed_table(params: &Params, repo: &RepoName, closed: &[Incident]) -> Table {
    let row = |one: &Incident| {
        let repair = match one.description.ending {
            None => Cell::new("closed by hand").class("number quiet"),
            Some(Ending::LeftTheMatrix) => Cell::new("left the matrix").class("number quiet"),
            _ => Cell::duration(one.description.repair_s),
        };
        [cells(repo, one), vec![repair, Cell::owners(&one.owners)]].concat()
    };
    let columns = columns().chain([Column::number("Time to repair"), Column::text("Owners")]);
    Table::new(params, "closed-incidents", columns, closed.iter().map(row))
}
