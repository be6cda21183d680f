//! The conditions that account for a run's failures.

use crate::report::condition::{Subject, explain};
use crate::report::{Condition, Matrix, Ranges};
use serde::{Deserialize, Serialize};
use std::collections::HashSet;
use utoipa::ToSchema;

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Culprit {
    pub when: Condition,
    pub failed: usize,
    pub passed: usize,
    /// Other conditions that select the same jobs, so that the data cannot tell them apart.
    pub alternatives: Vec<Condition>,
    pub ranges: Ranges,
    /// The `index` of each failed job.
    pub indexes: Vec<usize>,
}

/// `failed` holds the index of each failed job, without the gates.
pub fn find(matrix: &Matrix, failed: &HashSet<usize>) -> Vec<Culprit> {
    let job = |index: usize| &matrix.jobs[index].job;
    let decided: Vec<usize> = (0..matrix.jobs.len())
        .filter(|&index| job(index).passed() || failed.contains(&index))
        .collect();
    let subjects: Vec<Subject> = decided
        .iter()
        .map(|&index| Subject {
            tags: &job(index).tags,
            is_hit: job(index).broke(),
        })
        .collect();

    let mut culprits = Vec::new();
    for found in explain(&subjects) {
        let selected = found.members.iter().map(|&member| decided[member]);
        let indexes: Vec<usize> = selected.filter(|&index| job(index).broke()).collect();
        culprits.push(Culprit {
            when: found.when,
            failed: indexes.len(),
            passed: found.members.len() - indexes.len(),
            alternatives: found.alternatives,
            ranges: found.ranges,
            indexes,
        });
    }
    culprits
}

#[cfg(test)]
mod tests {

    use crate::report::Range;
    use crate::report::examples::{failed, grid, history, old_compilers_fail, passed, report};

    #[test]
    fn old_versions_that_fail_together_are_one_range() {
        let [culprit] = &report(old_compilers_fail(), &history([])).culprits[..] else {
            panic!("not one culprit")
        };
        assert_eq!(culprit.when.0[0].values, ["gcc-7", "gcc-8", "gcc-9"]);
        assert_eq!(culprit.ranges.0["cxx"], Range::UpTo);
        assert_eq!([culprit.failed, culprit.passed], [12, 0]);
    }

    #[test]
    fn scattered_failures_have_no_culprit() {
        let jobs = grid(|name| {
            if ["gcc-7 os1", "clang os3"].contains(&name) {
                failed(name, "")
            } else {
                passed(name)
            }
        });
        assert!(report(jobs, &history([])).culprits.is_empty());
    }
}
