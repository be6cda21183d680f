//! The per-project, per-tag tables, in the format that NVIDIA's CCCL made known.

use super::budget::{Draft, Priority};
use super::inert;
use super::words::{self, duration, mark};
use crate::model::{Standing, Style, Totals};
use crate::report::{Change, Group, Report, Section, TagRows};

#[derive(Clone, Copy, PartialEq)]
enum Figures {
    Rates,
    Counts,
}

impl Figures {
    fn of(style: Style) -> Self {
        match style {
            Style::Counts => Self::Counts,
            Style::Full | Style::Brief | Style::Classic => Self::Rates,
        }
    }
}

/// Pass `workflow` where nothing else says which workflow the tables belong to.
pub fn write(draft: &mut Draft, report: &Report, style: Style, workflow: Option<&str>) {
    let figures = Figures::of(style);
    let mut title = match figures {
        Figures::Rates => words::progress(&report.run, &report.totals, report.wall_s),
        Figures::Counts if report.run.finished => "CI Results".to_owned(),
        Figures::Counts => "CI Results (still running)".to_owned(),
    };
    if let Some(workflow) = workflow {
        title = format!("{} · {title}", inert::html(workflow));
    }
    let heading = heading(report.standing(), &title, &report.totals, figures);
    draft.fixed(format!(
        "<details><summary>{}</summary>\n\n<ul>\n",
        heading.trim_end()
    ));
    report
        .projects
        .iter()
        .for_each(|section| project(draft, section, style));
    draft.fixed("</ul>\n\n");
    if !report.changes.is_empty() {
        draft.optional(Priority::Changes, changes(&report.changes));
    }
    if !report.runners.is_empty() {
        draft.optional(Priority::Runners, runners(report));
    }
    draft.fixed("</details>\n");
}

/// Only the heading of the report's tables, as an item of a list.
pub fn line(report: &Report, workflow: &str) -> String {
    let heading = heading(
        report.standing(),
        &inert::code(workflow),
        &report.totals,
        Figures::Rates,
    );
    format!("- {}\n", heading.trim_end())
}

fn heading(standing: Standing, title: &str, totals: &Totals, figures: Figures) -> String {
    let apart: String = words::counted_apart(totals)
        .iter()
        .map(|kind| format!(" | {kind}"))
        .collect();
    let Totals { failed, passed, .. } = totals;
    let mark = mark(standing);
    match figures {
        Figures::Rates => format!("{mark} {title}: {}{apart}", rates(totals)),
        Figures::Counts => {
            format!(
                "{mark} {title} [ Failed: {failed} | Passed: {passed} | Total: {}{apart} ]",
                totals.decided()
            )
        }
    }
}

fn rates(totals: &Totals) -> String {
    let mut text = format!(
        "Pass: {:>3}%/{:<3}",
        totals.pass_percent().unwrap_or_default(),
        totals.decided()
    );
    if let (Some(total), Some(average), Some(longest)) =
        (totals.total_s, totals.avg_s, totals.max_s)
    {
        let [total, average, longest] = [total, average, longest].map(duration);
        text += &format!(" | Total: {total:>7} | Avg: {average:>7} | Max: {longest:>7}");
    }
    if let Some(percent) = totals.hit_percent() {
        text += &format!(" | Hits: {percent:>3}%/{:<6}", totals.cache_calls());
    }
    text
}

