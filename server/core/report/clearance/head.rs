//! The gaps that only show across all runs of a pull request's head.

use super::{Gap, GapReason};
use crate::model::runs::superseding::{RunsOf, what_counts};
use crate::model::{Outcome, Run, Status, TestedCode, Time, Totals};
use crate::report::Matrix;

/// The counts of one run, which are kept after retention deletes its jobs.
#[derive(Clone, Debug, Default)]
pub struct RunCounts {
    pub workflow: String,
    pub event: Option<String>,
    pub created_at: Time,
    pub finished: bool,
    pub totals: Totals,
}

impl RunCounts {
    fn lacks_no_result(&self) -> bool {
        self.finished && !self.totals.is_red() && self.totals.cancelled + self.totals.pending == 0
    }
}

/// Removes the jobs that other runs replace, from a workflow's runs of one commit, given newest
/// first. `codes` holds the code that each run tested. Returns, for each run, whether it still
/// counts.
pub fn keep_what_counts(matrices: &mut [Matrix], codes: &[Option<TestedCode>]) -> Vec<bool> {
    if matrices.len() > 1 {
        let results = matrices
            .iter()
            .zip(codes)
            .map(|(matrix, code)| matrix.results(code.as_ref()));
        let countings = what_counts(&results.collect::<Vec<_>>(), RunsOf::OneCommit);
        let all: Vec<Vec<Outcome>> = matrices
            .iter()
            .map(|one| one.digest.outcomes.clone())
            .collect();
        for (position, (matrix, counting)) in matrices.iter_mut().zip(&countings).enumerate() {
            matrix.keep(counting);
            if matrix.jobs.is_empty() {
                continue;
            }
            let own = all[position].iter().zip(&counting.jobs);
            let taken_out = own.filter(|(_, counts)| !**counts).map(|(job, _)| job);
            // An earlier run on another base cannot stand in for a job that this one has lost.
            let stands_in = |other: &usize| {
                let is_same_code = codes[*other] == codes[position];
                *other < position
                    || (*other > position && (is_same_code || matrix.run.is_vouched_for()))
            };
            let of_others = (0..all.len())
                .filter(stands_in)
                .flat_map(|other| &all[other]);
            matrix.jobs_elsewhere = taken_out.chain(of_others).cloned().collect();
        }
    }
    let has_results = |matrix: &Matrix| {
        let is_silent_child = matrix.run.child && matrix.jobs.is_empty();
        matrix.failed_itself
            || is_silent_child
            || matrix.latest().any(|job| job.status() != Status::Skipped)
    };
    let mut counts: Vec<bool> = matrices.iter().map(has_results).collect();
    let is_silent = !counts.contains(&true);
    for (position, matrix) in matrices.iter().enumerate() {
        let may_have_more = position == 0 || matrix.run.child || matrix.run.has_unknown_base();
        counts[position] |= (position == 0 && is_silent) || (may_have_more && !matrix.run.finished);
    }
    counts
}

/// A run on a head that several pull requests share may belong to any of them. Each is known to be
/// tested only if as many runs have passed as there are pull requests. `runs` holds the runs of all
/// of them.
pub fn of_shared_head(run: &Run, runs: &[RunCounts]) -> Option<Gap> {
    let passed = runs.iter().filter(|other| {
        let is_alike = other.workflow == run.workflow() && other.event == run.event;
        is_alike && other.lacks_no_result() && other.totals.passed > 0
    });
    let is_short = passed.count() < run.pulls().count();
    (run.has_unknown_base() && is_short).then(|| Gap::of_run(GapReason::SharedHead, run))
}

/// A deleted run that had not passed holds the merge until a later run has as many results.
pub fn of_deleted_runs(deleted: &[RunCounts], kept: &[RunCounts]) -> Vec<Gap> {
    let is_repeated = |run: &RunCounts| {
        let wanted = run.totals.decided() + run.totals.cancelled + run.totals.pending;
        deleted.iter().chain(kept).any(|later| {
            let is_alike = later.workflow == run.workflow && later.event == run.event;
            is_alike && later.created_at > run.created_at && later.totals.decided() >= wanted.max(1)
        })
    };
    let holding = deleted
        .iter()
        .filter(|run| !run.lacks_no_result() && !is_repeated(run));
    let gap = |run: &RunCounts| Gap {
        workflow: Some(run.workflow.clone()).filter(|name| !name.is_empty()),
        workflow_id: run.workflow.clone(),
        ..Gap::new(GapReason::Deleted)
    };
    holding.map(gap).collect()
}
