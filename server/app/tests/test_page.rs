//! One test's page.

use super::list_page::{duration_cell, flakes_cell, rate_cell, state_cell};
use crate::State;
use crate::access::extractors::UpToDate;
use crate::history::recent::Coverage;
use crate::http::{HttpError, Result};
use crate::pages::{Cell, Chart, Column, Frame, Page, Params, Table, TimeAxis, Unit};
use askama::Template;
use axum::extract::Path;
use axum::response::{IntoResponse, Redirect, Response};
use matrixlens_core::model::RepoName;
use matrixlens_core::model::failures::signature::Signature;
use matrixlens_core::render::words;
use matrixlens_core::report::Ranges;
use matrixlens_core::report::test_results::history::{Counts, DayResults, TestHistory};
use matrixlens_core::report::test_results::list::TestSummary;
use matrixlens_core::report::usage::date_range::DateRange;
use matrixlens_core::wire::{failures_path, mark_path, pull_path, run_path};
use serde::Deserialize;

/// The chart has room for this many days, so that a short history does not get wide bars.
const MIN_DAYS_DRAWN: u64 = 30;

#[derive(Template)]
#[template(path = "tests/test.html")]
struct TestPage<'a> {
    frame: Frame<'a>,
    test: &'a TestSummary,
    coverage: Coverage,
    state: Cell,
    rate: Cell,
    duration: Cell,
    condition: Option<String>,
    all_failures: String,
    /// Where a maintainer puts the test in quarantine.
    mark: Option<String>,
    chart: Option<Chart>,
    messages: &'a Table,
    branches: &'a Table,
    tags: &'a Table,
    days: &'a Table,
}

/// Each day's results, the failures at the bottom.
fn chart(days: &[DayResults]) -> Option<Chart> {
    let range = DateRange {
        first: days.first()?.day,
        last: days.last()?.day,
    };
    let axis = TimeAxis::of(DateRange::ending(
        range.last,
        range.days().max(MIN_DAYS_DRAWN),
    ));
    let series = |name, class, part: fn(Counts) -> usize| {
        axis.counts(
            name,
            days.iter().map(|one| (one.day, part(one.counts) as f64)),
        )
        .class(class)
    };
    let all = [
        series("Failed", "failures", |counts| counts.failures),
        series("Passed on a retry", "flakes", |counts| counts.flakes),
        series("Passed", "passes", |counts| {
            counts
                .results
                .saturating_sub(counts.failures + counts.flakes)
        }),
    ];
    Some(Chart::stacked_bars(&axis, &Unit::Count, &all))
}

#[derive(Deserialize)]
pub struct TestPath {
    test: String,
}

pub async fn test(
    app: State,
    page: Page,
    UpToDate(repo): UpToDate,
    Path(path): Path<TestPath>,
) -> Result<Response> {
    let signature = Signature::from_address(&path.test).ok_or_else(HttpError::not_found)?;
    let all_failures = failures_path(&repo.name, signature);
    let Some((history, coverage)) = app.service.test_history(&repo, signature).await? else {
        return Ok(Redirect::to(&all_failures).into_response());
    };
    let params = &page.params;
    let test = &history.summary;
    let messages = messages(params, &repo.name, &history);
    let branches = branches(params, &repo.name, &history);
    let tags = history.tags.iter();
    let tags = tags.map(|one| {
        (
            Cell::new(format!("{}={}", one.tag, one.value)),
            one.counts,
            None,
        )
    });
    let tags = counts_table(params, "tags", "Tag", tags);
    let days = history.days.iter().rev();
    let days = days.map(|one| (Cell::new(one.day.to_string()), one.counts, one.duration_s));
    let days = counts_table(params, "days", "Day", days).showing(7);
    let in_words = |when| words::condition(when, &Ranges::default(), words::unquoted);
    let may_mark = !test.quarantined && page.maintainers_token(&repo).is_some();
    let body = TestPage {
        mark: may_mark.then(|| mark_path(&repo.name, &[("test", &test.name)])),
        frame: page.frame(Some(&repo)),
        test,
        coverage,
        state: state_cell(test.state),
        rate: rate_cell(test.failures, test.results),
        duration: duration_cell(test.duration_s),
        condition: history.when.as_ref().map(in_words),
        all_failures,
        chart: chart(&history.days),
        messages: &messages,
        branches: &branches,
        tags: &tags,
        days: &days,
    };
    page.show(body, [&messages, &branches, &tags, &days])
}

fn messages(params: &Params, repo: &RepoName, history: &TestHistory) -> Table {
    let rows = history.messages.iter().map(|one| {
        vec![
            Cell::new(&one.message).class("prose code"),
            Cell::count(one.count),
            Cell::time(Some(one.last_seen)).to(run_path(repo, &one.last_run)),
        ]
    });
    let columns = [
        Column::text("Message"),
        Column::bars("Times"),
        Column::text("Last seen (UTC)"),
    ];
    Table::new(params, "messages", columns, rows).showing(6)
}

fn branches(params: &Params, repo: &RepoName, history: &TestHistory) -> Table {
    let rows = history.branches.iter().map(|one| {
        let branch = one.branch.as_deref().unwrap_or_default();
        let label = match one.pr {
            Some(pr) => Cell::new(format!("#{pr} {branch}")).to(pull_path(repo, pr)),
            None if branch.is_empty() => Cell::new("(no branch)"),
            None => Cell::new(branch),
        };
        (label, one.counts, None)
    });
    counts_table(params, "branches", "Branch", rows).showing(7)
}

/// Each row is a label, its counts, and perhaps a duration.
fn counts_table(
    params: &Params,
    id: &str,
    heading: &str,
    rows: impl Iterator<Item = (Cell, Counts, Option<f64>)>,
) -> Table {
    let rows = rows.map(|(label, counts, duration_s)| {
        vec![
            label.class("name"),
            rate_cell(counts.failures, counts.results),
            Cell::count(counts.failures),
            flakes_cell(counts.flakes),
            Cell::count(counts.results),
            duration_cell(duration_s),
        ]
    });
    let numbers = ["Failures", "Passed on a retry", "Results", "Duration"].map(Column::number);
    let columns = [Column::text(heading), Column::bars("Failure rate")];
    Table::new(params, id, columns.into_iter().chain(numbers), rows)
}
