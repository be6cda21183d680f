//! The tables of a run's page.

use crate::pages::{Cell, Column, JobLinks, Params, Table, Tone};
use matrixlens_core::model::text::{fingerprint, natural_order};
use matrixlens_core::model::{NO_VALUE, PROJECT, RUNNER};
use matrixlens_core::render::words::{self, unquoted};
use matrixlens_core::render::{reasons, web_url};
use matrixlens_core::report::usage::costs;
use matrixlens_core::report::{Change, Culprit, FailedJob, Group, Holdup, Matrix, Report, Section};

const MAX_SECTIONS: usize = 40;
const MAX_TARGETS: usize = 200;
const MAX_TARGET_COLUMNS: usize = 30;

pub struct RunTables {
    pub culprits: Table,
    pub failures: Table,
    pub excused: Table,
    pub slowdowns: Table,
    pub holdups: Table,
    pub targets: Table,
    pub sections: Vec<ProjectTable>,
    pub runners: Table,
    pub changes: Table,
    pub attempts: Table,
}

pub struct ProjectTable {
    pub name: String,
    pub heading: Cell,
    pub table: Table,
}

impl RunTables {
    pub fn of(
        params: &Params,
        matrix: &Matrix,
        report: &Report,
        links: &JobLinks,
        target_tag: &str,
    ) -> Self {
        let (excused, open): (Vec<_>, Vec<_>) = report
            .failures
            .iter()
            .partition(|failed| failed.verdict.excuses());
        // By name, so that a live update moves no section.
        let mut projects: Vec<&Section> = report.projects.iter().take(MAX_SECTIONS).collect();
        projects.sort_by(|a, b| natural_order(&a.name, &b.name));
        Self {
            culprits: culprits(params, report),
            failures: failed_jobs(params, "failures", matrix, report, &open, links),
            excused: failed_jobs(params, "excused", matrix, report, &excused, links),
            slowdowns: slowdowns(params, report),
            holdups: holdups(params, &report.holdups, links),
            targets: targets(params, matrix, target_tag),
            sections: projects
                .into_iter()
                .map(|section| breakdown(params, section))
                .collect(),
            runners: runners(params, &report.runners),
            changes: changes(params, &report.changes),
            attempts: attempts(params, matrix, links),
        }
    }

    pub fn all(&self) -> impl Iterator<Item = &Table> {
        let fixed = [
            &self.culprits,
            &self.failures,
            &self.excused,
            &self.slowdowns,
            &self.holdups,
            &self.targets,
            &self.runners,
            &self.changes,
            &self.attempts,
        ];
        fixed
            .into_iter()
            .chain(self.sections.iter().map(|section| &section.table))
    }
}

fn culprits(params: &Params, report: &Report) -> Table {
    let rows = report.culprits.iter().map(|culprit| {
        let Culprit {
            when,
            ranges,
            failed,
            passed,
            ..
        } = culprit;
        let others: Vec<String> = culprit
            .alternatives
            .iter()
            .map(|when| words::condition(when, ranges, unquoted))
            .collect();
        let its_jobs = report
            .failures
            .iter()
            .filter(|job| culprit.indexes.binary_search(&job.index).is_ok());
        vec![
            Cell::condition(when, ranges),
            Cell::new(format!("{failed} of {}", failed + passed)).class("number"),
            Cell::maybe(reasons::verdicts(its_jobs)),
            Cell::new(others.join("; ")).class("prose quiet"),
        ]
    });
    let columns = [
        Column::text("Condition"),
        Column::number("Failed"),
        Column::text("Verdict"),
        Column::text("The same jobs as"),
    ];
    Table::new(params, "culprits", columns, rows)
}

fn failed_jobs(
    params: &Params,
    id: &str,
    matrix: &Matrix,
    report: &Report,
    jobs: &[&FailedJob],
    links: &JobLinks,
) -> Table {
    let rows = jobs.iter().map(|failed| {
        let log = failed.url.as_deref().and_then(web_url);
        vec![
            links.cell(failed.index, &failed.job),
            Cell::new(reasons::verdict(failed.verdict)),
            Cell::new(reasons::reason(
                &failed.evidence,
                report.is_of_a_base_branch,
            ))
            .class("prose quiet"),
            log.map(|url| Cell::new("log").to(url)).unwrap_or_default(),
            Cell::failure_of(&report.run.repo, &matrix.jobs[failed.index].job),
        ]
    });
    let columns = ["Job", "Verdict", "Why", "Log"]
        .map(Column::text)
        .into_iter()
        .chain([Column::below(0, "Error")]);
    Table::new(params, id, columns, rows).showing(6)
}

fn slowdowns(params: &Params, report: &Report) -> Table {
    let rows = report
        .slowdowns
        .iter()
        .chain(&report.speedups)
        .map(|change| {
            let selection = Cell::condition(&change.when, &change.ranges);
            vec![
                Cell {
                    text: words::slowdown(change, unquoted),
                    ..selection
                },
                Cell::change(Some(change.lost_s)),
            ]
        });
    Table::new(
        params,
        "slowdowns",
        [Column::text("Finding"), Column::bars("Runner time")],
        rows,
    )
}

