//! The page that compares each machine with the same configurations on other machines.

use crate::State;
use crate::access::extractors::UpToDate;
use crate::history::cache::{Cached, Recency};
use crate::history::recent::Coverage;
use crate::http::Result;
use crate::pages::{Cell, Chart, Column, Frame, Page, Params, Series, Table, TimeAxis, Tone, Unit};
use askama::Template;
use axum::response::Response;
use matrixlens_core::model::{RepoName, Standing};
use matrixlens_core::render::words;
use matrixlens_core::report::flakiness::machines::Machine;
use matrixlens_core::report::usage::date_range::DateRange;

const MACHINES_DRAWN: usize = 4;

#[derive(Template)]
#[template(path = "flakiness/machines.html")]
struct MachinesPage<'a> {
    frame: Frame<'a>,
    is_behind: bool,
    one_off_tags: &'a [String],
    coverage: Coverage,
    table: &'a Table,
    suspects: Vec<&'a Machine>,
    chart: Chart,
}

pub async fn machines(app: State, page: Page, UpToDate(repo): UpToDate) -> Result<Response> {
    let Cached { value, is_behind } = app
        .service
        .machines(&repo, Recency::WithoutLongWait)
        .await?;
    let table = table(&page.params, &repo.name, &value.machines);
    let range = DateRange::ending(app.service.latest_day(&repo).await?, value.coverage.days);
    let body = MachinesPage {
        frame: page.frame(Some(&repo)),
        is_behind,
        one_off_tags: &repo.one_off_tags,
        coverage: value.coverage,
        suspects: value
            .machines
            .iter()
            .filter(|machine| machine.suspect)
            .collect(),
        chart: chart(&TimeAxis::of(range), &value.machines),
        table: &table,
    };
    page.show(body, [&table])
}

/// A line for each of the machines that stand out or fail most, and one for all the others.
fn chart(axis: &TimeAxis, machines: &[Machine]) -> Chart {
    let suspects = machines.iter().filter(|machine| machine.suspect).count();
    let failing = machines
        .iter()
        .take_while(|machine| machine.failed > 0)
        .count();
    let (named, others) =
        machines.split_at(MACHINES_DRAWN.min(if suspects > 0 { suspects } else { failing }));
    let mut series: Vec<Series> = named
        .iter()
        .map(|one| failure_rate(axis, &one.name, std::slice::from_ref(one)))
        .collect();
    if !others.is_empty() {
        let name = if named.is_empty() {
            "All machines"
        } else {
            "All others"
        };
        series.push(failure_rate(axis, name, others).class("baseline"));
    }
    Chart::lines(axis, &Unit::Percent, &series)
}

fn failure_rate(axis: &TimeAxis, name: &str, machines: &[Machine]) -> Series {
    axis.series(name, |period| {
        let days = || {
            machines
                .iter()
                .flat_map(|machine| machine.by_day.range(period.first..=period.last))
        };
        let jobs: usize = days().map(|(_, counts)| counts.jobs).sum();
        let failed: usize = days().map(|(_, counts)| counts.failed).sum();
        (jobs > 0).then(|| 100.0 * failed as f64 / jobs as f64)
    })
}

fn table(params: &Params, repo: &RepoName, machines: &[Machine]) -> Table {
    let row = |machine: &Machine| {
        let name = match machine.runners {
            Some(runners) => format!(
                "{} ({})",
                machine.name,
                words::count(runners, "short-lived runner")
            ),
            None => machine.name.clone(),
        };
        vec![
            Cell::new(name).class("name"),
            if machine.suspect {
                Cell::standing(Standing::Failed, "suspect")
            } else {
                Cell::default()
            },
            Cell::count(machine.jobs),
            Cell::count(machine.failed),
            Cell::figure(machine.expected, |expected| format!("{expected:.1}")),
            machine
                .last_failed_run
                .as_ref()
                .map(|run| Cell::run(repo, run))
                .unwrap_or_default(),
            Cell::time(Some(machine.last_seen)),
            Cell::new(machine.fails_only.join("; ")).class("prose"),
        ]
    };
    let columns = [
        Column::text("Machine"),
        Column::text("Verdict"),
        Column::number("Jobs"),
        Column::bars("Failed"),
        Column::number("Would fail elsewhere"),
        Column::text("Last failure in run"),
        Column::text("Last seen (UTC)"),
        Column::text("Always fails"),
    ];
    Table::new(params, "machines", columns, machines.iter().map(row))
}
