//! The conditions that account for a run's failures.

use super::{Condition, Matrix, condition::explain};

#[derive(Clone, Debug, serde::Serialize, utoipa::ToSchema)]
pub struct Culprit {
    pub when: Condition,
    pub failed: usize,
    pub passed: usize,
    /// Other conditions for the same jobs: the data cannot tell them apart.
    pub alternatives: Vec<Condition>,
    /// The failed jobs, as indexes into the matrix.
    #[serde(skip)]
    pub jobs: Vec<usize>,
}

pub fn find(matrix: &Matrix) -> Vec<Culprit> {
    let decided: Vec<_> = matrix.latest().enumerate().filter(|(_, job)| job.passed() || job.broke()).collect();
    let marked: Vec<_> = decided.iter().map(|(_, job)| (&job.tags, job.broke())).collect();
    let culprits = explain(&marked).into_iter().map(|found| {
        let members = found.members.iter().map(|&member| decided[member]);
        let jobs: Vec<usize> = members.filter(|(_, job)| job.broke()).map(|(index, _)| index).collect();
        let passed = found.members.len() - jobs.len();
        Culprit { when: found.when, failed: jobs.len(), passed, alternatives: found.alternatives, jobs }
    });
    culprits.collect()
}
