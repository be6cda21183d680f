//! The conditions that describe some of a run's failed jobs.

use crate::model::{Job, Status};
use crate::report::condition::{Subject, explain};
use crate::report::{Condition, Culprit, Matrix, Ranges, Term};
use serde::{Deserialize, Serialize};
use std::collections::HashSet;

/// A condition describes a group if it selects this share of the group's jobs.
const SHARE_OF_A_GROUP: f64 = 0.8;

/// A condition, with the results of the jobs that it selects.
#[derive(Clone, Debug, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Selection {
    pub when: Condition,
    pub ranges: Ranges,
    /// The failed jobs that are in the group.
    pub failed: usize,
    /// The failed jobs that are not in the group.
    pub failed_otherwise: usize,
    /// All jobs that passed or failed.
    pub of: usize,
    /// The jobs that were cancelled or are pending.
    pub untested: usize,
    /// Another condition for the same jobs, which neither implies this one nor follows from it.
    pub or_when: Option<Condition>,
}

impl Selection {
    pub fn covers_most_of(&self, jobs: usize) -> bool {
        self.failed as f64 / jobs as f64 >= SHARE_OF_A_GROUP
    }
}

/// Returns the selection with the most jobs first.
pub fn find(matrix: &Matrix, indexes: &[usize], culprits: &[Culprit]) -> Vec<Selection> {
    let group: HashSet<usize> = indexes.iter().copied().collect();
    let is_the_group = |culprit: &&Culprit| {
        culprit.indexes.len() == group.len()
            && culprit.indexes.iter().all(|index| group.contains(index))
    };
    if let Some(culprit) = culprits.iter().find(is_the_group) {
        return vec![count(
            matrix,
            &group,
            &culprit.when,
            &culprit.ranges,
            &culprit.alternatives,
        )];
    }

    // Jobs that failed in another way may never have got this far, so the search leaves them out.
    let jobs = matrix.latest().enumerate();
    let subjects: Vec<Subject> = jobs
        .filter(|(index, job)| job.passed() || group.contains(index))
        .map(|(_, job)| Subject {
            tags: &job.tags,
            is_hit: !job.passed(),
        })
        .collect();
    let mut found = Vec::new();
    for one in explain(&subjects) {
        let selection = count(matrix, &group, &one.when, &one.ranges, &one.alternatives);
        let claims_jobs_left_out = one.when.0.is_empty() && !selection.covers_most_of(selection.of);
        if !claims_jobs_left_out {
            found.push(selection);
        }
    }
    found
}

fn count(
    matrix: &Matrix,
    group: &HashSet<usize>,
    when: &Condition,
    ranges: &Ranges,
    alternatives: &[Condition],
) -> Selection {
    let mut selection = Selection {
        when: when.clone(),
        ranges: ranges.clone(),
        failed: 0,
        failed_otherwise: 0,
        of: 0,
        untested: 0,
        or_when: alternatives
            .iter()
            .find(|other| are_independent(matrix, when, other))
            .cloned(),
    };
    for (index, job) in matrix
        .latest()
        .enumerate()
        .filter(|(_, job)| when.selects(&job.tags))
    {
        if group.contains(&index) {
            selection.failed += 1;
        } else if job.broke() {
            selection.failed_otherwise += 1;
        }
        match job.status() {
            Status::Skipped => {}
            status if status.is_result() => selection.of += 1,
            _ => selection.untested += 1,
        }
    }
    selection
}

/// Whether the terms in which two conditions differ each occur without the other somewhere in the
/// run. A toolkit that always comes with one compiler is not a second suspect.
fn are_independent(matrix: &Matrix, one: &Condition, other: &Condition) -> bool {
    let only_in = |this: &Condition, that: &Condition| {
        let terms: Vec<Term> = this
            .0
            .iter()
            .filter(|term| !that.0.contains(term))
            .cloned()
            .collect();
        Condition(terms)
    };
    let (one, other) = (only_in(one, other), only_in(other, one));
    let occurs_without = |this: &Condition, that: &Condition| {
        matrix
            .latest()
            .any(|job: &Job| this.selects(&job.tags) && !that.selects(&job.tags))
    };
    occurs_without(&one, &other) && occurs_without(&other, &one)
}
