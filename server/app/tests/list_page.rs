//! The page that lists a repository's tests.

use super::api::read_state;
use crate::State;
use crate::access::extractors::UpToDate;
use crate::history::cache::{Cached, Recency};
use crate::history::recent::Coverage;
use crate::http::Result;
use crate::pages::{Cell, Column, Form, Frame, Page, Params, Sort, Table, Tone};
use askama::Template;
use axum::response::Response;
use matrixlens_core::model::RepoName;
use matrixlens_core::render::words;
use matrixlens_core::report::failure_history::FailureState;
use matrixlens_core::report::test_results::list::TestSummary;
use matrixlens_core::wire::run_path;
use std::cmp::Ordering;

/// The page makes rows for this many tests. Its CSV has them all.
const MAX_ROWS: usize = 1000;
const SLOWEST_SHOWN: usize = 10;

#[derive(Template)]
#[template(path = "tests/tests.html")]
struct TestsPage<'a> {
    frame: Frame<'a>,
    is_behind: bool,
    one_off_tags: &'a [String],
    coverage: Coverage,
    /// How many tests are in each state, with a link to them.
    states: [(usize, Cell); 3],
    has_tests: bool,
    matching: usize,
    form: Form,
    tests: &'a Table,
    slowest: &'a Table,
    slower: &'a Table,
}

const STATES: [(FailureState, &str); 3] = [
    (FailureState::Broken, "broken"),
    (FailureState::Flaky, "flaky"),
    (FailureState::Healthy, "healthy"),
];

pub fn state_cell(state: FailureState) -> Cell {
    match state {
        FailureState::Broken => Cell::toned(Tone::Failed, "broken"),
        FailureState::Flaky => Cell::toned(Tone::Warning, "flaky"),
        FailureState::Healthy => Cell::toned(Tone::Passed, "healthy"),
    }
}

pub fn rate_cell(failures: usize, results: usize) -> Cell {
    let percent = (results > 0).then(|| 100.0 * failures as f64 / results as f64);
    Cell::figure(percent, |percent| match percent {
        0.0 => "0%".to_owned(),
        ..0.05 => "<0.1%".to_owned(),
        _ => format!("{percent:.1}%"),
    })
}

/// Empty for none, so that a table without flakes does not show the column.
pub fn flakes_cell(flakes: usize) -> Cell {
    if flakes > 0 {
        Cell::count(flakes)
    } else {
        Cell::default()
    }
}

/// Most tests take less than the second to which a job's duration is rounded.
pub fn duration_cell(seconds: Option<f64>) -> Cell {
    Cell::figure(seconds, |seconds| match seconds {
        ..1.0 => format!("{:.0} ms", 1000.0 * seconds),
        ..60.0 => format!("{seconds:.1} s"),
        _ => words::duration(seconds),
    })
}

pub async fn tests(app: State, page: Page, UpToDate(repo): UpToDate) -> Result<Response> {
    let params = &page.params;
    let state = read_state(params.get("state"))?;
    let Cached {
        value: mut all,
        is_behind,
    } = app.service.tests(&repo, Recency::WithoutLongWait).await?;
    let has_tests = !all.tests.is_empty();
    let in_state = |(state, word): (FailureState, &str)| {
        let count = all.tests.iter().filter(|test| test.state == state).count();
        (
            count,
            state_cell(state).to(Params::default().with("state", word).link("tests")),
        )
    };
    let states = STATES.map(in_state);
    let form = Form::new(params, "tests")
        .text_filter("Name or file", "q")
        .choice_filter("State", "state", STATES.map(|(_, word)| word))
        .owner(all.tests.iter().flat_map(|test| &test.owners));
    all.narrow(params.get("q"), state, params.get("owner"));
    let slowest = slowest(params, &repo.name, &all.tests);
    let slower = slower(params, &repo.name, &all.tests);
    let tests = table(params, &repo.name, &all.tests);
    let body = TestsPage {
        frame: page.frame(Some(&repo)),
        is_behind,
        one_off_tags: &repo.one_off_tags,
        coverage: all.coverage,
        states,
        has_tests,
        matching: all.tests.len(),
        form,
        tests: &tests,
        slowest: &slowest,
        slower: &slower,
    };
    page.show(body, [&tests, &slowest, &slower])
}

