//! The condition on tags under which a test fails. Unlike a run's culprit, it may fail only now and
//! then in those jobs.

use super::history::Counts;
use crate::model::Tags;
use crate::model::text::natural_order;
use crate::report::{Condition, Term};
use std::collections::BTreeSet;

/// A term must rule out so many results that they would have had this many failures.
const FAILURES_MISSED: f64 = 3.0;
const MIN_FAILURES: usize = 2;
const MAX_VALUES: usize = 3;
const MAX_TERMS: usize = 3;

/// The test's results in the jobs with these tags.
pub(super) type Tagged<'a> = (&'a Tags, Counts);

pub(super) fn find(all: &[Tagged]) -> Option<Condition> {
    let failing: Vec<&Tags> = all
        .iter()
        .filter(|one| one.1.troubles() > 0)
        .map(|one| one.0)
        .collect();
    let failures: usize = all.iter().map(|(_, counts)| counts.troubles()).sum();
    if failures < MIN_FAILURES {
        return None;
    }
    let term = |(tag, _): (&str, &str)| {
        let values: Option<BTreeSet<&str>> = failing.iter().map(|tags| tags.get(tag)).collect();
        let mut values: Vec<String> = values?.into_iter().map(str::to_owned).collect();
        values.sort_by(|a, b| natural_order(a, b));
        let tag = tag.to_owned();
        (values.len() <= MAX_VALUES).then_some(Term { tag, values })
    };
    let terms: Vec<Term> = failing.first()?.iter().filter_map(term).collect();
    let selected = |condition: &Condition| -> usize {
        let selected = all.iter().filter(|(tags, _)| condition.selects(tags));
        selected.map(|(_, counts)| counts.results).sum()
    };
    let mut condition = Condition::default();
    while condition.0.len() < MAX_TERMS {
        let narrower = terms
            .iter()
            .map(|term| Condition([&condition.0[..], std::slice::from_ref(term)].concat()));
        let Some(best) = narrower.min_by_key(selected) else {
            break;
        };
        let (before, after) = (selected(&condition), selected(&best));
        if ((before - after) * failures) as f64 / (after.max(1) as f64) < FAILURES_MISSED {
            break;
        }
        condition = best;
    }
    (!condition.0.is_empty()).then_some(condition)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Two systems with two architectures each, and 50 results of every pair.
    fn when(failures: [usize; 4]) -> String {
        let places = [
            ["80", "linux"],
            ["80", "windows"],
            ["90", "linux"],
            ["90", "windows"],
        ];
        let tags = places.map(|[sm, os]| Tags::from_iter([("sm", sm), ("os", os)]));
        let counts = failures.map(|failures| Counts {
            results: 50,
            failures,
            flakes: 0,
        });
        let all: Vec<Tagged> = tags.iter().zip(counts).collect();
        serde_json::to_string(&find(&all)).unwrap()
    }

    #[test]
    fn a_condition_needs_enough_passes_outside_it() {
        assert_eq!(when([0, 0, 3, 2]), r#"{"sm":["90"]}"#);
        assert_eq!(when([0, 0, 9, 0]), r#"{"os":["linux"],"sm":["90"]}"#);
        assert_eq!(when([0, 0, 1, 1]), "null");
        assert_eq!(when([9, 0, 0, 9]), "null");
    }
}