fn project(draft: &mut Draft, section: &Section, style: Style) {
    let figures = Figures::of(style);
    let prefix = if figures == Figures::Counts && section.is_project {
        "Project "
    } else {
        ""
    };
    let title = format!("{prefix}{}", inert::html(&section.name));
    let standing = section.totals.standing_of_all();
    let heading = heading(standing, &title, &section.totals, figures);
    let with_rows = |keep: fn(&Totals) -> bool| {
        let rows: String = section
            .tags
            .iter()
            .filter(|tag| keep(&tag.totals))
            .map(|tag| tag_rows(tag, keep, figures))
            .collect();
        format!(
            "<li>\n<details><summary><h3>{heading}</h3></summary>\n\n{}\n</details>\n\n",
            inert::fenced(&rows)
        )
    };
    let (whole, bare, gone) = (
        with_rows(|_| true),
        format!("<li>{heading}\n\n"),
        String::new(),
    );
    // `classic` and `counts` keep their lines, even an empty table's.
    if section.tags.is_empty() && style == Style::Full {
        draft.optional(Priority::GreenProject, bare);
    } else if section.totals.failed == 0 {
        draft.shrinking(
            whole,
            [(Priority::GreenTable, bare), (Priority::GreenProject, gone)],
        );
    } else {
        let failing = with_rows(|totals| totals.failed > 0);
        draft.shrinking(
            whole,
            [
                (Priority::GreenRows, failing),
                (Priority::FailingTable, bare),
                (Priority::FailingProject, gone),
            ],
        );
    }
}

fn tag_rows(tag: &TagRows, keep: fn(&Totals) -> bool, figures: Figures) -> String {
    let suspect = tag.suspect();
    let (around_tag, on_value) = if suspect.is_some_and(|value| value.totals.passed == 0) {
        ("🚨", "🔥")
    } else {
        ("🔍", "🔍")
    };
    let name = inert::one_line(&tag.name);
    let title = match suspect {
        Some(value) => format!(
            "{around_tag} {name}: {} {around_tag}\n",
            inert::one_line(&value.name)
        ),
        None => format!("{} {name}\n", mark(tag.totals.standing())),
    };
    let row = |Group { name, totals }: &Group| {
        let mark = if suspect.is_some_and(|value| value.name == *name) {
            on_value
        } else {
            mark(totals.standing())
        };
        let label = format!("{mark} {}", inert::one_line(name));
        match figures {
            Figures::Rates => format!("  {label:<20} {}\n", rates(totals)),
            Figures::Counts => {
                let label = format!(
                    "{label} ({}% Fail)",
                    totals.fail_percent().unwrap_or_default()
                );
                let (failed, passed, total) = (totals.failed, totals.passed, totals.decided());
                format!(
                    "  {label:<30} Failed: {failed:^3} -- Passed: {passed:^3} -- Total: \
                     {total:^3}\n"
                )
            }
        }
    };
    tag.values
        .iter()
        .filter(|value| keep(&value.totals))
        .fold(title, |text, value| text + &row(value))
}

fn changes(changes: &[Change]) -> String {
    let table = |title: &str, is_marked: fn(&Change) -> bool| {
        let row = |change| {
            format!(
                "| {} | {}\n",
                if is_marked(change) { "+/-" } else { "   " },
                inert::cell(&change.name)
            )
        };
        format!(
            "### {title}\n\n|     | Project\n|-----|---------\n{}",
            changes.iter().map(row).collect::<String>()
        )
    };
    format!(
        "<details><summary><h3>👃 Inspect Changes</h3></summary>\n\n{}\n{}\n</details>\n\n",
        table("Modifications in project?", |change| change.modified),
        table("Modifications in project or dependencies?", |change| change
            .affected),
    )
}

fn runners(report: &Report) -> String {
    let row = |runner: &Group| {
        format!(
            "| {:>4} | {}\n",
            runner.totals.jobs,
            inert::code_cell(&runner.name)
        )
    };
    format!(
        "<details><summary><h2>🏃 Runner counts (total jobs: {})</h2></summary>\n\n\
         |  #   | Runner\n|------|------\n{}\n</details>\n\n",
        report.totals.jobs,
        report.runners.iter().map(row).collect::<String>(),
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::report::examples::{failed, grid, history, passed, report};

    #[test]
    fn the_one_value_that_holds_all_the_failures_is_flagged() {
        let jobs = grid(|name| {
            if name.starts_with("clang") {
                failed(name, "")
            } else {
                passed(name)
            }
        });
        let report = report(jobs, &history([]));
        let rows = tag_rows(&report.projects[0].tags[0], |_| true, Figures::Counts);
        assert!(
            rows.starts_with("🚨 cxx: clang 🚨\n  🔥 clang (100% Fail)"),
            "{rows}"
        );
    }
}
