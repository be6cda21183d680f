//! Problems in words, for the comment and the pages alike.

use super::reasons::{self, Markup};
use super::words::{self, Quote, count};
use crate::model::{Planned, Run};
use crate::report::{CommitSummary, Evidence, Problem, Report, Selection, Verdict};
use std::collections::BTreeMap;

/// "1 problem comes from this change, and 1 does not · 21 of 210 jobs failed".
pub fn headline(summary: &CommitSummary) -> String {
    let tally = words::tally(&summary.totals);
    match blame(summary) {
        Some(blame) if summary.finished => format!("{blame} · {tally}"),
        Some(blame) => format!("{blame} · {}: {tally}", progress(summary)),
        None => format!("{}: {tally}", progress(summary)),
    }
}

/// The state of CI, such as "CI finished in 2h 09m".
pub fn progress(summary: &CommitSummary) -> String {
    match summary.reports[..] {
        [report] => words::progress(&report.run, &report.totals, report.wall_s),
        _ if summary.finished => "CI finished".to_owned(),
        _ => "CI is still running".to_owned(),
    }
}

/// Whether any problem had history to be judged by.
pub fn has_history(problems: &[Problem]) -> bool {
    let is_blank = |problem: &Problem| problem.evidence == Evidence::NO_HISTORY;
    !problems.iter().all(is_blank)
}

fn blame(summary: &CommitSummary) -> Option<String> {
    let problems = &summary.problems;
    let new = summary.count_problems(Verdict::New);
    let unknown = summary.count_problems(Verdict::Unknown);
    let excused = problems.len() - new - unknown;
    if summary.is_of_a_base_branch() && has_history(problems) {
        return Some(news_of_a_branch(new, unknown, excused));
    }
    let does_not = format!("{excused} {} not", if excused == 1 { "does" } else { "do" });
    let first = match (new, unknown) {
        _ if problems.is_empty() => return None,
        _ if !has_history(problems) => return Some(count(unknown, "problem")),
        (0, 0) if excused == 1 => return Some("1 problem, not from this change".to_owned()),
        (0, 0) => return Some(format!("{excused} problems, none from this change")),
        (0, _) => format!("{} may come from this change", count(unknown, "problem")),
        (1, _) => "1 problem comes from this change".to_owned(),
        (_, _) => format!("{new} problems come from this change"),
    };
    Some(match (new > 0 && unknown > 0, excused > 0) {
        (true, true) => format!("{first}, {unknown} may, and {does_not}"),
        (true, false) => format!("{first}, and {unknown} more may"),
        (false, true) => format!("{first}, and {does_not}"),
        (false, false) => first,
    })
}

/// A base branch's run is nobody's change, so its problems are only new or not.
fn news_of_a_branch(new: usize, unknown: usize, excused: usize) -> String {
    let all = count(new + unknown + excused, "problem");
    match (new, unknown, excused) {
        (0, 0, 1) => format!("{all}, not new"),
        (0, 0, _) => format!("{all}, none of them new"),
        (_, 0, 0) => count(new, "new problem"),
        (0, _, 0) => format!("{all} that may be new"),
        (0, _, _) => format!("{all}, of which {unknown} may be new"),
        (_, 0, _) => format!("{all}, {new} of them new"),
        (_, _, _) => format!("{all}, {new} of them new and {unknown} perhaps"),
    }
}

/// Some of a problem's jobs: "cub with ctk=11.1", and "all 15 jobs".
struct Scope {
    what: String,
    how_many: String,
}

fn scope(selection: &Selection, quote: Quote) -> Scope {
    let Selection {
        when,
        ranges,
        failed,
        failed_otherwise,
        of,
        untested,
        ..
    } = selection;
    let that_ran = if *untested > 0 { " that ran" } else { "" };
    let how_many = match (failed, of) {
        (2, 2) => format!("both jobs{that_ran}"),
        _ if failed == of => format!("all {of} jobs{that_ran}"),
        _ if *failed_otherwise == 0 => format!("{failed} of {of} jobs{that_ran}"),
        _ => format!("{failed} of {of} jobs{that_ran} ({failed_otherwise} more failed too)"),
    };
    match &when.0[..] {
        [] if failed == of => Scope {
            what: "The whole matrix".to_owned(),
            how_many,
        },
        [] => Scope {
            what: "Most of the matrix".to_owned(),
            how_many: how_many + ", and no tag sets them apart",
        },
        [project] if project.tag == crate::model::PROJECT && project.values.len() == 1 => Scope {
            what: quote(&project.values[0]),
            how_many,
        },
        _ => Scope {
            what: words::condition(when, ranges, quote),
            how_many,
        },
    }
}

/// A phrase for each of the problem's conditions, and one for its other jobs. Empty if it has no
/// condition. `stress` marks the conditions.
pub fn scopes(problem: &Problem, quote: Quote, stress: Quote) -> Vec<String> {
    let phrase = |selection| {
        let Scope { what, how_many } = scope(selection, quote);
        format!("{}, {how_many}", stress(&what))
    };
    let mut phrases: Vec<String> = problem.selections.iter().map(phrase).collect();
    if !phrases.is_empty() && problem.unselected > 0 {
        phrases.push(format!("and {}", count(problem.unselected, "other job")));
    }
    phrases
}

