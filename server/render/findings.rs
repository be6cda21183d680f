//! The top of a report: what broke, whose fault it is, and why CI was slow.

use super::{
    budget::{Draft, Worth},
    inert::{self, code, link},
    words::{self, count, duration},
};
use crate::{
    model::text::clip,
    report::{Cause, Culprit, ErrorGroup, Failure, Report, Verdict},
};
use std::collections::{HashMap, HashSet};

const LINES_SHOWN: usize = 6;
const EXCERPTS_SHOWN: usize = 2;
const EXCERPT_BYTES: usize = 1200;
const JOBS_FOLDED: usize = 200;
/// Where nothing folds.
const JOBS_LISTED: usize = 40;
/// Less than this is not worth a line in a comment.
const WORTH_ACTING_ON_S: f64 = 300.0;

/// `folds` says whether the reader's client can collapse a section.
pub fn write(draft: &mut Draft, report: &Report, folds: bool, page: Option<&str>) {
    draft.fixed(format!("### {} {}\n\n", words::mark(report.standing()), words::headline(report)));
    if let Some(blame) = words::blame(&report.failures) {
        draft.fixed(format!("**{blame}**\n\n"));
    }
    let (excused, open): (Vec<&Failure>, Vec<&Failure>) = report.failures.iter().partition(|f| f.verdict.excuses());
    let unlisted = what_broke(draft, report, &open);
    errors(draft, report);
    speed(draft, report);
    if !report.retried.is_empty() {
        let names: Vec<String> = report.retried.iter().take(3).map(|name| code(name)).collect();
        let more = if report.retried.len() > 3 { ", …" } else { "" };
        let jobs = count(report.retried.len(), "job");
        draft.optional(
            Worth::Job,
            format!("🔁 {jobs} passed only on a retry, so flaky: {}{more}\n\n", names.join(", ")),
        );
    }
    job_list(draft, &format!("Failed jobs ({})", unlisted.len()), &unlisted, Worth::FoldedJob, folds);
    let title = format!(
        "Not from this change ({}: {})",
        count(excused.len(), "job"),
        words::verdicts(excused.iter().copied()).unwrap_or_default()
    );
    job_list(draft, &title, &excused, Worth::ExcusedJob, folds);
    if page.is_some() {
        draft.fixed(format!("{}\n\n", link("Full report", page)));
    }
}

/// Writes the culprits, and the jobs that none accounts for. Gives the failures that it did not name one by one.
fn what_broke<'a>(draft: &mut Draft, report: &Report, open: &[&'a Failure]) -> Vec<&'a Failure> {
    let by_index: HashMap<usize, &Failure> = report.failures.iter().map(|failure| (failure.index, failure)).collect();
    let failures_of =
        |culprit: &Culprit| -> Vec<&Failure> { culprit.jobs.iter().map(|index| by_index[index]).collect() };
    let mut culprits: Vec<&Culprit> = report.culprits.iter().collect();
    culprits.retain(|culprit| failures_of(culprit).iter().any(|failure| !failure.verdict.excuses()));
    culprits.sort_by_cached_key(|culprit| failures_of(culprit).iter().map(|failure| failure.verdict).min());
    culprits.truncate(LINES_SHOWN);

    for culprit in &culprits {
        let mut line = format!(
            "- {}: {} of {} failed",
            words::condition(&culprit.when, code),
            culprit.failed,
            culprit.failed + culprit.passed
        );
        if let Some(verdicts) = words::verdicts(failures_of(culprit)) {
            line += &format!(" ({verdicts})");
        }
        if let Some(other) = culprit.alternatives.first() {
            line += &format!(". The data can't tell this from {}", words::condition(other, code));
        }
        draft.optional(Worth::Finding, line + "\n");
    }
    let explained: HashSet<usize> = culprits.iter().flat_map(|culprit| culprit.jobs.iter().copied()).collect();
    let strays = open.iter().filter(|failure| !explained.contains(&failure.index)).take(LINES_SHOWN);
    let mut named = HashSet::new();
    for failure in strays {
        draft.optional(Worth::Finding, job_line(failure));
        named.insert(failure.index);
    }
    draft.fixed(if open.is_empty() { "" } else { "\n" });
    open.iter().copied().filter(|failure| !named.contains(&failure.index)).collect()
}

fn job_line(failure: &Failure) -> String {
    let job = link(&code(&failure.job), failure.url.as_deref());
    match failure.verdict {
        Verdict::Unknown => format!("- {job} failed\n"),
        verdict => format!("- {job}: **{}**, {}\n", verdict.word(), inert::sentence(&failure.reason)),
    }
}

