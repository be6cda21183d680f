//! The list of known issues and of tests in quarantine.

use super::matches::CountedIssue;
use crate::State;
use crate::access::extractors::{Readable, UpToDate};
use crate::access::maintainer::Maintainer;
use crate::access::session::GuardedForm;
use crate::history::cache::Recency;
use crate::http::Result;
use crate::pages::{Cell, Column, Frame, Page, Params, Table};
use crate::repos::Repo;
use askama::Template;
use axum::Form;
use axum::extract::Path;
use axum::http::HeaderMap;
use axum::response::{IntoResponse, Redirect, Response};
use matrixlens_core::model::{KnownIssue, KnownIssueId, Left, MarkKind, RepoName};
use matrixlens_core::render::words;
use matrixlens_core::report::test_results::list::Recovery;
use matrixlens_core::wire::encoded;
use serde::Deserialize;
use std::collections::HashMap;

/// The page counts the matches of this many entries. Its CSV has them all.
const MAX_ROWS: usize = 500;
const COLUMNS: [&str; 7] = [
    "Failure",
    "Why",
    "Since",
    "Ends",
    "Matches",
    "Runs saved",
    "Hours saved",
];

#[derive(Template)]
#[template(path = "known_issues/known.html")]
struct KnownPage<'a> {
    frame: Frame<'a>,
    repo: &'a RepoName,
    is_automatic: bool,
    count: usize,
    rows: Vec<Row>,
    /// `None` for a reader who is not a maintainer.
    csrf: Option<&'a str>,
}

struct Row {
    id: KnownIssueId,
    /// What kind of entry it is, and in which jobs it counts.
    scope: String,
    has_ended: bool,
    /// One for each of `COLUMNS`.
    cells: Vec<Cell>,
}

impl Row {
    fn of(repo: &RepoName, one: &CountedIssue, recovery: Option<Recovery>) -> Self {
        let known = &one.known;
        let [runs_saved, hours_saved] = savings(one);
        let kind = match known.kind {
            MarkKind::Test if one.has_ended => "Test",
            MarkKind::Test => "Test in quarantine",
            MarkKind::Error => "Error",
            MarkKind::Text => "Text",
        };
        Self {
            id: known.id,
            scope: known.jobs.as_ref().map_or(kind.to_owned(), |jobs| {
                format!("{kind}, in jobs named {jobs}")
            }),
            has_ended: one.has_ended,
            cells: vec![
                failure_cell(repo, known),
                why(known).class("brief-prose"),
                Cell::time(Some(known.created_at)),
                Cell::new(end(one, recovery)).class("brief-prose"),
                Cell {
                    hint: one
                        .last_matched_at
                        .map(|time| format!("Last on {}", time.format("%F %R UTC"))),
                    ..Cell::count(one.matches)
                },
                runs_saved,
                hours_saved,
            ],
        }
    }
}

pub(super) fn failure_cell(repo: &RepoName, known: &KnownIssue) -> Cell {
    match known.kind {
        MarkKind::Test => Cell::test(repo, &known.text),
        MarkKind::Error => Cell::error(repo, &known.text),
        MarkKind::Text => {
            Cell::new(&known.text).to(format!("/r/{repo}/failures?q={}", encoded(&known.text)))
        }
    }
}

fn why(known: &KnownIssue) -> Cell {
    match &known.automatic {
        Some(record) => Cell::new(format!(
            "Flaky: it failed in {} of {}",
            record.failures,
            words::count(record.results, "result")
        )),
        None => {
            let issue = known.issue.as_deref().unwrap_or_default();
            Cell::new(format!("Marked by {}: {issue}", known.created_by)).to(issue)
        }
    }
}