/// The sentences that follow a problem's jobs and error.
pub fn sentences(
    problem: &Problem,
    summary: &CommitSummary,
    quote: Quote,
    markup: &dyn Markup,
) -> Vec<String> {
    let mut remarks = Vec::new();
    let is_broad =
        problem.jobs.len() > 3 && 2 * problem.jobs.len() as u64 > summary.totals.decided();
    if is_broad && problem.selections.is_empty() {
        remarks.push("That is most of the jobs, and no tag sets them apart.".to_owned());
    }
    if let [
        Selection {
            or_when: Some(other),
            ranges,
            ..
        },
    ] = &problem.selections[..]
    {
        remarks.push(format!(
            "They are also just the jobs of {}.",
            words::condition(other, ranges, quote)
        ));
    }
    if problem.error.is_none() && problem.tests.is_empty() {
        let how = if problem.timed_out {
            "Timed out"
        } else {
            "Failed"
        };
        match &problem.step {
            Some(step) => remarks.push(format!("{how} in the step {}.", quote(step))),
            None if problem.timed_out => remarks.push(format!("{how}.")),
            None => {}
        }
    }
    if base_without_results(&summary.problems).is_none() {
        remarks.extend(reasons::of_problem(problem, summary, markup));
    }
    remarks.extend(milder_failures(problem, summary));
    if problem.presumed > 0 {
        remarks.push(format!("No log was read for {} of them.", problem.presumed));
    }
    remarks
}

/// Counts the failures in the problem's jobs that have a milder verdict, and so are not shown.
fn milder_failures(problem: &Problem, summary: &CommitSummary) -> Option<String> {
    let mut counts: BTreeMap<Verdict, usize> = BTreeMap::new();
    for job in summary.jobs_of(problem) {
        for group in job.verdicts.iter().filter(|one| one.verdict != job.verdict) {
            *counts.entry(group.verdict).or_default() += group.count;
        }
    }
    let part = |(verdict, number): (Verdict, usize)| {
        let what = match verdict {
            Verdict::New | Verdict::Unknown => "failure",
            Verdict::Known | Verdict::Infrastructure => "known failure",
            Verdict::Flaky => "flaky failure",
        };
        let doubt = if verdict.excuses() {
            ""
        } else {
            " of unknown cause"
        };
        count(number, what) + doubt
    };
    let parts: Vec<String> = counts.into_iter().map(part).collect();
    let jobs = if problem.jobs.len() == 1 {
        "job also has"
    } else {
        "jobs also have"
    };
    (!parts.is_empty()).then(|| format!("The {jobs} {}.", parts.join(" and ")))
}

/// The base branch, if it has no result for any of several problems. The comment then says so only
/// once.
fn base_without_results(problems: &[Problem]) -> Option<&str> {
    match problems {
        [first, _, ..]
            if problems
                .iter()
                .all(|other| other.evidence == first.evidence) =>
        {
            match &first.evidence {
                Evidence::None {
                    branch,
                    doubt: None,
                } => branch.as_deref(),
                _ => None,
            }
        }
        _ => None,
    }
}

/// "41 of 210 jobs were chosen", for each run that followed a plan.
pub fn plans(summary: &CommitSummary, quote: Quote) -> Vec<String> {
    let sentence = |report: &&Report| {
        let Planned {
            chosen,
            of,
            not_run,
            ..
        } = report.plan?;
        let workflow = match report.run.workflow_label() {
            Some(name) if summary.reports.len() > 1 => format!(" in {}", quote(name)),
            _ => String::new(),
        };
        let rest = match not_run {
            0 => " to run first, and the rest after them".to_owned(),
            _ if report.run.finished => {
                format!(". Nothing is known of the {not_run} that did not run")
            }
            _ => String::new(),
        };
        Some(format!(
            "{chosen} of {of} jobs were chosen{workflow}{rest}."
        ))
    };
    summary.reports.iter().filter_map(sentence).collect()
}

/// Warnings about what the counts alone would hide.
pub fn caveats(summary: &CommitSummary, quote: Quote) -> Vec<String> {
    let mut caveats = super::quarantine::sentences(summary, quote);
    caveats.extend(plans(summary, quote));
    if let Some(branch) = base_without_results(&summary.problems) {
        caveats.push(format!(
            "None of these jobs has a result on {} to compare with.",
            quote(branch)
        ));
    }
    let failing = summary
        .reports
        .iter()
        .filter(|report| !report.failures.is_empty());
    let cancelled: u64 = failing.map(|report| report.totals.cancelled).sum();
    if cancelled > 0 {
        let were = if cancelled == 1 { "was" } else { "were" };
        caveats.push(format!(
            "{} {were} cancelled and left untested, as fail-fast does, so more may be broken.",
            count(cancelled, "job")
        ));
    }
    match summary.failed_gates() {
        0 => {}
        1 => {
            caveats.push("1 of the failed jobs is a gate that only sums up the others.".to_owned())
        }
        gates => caveats.push(format!(
            "{gates} of the failed jobs are gates that only sum up the others."
        )),
    }
    caveats
}

/// The caveats and the state of re-runs, without markup.
pub fn plain_caveats(summary: &CommitSummary) -> Vec<String> {
    let workflow = |run: &Run| run.workflow_label().unwrap_or("this run").to_owned();
    let mut sentences = caveats(summary, words::unquoted);
    sentences.extend(super::reruns::sentences(summary, words::unquoted, workflow));
    sentences
}

pub fn retried(summary: &CommitSummary, quote: Quote) -> Option<String> {
    let names = Vec::from_iter(summary.reports.iter().flat_map(|report| &report.retried));
    let listed = words::some_of(names.iter().map(|name| quote(name)), 3);
    let jobs = count(names.len(), "job");
    (!names.is_empty()).then(|| format!("{jobs} passed only on a retry, so flaky: {listed}"))
}
