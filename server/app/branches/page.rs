//! A repository's overview: the default branch's health, and its recent runs.

use super::health::Health;
use super::state::{BranchState, RedJob, Streak, WorkflowState};
use crate::access::extractors::UpToDate;
use crate::forge::Forge;
use crate::http::Result;
use crate::imports::{self, Import};
use crate::pages::{Cell, Choice, Column, Form, Frame, JobLinks, Page, Params, Table, tables};
use crate::repos::Repo;
use crate::runs::{self, Filter, Position};
use crate::{Service, State, incidents};
use askama::Template;
use axum::response::Response;
use chrono::{Datelike, Days, NaiveDate, NaiveTime};
use matrixlens_core::model::RunNumber;
use matrixlens_core::render::words;
use matrixlens_core::report::incidents::IncidentState;
use matrixlens_core::wire::run_path;

const RUNS_A_PAGE: usize = 25;
const WORKFLOWS_NAMED: usize = 30;
const INCIDENTS_LISTED: usize = 200;
const RUNS_IN_CSV: usize = 5000;

#[derive(Template)]
#[template(path = "branches/repo.html")]
struct Overview<'a> {
    frame: Frame<'a>,
    repo: &'a Repo,
    branch_state: Option<Cell>,
    /// Each workflow links to its grid.
    workflows: Vec<Cell>,
    incidents: &'a Table,
    red: &'a Table,
    health: Option<&'a Health>,
    filters: Form,
    runs: &'a Table,
    older: Option<String>,
    is_empty: bool,
    /// The import of history, while it is running.
    import: Option<Import>,
    url: &'a str,
    forge: Forge,
}

pub async fn overview(app: State, page: Page, UpToDate(repo): UpToDate) -> Result<Response> {
    let params = &page.params;
    let state = app
        .service
        .branch_state(&repo, &repo.default_branch, None)
        .await?;
    let workflows = state.as_ref().map_or(&[][..], |state| &state.workflows);
    let red = red_jobs(&app.service, &repo, params, workflows).await?;
    app.service.catch_up_on_incidents(&repo).await?;
    let open = incidents::list(
        &app.pool,
        repo.id,
        Some(IncidentState::Open),
        None,
        0,
        INCIDENTS_LISTED,
    )
    .await?;
    let open: Vec<_> = open.iter().map(incidents::StoredIncident::shown).collect();
    let incidents = incidents::list_page::open_table(params, &repo.name, &open).showing(5);
    let first_red = workflows.first().filter(|first| first.totals.is_red());
    let first_red = first_red.map(|first| first.workflow.as_str());
    let health = Health::load(&app.service, &repo, params, first_red).await?;
    let to_grid = |state: &WorkflowState| {
        let WorkflowState {
            workflow, totals, ..
        } = state;
        let label = Cell::standing(totals.standing(), workflow).hint(words::tally(totals));
        label.to(Params::default().with("grid", workflow).link("branch"))
    };
    let named = if workflows.len() > 1 { workflows } else { &[] };

    let wanted = if params.get("csv").is_some() {
        RUNS_IN_CSV
    } else {
        RUNS_A_PAGE
    };
    let mut listed = runs::list(&app.pool, &repo, &filter(params), wanted + 1).await?;
    let older = (listed.len() > wanted).then(|| {
        let cursor = listed[wanted - 1].position().as_cursor();
        params.with("cursor", &cursor).link("recent")
    });
    listed.truncate(wanted);
    let runs = tables::runs(params, &listed);
    let body = Overview {
        frame: page.frame(Some(&repo)),
        repo: &repo,
        branch_state: state.as_ref().map(|state| heading(&repo, state)),
        workflows: named.iter().take(WORKFLOWS_NAMED).map(to_grid).collect(),
        incidents: &incidents,
        red: &red,
        health: health.as_ref(),
        filters: filter_form(params),
        runs: &runs,
        older,
        is_empty: listed.is_empty() && params.link("") == "?",
        import: imports::get(&app.pool, repo.id)
            .await?
            .filter(|import| !import.is_finished()),
        forge: app.service.forge_of(&repo),
        url: &app.service.settings.public_url,
    };
    let grid = health.iter().map(|health| &health.grid);
    page.show(body, grid.chain([&incidents, &red, &runs]))
}

fn heading(
    repo: &Repo,
    BranchState {
        run,
        sha,
        totals,
        workflows,
    }: &BranchState,
) -> Cell {
    let commit = sha.as_deref().map_or(run.to_string(), words::short_sha);
    let text = match workflows.len() {
        1 => format!("{} at {commit}", words::tally(totals)),
        count => format!("{} at {commit}, in {count} workflows", words::tally(totals)),
    };
    Cell::standing(totals.standing(), text).to(run_path(&repo.name, run))
}

/// Each configuration that is red, and since when.
async fn red_jobs(
    service: &Service,
    repo: &Repo,
    params: &Params,
    workflows: &[WorkflowState],
) -> Result<Table> {
    let mut rows = Vec::new();
    for state in workflows {
        let streaks = service.streaks(repo, &repo.default_branch, state).await?;
        for (RedJob { run, outcome }, streak) in state.red.iter().zip(streaks) {
            let name = outcome.broke().map_or("", |attempt| &attempt.job);
            let page =
                JobLinks::of_configuration(&repo.name, run, &outcome.configuration().in_address());
            let mut row = vec![
                Cell::new(name).to(page).class("name"),
                Cell::new(&state.workflow),
            ];
            row.extend(match streak {
                Some(Streak {
                    first_bad,
                    began_at,
                    last_good,
                    may_be_older,
                }) => [
                    Cell::witness(&repo.name, &first_bad),
                    Cell::time(Some(began_at)),
                    last_good.map_or(
                        Cell::new(if may_be_older {
                            "long before"
                        } else {
                            "none known"
                        })
                        .class("quiet"),
                        |good| Cell::witness(&repo.name, &good),
                    ),
                ],
                None => Default::default(),
            });
            rows.push(row);
        }
    }
    let columns = ["Job", "Workflow", "Red since", "When (UTC)", "Last green"].map(Column::text);
    Ok(Table::new(params, "red", columns, rows).showing(8))
}

fn filter(params: &Params) -> Filter<'_> {
    let day = |name: &str| {
        params
            .get(name)?
            .parse::<NaiveDate>()
            .ok()
            .filter(|day| (1970..9999).contains(&day.year()))
    };
    let midnight = |day: NaiveDate| day.and_time(NaiveTime::MIN).and_utc();
    let after_last_day = day("to").map(|last| Position {
        created_at: midnight(last + Days::new(1)),
        run: RunNumber(0),
    });
    Filter {
        branch: params.get("branch"),
        workflow_named: params.get("workflow"),
        pr: params
            .get("pr")
            .map(|pr| pr.trim_start_matches('#').parse().unwrap_or_default()),
        only_failed: params.get("result") == Some("failed"),
        since: day("from").map(midnight),
        before: params
            .get("cursor")
            .and_then(Position::from_cursor)
            .or(after_last_day),
        ..Filter::default()
    }
}

fn filter_form(params: &Params) -> Form {
    let result = params.get("result").unwrap_or_default();
    Form::new(params, "recent")
        .text("Branch", "branch")
        .text("Workflow", "workflow")
        .text("Pull request", "pr")
        .choice(
            "Result",
            "result",
            result,
            [Choice::new("", "any"), Choice::plain("failed")],
        )
        .text("From", "from")
        .text("To", "to")
}