fn errors(draft: &mut Draft, report: &Report) {
    for (place, error) in report.errors.iter().take(LINES_SHOWN).enumerate() {
        let line = error_line(error);
        match error.excerpt.as_deref().filter(|_| place < EXCERPTS_SHOWN && !error.verdict.excuses()) {
            Some(excerpt) => {
                // The excerpt holds the line as a rule, and an error is shown once.
                let whole = clip(excerpt, EXCERPT_BYTES);
                let top = if whole.contains(error.line.trim()) {
                    format!("{}:\n\n", error_place(error))
                } else {
                    line.clone()
                };
                let shorter = [(Worth::Excerpt, line), (Worth::Finding, String::new())];
                draft.shrinking(format!("{top}{}\n", inert::fenced(&whole)), shorter);
            }
            None => draft.optional(if error.verdict.excuses() { Worth::ExcusedJob } else { Worth::Finding }, line),
        }
    }
    if report.errors.len() > LINES_SHOWN {
        draft.fixed(format!("And {} more.\n\n", count(report.errors.len() - LINES_SHOWN, "other error")));
    }
}

fn error_line(error: &ErrorGroup) -> String {
    format!("{}: {}\n\n", error_place(error), code(&error.line))
}

fn error_place(error: &ErrorGroup) -> String {
    let jobs = match (&error.jobs[..], &error.when) {
        ([only], _) => code(only),
        (_, Some(when)) => format!("{} jobs, {}", error.count, words::condition(when, code)),
        _ => format!("{} jobs", error.count),
    };
    let verdict = if error.verdict.excuses() { format!(" ({})", error.verdict.word()) } else { String::new() };
    format!("{} in {jobs}{verdict}", link("Error", error.url.as_deref()))
}

/// A line or two, and only if there is something to act on.
fn speed(draft: &mut Draft, report: &Report) {
    let changed = report.slowdowns.iter().chain(&report.speedups);
    for slowdown in
        changed.filter(|s| !s.on_base && (s.cause == Cause::Slower || s.lost_s.abs() >= WORTH_ACTING_ON_S)).take(2)
    {
        let label = match slowdown.cause {
            Cause::Slower => "🐢 **Slower**",
            Cause::ColdCache => "🧊 **Cold cache**",
            Cause::Faster => "🚀 **Faster**",
        };
        draft.optional(Worth::Finding, format!("{label}: {}\n\n", words::slowdown(slowdown, code)));
    }

    let wall_s = report.wall_s.or(report.totals.max_s).unwrap_or_default();
    let sooner = report.holdup_s.filter(|sooner| report.run.finished && *sooner >= WORTH_ACTING_ON_S.max(0.2 * wall_s));
    let stalls_on_targets = |holdup: &&crate::report::Holdup| {
        holdup.targets.first().is_some_and(|target| target.duration_s >= WORTH_ACTING_ON_S.max(0.5 * holdup.duration_s))
    };
    let job = |holdup: &crate::report::Holdup| {
        format!("{} ({})", link(&code(&holdup.job), holdup.url.as_deref()), words::holdup(holdup, code))
    };
    if let Some(sooner) = sooner {
        let jobs: Vec<String> = report.holdups.iter().take(3).map(job).collect();
        let more = report.holdups.len().saturating_sub(3);
        let more = if more > 0 { format!(" and {more} more") } else { String::new() };
        let them = if report.holdups.len() > 1 { "them" } else { "it" };
        let line = format!(
            "⏱️ **CI waited for** {}{more}. It would have ended {} sooner without {them}.\n\n",
            jobs.join(" and "),
            duration(sooner)
        );
        draft.optional(Worth::Finding, line);
    } else if let Some(holdup) = report.holdups.iter().find(stalls_on_targets).filter(|_| report.run.finished) {
        draft.optional(Worth::Finding, format!("⏱️ **CI waited for** {}.\n\n", job(holdup)));
    }
}

fn job_list(draft: &mut Draft, title: &str, failures: &[&Failure], worth: Worth, folds: bool) {
    if failures.is_empty() {
        return;
    }
    let most = if folds { JOBS_FOLDED } else { JOBS_LISTED };
    draft.fixed(if folds { format!("<details><summary>{title}</summary>\n\n") } else { format!("**{title}**\n\n") });
    for (place, failure) in failures.iter().take(most).enumerate() {
        draft.optional(if place < LINES_SHOWN { Worth::Job } else { worth }, job_line(failure));
    }
    if failures.len() > most {
        draft.fixed(format!("- and {} more, left out here\n", failures.len() - most));
    }
    draft.fixed(if folds { "\n</details>\n\n" } else { "\n" });
}
