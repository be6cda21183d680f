//! The list of a repository's tests.

use super::durations::{Durations, Slower};
use crate::model::failures::signature::Signature;
use crate::model::{Fingerprint, Outcome, PastRun, RunId, TestId, TestListId, TestLists, Time};
use crate::report::failure_history::{FailureState, passes_to_recover};
use crate::report::flakiness::survey::{Records, Survey, SurveyedFailure};
use serde::{Deserialize, Serialize};
use std::cmp::Reverse;
use std::collections::HashMap;

/// Only names that differ in every run make more tests than this. Those with fewest results are cut.
pub const MAX_LISTED: usize = 200_000;

/// A test as it is stored.
#[derive(Clone)]
pub struct NamedTest {
    pub id: TestId,
    pub signature: Signature,
    pub name: String,
    pub file: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, utoipa::ToSchema)]
pub struct TestSummary {
    pub name: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    /// The most severe state among the jobs that run the test.
    pub state: FailureState,
    /// How many attempts of jobs ran the test. Where a job names no passed tests, each of its
    /// results counts.
    pub results: usize,
    pub failures: usize,
    /// How often the test's own runner retried it, and it passed. These are no `failures`.
    pub flakes: usize,
    /// `failures` divided by `results`.
    pub rate: f64,
    /// The mean over the latest days.
    pub duration_s: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub slower: Option<Slower>,
    /// When the latest run with a failure or a flake began.
    #[schema(value_type = Option<String>, format = DateTime)]
    pub last_failed: Option<Time>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_failed_run: Option<RunId>,
    /// Present if the test has failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub recovery: Option<Recovery>,
    pub owners: Vec<String>,
    pub quarantined: bool,
}

/// How far a test has come since its last failure.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Recovery {
    /// How often the job that failed last has passed it since.
    pub passes: usize,
    /// After this many passes, its old failure rate is implausible.
    pub needed: usize,
}

impl Recovery {
    fn of(failures: &[&SurveyedFailure]) -> Option<Self> {
        let last_seen = |one: &&&SurveyedFailure| {
            (
                one.appearances.last().map(|seen| seen.run.moment()),
                Reverse(one.history.passes_in_a_row),
            )
        };
        Some(Self {
            passes: failures
                .iter()
                .max_by_key(last_seen)?
                .history
                .passes_in_a_row,
            needed: passes_to_recover(failures.iter().map(|one| &one.history)),
        })
    }

    pub fn is_complete(self) -> bool {
        self.passes >= self.needed
    }
}

impl TestSummary {
    /// `listed` counts the attempts whose lists have the test, and `failures` are the test's.
    pub(super) fn of(
        test: NamedTest,
        listed: usize,
        failures: &[&SurveyedFailure],
        durations: Option<&Durations>,
    ) -> Self {
        let appearances = || failures.iter().flat_map(|one| &one.appearances);
        let failed = || appearances().filter_map(|seen| seen.attempt);
        let unlisted_failures = failed().filter(|one| one.test_lists.is_empty()).count();
        let unlisted_passes: usize = failures.iter().map(|one| one.unlisted_passes).sum();
        let results = (listed + unlisted_failures + unlisted_passes).max(failed().count());
        let latest = appearances()
            .map(|seen| seen.run)
            .max_by_key(|run| run.moment());
        let states = failures.iter().map(|one| one.history.state());
        Self {
            name: test.name,
            file: test.file,
            state: states.min().unwrap_or(FailureState::Healthy),
            results,
            failures: failed().count(),
            flakes: appearances().count() - failed().count(),
            rate: failed().count() as f64 / results.max(1) as f64,
            duration_s: durations.and_then(Durations::lately),
            slower: durations.and_then(Durations::slower),
            last_failed: latest.map(|run| run.created_at),
            last_failed_run: latest.map(|run| run.id.clone()),
            recovery: Recovery::of(failures),
            owners: Vec::new(),
            quarantined: false,
        }
    }
}

/// The lists of each of the job's attempts.
pub fn lists_of_attempts(outcome: &Outcome) -> impl Iterator<Item = &[TestListId]> {
    let retried = outcome.retried.iter().map(|attempt| &*attempt.test_lists);
    retried.chain([&*outcome.test_lists])
}

/// For each test's id, how many attempts have it in a list.
fn count_listed(runs: &[PastRun], lists: &TestLists) -> Vec<usize> {
    let mut uses: HashMap<TestListId, isize> = HashMap::new();
    let outcomes = runs.iter().flat_map(PastRun::outcomes);
    for id in outcomes.flat_map(lists_of_attempts).flatten() {
        *uses.entry(*id).or_default() += 1;
    }
    // Note where each range begins and ends, and add those up once.
    let mut steps: Vec<isize> = Vec::new();
    for (id, count) in uses {
        for range in lists.lists.get(&id).iter().flat_map(|list| list.ranges()) {
            let (start, end) = (range.start as usize, range.end as usize);
            steps.resize(steps.len().max(end + 1), 0);
            steps[start] += count;
            steps[end] -= count;
        }
    }
    let add_up = |sum: &mut isize, step: isize| {
        *sum += step;
        Some(*sum as usize)
    };
    steps.into_iter().scan(0, add_up).collect()
}

/// Lists the tests that have a result in the runs: the broken ones first, then the flaky ones.
pub fn list(
    records: Records,
    tests: Vec<NamedTest>,
    durations: &HashMap<TestId, Durations>,
) -> Vec<TestSummary> {
    let survey = Survey::of(records, Fingerprint::is_test);
    let mut failures: HashMap<Signature, Vec<&SurveyedFailure>> = HashMap::new();
    for one in &survey.failures {
        failures.entry(one.failure.signature).or_default().push(one);
    }
    let listed = count_listed(records.runs, records.lists);
    let summary = |test: NamedTest| {
        let listed = listed.get(test.id.0 as usize).copied().unwrap_or_default();
        let failures = failures.get(&test.signature).map_or(&[][..], Vec::as_slice);
        let durations = durations.get(&test.id);
        TestSummary::of(test, listed, failures, durations)
    };
    let summaries = tests.into_iter().map(summary);
    let mut rows: Vec<TestSummary> = summaries.filter(|row| row.results > 0).collect();
    let rank = |row: &TestSummary| (row.state, Reverse(row.failures + row.flakes));
    if rows.len() > MAX_LISTED {
        rows.sort_by_key(|row| (rank(row), Reverse(row.results)));
        rows.truncate(MAX_LISTED);
    }
    rows.sort_by(|a, b| (rank(a), &a.name).cmp(&(rank(b), &b.name)));
    rows
}
