//! A run: the verdict first, then the matrix from every side.

use super::{
    Page,
    job::Links,
    job_list::JobList,
    params::{Axes, Form, Params},
    pivot::Pivot,
    plain,
    table::{Cell, Table},
    timeline::Timeline,
};
use crate::{
    model::{PROJECT, RUNNER, text::fingerprint},
    render::{web_url, words},
    report::{Condition, Matrix, Report, Section, Totals, costs},
    service::{compute, encoded},
    web::{State, auth::ReadableRun, error::Result},
};
use askama::Template;
use axum::response::Response;

const MOST_SECTIONS: usize = 40;
const MOST_ERRORS: usize = 12;

#[derive(Template)]
#[template(path = "run.html")]
struct RunPage<'a> {
    report: &'a Report,
    title: &'a str,
    path: &'a str,
    verdict: Cell,
    blame: Option<String>,
    source: Option<String>,
    /// Against the base branch's run before it.
    compare: Option<String>,
    figures: Vec<(&'static str, String)>,
    errors: Vec<(&'a crate::report::ErrorGroup, Option<Cell>, String)>,
    tables: &'a Tables,
    pivot: Option<&'a Pivot>,
    timeline: Option<Timeline>,
    jobs: &'a JobList,
    target_form: Form,
}

struct Tables {
    culprits: Table,
    failures: Table,
    excused: Table,
    slowdowns: Table,
    holdups: Table,
    targets: Table,
    sections: Vec<(Cell, Table)>,
    runners: Table,
    changes: Table,
    attempts: Table,
}

pub async fn run(app: State, page: Page, ReadableRun(repo, key): ReadableRun) -> Result<Response> {
    let config = app.service.config(repo.id).await?;
    let (matrix, report) = app.service.report(&repo, key, &config).await?;
    let base = app.service.run_before(&repo, key, &matrix.run).await?;
    compute(|| {
        let (params, links, run) = (&page.params, Links::of(&matrix), &report.run);
        let axes = Axes::of(matrix.latest().map(|job| &job.tags));
        // Each project has its own targets, so another tag shows more.
        let varied = axes
            .0
            .iter()
            .filter(|(tag, values)| *tag != PROJECT && values.len() <= 12)
            .max_by_key(|(_, values)| values.len());
        let target_tag = axes.known(params.get("targets")).or(varied.map(|(tag, _)| tag.as_str())).unwrap_or_default();
        let tables = Tables::of(params, &matrix, &report, &links, target_tag);
        let (pivot, jobs) = (Pivot::of(params, &matrix, &report, &axes), JobList::of(params, &matrix, &axes, &links));
        let errors = report.errors.iter().take(MOST_ERRORS);
        let title = run.title.clone().unwrap_or_else(|| format!("Run {}", run.id));
        let body = RunPage {
            report: &report,
            title: &title,
            path: &links.run,
            verdict: Cell::standing(report.standing(), words::headline(&report)),
            blame: words::blame(&report.failures),
            source: run.url.as_deref().and_then(web_url),
            compare: base
                .map(|base| format!("/r/{}/compare?base={}&head={}", repo.name, encoded(&base), encoded(&run.id))),
            figures: figures(&report),
            errors: errors
                .map(|error| (error, error.when.as_ref().map(condition), links.job(error.indexes[0])))
                .collect(),
            tables: &tables,
            pivot: pivot.as_ref(),
            timeline: Timeline::of(&matrix, &report),
            jobs: &jobs,
            target_form: Form::new(params, "slow-targets").choice(
                "Targets by",
                "targets",
                target_tag,
                axes.names().map(|name| (name, name)),
            ),
        };
        let Tables { culprits, failures, excused, slowdowns, holdups, targets, sections, runners, changes, attempts } =
            &tables;
        let mut all =
            vec![culprits, failures, excused, slowdowns, holdups, targets, runners, changes, attempts, &jobs.table];
        all.extend(sections.iter().map(|(_, table)| table).chain(pivot.as_ref().map(|pivot| &pivot.grid)));
        page.show(&title, Some(&repo), body, &all)
    })
}

/// Leads to the jobs that it selects.
fn condition(when: &Condition) -> Cell {
    Cell::new(words::condition(when, plain)).to(Params::selecting(when).link("job-list")).class("prose")
}

fn figures(report: &Report) -> Vec<(&'static str, String)> {
    let totals = &report.totals;
    let figures = [
        ("Passed", totals.pass_percent().map(|percent| format!("{percent}%"))),
        ("Wall time", report.wall_s.map(words::duration)),
        ("Runner time", totals.total_s.map(words::duration)),
        ("Longest job", totals.max_s.map(words::duration)),
        ("Cache hits", totals.hit_percent().map(|percent| format!("{percent}%"))),
    ];
    figures.into_iter().filter_map(|(label, figure)| Some((label, figure?))).collect()
}

impl Tables {
    fn of(params: &Params, matrix: &Matrix, report: &Report, links: &Links, target_tag: &str) -> Self {
        let culprits = report.culprits.iter().map(|culprit| {
            let others: Vec<String> = culprit.alternatives.iter().map(|when| words::condition(when, plain)).collect();
            let failures = report.failures.iter().filter(|failure| culprit.jobs.binary_search(&failure.index).is_ok());
            let failed =
                Cell::new(format!("{} of {}", culprit.failed, culprit.failed + culprit.passed)).class("number");
            vec![
                condition(&culprit.when),
                failed,
                Cell::maybe(words::verdicts(failures)),
                Cell::new(others.join("; ")).class("prose quiet"),
            ]
        });
        let failures = |id: &str, title: &str, excused: bool| {
            let rows = report.failures.iter().filter(|failure| failure.verdict.excuses() == excused).map(|failure| {
                let job = Cell::new(&failure.job).to(links.job(failure.index)).class("name");
                let log = Cell::maybe(failure.url.as_deref().and_then(web_url).map(|_| "log"))
                    .linking_out(failure.url.as_deref());
                vec![job, Cell::new(failure.verdict.word()), Cell::new(&failure.reason).class("prose quiet"), log]
            });
            Table::new(params, id, title, &["Job", "Verdict", "Why", "Log"], rows).showing(6)
        };
        let slowdowns = report.slowdowns.iter().chain(&report.speedups).map(|slowdown| {
            let finding = Cell { text: words::slowdown(slowdown, plain), ..condition(&slowdown.when) };
            vec![finding, Cell::change(Some(slowdown.lost_s))]
        });
        let holdups = report.holdups.iter().map(|holdup| {
            let longest = holdup.steps.iter().take(2).chain(holdup.targets.first());
            let longest: Vec<String> =
                longest.map(|part| format!("{} {}", part.name, words::duration(part.duration_s))).collect();
            let name = holdup
                .needed_by
                .as_ref()
                .map_or(holdup.job.clone(), |later| format!("{} (needed by {later})", holdup.job));
            let work = holdup.duration_s - holdup.setup_s.unwrap_or_default();
            let times = [holdup.queue_s, holdup.setup_s, Some(work.max(0.0))].map(Cell::duration);
            [
                &[Cell::new(name).to(links.job(holdup.index)).class("name")],
                &times[..],
                &[Cell::new(longest.join(", ")).class("prose quiet")],
            ]
            .concat()
        });
        let by_tag = costs::targets_by_tag(matrix, target_tag, 200);
        let target_rows = by_tag.rows.iter().map(|(name, means)| {
            [Cell::new(name).class("name")]
                .into_iter()
                .chain(means.iter().take(30).copied().map(Cell::duration))
                .collect()
        });
        let mut targets =
            Table::new(params, "targets", "Mean time of the slowest targets", &["Target"], target_rows).showing(10);
        targets.columns.extend(by_tag.values.iter().take(30).map(|value| Cell::new(value).class("number")));
        let runners = report.runners.iter().map(|runner| {
            let name = Cell::new(&runner.name).to(Params::default().with_tag(RUNNER, &runner.name).link("job-list"));
            vec![name, Cell::count(runner.totals.jobs), Cell::duration(runner.totals.total_s)]
        });
        let yes = |holds: bool| Cell::new(if holds { "yes" } else { "" });
        let changes = report
            .changes
            .iter()
            .map(|change| vec![Cell::new(&change.name), yes(change.modified), yes(change.affected)]);
        let retried = matrix.jobs.iter().enumerate().filter(|(_, counted)| !counted.earlier.is_empty());
        let attempts = retried.flat_map(|(index, counted)| {
            counted.earlier.iter().chain([&counted.job]).map(move |job| {
                vec![
                    Cell::new(&job.name).to(links.job(index)).class("name"),
                    Cell::count(job.attempt()),
                    Cell::result(job),
                    Cell::duration(job.duration()),
                ]
            })
        });
        Self {
            culprits: Table::new(
                params,
                "culprits",
                "What the failures have in common",
                &["Condition", "Failed>", "Verdict", "The same jobs as"],
                culprits,
            ),
            failures: failures("failures", "Failed jobs", false),
            excused: failures("excused", "Not from this change", true),
            slowdowns: Table::new(
                params,
                "slowdowns",
                "Against the base branch, at equal cache warmth",
                &["Finding", "Runner time>"],
                slowdowns,
            )
            .with_bars(1),
            holdups: Table::new(
                params,
                "holdups",
                "The run waited for",
                &["Job", "Queued>", "Set-up>", "Work>", "Longest parts"],
                holdups,
            )
            .with_bars(3),
            targets,
            sections: report.projects.iter().take(MOST_SECTIONS).map(|section| breakdown(params, section)).collect(),
            runners: Table::new(params, "runners", "Runners", &["Label", "Jobs>", "Runner time>"], runners)
                .with_bars(2),
            changes: Table::new(params, "changes", "Changed projects", &["Project", "Modified", "Affected"], changes),
            attempts: Table::new(
                params,
                "attempts",
                "Jobs that were retried",
                &["Job", "Attempt>", "Result", "Duration>"],
                attempts,
            ),
        }
    }
}

fn breakdown(params: &Params, section: &Section) -> (Cell, Table) {
    let within = Params::default().with_tag(PROJECT, if section.is_project { &section.name } else { "" });
    let row = |tag: &str, value: &str, totals: &Totals| {
        let result = Cell::standing(totals.standing(), format!("{} of {}", totals.passed, totals.decided()));
        let value = Cell::new(value).to(within.with_tag(tag, value).link("job-list"));
        let times = [totals.avg_s, totals.max_s, totals.total_s].map(Cell::duration);
        let rates = [
            Cell::percent_bar(totals.pass_percent(), "number rate"),
            Cell::percent_bar(totals.hit_percent(), "number"),
        ];
        [&[Cell::new(tag).class("quiet"), value, result], &rates[..1], &times[..], &rates[1..]].concat()
    };
    let rows =
        section.tags.iter().flat_map(|tag| tag.values.iter().map(|value| row(&tag.name, &value.name, &value.totals)));
    let columns = ["Tag", "Value", "Passed", "Pass rate>", "Average>", "Longest>", "Total>", "Cache hits>"];
    // By name, so that a section stays open when a live update changes their order.
    let id = format!("project-{:x}", fingerprint([&*section.name]) as u32);
    let table = Table::new(params, &id, &format!("{} by tag", section.name), &columns, rows);
    let heading =
        Cell::standing(section.totals.standing(), format!("{}: {}", section.name, words::tally(&section.totals)));
    (heading, table.with_bars(4).showing(60).or_say("These jobs have no other tags."))
}
