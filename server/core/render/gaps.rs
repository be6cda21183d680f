//! Whether a change can merge, in one line, for the comment, the pages and `show`.

use super::{
    inert::code,
    words::{self, Quote, count},
};
use crate::report::{Clearance, CommitSummary, Gap, Why};

const GAPS_TOLD: usize = 2;
const JOBS_NAMED: usize = 3;

/// `line` with its mark, as a comment shows it.
pub fn markdown_line(summary: &CommitSummary) -> Option<String> {
    let mark = match summary.clearance() {
        Clearance::Clear => "✅",
        Clearance::Pending => "⏳",
        Clearance::Blocked | Clearance::Incomplete => "⛔",
    };
    line(summary, code).map(|line| format!("{mark} {line}"))
}

/// For a pull request's head, whether it can merge. One run cannot say that, and gets a line only
/// if it lacks something that its problems don't show.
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

/// Those of the gravest clearance, with what to do about them. `gaps` go gravest first.
pub fn describe(gaps: &[Gap], names_workflows: bool, quote: Quote) -> String {
    let clearance = Clearance::of(gaps);
    let mut clauses: Vec<String> = Vec::new();
    for gap in gaps.iter().filter(|gap| gap.why.allows() == clearance) {
        let place = match &gap.workflow {
            Some(name) if names_workflows || gap.why == Why::Deleted => {
                format!("in {}, ", quote(name))
            }
            _ => String::new(),
        };
        let clause = format!("{place}{}", clause(gap, quote));
        if !clauses.contains(&clause) {
            clauses.push(clause);
        }
    }
    let more = clauses.len().saturating_sub(GAPS_TOLD);
    clauses.truncate(GAPS_TOLD);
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
        Why::NotExcused if gap.count == 0 => "the run failed outside its jobs".to_owned(),
        Why::NotExcused => format!(
            "{} {} not excused",
            count(gap.count, "failed job"),
            by_number("is", "are")
        ),
        Why::FailsInQueue => {
            format!("{jobs} failed in the merge queue, where other entries excuse nothing")
        }
        Why::HeadNotRun => "nothing has run for the latest commit yet".to_owned(),
        Why::Running => "CI has not ended".to_owned(),
        Why::AwaitsJobList => "GitHub has yet to list all the jobs".to_owned(),
        Why::AwaitsRerun => "a re-run is on its way".to_owned(),
        Why::AwaitsLaterJobs => format!("{jobs} {has} yet to report after a retry"),
        Why::OtherBase => "the results are for another base branch".to_owned(),
        Why::SharedHead => {
            "another pull request has the same head, and we can't tell whose run is whose"
                .to_owned()
        }
        Why::Deleted => "a run that had not passed is too old to be kept".to_owned(),
        Why::NothingTested | Why::OptionalWorkflowSkipped => "nothing was tested".to_owned(),
        Why::Outage => format!("{jobs} met an outage and tested nothing"),
        Why::Cancelled if gap.count == 0 => "the run was cancelled".to_owned(),
        Why::Cancelled => format!("{jobs} {was} cancelled"),
        Why::Unfinished => format!("{jobs} never reported a result"),
        Why::FailedBefore => format!("{jobs} failed on an earlier push and {has} not run since"),
        Why::Skipped => format!("{jobs} {was} skipped after a failure"),
        Why::Absent => format!(
            "{jobs} did not run, and otherwise always {}",
            by_number("does", "do")
        ),
        Why::StoppedEarly => format!("{jobs} stopped before the change was tested"),
        Why::NoErrorToCompare => format!("{jobs} failed with no error that we can compare"),
        Why::MayBeNoGate => format!(
            "{jobs} failed last and gave no error, which may or may not follow from the other failures"
        ),
        Why::GateFailed => format!("{jobs} failed, though no other job did"),
    }
}

fn remedy(why: Why) -> Option<&'static str> {
    Some(match why {
        Why::Outage | Why::Cancelled | Why::Unfinished | Why::GateFailed => {
            "Re-run the failed jobs"
        }
        Why::OtherBase | Why::Deleted => "Start a new run, as by pushing again",
        Why::SharedHead => "Give each pull request a branch of its own",
        Why::FailedBefore => "What failed has to run again",
        Why::Skipped | Why::StoppedEarly => "Re-run, or rebase once the failure is fixed",
        Why::Absent => {
            "Re-run. If that was on purpose, end the run with matrixlens finish --status success"
        }
        Why::MayBeNoGate => "If it is a gate, name it in the config",
        _ => return None,
    })
}
