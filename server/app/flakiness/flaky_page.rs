//! The page of flaky tests and configurations.

use crate::State;
use crate::access::extractors::UpToDate;
use crate::history::cache::{Cached, Recency};
use crate::http::Result;
use crate::pages::{
    Cell, Chart, Column, Form, Frame, JobLinks, Page, Params, Sort, Table, TimeAxis, Unit,
};
use askama::Template;
use axum::response::Response;
use matrixlens_core::model::RepoName;
use matrixlens_core::render::words;
use matrixlens_core::report::failure_history::HISTORY_DAYS;
use matrixlens_core::report::flakiness::flaky::{self, Flaky};
use matrixlens_core::report::owners;
use matrixlens_core::report::usage::date_range::DateRange;
use std::cmp::Ordering;

#[derive(Template)]
#[template(path = "flakiness/flaky.html")]
struct FlakyPage<'a> {
    frame: Frame<'a>,
    is_behind: bool,
    one_off_tags: &'a [String],
    days: u64,
    form: Form,
    wasted_s: f64,
    flakes: u64,
    chart: Chart,
    tests: &'a Table,
    table: &'a Table,
}

pub async fn flaky(app: State, page: Page, UpToDate(repo): UpToDate) -> Result<Response> {
    let Cached {
        value: mut flaky,
        is_behind,
    } = app.service.flaky(&repo, Recency::WithoutLongWait).await?;
    let form = Form::new(&page.params, "").owner(flaky.iter().flat_map(|row| &row.owners));
    flaky.retain(|row| owners::include(&row.owners, page.params.get("owner")));
    let configurations = flaky::by_configuration(&flaky);
    let wasted_s = configurations.iter().map(|row| row.wasted_s).sum();
    let flakes = configurations.iter().map(|row| row.flakes).sum();
    let axis = TimeAxis::of(DateRange::ending(
        app.service.latest_day(&repo).await?,
        HISTORY_DAYS,
    ));
    let days = configurations.iter().flat_map(|row| &row.by_day);
    let by_day = axis.counts("", days.map(|(day, flakes)| (*day, *flakes as f64)));
    let tests = table(
        &page.params,
        &repo.name,
        Rows::Tests,
        flaky::by_test(&flaky),
    );
    let table = table(
        &page.params,
        &repo.name,
        Rows::Configurations,
        configurations,
    );
    let body = FlakyPage {
        frame: page.frame(Some(&repo)),
        is_behind,
        one_off_tags: &repo.one_off_tags,
        days: HISTORY_DAYS,
        form,
        wasted_s,
        flakes,
        chart: Chart::stacked_bars(&axis, &Unit::Count, &[by_day.class("flakes")]),
        tests: &tests,
        table: &table,
    };
    page.show(body, [&tests, &table])
}

#[derive(Clone, Copy, PartialEq)]
enum Rows {
    Tests,
    Configurations,
}

fn table(params: &Params, repo: &RepoName, kind: Rows, mut rows: Vec<Flaky>) -> Table {
    // Programs read the second table's CSV, so its columns keep their places.
    let (id, place_of_rate) = if kind == Rows::Tests {
        ("tests", 1)
    } else {
        ("flaky", 7)
    };
    let sort = Sort::of(params, "wasted", id);
    sort.apply(&mut rows, |a, b| worst_first(sort.key, a, b));
    let row = |row: &Flaky| {
        let failure = JobLinks::of_configuration(repo, &row.last_run, &row.configuration);

        let test = row
            .test
            .as_ref()
            .map(|name| Cell::test(repo, name))
            .unwrap_or_default();
        let mut cells = match kind {
            Rows::Tests => vec![test],
            Rows::Configurations => {
                vec![
                    Cell::job(row.job.as_deref().unwrap_or_default()).to(&failure),
                    test,
                    Cell::maybe(row.workflow.as_ref()),
                ]
            }
        };
        cells.extend([
            Cell::count(row.flakes),
            Cell::count(row.runs),
            Cell::duration(Some(row.wasted_s).filter(|seconds| *seconds > 0.0)),
            Cell::time(Some(row.last_seen)).to(failure),
        ]);
        cells.insert(
            place_of_rate,
            Cell::figure(Some(100.0 * row.rate), |percent| format!("{percent:.1}%")),
        );
        cells.push(Cell::owners(&row.owners));
        cells
    };
    let mut columns = match kind {
        Rows::Tests => vec![Column::text("Test")],
        Rows::Configurations => vec![
            Column::text("Configuration"),
            Column::below(0, "Test"),
            Column::text("Workflow"),
        ],
    };
    columns.extend([
        sort.by("flakes", Column::number("Flakes")),
        sort.by("runs", Column::number("Runs")),
        sort.by("wasted", Column::bars("Time wasted")),
        sort.by("seen", Column::text("Last seen (UTC)")),
    ]);
    columns.insert(place_of_rate, sort.by("rate", Column::number("Rate")));
    columns.push(Column::text("Owners"));
    Table::new(params, id, columns, rows.iter().map(row))
}

fn worst_first(key: &str, a: &Flaky, b: &Flaky) -> Ordering {
    let by_key = match key {
        "flakes" => Ordering::Equal,
        "runs" => b.runs.cmp(&a.runs),
        "rate" => b.rate.total_cmp(&a.rate),
        "seen" => b.last_seen.cmp(&a.last_seen),
        _ => b.wasted_s.total_cmp(&a.wasted_s),
    };
    by_key.then(b.flakes.cmp(&a.flakes))
}
