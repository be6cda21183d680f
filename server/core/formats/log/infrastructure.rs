//! Whether the machine or the network failed a step. Saying so excuses the failure, so the step
//! must show no sign of having got over it, and none of a fault in the code.

use super::{reading::Reading, rules::Role};
use crate::model::text::built_in;
use regex::Regex;
use std::sync::LazyLock;

/// How far before an outage a failed assertion makes it mere noise from cleaning up.
const LINES_BACK: usize = 200;

static OF_THE_CODE: LazyLock<Regex> = LazyLock::new(|| {
    built_in(r"Assertion|^\s*(?:FAIL\b|E +assert )|panicked at|Segmentation fault")
});

/// A shell that traces its commands enters the function that it runs on its way out.
static EXIT_TRAP: LazyLock<Regex> =
    LazyLock::new(|| built_in(r"^\++ \w*(?:clean_?up|tear_?down|on_exit)\w*$"));
static OF_THE_NETWORK: LazyLock<Regex> =
    LazyLock::new(|| built_in(r"(?i)\b(?:internet|network) connect|\bproxy\b|try again later"));

/// The line that shows it. `has_diagnosis` says that a tool or a test runner blames the code.
pub fn at_fault(readings: &[Reading], has_diagnosis: bool) -> Option<usize> {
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

fn has_compiler_error(readings: &[Reading]) -> bool {
    readings
        .iter()
        .any(|reading| reading.is(Role::Diagnosis) && reading.line.bare().contains("error"))
}

/// Whether all that follows is the same failure on its way out.
fn ends_the_step(after: &[Reading]) -> bool {
    let trap = after
        .iter()
        .rposition(|reading| EXIT_TRAP.is_match(reading.line.bare()));
    let after = &after[..trap.unwrap_or(after.len())];
    let troubled = after.iter().filter(|reading| reading.is_troubled).count();
    let is_unrelated = |reading: &&Reading| {
        let text = reading.line.bare();
        !reading.is_troubled
            && reading.role.is_none()
            && !text.starts_with([' ', '\t'])
            && text.contains(char::is_alphabetic)
            && !OF_THE_NETWORK.is_match(text)
    };
    let went_on = after
        .iter()
        .any(|reading| reading.is_progress || reading.is(Role::Error) || reading.counts_failures);
    !went_on && 2 * after.iter().filter(is_unrelated).count() < troubled.max(1)
}

fn code_failed_before(readings: &[Reading], index: usize) -> bool {
    let before = &readings[index.saturating_sub(LINES_BACK)..index];
    before.iter().any(|reading| {
        reading.counts_failures
            || (reading.is_troubled && OF_THE_CODE.is_match(reading.line.bare()))
    })
}
