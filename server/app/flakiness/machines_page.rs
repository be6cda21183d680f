//! The page that compares each machine with the same configurations on other machines.

use crate::State;
use crate::access::extractors::UpToDate;
use crate::history::cache::{Cached, Recency};
use crate::history::recent::Coverage;
use crate::http::Result;
use crate::pages::{Cell, Column, Frame, Page, Params, Table};
use askama::Template;
use axum::response::Response;
use matrixlens_core::model::{RepoName, Standing};
use matrixlens_core::render::words;
use matrixlens_core::report::flakiness::machines::Machine;

#[derive(Template)]
#[template(path = "flakiness/machines.html")]
struct MachinesPage<'a> {
    frame: Frame<'a>,
    is_behind: bool,
    one_off_tags: &'a [String],
    coverage: Coverage,
    table: &'a Table,
}

pub async fn machines(app: State, page: Page, UpToDate(repo): UpToDate) -> Result<Response> {
    let Cached { value, is_behind } = app
        .service
        .machines(&repo, Recency::WithoutLongWait)
        .await?;
    let table = table(&page.params, &repo.name, &value.machines);
    let body = MachinesPage {
        frame: page.frame(Some(&repo)),
        is_behind,
        one_off_tags: &repo.one_off_tags,
        coverage: value.coverage,
        table: &table,
    };
    page.show(body, [&table])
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