fn holdups(params: &Params, holdups: &[Holdup], links: &JobLinks) -> Table {
    let rows = holdups.iter().map(|holdup| {
        let longest = holdup.steps.iter().take(2).chain(holdup.targets.first());
        let longest: Vec<String> = longest
            .map(|part| format!("{} {}", part.name, words::duration(part.duration_s)))
            .collect();
        let name = match &holdup.needed_by {
            Some(later) => format!("{} (needed by {later})", holdup.job),
            None => holdup.job.clone(),
        };
        let work_s = holdup.duration_s - holdup.setup_s.unwrap_or_default();
        vec![
            links.cell(holdup.index, &name),
            Cell::duration(holdup.queue_s),
            Cell::duration(holdup.setup_s),
            Cell::duration(Some(work_s.max(0.0))),
            Cell::new(longest.join(", ")).class("prose quiet"),
        ]
    });
    let columns = [
        Column::text("Job"),
        Column::number("Queued"),
        Column::number("Set-up"),
        Column::bars("Work"),
        Column::text("Longest parts"),
    ];
    Table::new(params, "holdups", columns, rows)
}

fn targets(params: &Params, matrix: &Matrix, tag: &str) -> Table {
    let by_tag = costs::targets_by_tag(matrix, tag, MAX_TARGETS);
    let rows = by_tag.rows.iter().map(|row| {
        let means = row
            .mean_s
            .iter()
            .take(MAX_TARGET_COLUMNS)
            .copied()
            .map(Cell::duration);
        [Cell::new(&row.target).class("name")]
            .into_iter()
            .chain(means)
            .collect()
    });
    let values = by_tag
        .values
        .iter()
        .take(MAX_TARGET_COLUMNS)
        .map(|value| Column::number(value));
    Table::new(
        params,
        "targets",
        [Column::text("Target")].into_iter().chain(values),
        rows,
    )
    .showing(10)
}

fn runners(params: &Params, runners: &[Group]) -> Table {
    let rows = runners.iter().map(|Group { name, totals }| {
        let its_jobs = Params::default().with_tag(RUNNER, name).link("job-list");
        vec![
            Cell::new(name).to(its_jobs),
            Cell::count(totals.jobs),
            Cell::duration(totals.total_s),
        ]
    });
    let columns = [
        Column::text("Label"),
        Column::number("Jobs"),
        Column::bars("Runner time"),
    ];
    Table::new(params, "runners", columns, rows)
}

fn changes(params: &Params, changes: &[Change]) -> Table {
    let yes = |holds: bool| Cell::new(if holds { "yes" } else { "" });
    let rows = changes.iter().map(|change| {
        vec![
            Cell::new(&change.name),
            yes(change.modified),
            yes(change.affected),
        ]
    });
    let columns = ["Project", "Modified", "Affected"].map(Column::text);
    Table::new(params, "changes", columns, rows)
}

fn attempts(params: &Params, matrix: &Matrix, links: &JobLinks) -> Table {
    let retried = matrix
        .jobs
        .iter()
        .enumerate()
        .filter(|(_, counted)| !counted.earlier.is_empty());
    let rows = retried.flat_map(|(index, counted)| {
        counted.attempts().map(move |job| {
            vec![
                links.cell(index, &job.name),
                Cell::count(job.attempt()),
                Cell::result(job),
                Cell::duration(job.duration()),
                Cell::failure_of(&matrix.run.repo, job),
            ]
        })
    });
    let columns = [
        Column::text("Job"),
        Column::number("Attempt"),
        Column::text("Result"),
        Column::number("Duration"),
        Column::below(0, "Error"),
    ];
    Table::new(params, "attempts", columns, rows)
}

fn breakdown(params: &Params, section: &Section) -> ProjectTable {
    let within = Params::default().with_tag(
        PROJECT,
        if section.is_project {
            &section.name
        } else {
            NO_VALUE
        },
    );
    let row = |tag: &str, Group { name, totals }: &Group| {
        vec![
            Cell::new(tag).class("quiet"),
            Cell::new(name).to(within.with_tag(tag, name).link("job-list")),
            Cell::toned(
                Tone::of_jobs(totals.standing_of_all(), totals),
                format!("{} of {}", totals.passed, totals.decided()),
            ),
            Cell::percent_bar(totals.pass_percent(), "number rate"),
            Cell::duration(totals.avg_s),
            Cell::duration(totals.max_s),
            Cell::duration(totals.total_s),
            Cell::percent_bar(totals.hit_percent(), "number"),
        ]
    };
    let mut tags: Vec<_> = section.tags.iter().collect();
    tags.sort_by_key(|tag| &tag.name);
    let rows = tags.into_iter().flat_map(|tag| {
        let mut values: Vec<&Group> = tag.values.iter().collect();
        values.sort_by(|a, b| natural_order(&a.name, &b.name));
        values.into_iter().map(|value| row(&tag.name, value))
    });
    let columns = [
        Column::text("Tag"),
        Column::text("Value"),
        Column::text("Passed"),
        Column::number("Pass rate"),
        Column::bars("Average"),
        Column::number("Longest"),
        Column::number("Total"),
        Column::number("Cache hits"),
    ];
    // The id comes from the name, so that a section stays open when a live update adds another.
    let id = format!("project-{:x}", fingerprint([section.name.as_str()]) as u32);
    let heading = format!("{}: {}", section.name, words::tally(&section.totals));
    ProjectTable {
        name: section.name.clone(),
        heading: Cell::toned(
            Tone::of_jobs(section.totals.standing_of_all(), &section.totals),
            heading,
        ),
        table: Table::new(params, &id, columns, rows).showing(60),
    }
}
