//! A report for a terminal.

mod screen;
mod tables;

use crate::output;
use anstyle::{AnsiColor, Style};
use anyhow::Result;
use matrixlens_core::model::text::without_controls;
use matrixlens_core::render::briefing::{BriefProblem, Briefing, LogText};
use matrixlens_core::render::words::{self, count};
use matrixlens_core::report::{Clearance, Reproduction, Verdict};
use screen::{Screen, command_lines, cut};
use std::io::IsTerminal;

const PLAIN: Style = Style::new();
const BOLD: Style = Style::new().bold();
const DIM: Style = Style::new().dimmed();
const RED: Style = AnsiColor::Red.on_default();
// Yellow and cyan cannot be read on a light background.
const GREEN: Style = AnsiColor::Green.on_default();
const MAGENTA: Style = AnsiColor::Magenta.on_default();

const INDENT: &str = "    ";
const LINES_AFTER_THE_ERROR: usize = 6;
const LINES_BEFORE_THE_ERROR: usize = 2;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Format {
    Text,
    Md,
    Json,
}

impl Format {
    pub fn for_stdout() -> Self {
        if std::io::stdout().is_terminal() {
            Self::Text
        } else {
            Self::Md
        }
    }
}

pub fn print(briefing: &Briefing) -> Result<()> {
    let mut screen = Screen::of_stdout();
    let (sign, colour) = match briefing.clearance {
        Clearance::Blocked => ("✗ ", RED),
        Clearance::Incomplete => ("! ", MAGENTA),
        Clearance::Pending => ("… ", MAGENTA),
        Clearance::Clear if briefing.leave_alone.is_empty() => ("✓ ", GREEN),
        Clearance::Clear => ("! ", MAGENTA),
    };
    let headline = screen.paint(BOLD, &briefing.headline);
    screen.paragraph(&screen.paint(colour.bold(), sign), &headline);
    if let Some(merging) = &briefing.merging {
        screen.paragraph("  ", &screen.paint(PLAIN, merging));
    }
    for (problem, number) in briefing.to_fix.iter().chain(&briefing.leave_alone).zip(1..) {
        screen.line("");
        write_problem(&mut screen, problem, number);
    }
    write_notes(&mut screen, briefing);
    for run in briefing.runs.iter().filter(|run| !run.projects.is_empty()) {
        if briefing.runs.len() > 1 {
            screen.line("");
            let title = format!(
                "{}: {}",
                run.workflow.as_deref().unwrap_or(&run.run),
                run.result
            );
            screen.paragraph("", &screen.paint(BOLD, &title));
        }
        for section in &run.projects {
            tables::write(&mut screen, section);
        }
    }
    // The whole address, since not every terminal makes links.
    if let Some(url) = &briefing.url {
        screen.line("");
        screen.line(&screen.link(url, url));
    }
    output::print_styled(&screen.into_text())
}

fn write_notes(screen: &mut Screen, briefing: &Briefing) {
    let more = count(briefing.more_problems, "more problem");
    let more = (briefing.more_problems > 0).then(|| format!("And {more}, left out here."));
    let notes = Vec::from_iter(more.iter().chain(&briefing.notes));
    if !notes.is_empty() {
        screen.line("");
    }
    for note in notes {
        screen.paragraph("• ", &screen.paint(PLAIN, note));
    }
}

