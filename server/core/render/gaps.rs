//! Whether a change can merge, in one line, for the comment, the pages and `show`.

use super::inert::code;
use super::words::{self, Quote, count};
use crate::report::{Clearance, CommitSummary, Gap, GapReason};

const GAPS_NAMED: usize = 2;
const JOBS_NAMED: usize = 3;

/// The merge line with its emoji, as a comment shows it.
pub fn markdown_line(summary: &CommitSummary) -> Option<String> {
    let mark = match summary.clearance() {
        Clearance::Clear => "✅",
        Clearance::Pending => "⏳",
        Clearance::Blocked | Clearance::Incomplete => "⛔",
    };
    line(summary, code).map(|line| format!("{mark} {line}"))
}

/// Says whether a pull request's head can merge. A single run cannot decide that, so it gets a line
/// only if it has a gap that its problems don't show.
pub fn line(summary: &CommitSummary, quote: Quote) -> Option<String> {
    let clearance = summary.clearance();
    let gaps = describe(&summary.gaps, summary.reports.len() > 1, quote);
    match clearance {
        Clearance::Clear if !summary.is_of_a_head => None,
        Clearance::Clear if summary.problems.is_empty() => Some("Ready to merge.".to_owned()),
        Clearance::Clear => {
            Some("Ready to merge: every failure is excused, and no result is missing.".to_owned())
        }
        _ if summary.is_of_a_head => Some(format!("Not ready to merge: {gaps}.")),
        Clearance::Incomplete => Some(format!("A result is missing: {gaps}.")),
        Clearance::Pending if summary.finished => Some(format!("More is to come: {gaps}.")),
        Clearance::Pending | Clearance::Blocked => None,
    }
}

/// Describes the most severe gaps and their remedy. `gaps` must be sorted by severity.
pub fn describe(gaps: &[Gap], names_workflows: bool, quote: Quote) -> String {
    let clearance = Clearance::of(gaps);
    let mut clauses: Vec<String> = Vec::new();
    for gap in gaps.iter().filter(|gap| gap.why.allows() == clearance) {
        let place = match &gap.workflow {
            Some(name) if names_workflows || gap.why == GapReason::Deleted => {
                format!("in {}, ", quote(name))
            }
            _ => String::new(),
        };
        let clause = format!("{place}{}", clause(gap, quote));
        if !clauses.contains(&clause) {
            clauses.push(clause);
        }
    }
    let more = clauses.len().saturating_sub(GAPS_NAMED);
    clauses.truncate(GAPS_NAMED);
    clauses.extend((more > 0).then(|| format!("and {more} more")));
    let remedy = gaps.first().and_then(|gap| remedy(gap.why));
    clauses.join("; ") + &remedy.map_or(String::new(), |remedy| format!(". {remedy}"))
}

fn jobs(gap: &Gap, quote: Quote) -> String {
    if gap.count > JOBS_NAMED || gap.jobs.len() < gap.count {
        let example = gap
            .jobs
            .first()
            .map(|name| format!(", such as {},", quote(name)));
        return count(gap.count, "job") + &example.unwrap_or_default();
    }
    words::some_of(gap.jobs.iter().map(|name| quote(name)), JOBS_NAMED)
}

fn clause(gap: &Gap, quote: Quote) -> String {
    let jobs = jobs(gap, quote);
    let by_number = |one, several| if gap.count == 1 { one } else { several };
    let (was, has) = (by_number("was", "were"), by_number("has", "have"));
    match gap.why {
        GapReason::NotExcused if gap.count == 0 => "the run failed outside its jobs".to_owned(),
        GapReason::NotExcused => format!(
            "{} {} not excused",
            count(gap.count, "failed job"),
            by_number("is", "are")
        ),
        GapReason::FailsInQueue => {
            format!("{jobs} failed in the merge queue, where other entries excuse nothing")
        }
        GapReason::HeadNotRun => "nothing has run for the latest commit yet".to_owned(),
        GapReason::Running => "CI has not ended".to_owned(),
        GapReason::AwaitsJobList => "the CI system has yet to list all the jobs".to_owned(),
        GapReason::AwaitsRerun => "a re-run is on its way".to_owned(),
        GapReason::AwaitsLaterJobs => format!("{jobs} {has} yet to report after a retry"),
        GapReason::OtherBase => "the results are for another base branch".to_owned(),
        GapReason::SharedHead => {
            "another pull request has the same head, and we can't tell whose run is whose"
                .to_owned()
        }
        GapReason::Deleted => "a run that had not passed is too old to be kept".to_owned(),
        GapReason::NothingTested | GapReason::OptionalWorkflowSkipped => {
            "nothing was tested".to_owned()
        }
        GapReason::Outage => format!("{jobs} met an outage and tested nothing"),
        GapReason::Cancelled if gap.count == 0 => "the run was cancelled".to_owned(),
        GapReason::Cancelled => format!("{jobs} {was} cancelled"),
        GapReason::Unfinished => format!("{jobs} never reported a result"),
        GapReason::FailedBefore => {
            format!("{jobs} failed on an earlier push and {has} not run since")
        }
        GapReason::Skipped => format!("{jobs} {was} skipped after a failure"),
        GapReason::Absent => format!(
            "{jobs} did not run, and otherwise always {}",
            by_number("does", "do")
        ),
        GapReason::StoppedEarly => format!("{jobs} stopped before the change was tested"),
        GapReason::NoErrorToCompare => format!("{jobs} failed with no error that we can compare"),
        GapReason::MayBeNoGate => format!(
            "{jobs} failed last and gave no error, which may or may not follow from the other failures"
        ),
        GapReason::GateFailed => format!("{jobs} failed, though no other job did"),
    }
}

fn remedy(why: GapReason) -> Option<&'static str> {
    Some(match why {
        GapReason::Outage
        | GapReason::Cancelled
        | GapReason::Unfinished
        | GapReason::GateFailed => "Re-run the failed jobs",
        GapReason::OtherBase | GapReason::Deleted => "Start a new run, as by pushing again",
        GapReason::SharedHead => "Give each pull request a branch of its own",
        GapReason::FailedBefore => "What failed has to run again",
        GapReason::Skipped | GapReason::StoppedEarly => {
            "Re-run, or rebase once the failure is fixed"
        }
        GapReason::Absent => {
            "Re-run. If that was on purpose, end the run with matrixlens finish --status success"
        }
        GapReason::MayBeNoGate => "If it is a gate, name it in the config",
        _ => return None,
    })
}
