//! When a flaky test enters quarantine by itself, and when it leaves.

use crate::model::{Automatic, KnownIssue, Left, MarkKind, Time, limits};
use crate::report::failure_history::FailureState;
use crate::report::test_results::list::{Recovery, TestSummary};
use std::collections::HashMap;

/// A test that enters or leaves, with its entry's new record.
#[derive(Debug, PartialEq)]
pub struct Move<'a> {
    pub test: &'a str,
    pub record: Automatic,
}

/// `tests` is `None` if the config does not ask for quarantine. `known` are all known issues.
pub fn moves<'a>(
    tests: Option<&'a [TestSummary]>,
    known: &'a [KnownIssue],
    now: Time,
) -> Vec<Move<'a>> {
    let failing = tests
        .into_iter()
        .flatten()
        .filter(|test| test.last_failed.is_some());
    let failing: HashMap<&str, &TestSummary> = failing.map(|test| (&*test.name, test)).collect();
    let mut entries: HashMap<&str, Vec<&KnownIssue>> = HashMap::new();
    let mut room = limits::QUARANTINED_TESTS;
    let mut moves = Vec::new();
    for entry in known.iter().filter(|entry| entry.kind == MarkKind::Test) {
        entries.entry(&entry.text).or_default().push(entry);
        let Some(record @ Automatic { left: None, .. }) = &entry.automatic else {
            continue;
        };
        let test = failing.get(&*entry.text).copied();
        let left = if tests.is_some() {
            reason_to_leave(test)
        } else {
            Some(Left::TurnedOff)
        };
        if left.is_none() {
            room = room.saturating_sub(1);
            continue;
        }
        let returns_after = test.and_then(|test| test.last_failed);
        moves.push(Move {
            test: &entry.text,
            record: Automatic {
                left,
                returns_after,
                ..*record
            },
        });
    }
    let may_enter = |test: &&TestSummary| {
        let keeps_it_out = |entry: &&KnownIssue| match &entry.automatic {
            Some(record) => record.left.is_none() || test.last_failed <= record.returns_after,
            None => !entry.has_ended(now) && entry.jobs.is_none(),
        };
        test.state == FailureState::Flaky
            && reason_to_leave(Some(test)).is_none()
            && !entries
                .get(&*test.name)
                .is_some_and(|own| own.iter().any(keeps_it_out))
    };
    let entering = tests.into_iter().flatten().filter(may_enter).take(room);
    moves.extend(entering.map(|test| Move {
        test: &test.name,
        record: Automatic {
            failures: test.failures + test.flakes,
            results: test.results,
            left: None,
            returns_after: None,
        },
    }));
    moves
}

fn reason_to_leave(test: Option<&TestSummary>) -> Option<Left> {
    match test {
        None => Some(Left::Quiet),
        Some(test) if test.state == FailureState::Broken => Some(Left::Broken),
        Some(test) => test
            .recovery
            .is_some_and(Recovery::is_complete)
            .then_some(Left::Recovered),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(second: i64) -> Option<Time> {
        Time::from_timestamp(second, 0)
    }

    fn test(state: FailureState, passes: usize) -> TestSummary {
        TestSummary {
            name: "t".to_owned(),
            file: None,
            state,
            results: 20,
            failures: 3,
            flakes: 0,
            rate: 0.15,
            duration_s: None,
            slower: None,
            last_failed: at(100),
            last_failed_run: None,
            recovery: Some(Recovery { passes, needed: 30 }),
            owners: Vec::new(),
            quarantined: false,
        }
    }

    fn entry(left: Option<Left>, returns_after: Option<Time>) -> KnownIssue {
        KnownIssue {
            kind: MarkKind::Test,
            text: "t".to_owned(),
            automatic: Some(Automatic {
                failures: 3,
                results: 20,
                left,
                returns_after,
            }),
            ..KnownIssue::default()
        }
    }

    /// `Some(None)` if the test enters.
    fn movement(tests: Option<&[TestSummary]>, known: &[KnownIssue]) -> Option<Option<Left>> {
        moves(tests, known, Time::default())
            .pop()
            .map(|one| one.record.left)
    }

    #[test]
    fn only_a_flaky_test_that_has_not_recovered_enters() {
        assert_eq!(
            movement(Some(&[test(FailureState::Flaky, 29)]), &[]),
            Some(None)
        );
        assert_eq!(movement(Some(&[test(FailureState::Flaky, 30)]), &[]), None);
        assert_eq!(movement(Some(&[test(FailureState::Broken, 0)]), &[]), None);
        assert_eq!(movement(Some(&[test(FailureState::Healthy, 0)]), &[]), None);
    }

    #[test]
    fn a_test_stays_until_it_recovers_breaks_or_is_forgotten() {
        let known = [entry(None, None)];
        let after = |state, passes| movement(Some(&[test(state, passes)]), &known).flatten();
        assert_eq!(after(FailureState::Healthy, 29), None);
        assert_eq!(after(FailureState::Flaky, 30), Some(Left::Recovered));
        assert_eq!(after(FailureState::Broken, 0), Some(Left::Broken));
        assert_eq!(movement(Some(&[]), &known), Some(Some(Left::Quiet)));
        assert_eq!(movement(None, &known), Some(Some(Left::TurnedOff)));
    }

    #[test]
    fn a_test_that_was_taken_out_returns_only_with_a_new_failure() {
        let tests = [test(FailureState::Flaky, 0)];
        let removed_at = |second| [entry(Some(Left::Removed), at(second))];
        assert_eq!(movement(Some(&tests), &removed_at(100)), None);
        assert_eq!(movement(Some(&tests), &removed_at(99)), Some(None));
    }
}
