//! The gaps of a single run.

use super::usual_jobs::UsualJobs;
use super::{Gap, GapReason, excuses, failed_before};
use crate::model::{Gate, Origin, Outcome, RerunState, Status};
use crate::report::{History, Matrix, Report};
use std::cell::LazyCell;
use std::collections::{BTreeMap, HashSet};

/// Returns the gaps, the most severe first. `report` must already have its failures and problems.
pub fn gaps_of(report: &Report, matrix: &Matrix, history: &History) -> Vec<Gap> {
    let inspection = Inspection {
        report,
        matrix,
        history,
        usual: UsualJobs::of(matrix, history),
    };
    let mut gaps = inspection.of_failures();
    let is_blocked =
        matrix.failed_itself && gaps.iter().all(|gap| gap.why != GapReason::NotExcused);
    let run = &matrix.run;
    let of_the_whole_run = [
        (is_blocked, GapReason::NotExcused),
        (!run.finished, GapReason::Running),
        (
            run.finished && history.awaits_job_list,
            GapReason::AwaitsJobList,
        ),
        (inspection.awaits_rerun(), GapReason::AwaitsRerun),
        (matrix.is_for_another_base, GapReason::OtherBase),
    ];
    let found = of_the_whole_run.into_iter().filter(|(holds, _)| *holds);
    gaps.extend(found.map(|(_, why)| Gap::of_run(why, run)));
    if run.finished {
        gaps.extend(inspection.of_missing_results());
    }
    gaps.sort_by_key(|gap| gap.why);
    gaps
}

struct Inspection<'a> {
    report: &'a Report,
    matrix: &'a Matrix,
    history: &'a History,
    usual: UsualJobs<'a>,
}

impl Inspection<'_> {
    fn outcomes(&self) -> &[Outcome] {
        &self.matrix.digest.outcomes
    }

    fn gap_of(&self, why: GapReason, is_selected: impl Fn(usize, &Outcome) -> bool) -> Option<Gap> {
        let jobs = self.matrix.latest().zip(self.outcomes()).enumerate();
        let meant = jobs.filter(|(index, (_, outcome))| is_selected(*index, outcome));
        Gap::of_jobs(
            why,
            &self.matrix.run,
            meant.map(|(_, (job, _))| job.name.as_str()),
        )
    }

    fn of_failures(&self) -> Vec<Gap> {
        let earlier = LazyCell::new(|| self.usual.earlier_results());
        let mut by_reason: BTreeMap<GapReason, Vec<&str>> = BTreeMap::new();
        for failed in &self.report.failures {
            if let Some(why) = excuses::gap(self.matrix, failed, || &earlier[failed.index]) {
                by_reason.entry(why).or_default().push(&failed.job);
            }
        }
        let gap = |(why, jobs)| Gap::of_jobs(why, &self.matrix.run, jobs);
        by_reason.into_iter().filter_map(gap).collect()
    }

    fn awaits_rerun(&self) -> bool {
        let attempt = self.matrix.run.attempt();
        match self
            .history
            .reruns
            .iter()
            .find(|one| one.attempt == attempt)
        {
            Some(request) => request.state != RerunState::Refused,
            None => self.history.may_be_retried && self.report.is_worth_a_retry(),
        }
    }

    fn of_missing_results(&self) -> Vec<Gap> {
        let run = &self.matrix.run;
        let cancelled = self.gap_of(GapReason::Cancelled, |_, job| {
            job.status == Status::Cancelled
        });
        let was_cancelled = run.conclusion == Some(Status::Cancelled);
        let cancelled = cancelled.or(was_cancelled.then(|| Gap::of_run(GapReason::Cancelled, run)));
        let why = if run.resumed {
            GapReason::AwaitsLaterJobs
        } else {
            GapReason::Unfinished
        };
        let unfinished = self.gap_of(why, |_, job| !job.status.is_finished());
        let mut gaps: Vec<Gap> = cancelled.into_iter().chain(unfinished).collect();
        if !self.has_tested() {
            if gaps.is_empty() && !self.matrix.failed_itself {
                gaps.push(Gap::of_run(self.why_nothing_was_tested(), run));
            }
            return gaps;
        }
        gaps.extend(self.of_failed_gates());
        let owed = failed_before::jobs(self.matrix, self.history, &self.usual);
        gaps.extend(Gap::of_jobs(GapReason::FailedBefore, run, owed));
        gaps.extend(self.of_jobs_held_back().or_else(|| self.of_usual_jobs()));
        gaps
    }

    /// Whether any job tested something. A gate does not count if jobs were skipped, because it
    /// only reports on those.
    fn has_tested(&self) -> bool {
        let has_result = |job: &Outcome| job.passed() || job.is_red();
        let with_result =
            || (0..self.outcomes().len()).filter(|&index| has_result(&self.outcomes()[index]));
        if self.report.totals.skipped == 0 {
            return with_result().next().is_some();
        }
        let is_gate = |index: usize| {
            let is_denied = self.matrix.jobs[index].job.gate == Some(false);
            !is_denied && self.usual.is_gate(&self.outcomes()[index])
        };
        !self.report.failures.is_empty() || !with_result().all(is_gate)
    }

    fn why_nothing_was_tested(&self) -> GapReason {
        let has_history_of_testing = self.usual.workflow_usually_tests();
        match has_history_of_testing {
            Some(false) if self.report.totals.skipped > 0 || self.report.was_skipped() => {
                GapReason::OptionalWorkflowSkipped
            }
            None if self.report.was_skipped() => GapReason::OptionalWorkflowSkipped,
            _ => GapReason::NothingTested,
        }
    }

    fn of_failed_gates(&self) -> Option<Gap> {
        let judged: HashSet<usize> = self.report.failures.iter().map(|one| one.index).collect();
        let is_failed_gate = |index: usize, job: &Outcome| job.is_red() && !judged.contains(&index);
        if judged.is_empty() {
            return self.gap_of(GapReason::GateFailed, is_failed_gate);
        }
        self.gap_of(GapReason::MayBeNoGate, |index, job| {
            is_failed_gate(index, job)
                && job.gate == Some(Gate::ByTiming)
                && !excuses::history_shows_a_gate(self.matrix, index, self.history)
        })
    }

    /// The jobs that were skipped beside a failure, and might have run without that failure.
    fn of_jobs_held_back(&self) -> Option<Gap> {
        if self.report.totals.red_in_ci() == 0 || self.report.totals.skipped == 0 {
            return None;
        }
        let always_skipped = self.usual.always_skipped();
        self.gap_of(GapReason::Skipped, |index, job| {
            job.status == Status::Skipped && job.gate.is_none() && !always_skipped[index]
        })
    }

    fn of_usual_jobs(&self) -> Option<Gap> {
        let run = &self.matrix.run;
        // A forge lists every job, so its skipped jobs are already covered by `of_jobs_held_back`.
        if run.is_vouched_for() || run.origin == Origin::Forge {
            return None;
        }
        let has_failed = self.report.totals.red_in_ci() > 0;
        // After a failure, one earlier run is enough to show which jobs the failure may have held
        // back.
        let least_runs = if has_failed || run.resumed { 1 } else { 2 };
        let why = if run.resumed && !has_failed {
            GapReason::AwaitsLaterJobs
        } else {
            GapReason::Absent
        };
        Some(Gap::of_jobs_in(why, run, self.usual.not_run(least_runs)?))
    }
}
