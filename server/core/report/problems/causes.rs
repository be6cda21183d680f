//! Finds the jobs that fail for one reason, though their errors or their tests differ.

use super::Member;
use crate::model::failures::signature::Signature;
use crate::model::text::built_in;
use crate::model::{Failure, Gist};
use crate::report::Matrix;
use regex::Regex;
use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

/// A shorter message, such as the name of an exception, fits too many causes.
const MIN_WORDS: usize = 3;

/// Unrelated tests fail their assertions in the same words.
static ASSERTION: LazyLock<Regex> =
    LazyLock::new(|| built_in(r"(?i)assert|\bexpected\b|\bfailed\W*$"));

fn message<'a>(test: &Failure<'a>) -> Option<&'a str> {
    let message = test.without_name(test.line?).trim_start_matches([' ', '-']);
    let words = message
        .split_whitespace()
        .filter(|word| word.contains(char::is_alphabetic));
    (words.count() >= MIN_WORDS && !ASSERTION.is_match(message)).then_some(message)
}

/// The causes that the job's failures suggest, each with the position of its first failure. An
/// error comes before the tests, and explains them.
fn causes_of(matrix: &Matrix, member: &Member) -> Vec<(Gist, usize)> {
    let Some(attempt) = &matrix.digest.outcomes[member.failed.index].failure else {
        return Vec::new();
    };
    let cause = |failure: &Failure| attempt.symptom.get(failure.signature()?)?.cause();
    let main = member.failures.first();
    if let Some(error) = main.filter(|main| main.test.or(main.reports).is_none()) {
        return Vec::from_iter(cause(error).map(|cause| (cause, 0)));
    }
    let mut seen = HashSet::new();
    let tests = member
        .failures
        .iter()
        .enumerate()
        .filter(|(_, one)| one.test.is_some());
    let causes = tests.filter_map(|(position, test)| Some((cause(test)?, position)));
    let distinct = causes.filter(|(cause, _)| seen.insert(*cause));
    distinct
        .filter(|(_, position)| message(&member.failures[*position]).is_some())
        .collect()
}

/// Gives each job the cause that it shares with most others, if their main failures differ.
pub(super) fn find_shared(matrix: &Matrix, members: &mut [Member]) {
    let causes: Vec<_> = members.iter().map(|one| causes_of(matrix, one)).collect();
    let mut main_failures: HashMap<Gist, HashSet<Option<Signature>>> = HashMap::new();
    for (member, causes) in members.iter().zip(&causes) {
        for (cause, _) in causes {
            let main = member.failures.first().and_then(Failure::signature);
            main_failures.entry(*cause).or_default().insert(main);
        }
    }
    for (member, causes) in members.iter_mut().zip(causes) {
        let reach = |(cause, _): &(Gist, usize)| main_failures[cause].len();
        let widest = causes.into_iter().rev().max_by_key(reach);
        if let Some((cause, position)) = widest.filter(|widest| reach(widest) > 1) {
            member.cause = Some(Signature(
                i64::from(cause.words) << 32 ^ i64::from(cause.numbers),
            ));
            member.failures[..=position].rotate_right(1);
        }
    }
}

pub(super) fn shared_message(member: &Member) -> Option<String> {
    member.cause?;
    let test = member.failures.first().filter(|main| main.test.is_some())?;
    message(test).map(str::to_owned)
}
