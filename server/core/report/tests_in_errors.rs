//! A log and a test report often tell of the same failed test. This links the two, so that the test
//! is one failure, and adds the tests that only the log names.

use crate::formats::log::failed_test_in;
use crate::model::{ErrorKind, Job, JobError, TestFailure};
use std::cell::LazyCell;
use std::collections::{HashMap, HashSet};

/// How many of a job's errors, and of its tests, are searched for each other.
const MAX_MATCHED: usize = 1000;

pub(super) fn link(job: &mut Job) {
    if !job.status().is_failure() || job.first_error().is_none() {
        return;
    }
    let mut errors: Vec<JobError> = job.all_errors().cloned().collect();
    let only_in_log = link_errors(&mut errors, job);
    job.set_errors(errors);
    if only_in_log.is_empty() {
        return;
    }
    let tests = job.tests.get_or_insert_default();
    let added = only_in_log.len() as u64;
    // A count without any names may already include these tests.
    tests.failed = if tests.failures.is_empty() {
        tests.failed.max(added)
    } else {
        tests.failed + added
    };
    tests.failures.extend(only_in_log);
}

/// Returns the tests that the job's report lacks.
fn link_errors(errors: &mut Vec<JobError>, job: &Job) -> Vec<TestFailure> {
    let failed = LazyCell::new(|| Names::of(job.failed_tests()));
    let flaky = LazyCell::new(|| Names::of(job.flaky_tests()));
    let tests = job.failed_tests().iter().rev();
    let by_message: HashMap<&str, &str> = tests
        .filter_map(|test| Some((test.message.as_deref()?.trim(), &*test.name)))
        .collect();
    let mut only_in_log: Vec<TestFailure> = Vec::new();
    let mut seen = 0;
    errors.retain_mut(|error| {
        seen += 1;
        let is_of_the_code = !error.guess && error.kind != Some(ErrorKind::Infrastructure);
        let (Some(line), true) = (&error.line, is_of_the_code && seen <= MAX_MATCHED) else {
            return true;
        };
        if let Some(test) = by_message.get(line.trim()) {
            error.test = Some((*test).to_owned());
            return true;
        }
        let Some(name) = failed_test_in(line) else {
            // A log may put the kind of exception before the test's message.
            let by_its_end = || by_message.get(line.split_once(": ")?.1.trim()).copied();
            error.test = failed
                .quoted_in(line)
                .or_else(by_its_end)
                .map(str::to_owned);
            return true;
        };
        if let Some(test) = failed.closest_to(&name) {
            error.test = Some(test.to_owned());
            return true;
        }
        if flaky.closest_to(&name).is_some() {
            // The log reports the first try of a test that then passed.
            return false;
        }
        if only_in_log.iter().all(|test| test.name != name) {
            only_in_log.push(TestFailure::new(&name, Some(line)));
        }
        error.test = Some(name);
        true
    });
    only_in_log
}

/// The names of a report's tests, each with its words.
struct Names<'a>(Vec<(&'a str, HashSet<&'a str>)>);

fn words(name: &str) -> impl DoubleEndedIterator<Item = &str> {
    let pieces = name.split(|c: char| !c.is_alphanumeric() && c != '_');
    pieces.filter(|word| !matches!(*word, "" | "py"))
}

impl<'a> Names<'a> {
    fn of(tests: &'a [TestFailure]) -> Self {
        let names = tests.iter().take(MAX_MATCHED).map(|test| &*test.name);
        Self(names.map(|name| (name, words(name).collect())).collect())
    }

    /// A log may shorten a test's class, or give its file or its base class in its place.
    fn closest_to(&self, in_log: &str) -> Option<&'a str> {
        let wanted: Vec<&str> = words(in_log).collect();
        let last = wanted.last()?;
        let with_the_last = self.0.iter().filter(|(_, words)| words.contains(last));
        let scored = with_the_last.map(|(name, words)| {
            let shared = wanted.iter().filter(|word| words.contains(*word)).count();
            (shared, *name)
        });
        let (shared, name) = scored.rev().max_by_key(|(shared, _)| *shared)?;
        (2 * shared > wanted.len()).then_some(name)
    }

    /// A name of one word could be in any error, and a file may be named like its test.
    fn quoted_in(&self, line: &str) -> Option<&'a str> {
        let is_quoted = |name: &str| {
            let mut tokens = line.split_whitespace();
            tokens.any(|token| token.trim_matches([':', ',', '"', '\'']) == name)
        };
        let mut names = self.0.iter().filter(|(_, words)| words.len() > 1);
        names
            .find(|(name, _)| is_quoted(name))
            .map(|(name, _)| *name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::report::examples::{failed_tests, failing_with};

    /// The test that the line is taken to report, and how many tests the job then has.
    fn linked(line: &str, tests: &[&str]) -> (Option<String>, usize) {
        let mut job = Job {
            tests: failed_tests("a", tests).tests,
            ..failing_with("a", &[line])
        };
        link(&mut job);
        (job.error.clone().unwrap().test, job.failed_tests().len())
    }

    #[test]
    fn a_line_is_linked_to_its_own_test_and_not_to_a_namesake() {
        let line = "[ERROR]   KeyTest.testSeek:141 expected:<3> but was:<9>";
        let tests = ["org.ChunkTest.testSeek", "org.KeyTest.testSeek"];
        assert_eq!(linked(line, &tests), (Some(tests[1].into()), 2));
        assert_eq!(
            linked(line, &tests[..1]),
            (Some("KeyTest.testSeek".into()), 2)
        );
    }

    #[test]
    fn nextest_s_and_node_s_lines_are_linked_to_their_tests() {
        assert_eq!(
            linked("FAIL [   0.006s] (1/2) k race", &["k.race"]),
            (Some("k.race".into()), 1)
        );
        let mut job = failing_with("a", &["AssertionError [ERR_ASSERTION]: 1 == 2"]);
        job.tests.get_or_insert_default().failures = vec![TestFailure::new("race", Some("1 == 2"))];
        link(&mut job);
        assert_eq!(job.error.unwrap().test.as_deref(), Some("race"));
    }

    #[test]
    fn a_compiler_s_error_is_no_report_of_a_test_with_a_similar_name() {
        let line = "core/sort.h:1:1: error: 'sort' was not declared";
        assert_eq!(linked(line, &["core.sort", "sort"]), (None, 2));
    }

    #[test]
    fn the_line_of_a_test_that_passed_on_a_retry_is_no_error() {
        let mut job = failing_with("a", &["[  FAILED  ] Net.Race", "[  FAILED  ] Sort.Large"]);
        job.tests.get_or_insert_default().flakes = vec![TestFailure::new("Net.Race", None)];
        link(&mut job);
        assert_eq!(job.all_errors().count(), 1);
        assert_eq!(job.failed_tests()[0].name, "Sort.Large");
    }
}
