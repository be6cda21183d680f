//! The top of a report: what broke, whose fault it is, and why CI was slow.

use super::budget::{Draft, Priority};
use super::inert::{code, link};
use super::links::Links;
use super::problems::ProblemList;
use super::words;
use super::{gaps, speed, story};
use crate::model::Standing;
use crate::report::{CommitSummary, Report};

/// This includes blank lines, and the lines that the draft already has.
const LINES_ABOVE_THE_FOLD: usize = 20;
/// The heading, four blank lines, and a comment's footer where nothing folds.
const LINES_AROUND: usize = 6;
const MAX_NOTES: usize = 6;
const WORKFLOWS_NAMED: usize = 15;

/// Not every reader's client can collapse a section.
#[derive(Clone, Copy, PartialEq)]
pub enum Details {
    Folded,
    LeftOut,
}

pub fn write(draft: &mut Draft, summary: &CommitSummary, details: Details, links: Links) {
    let mut notes: Vec<String> = story::caveats(summary, code)
        .iter()
        .map(|caveat| format!("⚠️ {caveat}"))
        .collect();
    if let Some(line) = gaps::markdown_line(summary) {
        notes.insert(0, line);
    }
    notes.extend(other_workflows(summary, links));
    notes.extend(speed::lines(&summary.reports));
    notes.extend(story::retried(summary, code).map(|sentence| format!("🔁 {sentence}")));
    notes.truncate(MAX_NOTES - 1);
    notes.extend(closing(summary, links));

    let lines = LINES_ABOVE_THE_FOLD.saturating_sub(draft.lines() + LINES_AROUND + notes.len());
    draft.fixed(format!(
        "### {} {}\n\n",
        words::mark(summary.standing),
        story::headline(summary)
    ));
    let problems = ProblemList::of(summary, links);
    let shown = problems.write_first(draft, lines);
    draft.fixed(if summary.problems.is_empty() {
        ""
    } else {
        "\n"
    });
    let has_notes = !notes.is_empty();
    for note in notes {
        draft.optional(Priority::Job, note + "  \n");
    }
    draft.fixed(if has_notes { "\n" } else { "" });
    if details == Details::Folded {
        problems.write_folds(draft, shown);
    }
}

/// Lists the workflows that have no problem: one line for those that passed or were skipped, and
/// one for the rest.
fn other_workflows(summary: &CommitSummary, links: Links) -> Vec<String> {
    if summary.reports.len() == 1 {
        return Vec::new();
    }
    let name = |report: &&Report| links.workflow(&report.run);
    let kind = |title: &str, is_of_it: fn(&Report) -> bool| {
        let reports = summary
            .reports
            .iter()
            .filter(|report| report.problems.is_empty() && is_of_it(report));
        let names = words::some_of(reports.map(name), WORKFLOWS_NAMED);
        (!names.is_empty()).then(|| format!("{title}: {names}"))
    };
    let undecided = [
        kind("🟥 Failed", |report| report.totals.is_red()),
        kind("⏳ Awaits a maintainer's approval", |report| {
            report.standing() == Standing::Running && report.run.awaits_approval
        }),
        kind("⏳ Still running", |report| {
            report.standing() == Standing::Running && !report.run.awaits_approval
        }),
        kind("⬜ Cancelled, or no result", |report| {
            report.standing() == Standing::NoResult && !report.was_skipped()
        }),
    ];
    let fine = [
        kind("🟩 Passed", |report| {
            report.standing() == Standing::Passed
        }),
        kind("Skipped", Report::was_skipped),
    ];
    let line = |kinds: &[Option<String>]| {
        kinds
            .iter()
            .flatten()
            .cloned()
            .collect::<Vec<_>>()
            .join(" · ")
    };
    [line(&undecided), line(&fine)]
        .into_iter()
        .filter(|line| !line.is_empty())
        .collect()
}

/// The last line: the wall time, if the heading had no room for it, and a link to the full report.
fn closing(summary: &CommitSummary, links: Links) -> Option<String> {
    let mut parts = Vec::new();
    if summary.finished && !summary.problems.is_empty() {
        parts.push(story::progress(summary));
    }
    parts.extend(links.page.map(|page| link("Full report", Some(page))));
    (!parts.is_empty()).then(|| parts.join(" · "))
}
