//! The reports of one run, or of one commit, in each style.

use super::budget::{Draft, Priority};
use super::links::Links;
use super::summary::{self, Details};
use super::{classic, inert, story, words};
use crate::model::Style;
use crate::report::{CommitSummary, Report};
use std::cmp::Reverse;
use std::collections::HashSet;

/// Under GitHub's limits for a comment and for a check run's summary.
pub const COMMENT_BYTES: usize = 65_000;
/// Under GitHub's limit for a step summary.
pub const SUMMARY_BYTES: usize = 1_000_000;
/// Small matrices get their tables as long as the whole report has at most this many lines.
const MAX_LINES: usize = 190;
/// A matrix of this many jobs always gets its tables.
const JOBS_OF_A_BIG_MATRIX: u64 = 50;
/// In the classic styles, further workflows get one line each.
const WORKFLOWS_IN_FULL: usize = 10;

/// `page` is the address of the run's page, if there is one.
pub fn markdown(report: &Report, style: Style, page: Option<&str>, bytes: usize) -> String {
    let links = Links::of_run(&report.run.repo, &report.run.id, page);
    of_commit(&CommitSummary::of(&[report]), style, links, bytes)
}

pub fn of_commit(summary: &CommitSummary, style: Style, links: Links, bytes: usize) -> String {
    let mut draft = Draft::default();
    write(&mut draft, summary, style, links);
    draft.fit(bytes, links.page)
}

pub(super) fn write(draft: &mut Draft, summary: &CommitSummary, style: Style, links: Links) {
    match style {
        Style::Full => {
            summary::write(draft, summary, Details::Folded, links);
            tables_of_matrices(draft, &summary.reports);
        }
        Style::Brief => summary::write(draft, summary, Details::LeftOut, links),
        Style::Classic | Style::Counts => only_tables(draft, summary, style, links),
    }
}

fn tables_of_matrices(draft: &mut Draft, reports: &[&Report]) {
    if let [report] = reports {
        return classic::write(draft, report, Style::Full, None);
    }
    let mut matrices: Vec<&Report> = reports
        .iter()
        .copied()
        .filter(|report| report.is_a_matrix())
        .collect();
    matrices.sort_by_key(|report| (!report.totals.is_red(), Reverse(report.totals.jobs)));
    let mut without_tables = Vec::new();
    for (position, report) in matrices.iter().enumerate() {
        let mut tables = Draft::default();
        classic::write(&mut tables, report, Style::Full, Some(label(report)));
        let lines = draft.lines() + tables.lines() + matrices.len();
        if position == 0 || report.totals.jobs >= JOBS_OF_A_BIG_MATRIX || lines <= MAX_LINES {
            draft.append(tables);
            draft.fixed("\n");
        } else {
            without_tables.push(classic::line(report, label(report)));
        }
    }
    if !without_tables.is_empty() {
        let fold = format!(
            "<details><summary>Other matrices</summary>\n\n{}\n</details>\n",
            without_tables.concat()
        );
        draft.optional(Priority::GreenTable, fold);
    }
}

fn label(report: &Report) -> &str {
    report.run.workflow_label().unwrap_or(&report.run.id)
}

fn only_tables(draft: &mut Draft, summary: &CommitSummary, style: Style, links: Links) {
    for sentence in story::plans(summary, inert::code) {
        draft.fixed(format!("{sentence}\n\n"));
    }
    if let [report] = summary.reports[..] {
        return classic::write(draft, report, style, None);
    }
    let mut reports = summary.reports.clone();
    reports.sort_by_key(|report| (report.standing(), report.run.workflow()));
    let workflows: HashSet<_> = reports
        .iter()
        .map(|report| (report.run.workflow(), &report.run.event))
        .collect();
    draft.fixed(format!(
        "## {} {}: {}, in {}\n\n",
        words::mark(summary.standing),
        story::progress(summary),
        words::failed_among(&summary.totals),
        words::count(workflows.len(), "workflow")
    ));
    for (position, report) in reports.into_iter().enumerate() {
        let name = links.workflow(&report.run);
        if position < WORKFLOWS_IN_FULL {
            draft.fixed(format!("---\n\n**Workflow** {name}\n\n"));
            classic::write(draft, report, style, None);
            draft.fixed("\n");
        } else {
            let priority = if report.totals.is_red() {
                Priority::Workflow
            } else {
                Priority::GreenWorkflow
            };
            let result = inert::one_line(&words::result(report));
            draft.optional(
                priority,
                format!("{} {name}: {result}\n\n", words::mark(report.standing())),
            );
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::render::with_reasons;
    use crate::report::examples::{grid, history, lasting, old_compilers_fail, past, report};

    #[test]
    fn jobs_without_tags_get_no_empty_table() {
        let report = report([lasting("build", 60.0)], &history([]));
        let has_a_block = |style| markdown(&report, style, None, COMMENT_BYTES).contains("```");
        assert_eq!(
            [Style::Full, Style::Classic].map(has_a_block),
            [false, true]
        );
    }

    #[test]
    fn a_report_that_is_read_back_from_its_json_prints_the_same() {
        let usual = (0..10).map(|_| past("c1", grid(|name| lasting(name, 600.0))));
        let mut jobs = old_compilers_fail();
        jobs.iter_mut()
            .for_each(|job| job.duration_s = Some(2000.0));
        let report = with_reasons(report(jobs, &history(usual)));

        let read_back: Report =
            serde_json::from_str(&serde_json::to_string(&report).unwrap()).unwrap();
        let full = markdown(&report, Style::Full, None, COMMENT_BYTES);
        assert!(
            full.contains("`cxx` up to `gcc-9`") && full.contains("**Slower**"),
            "{full}"
        );
        for style in [Style::Full, Style::Brief, Style::Classic, Style::Counts] {
            assert_eq!(
                markdown(&read_back, style, None, COMMENT_BYTES),
                markdown(&report, style, None, COMMENT_BYTES)
            );
        }
    }
}