fn name_cell(repo: &RepoName, test: &TestSummary) -> Cell {
    Cell::test(repo, &test.name).class("name")
}

fn table(params: &Params, repo: &RepoName, tests: &[TestSummary]) -> Table {
    let sort = Sort::of(params, "state", "tests");
    let mut tests: Vec<&TestSummary> = tests.iter().collect();
    sort.apply(&mut tests, |a, b| worst_first(sort.key, a, b));
    if params.get("csv").is_none() {
        tests.truncate(MAX_ROWS);
    }
    let row = |test: &TestSummary| {
        let last_failed = Cell::time(test.last_failed);
        vec![
            name_cell(repo, test),
            state_cell(test.state),
            Cell::maybe(test.quarantined.then_some("yes")),
            rate_cell(test.failures, test.results),
            Cell::count(test.failures),
            flakes_cell(test.flakes),
            Cell::count(test.results),
            duration_cell(test.duration_s),
            match &test.last_failed_run {
                Some(run) => last_failed.to(run_path(repo, run)),
                None => last_failed,
            },
            Cell::owners(&test.owners),
        ]
    };
    let columns = [
        sort.by("name", Column::text("Test")),
        sort.by("state", Column::text("State")),
        sort.by("quarantined", Column::text("In quarantine")),
        sort.by("rate", Column::number("Failure rate")),
        sort.by("failures", Column::number("Failures")),
        sort.by("flakes", Column::number("Passed on a retry")),
        sort.by("results", Column::number("Results")),
        sort.by("duration", Column::number("Duration")),
        sort.by("failed", Column::text("Last failed (UTC)")),
        Column::text("Owners"),
    ];
    Table::new(params, "tests", columns, tests.into_iter().map(row))
}

fn longest_first(a: &TestSummary, b: &TestSummary) -> Ordering {
    let seconds = |test: &TestSummary| test.duration_s.unwrap_or(-1.0);
    seconds(b).total_cmp(&seconds(a))
}

fn worst_first(key: &str, a: &TestSummary, b: &TestSummary) -> Ordering {
    match key {
        "name" => a.name.cmp(&b.name),
        "quarantined" => b.quarantined.cmp(&a.quarantined),
        "rate" => b.rate.total_cmp(&a.rate),
        "failures" => b.failures.cmp(&a.failures),
        "flakes" => b.flakes.cmp(&a.flakes),
        "results" => b.results.cmp(&a.results),
        "duration" => longest_first(a, b),
        "failed" => b.last_failed.cmp(&a.last_failed),
        _ => a.state.cmp(&b.state),
    }
}

fn slowest(params: &Params, repo: &RepoName, tests: &[TestSummary]) -> Table {
    let mut timed: Vec<&TestSummary> = tests
        .iter()
        .filter(|test| test.duration_s.is_some())
        .collect();
    timed.sort_by(|a, b| longest_first(a, b));
    let row = |test: &TestSummary| vec![name_cell(repo, test), duration_cell(test.duration_s)];
    let columns = [Column::text("Test"), Column::bars("Duration")];
    Table::new(
        params,
        "slowest",
        columns,
        timed.into_iter().take(SLOWEST_SHOWN).map(row),
    )
}

fn slower(params: &Params, repo: &RepoName, tests: &[TestSummary]) -> Table {
    let mut slower: Vec<_> = tests
        .iter()
        .filter_map(|test| Some((test, test.slower?)))
        .collect();
    slower.sort_by(|(_, a), (_, b)| (b.after_s - b.before_s).total_cmp(&(a.after_s - a.before_s)));
    let rows = slower.into_iter().take(MAX_ROWS).map(|(test, slower)| {
        vec![
            name_cell(repo, test),
            duration_cell(Some(slower.before_s)),
            duration_cell(Some(slower.after_s)),
            Cell::new(slower.since.to_string()),
        ]
    });
    let columns = [
        Column::text("Test"),
        Column::number("Before"),
        Column::bars("Now"),
        Column::text("Since"),
    ];
    Table::new(params, "slower", columns, rows).showing(SLOWEST_SHOWN)
}
