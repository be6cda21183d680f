//! Has this happened before? The search for failures, and the page of one error or one test.

use super::filter::{FailureFilter, Search};
use super::search::{self, FailurePosition, FoundFailure, Match, Matches};
use super::shortcuts;
use crate::State;
use crate::access::extractors::UpToDate;
use crate::history::configurations;
use crate::http::Result;
use crate::pages::{
    Ago, Cell, Chart, Column, Frame, JobLinks, Page, Params, Table, TimeAxis, Unit,
};
use askama::Template;
use axum::extract::Query;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use matrixlens_core::model::{ConfigurationId, Configurations, InputError, RepoName, Time};
use matrixlens_core::render::words;
use matrixlens_core::report::occurrences::{Occurrence, Occurrences, Source};
use matrixlens_core::report::usage::date_range::{DateRange, MAX_DAYS};
use matrixlens_core::wire::{mark_path, pull_path, run_path};

/// If there are more matches, the figures cover only the latest this many.
const SUMMED_UP: usize = 1000;
const LISTED: usize = 50;
const MIN_DAYS_DRAWN: u64 = 14;

#[derive(Template)]
#[template(path = "failures/failures.html")]
struct FailuresPage<'a> {
    frame: Frame<'a>,
    /// The one test or error that the page is about.
    subject: Option<Subject<'a>>,
    occurrences: &'a Occurrences,
    is_all: bool,
    first_seen: Option<Time>,
    tables: &'a Tables,
    chart: Option<Chart>,
    /// The pull request, run or commit that the text names.
    shortcuts: Vec<Cell>,
    mistake: Option<&'a InputError>,
    /// Where a maintainer marks these failures as known.
    mark: Option<String>,
}

struct Subject<'a> {
    kind: &'static str,
    text: &'a str,
}

impl<'a> Subject<'a> {
    fn of(failure: &'a FoundFailure) -> Option<Self> {
        let test = failure
            .test
            .as_deref()
            .map(|text| Self { kind: "Test", text });
        test.or(failure.line.as_deref().map(|text| Self {
            kind: "Error",
            text,
        }))
    }

    fn field(&self) -> (&'static str, &'a str) {
        (
            if self.kind == "Test" { "test" } else { "error" },
            self.text,
        )
    }
}

struct Tables {
    over_time: Table,
    by_source: Table,
    by_tag: Table,
    by_configuration: Table,
    latest: Table,
}

pub async fn failures(
    app: State,
    page: Page,
    UpToDate(repo): UpToDate,
    Query(filter): Query<FailureFilter>,
) -> Result<Response> {
    let (pool, params) = (&app.pool, &page.params);
    let mistake = filter.check().err();
    let (mut search, mut found, mut first_seen) = (None, Matches::default(), None);
    if mistake.is_none() {
        let wanted = search.insert(filter.search(pool, repo.id).await?).query();
        found = wanted.matches(pool, repo.id, SUMMED_UP).await?;
        first_seen = match found.is_all {
            true => found.latest.last().map(|last| last.place.created_at),
            false => wanted
                .earliest(pool, repo.id)
                .await?
                .map(|first| first.place.created_at),
        };
    }
    let wanted = search.as_ref().map(Search::query).unwrap_or_default();
    let listed = if params.wants_a_whole_table() {
        SUMMED_UP
    } else {
        LISTED
    };
    let places: Vec<FailurePosition> = found
        .latest
        .iter()
        .take(listed)
        .map(|one| one.place)
        .collect();
    let latest = search::at(pool, repo.id, places).await?;
    let occurrences = Occurrences(found.latest.into_iter().map(occurrence).collect());
    let ids = occurrences.0.iter().map(|one| one.configuration).collect();
    let configurations = configurations::read(pool, repo.id, ids).await?;
    let mut tables = Tables {
        over_time: time_table(params, &occurrences),
        by_source: source_table(params, &repo.name, &occurrences),
        by_tag: tag_table(params, &occurrences, &configurations),
        by_configuration: configuration_table(params, &occurrences, &configurations),
        latest: latest_table(params, &repo.name, &latest),
    };
    app.service
        .describe_commits(&repo, tables.latest.shown_cells().collect())
        .await?;
    let is_about_one = wanted.signature.is_some() || wanted.test.is_some();
    let subject = match latest.first() {
        Some(first) if is_about_one => Subject::of(first),
        _ => None,
    };
    let to_mark = subject
        .as_ref()
        .map(Subject::field)
        .or(wanted.text.map(|text| ("match", text)));
    let to_mark = page.maintainers_token(&repo).and(to_mark);
    let body = FailuresPage {
        frame: page.frame(Some(&repo)),
        mark: to_mark.map(|field| mark_path(&repo.name, &[field])),
        subject,
        occurrences: &occurrences,
        is_all: found.is_all,
        first_seen,
        tables: &tables,
        chart: chart(&occurrences),
        shortcuts: shortcuts::named_by(pool, &repo, params.get("q").unwrap_or_default()).await?,
        mistake: mistake.as_ref(),
    };
    let status = mistake
        .as_ref()
        .map_or(StatusCode::OK, |_| StatusCode::UNPROCESSABLE_ENTITY);
    Ok((status, page.show(body, tables.all())?).into_response())
}

