//! A repository's overview: how the default branch stands, the week's figures, and recent runs.

use super::health::Health;
use super::state::{BranchState, RedJob, Streak, WorkflowState};
use crate::access::extractors::UpToDate;
use crate::forge::Forge;
use crate::http::Result;
use crate::imports::{self, Import};
use crate::pages::{Ago, Cell, Column, Frame, JobLinks, Page, Params, Table, Tone};
use crate::repos::Repo;
use crate::runs::list_page::RunList;
use crate::usage::week_tiles::WeekTiles;
use crate::{Service, State, incidents};
use askama::Template;
use axum::response::Response;
use matrixlens_core::render::words;
use matrixlens_core::report::Witness;
use matrixlens_core::report::incidents::{Incident, IncidentState};
use matrixlens_core::report::usage::week::Week;

const RUNS_LISTED: usize = 10;
const WORKFLOWS_NAMED: usize = 30;
const INCIDENTS_LISTED: usize = 200;

#[derive(Template)]
#[template(path = "branches/repo.html")]
struct Overview<'a> {
    frame: Frame<'a>,
    repo: &'a Repo,
    branch: Option<BranchAnswer>,
    week: &'a Week,
    tiles: WeekTiles,
    incidents: &'a Table,
    red: &'a Table,
    health: Option<&'a Health>,
    runs: &'a RunList,
    is_empty: bool,
    /// The import of history, until it has ended.
    import: Option<Import>,
    url: &'a str,
    forge: Forge,
}

/// How the default branch stands.
struct BranchAnswer {
    tone: Tone,
    tally: String,
    commit: Cell,
    /// When the oldest open incident began.
    broken_since: Option<Ago>,
    /// Each workflow, linked to its grid. It is empty if there is only one.
    workflows: Vec<Cell>,
}

pub async fn overview(app: State, page: Page, UpToDate(repo): UpToDate) -> Result<Response> {
    let (service, params) = (&app.service, &page.params);
    let state = service
        .branch_state(&repo, &repo.default_branch, None)
        .await?;
    let workflows = state.as_ref().map_or(&[][..], |state| &state.workflows);
    let mut red = red_jobs(service, &repo, params, workflows).await?;
    service.catch_up_on_incidents(&repo).await?;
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
    let mut health = Health::load(
        service,
        &repo,
        params,
        first_red.map(|first| first.workflow.as_str()),
    )
    .await?;
    let mut branch = state
        .as_ref()
        .map(|state| BranchAnswer::of(&repo, state, &open));

    let of_the_grid = health
        .iter_mut()
        .flat_map(|health| health.grid.shown_cells());
    let commits = red
        .shown_cells()
        .chain(of_the_grid)
        .chain(branch.iter_mut().map(|branch| &mut branch.commit));
    let commits = commits.collect();
    service.describe_commits(&repo, commits).await?;
    let (runs, listed) = RunList::load(service, &repo, params, RUNS_LISTED).await?;
    let week = service.week(&repo).await?;
    let body = Overview {
        frame: page.frame(Some(&repo)),
        repo: &repo,
        branch,
        week: &week,
        tiles: WeekTiles::of(&week),
        incidents: &incidents,
        red: &red,
        health: health.as_ref(),
        runs: &runs,
        is_empty: listed.is_empty() && params.0.is_empty(),
        import: imports::get(&app.pool, repo.id)
            .await?
            .filter(|import| !import.is_finished()),
        forge: service.forge_of(&repo),
        url: &service.settings.public_url,
    };
    let grid = health.iter().map(|health| &health.grid);
    page.show(body, grid.chain([&incidents, &red, &runs.table]))
}

impl BranchAnswer {
    fn of(repo: &Repo, state: &BranchState, open: &[Incident]) -> Self {
        let to_grid = |WorkflowState {
                           workflow, totals, ..
                       }: &WorkflowState| {
            Cell::toned(Tone::of_jobs(totals.standing(), totals), workflow)
                .hint(words::tally(totals))
                .to(Params::default().with("grid", workflow).link("branch"))
        };
        let named = if state.workflows.len() > 1 {
            WORKFLOWS_NAMED
        } else {
            0
        };
        let latest = Witness {
            run: state.run.clone(),
            sha: state.sha.clone(),
        };
        Self {
            tone: Tone::of_jobs(state.totals.standing(), &state.totals),
            tally: words::tally(&state.totals),
            commit: Cell::witness(&repo.name, &latest),
            broken_since: open
                .iter()
                .map(|one| one.description.began_at)
                .min()
                .map(Ago),
            workflows: state.workflows.iter().take(named).map(to_grid).collect(),
        }
    }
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
                Cell::job(name).to(page),
                Cell::new(&state.workflow).class("brief-prose"),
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
    Ok(Table::new(params, "red", columns, rows).showing(5))
}