fn write_problem(screen: &mut Screen, problem: &BriefProblem, number: usize) {
    let (of_verdict, of_error) = match problem.verdict {
        Verdict::New => (RED, RED),
        Verdict::Unknown => (MAGENTA, RED),
        Verdict::Known | Verdict::Flaky | Verdict::Infrastructure => (GREEN, PLAIN),
    };
    let whose = problem
        .whose
        .as_ref()
        .map(|whose| screen.paint(of_verdict, &format!("{whose}: ")));
    let title = whose.unwrap_or_default() + &screen.paint(BOLD, &problem.scope);
    screen.paragraph(&format!("{number:>2}. "), &title);
    if let Some(explanation) = &problem.explanation {
        screen.paragraph(INDENT, &screen.paint(PLAIN, explanation));
    }
    write_log_text(screen, &problem.untrusted_log_text, of_error);
    if let Some(reproduction) = &problem.reproduce {
        write_command(screen, reproduction);
    }

    let source = problem.source.as_ref();
    let source = source.and_then(|source| Some((source.short_name(), source.url.as_ref()?)));
    let log = problem.log_url.as_ref().map(|url| ("Log".to_owned(), url));
    let links = Vec::from_iter(source.into_iter().chain(log));
    if !screen.has_links() {
        for (label, url) in links {
            screen.address(&screen.paint(DIM, &format!("{INDENT}{label}: ")), url);
        }
    } else if !links.is_empty() {
        let links = Vec::from_iter(links.iter().map(|(label, url)| screen.link(label, url)));
        screen.paragraph(INDENT, &links.join(" · "));
    }
}

fn write_log_text(screen: &mut Screen, text: &LogText, colour: Style) {
    let lines = text.excerpt.iter().flat_map(|excerpt| excerpt.lines());
    let lines = Vec::from_iter(lines.filter(|line| !line.trim().is_empty()));
    let error = text.error.as_deref();
    let place = error.and_then(|error| {
        lines
            .iter()
            .position(|line| line.contains(error.trim_end_matches('…')))
    });
    let (before, after) = match place {
        Some(place) => (
            &lines[place.saturating_sub(LINES_BEFORE_THE_ERROR)..place],
            &lines[place + 1..],
        ),
        None => (&[][..], &lines[..]),
    };
    write_excerpt(screen, before);
    let only_names_a_test = |error: &str| {
        lines.is_empty()
            && text
                .failed_tests
                .iter()
                .any(|test| error.contains(&test.name) && test.message.is_some())
    };
    if let Some(error) = error
        && !only_names_a_test(error)
    {
        let doubt = if text.error_is_a_guess {
            "A guess at the error: "
        } else {
            ""
        };
        screen.paragraph(INDENT, &format!("{doubt}{}", screen.paint(colour, error)));
        write_excerpt(screen, after);
    }
    for (position, test) in text.failed_tests.iter().enumerate() {
        let message = test.message.as_ref().map(|message| format!(": {message}"));
        let rest = screen.paint(PLAIN, &format!(" failed{}", message.unwrap_or_default()));
        screen.paragraph(INDENT, &(screen.paint(colour, &test.name) + &rest));
        // Without an error, the excerpt is the first test's message, whose first line is above.
        if error.is_none() && position == 0 {
            write_excerpt(screen, after.get(1..).unwrap_or_default());
        }
    }
    if text.more_failures > 0 {
        let what = if text.failed_tests.is_empty() {
            "more error"
        } else {
            "more failed test"
        };
        screen.paragraph(INDENT, &format!("And {}.", count(text.more_failures, what)));
    }
}

/// The lines are cut, not wrapped, so that a compiler's marks stay below what they point at.
fn write_excerpt(screen: &mut Screen, lines: &[&str]) {
    for line in lines.iter().take(LINES_AFTER_THE_ERROR) {
        let line = format!(
            "{INDENT}│ {}",
            without_controls(&line.replace('\t', "    "))
        );
        screen.line(&screen.paint(DIM, &cut(&line, screen.width())));
    }
}

fn write_command(
    screen: &mut Screen,
    Reproduction {
        command,
        job,
        duration_s,
        ..
    }: &Reproduction,
) {
    let time = duration_s.map(|seconds| format!(" ({} in CI)", words::duration(seconds)));
    let label = format!("To reproduce {job}{}:", time.unwrap_or_default());
    screen.paragraph(INDENT, &screen.paint(PLAIN, &label));
    for line in command_lines(command, screen.width() - INDENT.len() - 2) {
        screen.line(&format!("{INDENT}  {}", screen.paint(BOLD, &line)));
    }
}