impl Tables {
    fn all(&self) -> [&Table; 5] {
        [
            &self.over_time,
            &self.by_source,
            &self.by_tag,
            &self.by_configuration,
            &self.latest,
        ]
    }
}

fn chart(all: &Occurrences) -> Option<Chart> {
    let [first, last] = [all.0.last()?, all.0.first()?].map(|one| one.created_at.date_naive());
    let days = DateRange { first, last }
        .days()
        .clamp(MIN_DAYS_DRAWN, MAX_DAYS);
    let axis = TimeAxis::of(DateRange::ending(last, days));
    let failures = axis.counts(
        "",
        all.0.iter().map(|one| (one.created_at.date_naive(), 1.0)),
    );
    Some(Chart::stacked_bars(
        &axis,
        &Unit::Count,
        &[failures.class("failures")],
    ))
}

fn occurrence(found: Match) -> Occurrence {
    Occurrence {
        created_at: found.place.created_at,
        run: found.place.run_id,
        configuration: ConfigurationId(found.configuration),
        branch: found.branch,
        pr: found.pr,
    }
}

fn time_table(params: &Params, all: &Occurrences) -> Table {
    let rows = all
        .over_time()
        .into_iter()
        .map(|share| vec![Cell::new(share.key.to_string()), Cell::count(share.count)]);
    let period = if all.is_by_week() { "Week from" } else { "Day" };
    Table::new(
        params,
        "over-time",
        [Column::text(period), Column::bars("Failures")],
        rows,
    )
    .showing(10)
}

fn source_table(params: &Params, repo: &RepoName, all: &Occurrences) -> Table {
    let rows = all.by_source().into_iter().map(|share| {
        let source = match share.key {
            Source::Pull(pr) => Cell::new(format!("#{pr}")).to(pull_path(repo, pr)),
            Source::Branch(branch) => Cell::new(branch).to(params.with("branch", branch).link("")),
        };
        vec![
            source,
            Cell::count(share.count),
            Cell::time(Some(share.latest.created_at)),
        ]
    });
    let columns = [
        Column::text("Branch or pull request"),
        Column::bars("Failures"),
        Column::text("Last seen (UTC)"),
    ];
    Table::new(params, "by-branch", columns, rows).showing(10)
}

fn tag_table(params: &Params, all: &Occurrences, configurations: &Configurations) -> Table {
    let rows = all
        .by_tag(configurations)
        .into_iter()
        .map(|((tag, value), count)| {
            vec![
                Cell::new(format!("{tag}={value}")),
                Cell::count(count),
                Cell::percent(Some((100 * count / all.0.len()) as u64)),
            ]
        });
    Table::new(
        params,
        "by-tag",
        [
            Column::text("Tag"),
            Column::bars("Failures"),
            Column::number("Share"),
        ],
        rows,
    )
    .showing(10)
}

fn configuration_table(
    params: &Params,
    all: &Occurrences,
    configurations: &Configurations,
) -> Table {
    let rows = all.by_configuration().into_iter().filter_map(|share| {
        let label = configurations.get(&share.key)?.label();
        Some(vec![
            Cell::job(label),
            Cell::count(share.count),
            Cell::time(Some(share.latest.created_at)),
        ])
    });
    let columns = [
        Column::text("Job"),
        Column::bars("Failures"),
        Column::text("Last seen (UTC)"),
    ];
    Table::new(params, "by-configuration", columns, rows).showing(10)
}

fn latest_table(params: &Params, repo: &RepoName, latest: &[FoundFailure]) -> Table {
    let row = |one: &FoundFailure| {
        let line = match (&one.line, &one.test) {
            (Some(line), None) => Cell::error(repo, line),
            (message, _) => Cell::maybe(message.as_ref()).class("prose code"),
        };
        let place = one.pr.map(|pr| format!("#{pr}")).or(one.branch.clone());
        vec![
            Cell::job(&one.job).to(JobLinks::of_configuration(
                repo,
                &one.run,
                &one.configuration().in_address(),
            )),
            one.test
                .as_ref()
                .map(|test| Cell::test(repo, test))
                .unwrap_or_default(),
            line,
            Cell::maybe(place),
            Cell::commit(one.sha.as_deref().or(Some(&one.run))).to(run_path(repo, &one.run)),
            Cell::time(Some(one.created_at)),
        ]
    };
    let columns = [
        Column::text("Job"),
        Column::below(0, "Test"),
        Column::below(0, "Error"),
    ];
    let columns = columns
        .into_iter()
        .chain(["Where", "Commit", "When (UTC)"].map(Column::text));
    Table::new(params, "failures", columns, latest.iter().map(row)).showing(15)
}
