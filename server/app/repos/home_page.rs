//! The list of repositories, each with its default branch's state and its week.

use super::Repo;
use crate::access::extractors::readable_repos;
use crate::database::shards::{self, Unreachable};
use crate::http::Result;
use crate::pages::{Cell, Column, Frame, Page, Params, Table, Tone};
use crate::runs::{self, Filter};
use crate::usage::week_tiles::WeekTiles;
use crate::{Service, State, database, demo};
use askama::Template;
use axum::response::Response;
use matrixlens_core::render::words;

const REPOS_A_PAGE: usize = 40;

#[derive(Template)]
#[template(path = "repos/home.html")]
struct Home<'a> {
    frame: Frame<'a>,
    repos: &'a [Row],
    examples: &'a [Row],
    tour: Vec<demo::Sight>,
    /// The repositories that match the search, on all pages.
    matching: usize,
    failing: usize,
    unavailable: usize,
    pages: Vec<Cell>,
    url: &'a str,
}

struct Row {
    name: Cell,
    /// Its text is empty if the default branch has no result.
    branch: Cell,
    latest_result: Cell,
    latest_time: Cell,
    is_public: bool,
    is_available: bool,
    tiles: WeekTiles,
}

impl Row {
    async fn load(service: &Service, repo: &Repo) -> database::Result<Self> {
        service.digest_latest(repo).await?;
        let latest = runs::list(&service.pool, repo, &Filter::default(), 1)
            .await?
            .pop();
        let state = service
            .branch_state(repo, &repo.default_branch, None)
            .await?;
        let branch = state.map(|state| {
            let text = format!("{}: {}", repo.default_branch, words::tally(&state.totals));
            Cell::toned(Tone::of_jobs(state.totals.standing(), &state.totals), text)
        });
        Ok(Self {
            branch: branch.unwrap_or_default(),
            latest_result: latest.as_ref().map_or(Cell::new("no runs yet"), |one| {
                Cell::tally(&one.run, &one.totals)
            }),
            latest_time: Cell::time(latest.map(|latest| latest.created_at)),
            tiles: WeekTiles::of(&*service.week(repo).await?),
            is_available: true,
            ..Self::unavailable(repo)
        })
    }

    /// All that is known of a repository whose results cannot be read now.
    fn unavailable(repo: &Repo) -> Self {
        let name = Cell::new(repo.name.as_str()).to(format!("/r/{}", repo.name));
        Self {
            name: name.detail(demo::note(&repo.name).map(str::to_owned)),
            branch: Cell::default(),
            latest_result: Cell::new("unavailable"),
            latest_time: Cell::default(),
            is_public: repo.is_public(),
            is_available: false,
            tiles: WeekTiles::default(),
        }
    }
}

pub async fn home(app: State, page: Page) -> Result<Response> {
    let params = &page.params;
    let wanted = params.get("repo").unwrap_or_default().trim().to_lowercase();
    let mut all = readable_repos(&app, &page.viewer).await?;
    all.retain(|repo| repo.name.as_str().to_lowercase().contains(&wanted));
    let (mut examples, own): (Vec<Repo>, Vec<Repo>) = all
        .into_iter()
        .partition(|repo| demo::note(&repo.name).is_some());
    examples.sort_by_key(|repo| demo::position(&repo.name));
    let tour = demo::tour(&examples);
    let first = params.first_item("first", own.len());
    let shown = match params.get("csv") {
        Some(_) => &own[..],
        None => &own[first..own.len().min(first + REPOS_A_PAGE)],
    };
    let unreachable = shards::unreachable_repos(&app.pool).await?;
    let (repos, examples) = (
        load(&app.service, shown, &unreachable).await?,
        load(&app.service, &examples, &unreachable).await?,
    );
    let to_page = |label: &str, first: usize| {
        Cell::new(label).to(params.with("first", &first.to_string()).link(""))
    };
    let earlier = (first > 0).then(|| to_page("Previous page", first.saturating_sub(REPOS_A_PAGE)));
    let later =
        (first + shown.len() < own.len()).then(|| to_page("Next page", first + REPOS_A_PAGE));
    let body = Home {
        frame: page.frame(None),
        repos: &repos,
        examples: &examples,
        tour,
        matching: own.len(),
        failing: repos
            .iter()
            .filter(|row| row.branch.class == Tone::Failed.class())
            .count(),
        unavailable: repos.iter().filter(|row| !row.is_available).count(),
        pages: earlier.into_iter().chain(later).collect(),
        url: &app.service.settings.public_url,
    };
    page.show(body, [&csv_table(params, &repos)])
}

async fn load(
    service: &Service,
    repos: &[Repo],
    unreachable: &[Unreachable],
) -> database::Result<Vec<Row>> {
    let mut rows = Vec::new();
    for repo in repos {
        if unreachable.iter().any(|one| one.repo == repo.id) {
            rows.push(Row::unavailable(repo));
        } else {
            rows.push(Row::load(service, repo).await?);
        }
    }
    Ok(rows)
}

/// This table is only for the download, since the page's rows hold trends.
fn csv_table(params: &Params, repos: &[Row]) -> Table {
    let row = |row: &Row| {
        let (tiles, nothing) = (&row.tiles, Cell::default());
        let visibility = Cell::new(if row.is_public { "public" } else { "private" });
        let [money, hours] = if tiles.is_cost_in_money {
            [&tiles.cost.value, &nothing]
        } else {
            [&nothing, &tiles.cost.value]
        };
        let own = [
            &row.name,
            &row.branch,
            &row.latest_result,
            &row.latest_time,
            &visibility,
        ];
        let of_the_week = [
            &tiles.pass_rate.value,
            &tiles.wall_time.value,
            &tiles.cache_hits.value,
            money,
            hours,
        ];
        own.into_iter().chain(of_the_week).cloned().collect()
    };
    let columns = [
        "Repository",
        "Default branch",
        "Latest run",
        "When (UTC)",
        "Visibility",
        "Pass rate",
        "Wall time, median",
        "Cache hits",
        "Money",
        "Hours, where there are no prices",
    ];
    Table::new(
        params,
        "repositories",
        columns.map(Column::text),
        repos.iter().map(row),
    )
}
