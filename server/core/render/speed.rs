//! Why CI was slow, in a line or two, and only if this run is unusual.

use super::inert::{code, link};
use super::words::{self, duration};
use crate::model::Standing;
use crate::report::{Cause, Holdup, Report, Slowdown};

/// A change of less time than this is not worth a line in a comment.
const WORTH_ACTING_ON_S: f64 = 300.0;
const HOLDUPS_NAMED: usize = 3;
const MAX_LINES: usize = 3;

/// The lines about speed, beginning with the longest run.
pub fn lines(reports: &[&Report]) -> Vec<String> {
    let mut reports = reports.to_vec();
    reports.sort_by(|a, b| wall_s(b).total_cmp(&wall_s(a)));
    let mut lines = Vec::new();
    for report in &reports {
        let workflow = match report.run.workflow_label() {
            Some(name) if reports.len() > 1 => format!(" in {}", code(name)),
            _ => String::new(),
        };
        let speedups = if is_unusually_cheap(report) {
            &report.speedups[..]
        } else {
            &[]
        };
        let changes = report.slowdowns.iter().chain(speedups);
        for change in changes
            .filter(|change| is_worth_a_line(change))
            .take(MAX_LINES - 1)
        {
            let label = match change.cause {
                Cause::Slower => "🐢 **Slower**",
                Cause::ColdCache => "🧊 **Cold cache**",
                Cause::Faster => "🚀 **Faster**",
            };
            lines.push(format!(
                "{label}{workflow}: {}",
                words::slowdown(change, code)
            ));
        }
        if report.run.finished {
            lines.extend(long_wait(report, &workflow));
        }
    }
    lines.truncate(MAX_LINES);
    lines
}

/// A speed-up counts only if the run passed and was cheaper than usual. Pull requests often do less
/// than the base branch, and failed jobs end early.
fn is_unusually_cheap(report: &Report) -> bool {
    let compared = report.usual.zip(report.totals.total_s);
    report.standing() == Standing::Passed
        && compared.is_none_or(|(usual, total_s)| usual.is_cheap(total_s))
}

fn wall_s(report: &Report) -> f64 {
    report.wall_s.or(report.totals.max_s).unwrap_or_default()
}

/// Says what CI waited for, unless the run took its usual time. A workflow's first run always gets
/// the line.
fn long_wait(report: &Report, workflow: &str) -> Option<String> {
    let waited = waited_for(report).map(|jobs| format!("**CI waited for** {jobs}."));
    let Some(usual) = report.usual else {
        return waited.map(|waited| format!("⏱️ {waited}"));
    };
    let wall_s = wall_s(report);
    if !usual.is_long(wall_s) || wall_s - usual.wall_median_s < WORTH_ACTING_ON_S {
        return None;
    }
    let took = format!(
        "⏱️ It took {}{workflow}, against {} as a rule.",
        duration(wall_s),
        duration(usual.wall_median_s)
    );
    Some(
        [took]
            .into_iter()
            .chain(waited)
            .collect::<Vec<_>>()
            .join(" "),
    )
}

fn is_worth_a_line(change: &Slowdown) -> bool {
    !change.on_base && (change.cause == Cause::Slower || change.lost_s.abs() >= WORTH_ACTING_ON_S)
}

fn waited_for(report: &Report) -> Option<String> {
    let Some(sooner_s) = report
        .holdup_s
        .filter(|sooner| *sooner >= WORTH_ACTING_ON_S.max(0.2 * wall_s(report)))
    else {
        return report
            .holdups
            .iter()
            .find(|holdup| stalls_on_a_target(holdup))
            .map(job);
    };
    let jobs = words::some_of(report.holdups.iter().map(job), HOLDUPS_NAMED);
    let them = if report.holdups.len() > 1 {
        "them"
    } else {
        "it"
    };
    Some(format!(
        "{jobs}. It would have ended {} sooner without {them}",
        duration(sooner_s)
    ))
}

fn stalls_on_a_target(holdup: &Holdup) -> bool {
    let least_s = WORTH_ACTING_ON_S.max(0.5 * holdup.duration_s);
    holdup
        .targets
        .first()
        .is_some_and(|target| target.duration_s >= least_s)
}

fn job(holdup: &Holdup) -> String {
    format!(
        "{} ({})",
        link(&code(&holdup.job), holdup.url.as_deref()),
        words::holdup(holdup, code)
    )
}
