//! The state of a commit, summed over the reports of all its workflows.

use super::{Clearance, FailedJob, Gap, GapReason, Problem, Report};
use crate::model::{RunId, Standing, Totals};
use indexmap::IndexMap;
use indexmap::map::Entry;
use std::collections::HashMap;

pub struct CommitSummary<'a> {
    pub reports: Vec<&'a Report>,
    pub standing: Standing,
    pub totals: Totals,
    pub finished: bool,
    /// The most severe first. Workflows that fail in the same way share one problem.
    pub problems: Vec<Problem>,
    /// The most severe first.
    pub gaps: Vec<Gap>,
    /// Whether these are all the results of a pull request's head, and so decide whether it can
    /// merge.
    pub is_of_a_head: bool,
    failed_jobs: HashMap<(&'a RunId, usize), &'a FailedJob>,
}

impl<'a> CommitSummary<'a> {
    pub fn of(reports: &[&'a Report]) -> Self {
        Self::with_gaps(reports, Vec::new())
    }

    /// `gaps` are those that no single run shows.
    pub fn with_gaps(reports: &[&'a Report], mut gaps: Vec<Gap>) -> Self {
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
        let telling = reports
            .iter()
            .filter(|report| !can_be_ignored(report, reports));
        let standing = match telling.clone().map(|report| report.standing()).min() {
            Some(Standing::Failed) if totals.passed > 0 => Standing::Mixed,
            worst => worst.unwrap_or(Standing::NoResult),
        };
        // Until the head has run, an earlier push keeps its colour but does not decide the merge.
        let of_this_commit = gaps.iter().filter(|gap| gap.why != GapReason::HeadNotRun);
        let standing = Clearance::of(&of_this_commit.cloned().collect::<Vec<_>>()).limit(standing);
        gaps.extend(telling.flat_map(|report| report.gaps.clone()));
        gaps.extend(
            reports
                .is_empty()
                .then(|| Gap::new(GapReason::NothingTested)),
        );
        if gaps.iter().any(|gap| gap.why == GapReason::HeadNotRun) {
            gaps = vec![Gap::new(GapReason::HeadNotRun)];
        }
        gaps.sort_by_key(|gap| gap.why);
        gaps.dedup();
        let mut summary = Self {
            gaps,
            is_of_a_head: false,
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
        problems.sort_by_key(Problem::severity);
        problems
    }

    pub fn is_of_a_base_branch(&self) -> bool {
        !self.is_of_a_head && self.reports.iter().all(|report| report.is_of_a_base_branch)
    }

    pub fn clearance(&self) -> Clearance {
        Clearance::of(&self.gaps)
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

    /// How many of the failed jobs are gates that only report other jobs' failures.
    pub fn failed_gates(&self) -> usize {
        (self.totals.failed as usize).saturating_sub(self.failed_jobs.len())
    }

    pub fn count_problems(&self, verdict: super::Verdict) -> usize {
        let problems = self.problems.iter();
        problems
            .filter(|problem| problem.verdict == verdict)
            .count()
    }
}

/// Whether a run that tested nothing can be ignored. Either it is the skipped duplicate of a run
/// that did test, as with `on: [push, pull_request]`, or its workflow seldom runs and another
/// workflow has results.
fn can_be_ignored(report: &Report, all: &[&Report]) -> bool {
    if !report.tested_nothing() {
        return false;
    }
    let mut testing = all.iter().filter(|other| !other.tested_nothing());
    if report
        .gaps
        .iter()
        .any(|gap| gap.why == GapReason::OptionalWorkflowSkipped)
    {
        return testing.next().is_some();
    }
    let chose_to_skip = report.totals.skipped > 0 || report.was_skipped();
    testing.any(|other| {
        let is_same_workflow =
            other.run.workflow() == report.run.workflow() && other.run.sha == report.run.sha;
        let is_its_child = other.run.child && !report.run.child;
        is_same_workflow && (chose_to_skip || is_its_child)
    })
}
