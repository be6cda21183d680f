//! Decides when a pull request's results are published, and where its comment goes.

use super::comment_writer::Placement;
use super::comments::CommentState;
use crate::forge::writer::Urgency;
use crate::pulls::PullRun;
use chrono::TimeDelta;
use matrixlens_core::model::text::fingerprint;
use matrixlens_core::model::{CommentMode, CommitSha, Time, Totals};
use matrixlens_core::report::CommitSummary;

/// The least time between two edits while CI runs, and once it has finished.
const PROGRESS_SPACING: TimeDelta = TimeDelta::seconds(60);
const RESULT_SPACING: TimeDelta = TimeDelta::seconds(2);
/// How long the first post waits for the logs of a run that has ended.
const LOGS_AWAITED_FOR: TimeDelta = TimeDelta::seconds(12);
/// How long publishing waits for the full list of jobs of a run that has just ended.
const JOB_LIST_AWAITED_FOR: TimeDelta = TimeDelta::seconds(3);

/// Why a pull request's results may have changed.
#[derive(Clone, Copy, PartialEq)]
pub enum Cause {
    OwnRun,
    /// Other runs have changed a verdict.
    NewEvidence,
}

/// All that the decision depends on.
pub struct Situation<'a> {
    pub now: Time,
    pub cause: Cause,
    pub runs: &'a [PullRun],
    pub is_running: bool,
    pub comment: &'a CommentState,
    pub writes_checks: bool,
    /// A workflow is running, and its required check still shows an earlier run's result.
    pub has_outdated_check: bool,
}

#[derive(Debug, PartialEq)]
pub enum Decision {
    Nothing,
    Wait(TimeDelta),
    Publish(Occasion),
}

#[derive(Debug, PartialEq)]
pub struct Occasion {
    pub urgency: Urgency,
    /// A run has ended since the comment was written.
    pub has_new_result: bool,
    /// The forge refused the comment, and no run has ended since.
    pub skips_comment: bool,
    /// A run has changed so recently that its logs may be on their way.
    pub awaits_logs: bool,
}

impl Situation<'_> {
    pub fn decide(&self) -> Decision {
        let Self {
            now, runs, comment, ..
        } = *self;
        let has_new_result = Some(hash_of_finished(runs)) != comment.finished_hash;
        let is_worth_telling =
            |run: &PullRun| run.wants_comment && (run.finished || run.totals.is_red());
        let has_no_comment = comment.comment_id.is_none();
        let is_too_early =
            has_no_comment && !runs.iter().any(is_worth_telling) && !self.has_outdated_check;
        let skips_comment = comment.trouble.is_some() && !has_new_result;
        if is_too_early || (skips_comment && !self.writes_checks) {
            return Decision::Nothing;
        }
        let awaits_jobs =
            |run: &PullRun| run.lacks_job_list && now - run.changed_at < JOB_LIST_AWAITED_FOR;
        if runs.iter().any(awaits_jobs) {
            return Decision::Wait(TimeDelta::seconds(1));
        }
        let is_progress = self.is_running && !has_new_result && !self.has_outdated_check;
        let is_first_failure =
            has_no_comment && !skips_comment && runs.iter().any(|run| run.totals.is_red());
        let spacing = if is_progress && !is_first_failure {
            PROGRESS_SPACING
        } else {
            RESULT_SPACING
        };
        if let Some(written_at) = comment.written_at
            && written_at + spacing >= now
        {
            return Decision::Wait(written_at + spacing - now);
        }
        let can_wait = is_progress || (self.cause == Cause::NewEvidence && !has_new_result);
        Decision::Publish(Occasion {
            urgency: if can_wait {
                Urgency::Progress
            } else {
                Urgency::Result
            },
            has_new_result,
            skips_comment,
            awaits_logs: runs
                .iter()
                .any(|run| now - run.changed_at < LOGS_AWAITED_FOR),
        })
    }
}

