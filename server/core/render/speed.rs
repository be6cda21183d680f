//! Why CI was slow, in a line or two, and only if this run is unusual.

use super::inert::{bold, code, link};
use super::words::{self, Quote, duration};
use crate::model::Standing;
use crate::report::{Cause, Holdup, Report, Slowdown};

/// A change of less time than this is not worth a line in a comment.
const WORTH_ACTING_ON_S: f64 = 300.0;
const HOLDUPS_NAMED: usize = 3;
const MAX_LINES: usize = 3;

/// Something unusual about a run's speed.
pub struct Finding {
    pub kind: FindingKind,
    /// " in docs", if the commit has several workflows.
    pub place: String,
    /// What changed, or how long the run took. It is empty if only `waited_for` is known.
    pub text: String,
    /// The jobs that held the run up.
    pub waited_for: Option<String>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum FindingKind {
    Change(Cause),
    LongRun,
}

impl Finding {
    /// `stress` marks the words that say what kind of finding this is.
    pub fn sentence(&self, stress: Quote) -> String {
        let Self {
            kind,
            place,
            text,
            waited_for,
        } = self;
        let title = match kind {
            FindingKind::Change(Cause::Slower) => "Slower",
            FindingKind::Change(Cause::ColdCache) => "Cold cache",
            FindingKind::Change(Cause::Faster) => "Faster",
            FindingKind::LongRun => {
                let waited = waited_for
                    .as_ref()
                    .map(|jobs| format!("{} {jobs}.", stress("CI waited for")));
                return format!("{text} {}", waited.unwrap_or_default())
                    .trim()
                    .to_owned();
            }
        };
        format!("{}{place}: {text}", stress(title))
    }
}

/// The findings as a comment's lines.
pub fn lines(reports: &[&Report]) -> Vec<String> {
    let line = |finding: Finding| {
        let mark = match finding.kind {
            FindingKind::Change(Cause::Slower) => "🐢",
            FindingKind::Change(Cause::ColdCache) => "🧊",
            FindingKind::Change(Cause::Faster) => "🚀",
            FindingKind::LongRun => "⏱️",
        };
        format!("{mark} {}", finding.sentence(bold))
    };
    let name = |holdup: &Holdup| link(&code(&holdup.job), holdup.url.as_deref());
    findings(reports, code, name)
        .into_iter()
        .map(line)
        .collect()
}

/// Begins with the longest run. `name` writes the name of a job that held a run up.
pub fn findings(reports: &[&Report], quote: Quote, name: fn(&Holdup) -> String) -> Vec<Finding> {
    let mut reports = reports.to_vec();
    reports.sort_by(|a, b| wall_s(b).total_cmp(&wall_s(a)));
    let mut findings = Vec::new();
    for report in &reports {
        let place = match report.run.workflow_label() {
            Some(workflow) if reports.len() > 1 => format!(" in {}", quote(workflow)),
            _ => String::new(),
        };
        let speedups = if is_unusually_cheap(report) {
            &report.speedups[..]
        } else {
            &[]
        };
        let changes = report.slowdowns.iter().chain(speedups);
        let changes = changes
            .filter(|change| is_worth_a_line(change))
            .take(MAX_LINES - 1);
        findings.extend(changes.map(|change| Finding {
            kind: FindingKind::Change(change.cause),
            place: place.clone(),
            text: words::slowdown(change, quote),
            waited_for: None,
        }));
        if report.run.finished {
            let job =
                |holdup: &Holdup| format!("{} ({})", name(holdup), words::holdup(holdup, quote));
            findings.extend(long_wait(report, place, waited_for(report, job)));
        }
    }
    findings.truncate(MAX_LINES);
    findings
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
fn long_wait(report: &Report, place: String, waited_for: Option<String>) -> Option<Finding> {
    let wall_s = wall_s(report);
    let text = match report.usual {
        None => waited_for.as_ref().map(|_| String::new())?,
        Some(usual)
            if usual.is_long(wall_s) && wall_s - usual.wall_median_s >= WORTH_ACTING_ON_S =>
        {
            format!(
                "It took {}{place}, against {} as a rule.",
                duration(wall_s),
                duration(usual.wall_median_s)
            )
        }
        Some(_) => return None,
    };
    Some(Finding {
        kind: FindingKind::LongRun,
        place,
        text,
        waited_for,
    })
}

fn is_worth_a_line(change: &Slowdown) -> bool {
    !change.on_base && (change.cause == Cause::Slower || change.lost_s.abs() >= WORTH_ACTING_ON_S)
}

fn waited_for(report: &Report, job: impl Fn(&Holdup) -> String) -> Option<String> {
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
