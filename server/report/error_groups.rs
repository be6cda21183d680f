//! The failed jobs that have one error, and the condition that they meet.

use super::{Condition, Culprit, FailedJob, Matrix, Ranges, Verdict, selections};
use crate::model::{Failure, signature::Signature};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use std::cmp::Reverse;
use utoipa::ToSchema;

/// Only the first errors get a search for their condition.
const ERRORS_EXPLAINED: usize = 8;

/// Failed jobs with one error.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct ErrorGroup {
    pub line: String,
    pub excerpt: Option<String>,
    /// The line is only our best guess.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub guess: bool,
    /// The gravest among its jobs.
    pub verdict: Verdict,
    pub count: usize,
    pub when: Option<Condition>,
    pub ranges: Ranges,
    pub jobs: Vec<String>,
    pub url: Option<String>,
    /// The `index` of each job.
    pub indexes: Vec<usize>,
}

/// Groups jobs by their first failure that tells something. `failed_jobs` go gravest first.
pub fn find(matrix: &Matrix, failed_jobs: &[FailedJob], culprits: &[Culprit]) -> Vec<ErrorGroup> {
    let mut groups: IndexMap<Signature, ErrorGroup> = IndexMap::new();
    for failed in failed_jobs {
        let mut failures = Failure::all_of(&matrix.jobs[failed.index].job);
        failures.sort_by_key(|failure| failure.is_guess);
        let Some((first, signature)) = failures
            .iter()
            .find_map(|failure| Some((failure, failure.signature()?)))
        else {
            continue;
        };
        let group = groups.entry(signature).or_insert_with(|| ErrorGroup {
            line: match first.test {
                Some(test) => format!("{test} failed"),
                None => first.line.unwrap_or_default().to_owned(),
            },
            excerpt: first.excerpt.map(str::to_owned),
            guess: first.is_guess,
            verdict: failed.verdict,
            count: 0,
            when: None,
            ranges: Ranges::default(),
            jobs: Vec::new(),
            url: failed.url.clone(),
            indexes: Vec::new(),
        });
        group.count += 1;
        group.jobs.push(failed.job.clone());
        group.indexes.push(failed.index);
    }
    let mut groups: Vec<ErrorGroup> = groups.into_values().collect();
    groups.sort_by_key(|group| (group.verdict, Reverse(group.count)));
    for group in groups
        .iter_mut()
        .filter(|group| group.count > 1)
        .take(ERRORS_EXPLAINED)
    {
        add_condition(group, matrix, culprits);
    }
    groups
}

fn add_condition(group: &mut ErrorGroup, matrix: &Matrix, culprits: &[Culprit]) {
    let best = selections::find(matrix, &group.indexes, culprits)
        .into_iter()
        .next();
    if let Some(best) = best.filter(|best| best.covers_most_of(group.count)) {
        group.when = Some(best.when);
        group.ranges = best.ranges;
    }
}

#[cfg(test)]
mod tests {
    use crate::report::examples::{failed, history, old_compilers_fail, report};

    #[test]
    fn equal_errors_stand_once_with_their_condition() {
        let mut jobs = old_compilers_fail();
        jobs.extend([
            failed("docs", "a dead link"),
            failed("lint", "exit status 1"),
        ]);
        let errors = report(jobs, &history([])).errors;
        assert_eq!(
            errors.iter().map(|group| group.count).collect::<Vec<_>>(),
            [12, 1]
        );
        assert_eq!(errors[0].when.as_ref().unwrap().0[0].tag, "cxx");
    }
}
