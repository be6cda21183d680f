//! How often a job's failure came by chance, from the same results that verdicts are made of.

use super::Judge;
use super::case::{Case, count_copies};
use super::chance::Chance;
use crate::model::Moment;
use crate::model::failures::signature::Signature;
use crate::report::{History, Matrix};

const FAILURES_READ: usize = 100;

/// The failures and the results up to a moment, for the flakiest of the job's failures that have
/// these signatures. Without signatures, all of its failures count.
pub fn flakes_until(
    matrix: &Matrix,
    history: &History,
    index: usize,
    signatures: &[Signature],
    until: Moment,
) -> (usize, usize) {
    let (judge, copies) = (Judge::new(matrix, history), count_copies(matrix));
    let Some(case) = Case::all(matrix, history, &copies).find(|case| case.index == index) else {
        return (0, 0);
    };
    let mut results = judge.results(&case, &judge.bases.of(&case));
    results.retain(|result| result.run.moment() <= until);
    let failures = case.symptom.failures.iter();
    let wanted =
        failures.filter(|one| signatures.is_empty() || signatures.contains(&one.signature));
    let counts = wanted
        .take(FAILURES_READ)
        .map(|failure| Chance::new(&case, case.seek(failure), &results).flakes());
    counts.max().unwrap_or_default()
}
