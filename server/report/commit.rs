//! How a commit stands, over the reports of all its workflows.

use super::{Clearance, FailedJob, Problem, Report};
use crate::model::{RunId, Standing, Totals};
use indexmap::{IndexMap, map::Entry};
use std::collections::HashMap;

pub struct CommitSummary<'a> {
    pub reports: Vec<&'a Report>,
    pub standing: Standing,
    pub totals: Totals,
    pub finished: bool,
    /// Gravest first. Workflows that fail alike share one.
    pub problems: Vec<Problem>,
    failed_jobs: HashMap<(&'a RunId, usize), &'a FailedJob>,
}

impl<'a> CommitSummary<'a> {
    pub fn of(reports: &[&'a Report]) -> Self {
        let mut totals = Totals::default();
        let mut failed_jobs = HashMap::new();
        for report in reports {
            totals.add_all(&report.totals);
            failed_jobs.extend(
                report
                    .failures
                    .iter()
                    .map(|failed| ((&report.run.id, failed.index), failed)),
            );
        }
        let telling = reports.iter().filter(|report| !report.was_skipped());
        let standing = match telling.map(|report| report.standing()).min() {
            Some(Standing::Failed) if totals.passed > 0 => Standing::Mixed,
            gravest => gravest.unwrap_or(Standing::NoResult),
        };
        let mut summary = Self {
            reports: reports.to_vec(),
            standing,
            totals,
            finished: reports.iter().all(|report| report.run.finished),
            problems: Vec::new(),
            failed_jobs,
        };
        summary.problems = summary.joined_problems();
        summary
    }

    fn joined_problems(&self) -> Vec<Problem> {
        let mut joined: IndexMap<_, Problem> = IndexMap::new();
        for problem in self.reports.iter().flat_map(|report| &report.problems) {
            match joined.entry((problem.verdict, &problem.key)) {
                Entry::Occupied(mut known) => known.get_mut().absorb(problem.clone()),
                Entry::Vacant(place) => drop(place.insert(problem.clone())),
            }
        }
        let mut problems: Vec<Problem> = joined.into_values().collect();
        for problem in &mut problems {
            let jobs = self.jobs_of(problem);
            problem.settle(jobs.into_iter().map(|failed| &failed.evidence));
        }
        problems.sort_by_key(Problem::gravity);
        problems
    }

    pub fn clearance(&self) -> Clearance {
        let telling = self.reports.iter().filter(|report| !report.was_skipped());
        telling
            .map(|report| report.clearance)
            .min()
            .unwrap_or(Clearance::Incomplete)
    }

    pub fn jobs_of(&self, problem: &Problem) -> Vec<&'a FailedJob> {
        let mut jobs = Vec::new();
        for part in &problem.runs {
            let report = self.reports.iter().find(|report| report.run.id == part.run);
            let find = |&index: &usize| self.failed_jobs.get(&(&report?.run.id, index)).copied();
            jobs.extend(part.indexes.iter().filter_map(find));
        }
        jobs
    }

    /// How many of the jobs that `totals` counts as failed are gates that only follow others.
    pub fn failed_gates(&self) -> usize {
        (self.totals.failed as usize).saturating_sub(self.failed_jobs.len())
    }
}
