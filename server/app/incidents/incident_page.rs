//! One incident's page, and the forms that correct it.

use super::StoredIncident;
use super::corrections::IncidentPatch;
use super::notifications;
use super::tables::{correction_table, job_table, notice_table, suspect_table, test_table};
use crate::access::extractors::{Readable, UpToDate};
use crate::access::maintainer::Maintainer;
use crate::access::session::{check_form, form_token};
use crate::http::{HttpError, Result};
use crate::pages::{Ago, Cell, Frame, Page, Params, Table};
use crate::repos::Repo;
use crate::{State, database, incidents, probes};
use askama::Template;
use axum::extract::{Path, RawForm};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Redirect, Response};
use matrixlens_core::model::text::fingerprint;
use matrixlens_core::model::{IncidentId, InputError, RepoName, Standing};
use matrixlens_core::render::alert::{self, Dialect, News};
use matrixlens_core::render::incident::{self as phrases, IssueText};
use matrixlens_core::render::reasons::Plain;
use matrixlens_core::render::{self, web_url, words};
use matrixlens_core::report::incidents::{Ending, Incident, IncidentState};
use matrixlens_core::wire::incident_path;

#[derive(Template)]
#[template(path = "incidents/incident.html")]
struct IncidentPage<'a> {
    frame: Frame<'a>,
    repo: &'a RepoName,
    incident: &'a Incident,
    path: String,
    heading: Cell,
    links: Vec<Cell>,
    error: Option<Cell>,
    tests: &'a Table,
    suspects: &'a Table,
    /// How far the search for its cause has come.
    search: Option<String>,
    commits: &'a Table,
    probes: &'a Table,
    /// A maintainer can start a search.
    offers_probes: bool,
    /// `None` if the page need not follow the incident.
    live_version: Option<i64>,
    jobs: &'a Table,
    notifications: &'a Table,
    alert: Option<String>,
    issue: IssueText,
    corrections: &'a Table,
    /// `None` for a reader who is not a maintainer.
    csrf: Option<&'a str>,
    /// What was typed into the form, and why it was refused.
    typed: &'a Params,
    refusal: Option<String>,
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
    app.service.catch_up_on_incidents(&repo).await?;
    show(&app, &page, &repo, path.incident, &Params::default(), None).await
}

/// An open page polls this route every few seconds.
pub async fn version(
    app: State,
    Readable(repo): Readable,
    Path(path): Path<IncidentPath>,
) -> Result<String> {
    let incident = incidents::get(&app.pool, repo.id, path.incident).await?;
    Ok(version_of(&incident.ok_or_else(HttpError::not_found)?).to_string())
}

/// Changes with the incident's state, and with each step of its search.
fn version_of(incident: &StoredIncident) -> i64 {
    let search = incident
        .bisection
        .as_ref()
        .map(|search| (&search.state, search.plan.is_some()));
    let parts = serde_json::json!([
        incident.state,
        search,
        incident.probes,
        incident.corrections
    ]);
    fingerprint([parts.to_string().as_str()])
}

fn patch_of(fields: &Params) -> Result<IncidentPatch, InputError> {
    let merge_into = fields.get("merge_into").map(|number| {
        number
            .trim()
            .trim_start_matches('#')
            .parse()
            .map(IncidentId)
    });
    let action = fields.get("action");
    Ok(IncidentPatch {
        state: match action {
            Some("close") => Some(IncidentState::Closed),
            Some("reopen") => Some(IncidentState::Open),
            _ => None,
        },
        note: fields.get("note").map(str::to_owned),
        cause: match action {
            Some("forget_cause") => Some(None),
            _ => fields.get("cause").map(|sha| Some(sha.to_owned())),
        },
        merge_into: merge_into
            .transpose()
            .map_err(|_| InputError::new("merge_into", "takes an incident's number"))?,
    })
}

pub async fn correct(
    app: State,
    page: Page,
    UpToDate(repo): UpToDate,
    Path(IncidentPath { incident }): Path<IncidentPath>,
    headers: HeaderMap,
    RawForm(form): RawForm,
) -> Result<Response> {
    let fields = Params::parse(&String::from_utf8_lossy(&form));
    check_form(fields.get("csrf").unwrap_or_default(), form_token(&headers))?;
    let by = Maintainer::require(&app, &page.viewer, &headers, &repo)
        .await?
        .name;
    if fields.get("action") == Some("probe") {
        app.service.look_for_cause(&repo, incident, by).await?;
        return Ok(Redirect::to(&incident_path(&repo.name, incident)).into_response());
    }
    let correcting = async {
        app.service
            .correct_incident(&repo, incident, patch_of(&fields)?, &by)
            .await
    };
    match correcting.await {
        Ok(_) => Ok(Redirect::to(&incident_path(&repo.name, incident)).into_response()),
        // Show the form again, so that nothing that was typed is lost.
        Err(database::Error::Input(error)) => {
            let again = show(
                &app,
                &page,
                &repo,
                incident,
                &fields,
                Some(error.to_string()),
            )
            .await?;
            Ok((StatusCode::UNPROCESSABLE_ENTITY, again).into_response())
        }
        Err(error) => Err(error.into()),
    }
}

async fn show(
    app: &State,
    page: &Page,
    repo: &Repo,
    id: IncidentId,
    typed: &Params,
    refusal: Option<String>,
) -> Result<Response> {
    let (pool, params, name) = (&app.pool, &page.params, &repo.name);
    let stored = incidents::get(pool, repo.id, id)
        .await?
        .ok_or_else(HttpError::not_found)?;
    let config = app.service.config(repo.id).await?;

    let incident = stored.shown();
    let about = &incident.description;
    let tests = test_table(params, name, &incident);
    let commits = probes::tables::commits(params, name, &incident);
    let probes = probes::tables::probes(params, name, &incident);
    let suspects = suspect_table(params, name, &incident.suspects);
    let jobs = job_table(params, &incident);
    let notifications = notice_table(
        params,
        &notifications::about(pool, repo.id, &[incident.id]).await?,
    );
    let to_us = app.service.links(name);
    let corrections = correction_table(params, &incident.corrections.0);
    let mut links = links(name, &incident);
    app.service
        .describe_commits(repo, links.iter_mut().collect())
        .await?;
    let body = IncidentPage {
        repo: &repo.name,
        corrections: &corrections,
        csrf: page.maintainers_token(repo),
        typed,
        refusal,
        alert: alert::text(
            std::slice::from_ref(&incident),
            News::State,
            to_us,
            Dialect::Other,
        ),
        issue: IssueText::of(&incident, to_us),
        frame: page.frame(Some(repo)),
        incident: &incident,
        path: incident_path(name, id),
        heading: heading(&incident),
        links,
        error: about
            .error
            .as_ref()
            .and_then(|error| Some(Cell::error(name, error.line.as_deref()?))),
        tests: &tests,
        suspects: &suspects,
        search: render::probes::summary(&incident, &Plain),
        commits: &commits,
        probes: &probes,
        offers_probes: !stored.is_being_searched()
            && app
                .service
                .obstacle_to_probes(repo, &stored, &config)
                .is_none(),
        live_version: (stored.state == IncidentState::Open).then(|| version_of(&stored)),
        jobs: &jobs,
        notifications: &notifications,
    };
    let tables = [&tests, &commits, &probes, &suspects, &jobs];
    page.show(
        body,
        tables.into_iter().chain([&corrections, &notifications]),
    )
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
        .chain(
            incident
                .merged_into
                .map(|whole| Cell::new(format!("Incident {whole}")).to(incident_path(repo, whole))),
        )
        .collect()
}
