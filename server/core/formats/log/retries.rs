//! Finds the failed tests that their runner tried again, and that then passed. A pass of the same
//! name proves nothing by itself, since it may be another build's or another package's.

use super::reading::ClassifiedLine;
use super::rules::Role;
use crate::model::text::built_in;
use regex::Regex;
use std::collections::HashSet;
use std::sync::LazyLock;

static CTEST_PASS: LazyLock<Regex> =
    LazyLock::new(|| built_in(r"Test +#\d+: (.+?) \.* +Passed +[\d.]+ sec"));
static GOTESTSUM_RUNS: LazyLock<Regex> = LazyLock::new(|| built_in(r"^DONE (\d+) runs, "));
static GOTESTSUM_FAILURE: LazyLock<Regex> =
    LazyLock::new(|| built_in(r"^=== FAIL: \S+ (\S+)(?: \(re-run (\d+)\))?"));
static PLAYWRIGHT_TALLY: LazyLock<Regex> =
    LazyLock::new(|| built_in(r"^\s*\d+ (flaky|\w[\w ]*)(?: \(.*\))?$"));

/// The positions of the lines that report such a test's failure.
pub fn find(lines: &[ClassifiedLine]) -> Vec<usize> {
    let mut passed = ctest(lines);
    passed.extend(gradle(lines));
    passed.extend(gotestsum(lines));
    let flaky_titles = playwright(lines);
    if passed.is_empty() && flaky_titles.is_empty() {
        return Vec::new();
    }
    let is_retried = |line: &ClassifiedLine| {
        let names_a_test = matches!(
            line.role,
            Some(Role::Test | Role::TestMention | Role::NumberedTest)
        );
        let name = if names_a_test { line.test_name() } else { None };
        name.is_some_and(|name| {
            passed.contains(&name) || flaky_titles.contains(playwright_title(&name))
        })
    };
    (0..lines.len())
        .filter(|&index| is_retried(&lines[index]))
        .collect()
}

/// Follows one run of a suite. `pass_in` gives the test that a line reports as passed. Returns the
/// tests that failed and then passed, and those that stayed failed.
fn follow(
    lines: &[ClassifiedLine],
    tool: &str,
    pass_in: impl Fn(&str) -> Option<&str>,
) -> [HashSet<String>; 2] {
    let (mut recovered, mut failed) = (HashSet::new(), HashSet::new());
    for line in lines {
        if line.is_test_of(tool) {
            failed.extend(line.test_name());
        } else if !failed.is_empty()
            && let Some(test) = pass_in(line.line.bare())
        {
            recovered.extend(failed.take(test));
        }
    }
    [recovered, failed]
}

/// The tests that recovered in one of the runs, and stayed failed in none.
fn recovered_in_all(runs: impl Iterator<Item = [HashSet<String>; 2]>) -> HashSet<String> {
    let (recovered, failed): (Vec<_>, Vec<_>) =
        runs.map(|[recovered, failed]| (recovered, failed)).unzip();
    let failed: HashSet<String> = failed.into_iter().flatten().collect();
    recovered
        .into_iter()
        .flatten()
        .filter(|test| !failed.contains(test))
        .collect()
}

fn ctest_pass(line: &str) -> Option<&str> {
    Some(CTEST_PASS.captures(line)?.get(1)?.as_str())
}

/// `--repeat` tries a test again at once, and `--rerun-failed` in a run of only the failed tests.
fn ctest(lines: &[ClassifiedLine]) -> HashSet<String> {
    if !lines.iter().any(|line| line.is_test_of("ctest")) {
        return HashSet::new();
    }
    let mut runs: Vec<std::ops::Range<usize>> = Vec::new();
    let mut failed_before: HashSet<String> = HashSet::new();
    let mut start = 0;
    for run in lines.chunk_by(|_, next| !next.line.bare().starts_with("Test project ")) {
        let failures = || {
            run.iter()
                .filter(|line| line.is_test_of("ctest"))
                .filter_map(ClassifiedLine::test_name)
        };
        let passes = run.iter().filter_map(|line| ctest_pass(line.line.bare()));
        let mut tests = failures().chain(passes.map(str::to_owned));
        let is_a_rerun = tests.all(|test| failed_before.contains(&test));
        match runs.last_mut() {
            Some(earlier) if is_a_rerun => earlier.end += run.len(),
            _ => runs.push(start..start + run.len()),
        }
        start += run.len();
        failed_before = failures().collect();
    }
    recovered_in_all(
        runs.into_iter()
            .map(|run| follow(&lines[run], "ctest", ctest_pass)),
    )
}