fn end(one: &CountedIssue, recovery: Option<Recovery>) -> String {
    let when = one
        .known
        .until
        .map(|time| time.format("%F %R UTC").to_string());
    let why = match one.known.left() {
        Some(Left::Recovered) => ": it has recovered",
        Some(Left::Quiet) => ": it no longer fails",
        Some(Left::Broken) => ": it is broken",
        Some(Left::TurnedOff) => ": the config turned quarantine off",
        Some(Left::Removed) | None => "",
    };
    match (when, recovery) {
        (Some(when), _) if one.has_ended => format!("Ended {when}{why}"),
        (Some(when), _) => when,
        (None, Some(Recovery { passes, needed })) if one.known.automatic.is_some() => {
            format!("After {needed} passes in a row. It has {passes}")
        }
        (None, _) => "When it is removed".to_owned(),
    }
}

/// This table is only for the download, since the page's rows hold forms.
fn csv_table(params: &Params, issues: &[CountedIssue]) -> Table {
    let row = |one: &CountedIssue| {
        let known = &one.known;
        let own = [
            Cell::new(&known.text),
            Cell::maybe(known.jobs.as_ref()),
            Cell::maybe(known.issue.as_ref()),
            Cell::count(one.matches),
            Cell::time(one.last_matched_at),
            Cell::time(known.until),
            Cell::new(&known.created_by),
            Cell::time(Some(known.created_at)),
            why(known),
        ];
        own.into_iter().chain(savings(one)).collect()
    };
    let columns = [
        "Text",
        "Jobs",
        "Issue",
        "Matches",
        "Last matched (UTC)",
        "Ends (UTC)",
        "Marked by",
        "Since (UTC)",
        "Why",
        "Runs saved",
        "Hours saved",
    ];
    Table::new(
        params,
        "known",
        columns.map(Column::text),
        issues.iter().map(row),
    )
}

fn savings(one: &CountedIssue) -> [Cell; 2] {
    [
        one.saved
            .map_or_else(Cell::default, |saved| Cell::count(saved.runs)),
        Cell::figure(one.saved.map(|saved| saved.hours), |hours| {
            format!("{hours:.1}")
        }),
    ]
}

pub async fn known(app: State, page: Page, UpToDate(repo): UpToDate) -> Result<Response> {
    let service = &app.service;
    let tests = service
        .follow_tests(&repo, Recency::WithoutLongWait)
        .await?
        .value
        .tests;
    let recoveries: HashMap<_, _> = tests
        .into_iter()
        .filter_map(|test| Some((test.name, test.recovery?)))
        .collect();
    let mut all = service.known_issues(repo.id).await?;
    let count = all.len();
    let now = chrono::Utc::now();
    all.sort_by_key(|known| known.has_ended(now));
    if page.params.get("csv").is_none() {
        all.truncate(MAX_ROWS);
    }
    let row =
        |one: &CountedIssue| Row::of(&repo.name, one, recoveries.get(&one.known.text).copied());
    let counted = service.count_matches(repo.id, all).await?;
    let rows: Vec<Row> = counted.iter().map(row).collect();
    let table = csv_table(&page.params, &counted);
    let body = KnownPage {
        frame: page.frame(Some(&repo)),
        repo: &repo.name,
        is_automatic: service.config(repo.id).await?.quarantine.flaky,
        count,
        rows,
        csrf: page.maintainers_token(&repo),
    };
    page.show(body, [&table])
}

pub(super) fn to_the_list(repo: &Repo) -> Response {
    Redirect::to(&format!("/r/{}/known", repo.name)).into_response()
}

#[derive(Deserialize)]
pub struct KnownPath {
    known: KnownIssueId,
}

pub async fn remove(
    app: State,
    page: Page,
    Readable(repo): Readable,
    Path(path): Path<KnownPath>,
    headers: HeaderMap,
    form: Form<GuardedForm>,
) -> Result<Response> {
    form.check(&headers)?;
    Maintainer::require(&app, &page.viewer, &headers, &repo).await?;
    app.service.forget_known(repo.id, path.known).await?;
    Ok(to_the_list(&repo))
}
