//! Has this happened before? The search for failures, and the page of one error or one test.

use super::filter::FailureFilter;
use super::search::{self, FailurePosition, FoundFailure, Match};
use crate::State;
use crate::access::extractors::UpToDate;
use crate::access::maintainer::Maintainer;
use crate::history::configurations;
use crate::http::Result;
use crate::pages::{Cell, Column, Frame, JobLinks, Page, Params, Table};
use askama::Template;
use axum::extract::Query;
use axum::response::Response;
use matrixlens_core::model::{ConfigurationId, Configurations, RepoName, Time};
use matrixlens_core::report::occurrences::{Occurrence, Occurrences, Source};
use matrixlens_core::wire::{mark_path, pull_path, run_path};

/// If there are more matches, the figures cover only the latest this many.
const SUMMED_UP: usize = 1000;
const LISTED: usize = 50;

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
    let wanted = filter.wanted()?;
    let found = wanted.matches(pool, repo.id, SUMMED_UP).await?;
    let first_seen = if found.is_all {
        found.latest.last().map(|last| last.place.created_at)
    } else {
        wanted
            .earliest(pool, repo.id)
            .await?
            .map(|first| first.place.created_at)
    };
    let listed = if params.get("csv").is_some() {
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
    let tables = Tables {
        over_time: time_table(params, &occurrences),
        by_source: source_table(params, &repo.name, &occurrences),
        by_tag: tag_table(params, &occurrences, &configurations),
        by_configuration: configuration_table(params, &occurrences, &configurations),
        latest: latest_table(params, &repo.name, &latest),
    };
    let is_about_one = wanted.signature.is_some() || wanted.test.is_some();
    let subject = match latest.first() {
        Some(first) if is_about_one => Subject::of(first),
        _ => None,
    };
    let to_mark = subject
        .as_ref()
        .map(Subject::field)
        .or(wanted.text.map(|text| ("match", text)));
    let to_mark = Maintainer::form_token(&app, &page, &repo).and(to_mark);
    let body = FailuresPage {
        frame: page.frame(Some(&repo)),
        mark: to_mark.map(|field| mark_path(&repo.name, &[field])),
        subject,
        occurrences: &occurrences,
        is_all: found.is_all,
        first_seen,
        tables: &tables,
    };
    page.show(
        body,
        [
            &tables.over_time,
            &tables.by_source,
            &tables.by_tag,
            &tables.by_configuration,
            &tables.latest,
        ],
    )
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
            Cell::new(label).class("name"),
            Cell::count(share.count),
            Cell::time(Some(share.latest.created_at)),
        ])
    });
    let columns = [
        Column::text("Configuration"),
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
            Cell::new(&one.job)
                .class("name")
                .to(JobLinks::of_configuration(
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
    let columns = ["Job", "Test", "Error", "Where", "Commit", "When (UTC)"].map(Column::text);
    Table::new(params, "failures", columns, latest.iter().map(row)).showing(LISTED)
}