impl Occasion {
    /// `None` if no comment is due.
    pub fn placement(
        &self,
        state: &CommentState,
        mode: CommentMode,
        commit: &CommitSha,
        summary: &CommitSummary,
    ) -> Option<Placement> {
        if mode == CommentMode::Off || self.skips_comment || summary.reports.is_empty() {
            return None;
        }
        let is_worth_a_post = is_worth_a_post(mode, summary);
        if state.comment_id.is_none() {
            is_worth_a_post.then_some(Placement::InPlaceChecked)
        } else if mode == CommentMode::Recreate && state.comment_sha.as_ref() != Some(commit) {
            is_worth_a_post.then_some(Placement::AtTheEnd)
        } else if self.has_new_result {
            Some(Placement::InPlaceChecked)
        } else {
            Some(Placement::InPlace)
        }
    }
}

pub fn hash_of_finished(runs: &[PullRun]) -> i64 {
    let finished = runs.iter().filter(|run| run.finished);
    let attempts: Vec<String> = finished
        .map(|run| format!("{} {}", run.run, run.attempt))
        .collect();
    fingerprint(attempts.iter().map(String::as_str))
}

/// A new comment is e-mailed and an edit is not, so it must tell what broke, or that all is done.
fn is_worth_a_post(mode: CommentMode, summary: &CommitSummary) -> bool {
    let Totals { jobs, skipped, .. } = summary.totals;
    if summary.totals.is_red() {
        summary.finished || (!summary.problems.is_empty() && !has_only_unread_failures(summary))
    } else {
        summary.finished && mode != CommentMode::Failures && skipped < jobs.max(1)
    }
}

pub fn has_only_unread_failures(summary: &CommitSummary) -> bool {
    let mut failures = summary
        .reports
        .iter()
        .flat_map(|report| &report.failures)
        .peekable();
    failures.peek().is_some() && failures.all(|failed| failed.log_unread && failed.error.is_none())
}

#[cfg(test)]
mod tests {
    use super::*;
    use matrixlens_core::model::CommentId;

    const NOW: Time = Time::UNIX_EPOCH;

    fn run(finished: bool, failed: u32) -> PullRun {
        let mut run = PullRun {
            finished,
            wants_comment: true,
            ..PullRun::default()
        };
        run.totals.failed = failed as _;
        run
    }

    /// A comment that was written before any run had ended.
    fn written(seconds_ago: i64) -> CommentState {
        CommentState {
            comment_id: Some(CommentId(1)),
            finished_hash: Some(hash_of_finished(&[])),
            written_at: Some(NOW - TimeDelta::seconds(seconds_ago)),
            ..CommentState::default()
        }
    }

    fn decide(run: PullRun, comment: CommentState) -> Decision {
        let situation = Situation {
            now: NOW,
            cause: Cause::OwnRun,
            is_running: !run.finished,
            runs: &[run],
            comment: &comment,
            writes_checks: false,
            has_outdated_check: false,
        };
        situation.decide()
    }

    fn urgency(run: PullRun, comment: CommentState) -> Urgency {
        match decide(run, comment) {
            Decision::Publish(occasion) => occasion.urgency,
            other => panic!("{other:?}"),
        }
    }

    #[test]
    fn the_first_comment_waits_for_a_failure_or_the_end() {
        assert_eq!(decide(run(false, 0), Default::default()), Decision::Nothing);
        assert_eq!(urgency(run(false, 1), Default::default()), Urgency::Result);
        assert_eq!(urgency(run(true, 0), Default::default()), Urgency::Result);
    }

    #[test]
    fn progress_is_shown_once_a_minute_and_a_result_within_seconds() {
        let wait = |seconds| Decision::Wait(TimeDelta::seconds(seconds));
        assert_eq!(decide(run(false, 1), written(10)), wait(50));
        assert_eq!(urgency(run(false, 1), written(61)), Urgency::Progress);
        assert_eq!(decide(run(true, 1), written(1)), wait(1));
        assert_eq!(urgency(run(true, 1), written(10)), Urgency::Result);
    }

    #[test]
    fn a_refused_comment_is_tried_again_only_when_another_run_has_ended() {
        let refused = || CommentState {
            trouble: Some("locked".into()),
            ..written(100)
        };
        assert_eq!(decide(run(false, 1), refused()), Decision::Nothing);
        assert_eq!(urgency(run(true, 1), refused()), Urgency::Result);
    }
}
