//! A report that is short enough to act on, in plain words. The client lays it out for a terminal,
//! and coding agents read it as it is.

mod problem;

pub use problem::{BriefProblem, LINE_BYTES, LogText};

use super::words::unquoted;
use super::{gaps, speed, story};
use crate::model::{CommitSha, RunId, Style};
use crate::report::{Clearance, CommitSummary, Problem, Section};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// The most problems in each of the two lists.
const PROBLEMS_LISTED: usize = 10;
const PROBLEMS_WITH_EXCERPT: usize = 4;
const RUNS_LISTED: usize = 20;

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Briefing {
    pub headline: String,
    pub sha: Option<CommitSha>,
    pub finished: bool,
    pub clearance: Clearance,
    /// Whether the change can merge, or which result is missing.
    pub merging: Option<String>,
    /// The problems that come from this change, and then those that may.
    pub to_fix: Vec<BriefProblem>,
    /// The problems that are the base branch's, flaky, or the infrastructure's.
    pub leave_alone: Vec<BriefProblem>,
    /// How many more problems there are than the two lists have room for.
    pub more_problems: usize,
    /// What the counts would hide, and why CI was slow.
    pub notes: Vec<String>,
    /// The worst first.
    pub runs: Vec<BriefRun>,
    /// The page with the full report.
    pub url: Option<String>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct BriefRun {
    pub run: RunId,
    pub workflow: Option<String>,
    /// Such as "3 of 210 jobs failed".
    pub result: String,
    /// The tables, which the `brief` style leaves out.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub projects: Vec<Section>,
}

impl Briefing {
    pub fn of(summary: &CommitSummary, style: Style, url: Option<String>) -> Self {
        let (leave_alone, to_fix): (Vec<&Problem>, Vec<&Problem>) = summary
            .problems
            .iter()
            .partition(|problem| problem.verdict.excuses());
        let brief =
            |problems: Vec<&Problem>, excerpts: usize| {
                let listed = problems.into_iter().take(PROBLEMS_LISTED).enumerate();
                Vec::from_iter(listed.map(|(position, problem)| {
                    BriefProblem::of(problem, summary, position < excerpts)
                }))
            };
        // On a base branch, a failure that is not new still needs a fix.
        let excused_excerpts = if summary.is_of_a_base_branch() && to_fix.is_empty() {
            PROBLEMS_WITH_EXCERPT
        } else {
            0
        };
        let to_fix = brief(to_fix, PROBLEMS_WITH_EXCERPT);
        let leave_alone = brief(leave_alone, excused_excerpts);

        let mut reports = summary.reports.clone();
        reports.sort_by_key(|report| report.standing());
        let runs = reports.iter().take(RUNS_LISTED).map(|report| BriefRun {
            run: report.run.id.clone(),
            workflow: report.run.workflow_label().map(str::to_owned),
            result: super::words::result(report),
            projects: if style == Style::Brief {
                Vec::new()
            } else {
                report.projects.clone()
            },
        });
        Self {
            headline: story::headline(summary),
            sha: reports.iter().find_map(|report| report.run.sha.clone()),
            finished: summary.finished,
            clearance: summary.clearance(),
            merging: gaps::line(summary, unquoted),
            more_problems: summary.problems.len() - to_fix.len() - leave_alone.len(),
            to_fix,
            leave_alone,
            notes: notes(summary),
            runs: runs.collect(),
            url,
        }
    }
}

fn notes(summary: &CommitSummary) -> Vec<String> {
    let mut notes = story::plain_caveats(summary);
    let findings = speed::findings(&summary.reports, unquoted, |holdup| holdup.job.clone());
    notes.extend(findings.iter().map(|finding| finding.sentence(unquoted)));
    notes.extend(story::retried(summary, unquoted).map(|sentence| sentence + "."));
    if summary.finished && !summary.problems.is_empty() && summary.reports.len() == 1 {
        notes.push(story::progress(summary) + ".");
    }
    notes
}
