//! The tables that appear on more than one page.

use super::{Cell, Column, JobLinks, Params, Table};
use crate::repos::Repo;
use crate::runs::Listed;
use matrixlens_core::render::words;
use matrixlens_core::report::compare::Delta;
use matrixlens_core::report::regressions::Regression;
use matrixlens_core::report::usage::trends::WORKFLOW;
use matrixlens_core::report::{Cause, Matrix};
use matrixlens_core::wire::{pull_path, run_path};

pub fn runs(params: &Params, runs: &[Listed]) -> Table {
    let of_jobs = params.only_tags().with_tag(WORKFLOW, "");
    let anchor = if of_jobs.0.is_empty() {
        ""
    } else {
        "#job-list"
    };
    let row = |Listed {
                   run,
                   totals,
                   wall_s,
                   ..
               }: &Listed| {
        let subject = match run.pr {
            Some(pr) => Cell::new(format!("#{pr}")).to(pull_path(&run.repo, pr)),
            None => Cell::maybe(run.branch.as_ref()),
        };
        vec![
            Cell::new(run.title.as_deref().unwrap_or(&run.id))
                .to(of_jobs.after(&run_path(&run.repo, &run.id)) + anchor)
                .class("name"),
            Cell::tally(run, totals),
            Cell::maybe(run.workflow_label()).class("brief-prose"),
            subject,
            Cell::commit(run.sha.as_deref()),
            Cell::duration(*wall_s),
            Cell::percent(totals.hit_percent()),
            Cell::time(run.created_at),
            Cell::maybe(run.commit_author.as_ref().or(run.author.as_ref())).class("quiet"),
        ]
    };
    let columns = [
        Column::text("Run"),
        Column::text("Result"),
        Column::text("Workflow"),
        Column::text("For"),
        Column::text("Commit"),
        Column::bars("Wall time"),
        Column::number("Cache hits"),
        Column::text("Started (UTC)"),
        Column::below(0, "Author"),
    ];
    Table::new(params, "runs", columns, runs.iter().map(row))
}

pub fn jobs(params: &Params, id: &str, matrix: &Matrix, indexes: &[usize]) -> Table {
    let links = JobLinks::of(matrix);
    let row = |&index: &usize| {
        let job = &matrix.jobs[index].job;
        vec![
            links.cell(index, &job.name),
            Cell::result(job),
            Cell::duration(job.duration()),
            Cell::failure_of(&matrix.run.repo, job),
        ]
    };
    let columns = [
        Column::text("Job"),
        Column::text("Result"),
        Column::number("Duration"),
        Column::below(0, "Error"),
    ];
    Table::new(params, id, columns, indexes.iter().map(row)).showing(8)
}

fn recorded(seconds: Option<f64>) -> Cell {
    match seconds {
        Some(_) => Cell::duration(seconds),
        None => Cell::new("not recorded").class("number quiet"),
    }
}

pub fn change(delta: &Delta) -> Cell {
    let cell =
        Cell::change(Some(delta.change_s).filter(|seconds| *seconds != 0.0 || !delta.is_estimate));
    let qualifier = match delta.before_s.zip(delta.after_s) {
        _ if !delta.is_estimate || cell.text.is_empty() => "",
        Some(_) => "about ",
        None => "at least ",
    };
    Cell {
        text: format!("{qualifier}{}", cell.text),
        ..cell
    }
}

/// `kind` heads the first column.
pub fn deltas(params: &Params, id: &str, kind: &str, deltas: &[Delta]) -> Table {
    let row = |delta: &Delta| {
        vec![
            Cell::new(&delta.name).class("name"),
            recorded(delta.before_s),
            recorded(delta.after_s),
            change(delta),
        ]
    };
    let columns = [
        Column::text(kind),
        Column::number("Before"),
        Column::number("After"),
        Column::bars("Change"),
    ];
    Table::new(params, id, columns, deltas.iter().map(row)).showing(10)
}

/// The commits after the last quick one, oldest first. A cold or cancelled run says nothing of its
/// commit, so the first slow run may be later than the cause.
fn commit_range(found: &Regression) -> Cell {
    match &found.suspects[..] {
        [oldest, .., newest] => {
            let [oldest, newest] = [oldest, newest].map(|one| words::short_sha(&one.sha));
            let count = words::count(found.suspects.len(), "commit");
            Cell::new(format!("{oldest} to {newest}"))
                .class("code")
                .detail(Some(format!("one of {count}")))
        }
        only => Cell::commit(found.sha.as_deref().or(Some(&found.run)))
            .detail(only.first().and_then(|one| one.title.clone())),
    }
}

pub fn regressions(params: &Params, id: &str, repo: &Repo, regressions: &[Regression]) -> Table {
    let row = |found: &Regression| {
        let run = run_path(&repo.name, &found.run) + &Params::selecting(&found.when).link("");
        vec![
            Cell::new(words::jobs(
                found.job.as_deref(),
                &found.when,
                &found.ranges,
                words::unquoted,
            ))
            .class("prose"),
            Cell::new(if found.cause == Cause::ColdCache {
                "cold cache"
            } else {
                "slower"
            }),
            Cell::figure(Some(found.ratio), words::ratio),
            Cell::count(found.jobs),
            Cell::duration(Some(found.lost_s)),
            commit_range(found).to(run),
            Cell::time(Some(found.created_at)),
            Cell::maybe(found.workflow.as_ref()).class("quiet"),
            Cell::commit(found.last_good.as_deref()),
            Cell::time(found.ended_at),
        ]
    };
    let columns = [
        Column::text("Jobs"),
        Column::text("Cause"),
        Column::number("Change"),
        Column::number("How many"),
        Column::bars("Lost in each run"),
        Column::text("Commits"),
        Column::text("When (UTC)"),
        Column::below(0, "Workflow"),
        Column::text("Last quick"),
        Column::text("Ended (UTC)"),
    ];
    Table::new(params, id, columns, regressions.iter().map(row))
}
