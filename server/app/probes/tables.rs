//! Probes as pages show them.

use super::StoredProbe;
use crate::incidents::tables::commit_cells;
use crate::pages::{Cell, Column, Params, Table, Tone};
use matrixlens_core::model::RepoName;
use matrixlens_core::render::{probes as phrases, words};
use matrixlens_core::report::incidents::Incident;
use matrixlens_core::report::probes::{Probe, ProbeResult, SearchedCommit};
use matrixlens_core::wire::{incident_path, pull_path, run_path};

/// In a longer search, the commits between two probed ones share a row.
pub const COMMITS_LISTED: usize = 25;

/// Newest first.
pub fn commits(params: &Params, repo: &RepoName, incident: &Incident) -> Table {
    let all: &[SearchedCommit] = incident
        .bisection
        .as_ref()
        .map_or(&[], |search| &search.commits);
    let probes_of = |one: &SearchedCommit| -> Vec<&Probe> {
        incident
            .probes_of_its_search()
            .filter(|probe| probe.sha == one.commit.sha)
            .collect()
    };
    let stands_alone = |one: &SearchedCommit| {
        let is_an_end = [all.first(), all.last()]
            .into_iter()
            .flatten()
            .any(|end| std::ptr::eq(end, one));
        all.len() <= COMMITS_LISTED || is_an_end || !probes_of(one).is_empty()
    };
    let row = |commits: &[SearchedCommit]| {
        let mut cells = vec![Cell::default(); 5];
        let mut results = Cell::default();
        if let [one] = commits {
            cells = commit_cells(repo, &one.commit);
            results = result_cell(repo, &probes_of(one));
        } else {
            cells[1] = Cell::new(words::count(commits.len(), "commit")).class("quiet");
        }
        let probability: f64 = commits.iter().map(|one| one.probability).sum();
        let chance = Cell::percent_bar(Some((100.0 * probability).floor() as u64), "number");
        // The oldest commit is no suspect.
        let is_a_suspect = all
            .first()
            .is_some_and(|oldest| !std::ptr::eq(oldest, &commits[0]));
        if !is_a_suspect {
            cells[4] = Cell::new("before the suspects").class("quiet");
        }
        cells.splice(
            1..1,
            [
                results,
                if is_a_suspect {
                    chance
                } else {
                    Cell::default()
                },
            ],
        );
        cells
    };
    let rows = all
        .chunk_by(|a, b| !stands_alone(a) && !stands_alone(b))
        .rev()
        .map(row);
    let columns = [
        Column::text("Commit"),
        Column::text("Probes"),
        Column::number("Chance"),
    ];
    let more = ["Title", "Author", "Pull request", "Clues"].map(Column::text);
    Table::new(params, "commits", columns.into_iter().chain(more), rows).showing(100)
}

/// Newest first, of all the incident's searches.
pub fn probes(params: &Params, repo: &RepoName, incident: &Incident) -> Table {
    let row = |probe: &Probe| {
        vec![
            Cell::commit(Some(&probe.sha)),
            result_cell(repo, &[probe]),
            Cell::job(&probe.job),
            Cell::time(Some(probe.started_at)),
            Cell::new(probe.id.as_str()).class("code"),
        ]
    };
    let columns = ["Commit", "Result", "Job", "Started (UTC)", "Probe"].map(Column::text);
    Table::new(
        params,
        "probes",
        columns,
        incident.probes.iter().rev().map(row),
    )
    .showing(10)
}

/// The results of one commit's probes, linked to the latest run.
fn result_cell(repo: &RepoName, probes: &[&Probe]) -> Cell {
    let Some(latest) = probes.last() else {
        return Cell::default();
    };
    let has = |result| probes.iter().any(|probe| probe.result == Some(result));
    let tone = match (has(ProbeResult::Passed), has(ProbeResult::FailedAlike)) {
        _ if latest.result.is_none() => Tone::Running,
        (true, true) => Tone::Warning,
        (true, false) => Tone::Passed,
        (false, true) => Tone::Failed,
        (false, false) => Tone::Neutral,
    };
    Cell {
        href: latest.run.as_ref().map(|run| run_path(repo, run)),
        ..Cell::toned(tone, phrases::results(probes))
    }
}

/// What a probe's run has tested, linked to what asked for it.
pub fn origin(repo: &RepoName, probe: &StoredProbe) -> Cell {
    let tested = format!(
        "A probe of {} at {}",
        probe.job.name,
        words::short_sha(&probe.sha)
    );
    match (probe.incident, probe.pr) {
        (Some(id), _) => {
            Cell::new(format!("{tested}, for incident {id}")).to(incident_path(repo, id))
        }
        (None, Some(pr)) => {
            Cell::new(format!("{tested}, for pull request #{pr}")).to(pull_path(repo, pr))
        }
        (None, None) => Cell::new(tested),
    }
}
