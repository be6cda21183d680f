//! Whether a command that failed may end as if it had passed. Any doubt says no.

use crate::model::failures::signature::Signature;
use crate::model::text::clip;
use crate::model::{
    Config, Failure, Job, KnownIssues, Outcome, PastRun, Status, TestListId, TestLists,
};
use crate::report::tests_in_errors;
use crate::wire::QuarantineAnswer;
use indexmap::IndexSet;
use std::collections::HashSet;

/// Returns the job's failed tests if they are its only failures and are all in quarantine, and
/// otherwise the answer that says why not.
pub fn quarantined_tests(
    mut job: Job,
    config: &Config,
    known: &KnownIssues,
) -> Result<Vec<String>, QuarantineAnswer> {
    let reported = job.failed_tests().len();
    config.apply_error_rules(&mut job);
    tests_in_errors::link(&mut job);
    let failures = Failure::all_of(&job);
    let quoted = |failure: &Failure| failure.name().unwrap_or_default();
    let is_quarantined = |test: &str| {
        known
            .quarantine_of(Signature::of(test), &job.name)
            .is_some()
    };
    let is_outside_tests =
        |one: &&Failure| one.test.is_none() && one.reports.is_none() && one.is_identified();
    let mut tests = failures.iter().filter_map(|failure| failure.test);

    let refusal = if job.status() != Status::Failed {
        "the command did not run to its end".to_owned()
    } else if let Some(crash) = failures.iter().find(|one| one.is_abnormal_end) {
        format!(
            "something crashed or hung: {}",
            clip(crash.line.unwrap_or_default(), 200)
        )
    } else if reported == 0 {
        "no test report has a failed test".to_owned()
    } else if let Some(test) = tests.clone().find(|test| !is_quarantined(test)) {
        format!("{} is not in quarantine", clip(test, 200))
    } else if let Some(error) = failures.iter().find(is_outside_tests) {
        format!("an error belongs to no test: {}", quoted(error))
    } else if crate::model::failures::failure::has_unnamed_failures(&job) {
        "there may be more failures than the reports name".to_owned()
    } else {
        let distinct: IndexSet<&str> = tests.by_ref().collect();
        return Ok(distinct.into_iter().map(str::to_owned).collect());
    };
    Err(QuarantineAnswer::no(refusal))
}

/// The lists of tests that the job has passed in these runs. If it has none, those of all jobs.
pub fn lists_passed(job: &Job, runs: &[PastRun]) -> HashSet<TestListId> {
    let outcomes = || {
        runs.iter()
            .flat_map(PastRun::outcomes)
            .filter(|one| one.passed())
    };
    let lists = |one: &Outcome| one.test_lists.clone();
    let key_hash = job.key_hash();
    let own: HashSet<_> = outcomes()
        .filter(|one| one.key_hash == key_hash)
        .flat_map(lists)
        .collect();
    if own.is_empty() {
        outcomes().flat_map(lists).collect()
    } else {
        own
    }
}

/// A runner that stops at the first failure leaves a whole report of too few tests. `lists` holds
/// those of `lists_passed`, and the ids of the failed tests.
pub fn answer(job: &Job, tests: Vec<String>, lists: &TestLists) -> QuarantineAnswer {
    let ran = job
        .tests
        .as_ref()
        .map_or(0, |tests| tests.passed + tests.failed);
    let with_them = lists
        .lists
        .values()
        .filter(|list| lists.ids.values().any(|&id| list.contains(id)));
    let sizes = with_them.map(|list| {
        list.ranges()
            .iter()
            .map(|range| range.len() as u64)
            .sum::<u64>()
    });
    match sizes.min() {
        Some(usual) if ran < usual => QuarantineAnswer::no(format!(
            "only {ran} tests ran where at least {usual} usually do, so the runner may have stopped early"
        )),
        _ => QuarantineAnswer {
            passes: true,
            tests,
            reason: None,
        },
    }
}