fn gradle(lines: &[ClassifiedLine]) -> HashSet<String> {
    let tasks = lines.chunk_by(|_, next| !next.line.bare().starts_with("> Task "));
    recovered_in_all(tasks.map(|task| follow(task, "Gradle", |line| line.strip_suffix(" PASSED"))))
}

/// gotestsum lists every failed try at its end, so a test that is missing from the last run passed.
fn gotestsum(lines: &[ClassifiedLine]) -> HashSet<String> {
    let texts = || lines.iter().map(|line| line.line.bare());
    let runs = texts()
        .rev()
        .find_map(|text| GOTESTSUM_RUNS.captures(text)?[1].parse::<usize>().ok());
    let Some(runs) = runs else {
        return HashSet::new();
    };
    let (mut recovered, mut failed) = (HashSet::new(), HashSet::new());
    for found in texts().filter_map(|text| GOTESTSUM_FAILURE.captures(text)) {
        let rerun = found.get(2).and_then(|number| number.as_str().parse().ok());
        let set = if rerun.unwrap_or(0_usize) >= runs.saturating_sub(1) {
            &mut failed
        } else {
            &mut recovered
        };
        set.insert(found[1].to_owned());
    }
    recovered_in_all([[recovered, failed]].into_iter())
}

/// Playwright lists its flaky tests at its end, below their count.
fn playwright<'a>(lines: &[ClassifiedLine<'a>]) -> HashSet<&'a str> {
    let mut titles = HashSet::new();
    let mut is_in_the_list = false;
    for text in lines.iter().map(|line| line.line.bare()) {
        if is_in_the_list && text.contains(" › ") && !PLAYWRIGHT_TALLY.is_match(text) {
            titles.insert(playwright_title(text));
        } else {
            is_in_the_list = text.ends_with(" flaky") && PLAYWRIGHT_TALLY.is_match(text);
        }
    }
    titles
}

/// Playwright numbers a title in its list of results, and draws a rule after it elsewhere.
fn playwright_title(text: &str) -> &str {
    let title = text.trim_start_matches(|c: char| c.is_ascii_digit() || c == ' ');
    let title = title.split(" (retry #").next().unwrap_or_default();
    title.trim_end_matches([' ', '─'])
}

#[cfg(test)]
mod tests {
    use crate::formats::log::tests::{diagnose, step};

    #[test]
    fn a_test_that_its_runner_retried_and_that_passed_is_no_failure() {
        for (output, stayed_failed) in [
            (
                "> Task :app:test\nNetTest > connects() FAILED\nNetTest > connects() PASSED\n\
                 SortTest > sorts() FAILED\nBUILD FAILED in 9s",
                "sorts",
            ),
            (
                "=== FAIL: net TestConnect (0.10s)\n--- FAIL: TestConnect (0.10s)\n\
                 === FAIL: sort TestSort (0.00s)\n--- FAIL: TestSort (0.00s)\n\
                 === FAIL: sort TestSort (re-run 1) (0.00s)\nDONE 2 runs, 5 tests, 3 failures in 1.2s",
                "TestSort",
            ),
            (
                "  1) [chromium] › net.spec.ts:3:5 › connects ───\n    Error: late\n\
                 \x20 2) [chromium] › sort.spec.ts:8:5 › sorts ───\n    Error: 3 is not 4\n\
                 \x20 1 failed\n    [chromium] › sort.spec.ts:8:5 › sorts ───\n\
                 \x20 1 flaky\n    [chromium] › net.spec.ts:3:5 › connects ───\n  4 passed (9.1s)",
                "sorts",
            ),
        ] {
            let found = diagnose(&step("test", output));
            let names: Vec<&str> = found.tests.iter().map(|test| &*test.name).collect();
            assert!(
                matches!(names[..], [name] if name.contains(stayed_failed)),
                "{names:?}"
            );
        }
    }
}
