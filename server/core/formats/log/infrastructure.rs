//! Decides whether the machine or the network failed a step. That excuses the failure, so the step
//! must show no sign of recovery and no sign of a fault in the code.

use super::reading::ClassifiedLine;
use super::rules::Role;
use crate::model::text::built_in;
use regex::Regex;
use std::sync::LazyLock;

/// An outage within this many lines after a failed assertion is only noise from cleaning up.
const LINES_BACK: usize = 200;

static CODE_FAULT: LazyLock<Regex> = LazyLock::new(|| {
    built_in(r"Assertion|^\s*(?:FAIL\b|E +assert )|panicked at|Segmentation fault")
});

/// With `set -x`, a shell prints the name of its exit trap as it enters it.
static EXIT_TRAP: LazyLock<Regex> =
    LazyLock::new(|| built_in(r"^\++ \w*(?:clean_?up|tear_?down|on_exit)\w*$"));
static ABOUT_THE_NETWORK: LazyLock<Regex> =
    LazyLock::new(|| built_in(r"(?i)\b(?:internet|network) connect|\bproxy\b|try again later"));

/// Finds the line that shows an infrastructure failure. `has_diagnosis`: a tool blames the code.
pub fn at_fault(readings: &[ClassifiedLine], has_diagnosis: bool) -> Option<usize> {
    let first = |role| readings.iter().position(|reading| reading.is(role));
    let is_survived = |index: usize| readings[index..].iter().any(|later| later.is(Role::Pass));
    if let Some(index) =
        first(Role::Device).filter(|&index| !is_survived(index) && !has_compiler_error(readings))
    {
        return Some(index);
    }
    if has_diagnosis {
        return None;
    }
    let exhausted = first(Role::Exhaustion)
        .filter(|&index| !is_survived(index) && !code_failed_before(readings, index));
    exhausted.or_else(|| {
        let last = readings.iter().rposition(|reading| {
            reading.role >= Some(Role::Exhaustion) || reading.is(Role::Outage)
        })?;
        (ends_the_step(&readings[last + 1..]) && !code_failed_before(readings, last))
            .then_some(last)
    })
}

fn has_compiler_error(readings: &[ClassifiedLine]) -> bool {
    readings
        .iter()
        .any(|reading| reading.is(Role::Diagnosis) && reading.line.bare().contains("error"))
}

/// Whether the lines that follow only pass the same failure up to the shell.
fn ends_the_step(after: &[ClassifiedLine]) -> bool {
    let trap = after
        .iter()
        .rposition(|reading| EXIT_TRAP.is_match(reading.line.bare()));
    let after = &after[..trap.unwrap_or(after.len())];
    let failure_lines = after
        .iter()
        .filter(|reading| reading.mentions_failure)
        .count();
    let went_on = after
        .iter()
        .any(|reading| reading.is_progress || reading.is(Role::Error) || reading.counts_failures);
    !went_on && 2 * after.iter().filter(|one| is_unrelated(one)).count() < failure_lines.max(1)
}

/// Whether the line neither is a failure nor explains an outage.
fn is_unrelated(reading: &ClassifiedLine) -> bool {
    let text = reading.line.bare();
    !reading.mentions_failure
        && reading.role.is_none()
        && !text.starts_with([' ', '\t'])
        && text.contains(char::is_alphabetic)
        && !ABOUT_THE_NETWORK.is_match(text)
}

/// The step got over the outages before this position, because it then made progress or ended on
/// another subject.
pub fn got_over_before(readings: &[ClassifiedLine]) -> usize {
    let progress = readings.iter().rposition(|reading| reading.is_progress);
    let last = readings
        .iter()
        .rposition(|reading| !reading.is(Role::Wrapper));
    let other_subject = last.filter(|&last| is_unrelated(&readings[last]));
    progress.max(other_subject).unwrap_or_default()
}

fn code_failed_before(readings: &[ClassifiedLine], index: usize) -> bool {
    let before = &readings[index.saturating_sub(LINES_BACK)..index];
    before.iter().any(|reading| {
        reading.counts_failures
            || (reading.mentions_failure && CODE_FAULT.is_match(reading.line.bare()))
    })
}
