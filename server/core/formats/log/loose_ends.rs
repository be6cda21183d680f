//! What a step shows beyond its diagnoses. A diagnosis that the base has too excuses the job, so
//! nothing else that went wrong in the step may be lost behind it.

use super::reading::ClassifiedLine;
use super::rules::Role;
use crate::model::failures::crash::is_abnormal_end;
use crate::model::text::built_in;
use regex::Regex;
use std::sync::LazyLock;

/// After an error, a parallel build makes fewer targets than this, or else says that it failed.
const PROGRESS_OF_A_SURVIVOR: usize = 20;
/// The diagnoses of these tools are failed tests, though they name no test.
const TEST_RUNNERS: [&str; 4] = ["Catch2, doctest", "Python's doctest", "Jest", "sanitizers"];

static STOPPED_FROM_OUTSIDE: LazyLock<Regex> = LazyLock::new(|| {
    built_in(r"^Killed$|\d+ Killed\b|(?:exit code|Error) 1(?:37|43)\b|^The operation was canceled")
});
static COUNT_OF_FAILED: LazyLock<Regex> = LazyLock::new(|| {
    built_in(
        r"(?i)\b(?:failures|failed)[:=] ?(\d{1,9})\b|\b(\d{1,9}) (?:tests? )?(?:failing|failures?|failed)(?:$|[^:=\w])",
    )
});
static ABOUT_TESTS: LazyLock<Regex> =
    LazyLock::new(|| built_in(r"(?i)\b(?:tests?|passed|passing|examples?|specs?|scenarios?)\b"));

/// The lines that report a crash or a hang, except those that are already diagnoses.
pub fn abnormal_ends(readings: &[ClassifiedLine]) -> Vec<usize> {
    // ctest prints a crashed test's output below its result, which is not a second crash.
    let mut is_of_a_crashed_test = false;
    let is_end = |&index: &usize| {
        let reading = &readings[index];
        let is_end = is_abnormal_end(reading.line.bare());
        if reading.is(Role::Test) || reading.is(Role::Pass) || reading.counts_failures {
            is_of_a_crashed_test = is_end && reading.is_test_of("ctest");
        }
        let may_be_one = matches!(reading.role, None | Some(Role::Wrapper | Role::Error));
        is_end && may_be_one && !is_of_a_crashed_test
    };
    let (wrappers, own): (Vec<usize>, Vec<usize>) = (0..readings.len())
        .filter(is_end)
        .partition(|&index| readings[index].is(Role::Wrapper));
    // Each enclosing program repeats the exit code, so one wrapper is enough.
    if own.is_empty() {
        wrappers.into_iter().take(1).collect()
    } else {
        own
    }
}

/// Whether the machine ended the step before it could show all its failures.
pub fn was_cut_short(readings: &[ClassifiedLine]) -> bool {
    let mut ending = readings.iter().rev().take_while(|one| !one.is(Role::Pass));
    ending.any(|one| one.is(Role::Exhaustion) || STOPPED_FROM_OUTSIDE.is_match(one.line.bare()))
}

/// How many tests failed by the last tally of a runner whose failures we cannot read.
pub fn unnamed_tests(readings: &[ClassifiedLine]) -> u64 {
    let is_a_runner_s = |one: &ClassifiedLine| {
        one.is(Role::Diagnosis)
            && one
                .rule
                .is_some_and(|rule| TEST_RUNNERS.contains(&rule.tool()))
    };
    if readings.iter().any(is_a_runner_s) {
        return 0;
    }
    let count = |reading: &ClassifiedLine| -> Option<u64> {
        let text = reading.line.bare();
        let found = COUNT_OF_FAILED.captures(text)?;
        let count = found.get(1).or(found.get(2))?.as_str().parse().ok()?;
        (count > 0 && ABOUT_TESTS.is_match(text)).then_some(count)
    };
    let mut failure_lines = readings.iter().rev().filter(|one| one.mentions_failure);
    failure_lines.find_map(count).unwrap_or_default()
}

/// Whether the step went on working after its last diagnosis, and no build tool reported a failure
/// at the end. Something else then ended the step.
pub fn was_survived(readings: &[ClassifiedLine], last_diagnosis: usize) -> bool {
    let after = &readings[last_diagnosis + 1..];
    let progress = after.iter().filter(|one| one.is_progress).count();
    let is_a_tool_s_verdict = |one: &ClassifiedLine| {
        one.is(Role::Wrapper) && one.rule.is_some_and(|rule| rule.tool() != "exit codes")
    };
    progress >= PROGRESS_OF_A_SURVIVOR && !after.iter().any(is_a_tool_s_verdict)
}
