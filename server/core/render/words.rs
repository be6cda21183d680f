//! The phrases that the comment and the pages share. Each takes `quote`, which makes users' text
//! safe to show.

use crate::model::{PROJECT, Run, Standing, Status, Totals};
use crate::report::{Cause, Condition, Holdup, Range, Ranges, Report, Slowdown, Term};

pub type Quote = fn(&str) -> String;

/// For a page, where the template escapes users' text.
pub fn unquoted(text: &str) -> String {
    text.to_owned()
}

/// Writes a duration in its two largest units, rounded down.
pub fn duration(seconds: f64) -> String {
    match seconds as u64 {
        s @ 86_400.. => format!("{}d {:02}h", s / 86_400, s % 86_400 / 3600),
        s @ 3600.. => format!("{}h {:02}m", s / 3600, s % 3600 / 60),
        s => format!("{}m {:02}s", s / 60, s % 60),
    }
}

pub fn count(number: impl TryInto<u64>, noun: &str) -> String {
    let number = number.try_into().unwrap_or_default();
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

pub fn short_sha(sha: &str) -> String {
    sha.chars().take(7).collect()
}

pub fn run_title(run: &Run) -> String {
    run.title
        .clone()
        .unwrap_or_else(|| format!("Run {}", run.id))
}

pub fn mark(standing: Standing) -> &'static str {
    match standing {
        Standing::Passed => "🟩",
        Standing::Mixed => "🟨",
        Standing::Failed => "🟥",
        Standing::Running => "⏳",
        Standing::NoResult => "⬜",
    }
}

/// The state of a run, such as "CI finished in 2h 09m".
pub fn progress(run: &Run, totals: &Totals, wall_s: Option<f64>) -> String {
    match wall_s {
        _ if run.awaits_approval && totals.jobs == totals.pending => {
            "CI awaits a maintainer's approval".to_owned()
        }
        _ if !run.finished => "CI is still running".to_owned(),
        _ if run.abandoned => "CI is incomplete, since nobody finished this run".to_owned(),
        _ if run.conclusion == Some(Status::Cancelled) && totals.failed == 0 => {
            "CI was cancelled".to_owned()
        }
        Some(wall_s) => format!("CI finished in {}", duration(wall_s)),
        None => "CI finished".to_owned(),
    }
}

/// The jobs that neither passed nor failed, by kind.
pub fn counted_apart(totals: &Totals) -> Vec<String> {
    let kinds = [
        (totals.pending, "pending"),
        (totals.cancelled, "cancelled"),
        (totals.skipped, "skipped"),
        (totals.allowed_failures, "allowed to fail"),
    ];
    kinds
        .iter()
        .filter(|(jobs, _)| *jobs > 0)
        .map(|(jobs, kind)| format!("{jobs} {kind}"))
        .collect()
}

/// "21 of 210 jobs failed, 2 skipped".
pub fn tally(totals: &Totals) -> String {
    let jobs = count(totals.jobs, "job");
    let main = match (totals.failed, totals.passed) {
        (0, _) if totals.is_red() && totals.jobs == 0 => "it failed before any job ran".to_owned(),
        (0, passed) if totals.is_red() => {
            format!("it failed outside its jobs, of which {passed} passed")
        }
        _ if totals.jobs == 0 => "no jobs".to_owned(),
        (0, passed) if passed == totals.jobs => {
            format!("{}{jobs} passed", if passed > 1 { "all " } else { "" })
        }
        (0, passed) => format!("{passed} of {jobs} passed"),
        (failed, _) => format!("{failed} of {jobs} failed"),
    };
    [vec![main], counted_apart(totals)].concat().join(", ")
}

/// "CI finished in 2h 09m: 21 of 210 jobs failed".
pub fn result(report: &Report) -> String {
    format!(
        "{}: {}",
        progress(&report.run, &report.totals, report.wall_s),
        tally(&report.totals)
    )
}

/// Like `tally`, but counts only the failures.
pub fn failed_among(totals: &Totals) -> String {
    let jobs = count(totals.jobs, "job");
    match totals.failed {
        0 if totals.is_red() => format!(
            "{} failed outside the jobs",
            count(totals.failed_runs, "run")
        ),
        0 => format!("{jobs}, none failed"),
        failed => format!("{failed} of {jobs} failed"),
    }
}

/// "a, b and c", or "a, b and 5 more".
pub fn some_of(mut items: impl Iterator<Item = String>, most: usize) -> String {
    let mut named: Vec<String> = items.by_ref().take(most).collect();
    let last = match items.count() {
        0 => named.pop().unwrap_or_default(),
        more => format!("{more} more"),
    };
    if named.is_empty() {
        last
    } else {
        format!("{} and {last}", named.join(", "))
    }
}

pub fn capitalised(sentence: &str) -> String {
    let mut letters = sentence.chars();
    letters
        .next()
        .into_iter()
        .flat_map(char::to_uppercase)
        .chain(letters)
        .collect()
}

/// "cub with ctk=11.1 and cxx up to GCC8".
pub fn condition(when: &Condition, ranges: &Ranges, quote: Quote) -> String {
    let terms = |terms: &[Term]| {
        terms
            .iter()
            .take(6)
            .map(|one| term(one, ranges.0.get(&one.tag), quote))
            .collect::<Vec<_>>()
            .join(" and ")
    };
    match &when.0[..] {
        [] => "every job".to_owned(),
        [project] if project.tag == PROJECT && project.values.len() == 1 => {
            format!("all of {}", quote(&project.values[0]))
        }
        [project, rest @ ..] if project.tag == PROJECT && project.values.len() == 1 => {
            format!("{} with {}", quote(&project.values[0]), terms(rest))
        }
        all => terms(all),
    }
}

/// The job's name if there is one job, or else the condition that selects the jobs.
pub fn jobs(name: Option<&str>, when: &Condition, ranges: &Ranges, quote: Quote) -> String {
    name.map_or_else(|| condition(when, ranges, quote), quote)
}

fn term(Term { tag, values }: &Term, range: Option<&Range>, quote: Quote) -> String {
    let listed = || {
        let more = if values.len() > 4 { ", …" } else { "" };
        format!("{}{more}", values[..values.len().min(4)].join(", "))
    };
    match (range, &values[..]) {
        (Some(Range::UpTo), [_, .., last]) => format!("{} up to {}", quote(tag), quote(last)),
        (Some(Range::From), [first, _, ..]) => format!("{} from {} on", quote(tag), quote(first)),
        (Some(Range::Family(family)), [_, _, ..]) => {
            format!(
                "{} ({})",
                quote(&format!("{tag}={family}")),
                quote(&listed())
            )
        }
        _ => quote(&format!("{tag}={}", listed())),
    }
}

/// "+32%", or "6.1×" for a large change.
pub fn ratio(ratio: f64) -> String {
    if ratio >= 3.0 {
        format!("{ratio:.1}×")
    } else {
        format!("{:+.0}%", (ratio - 1.0) * 100.0)
    }
}

/// "sm=gfx1100: +32%, mostly in the step Build (4 jobs, 1h 02m lost)".
pub fn slowdown(slowdown: &Slowdown, quote: Quote) -> String {
    let mut text = format!(
        "{}: {}",
        jobs(
            slowdown.job.as_deref(),
            &slowdown.when,
            &slowdown.ranges,
            quote
        ),
        ratio(slowdown.ratio)
    );
    if slowdown.cause == Cause::ColdCache {
        text += " from a cold cache";
    }
    if let Some(step) = &slowdown.step {
        text += &format!(", mostly in the step {}", quote(step));
    }
    if !slowdown.targets.is_empty() {
        let targets: Vec<String> = slowdown
            .targets
            .iter()
            .map(|target| quote(target))
            .collect();
        text += &format!(", building {}", targets.join(", "));
    }
    let time = duration(slowdown.lost_s.abs());
    let effect = if slowdown.lost_s < 0.0 {
        "saved"
    } else {
        "lost"
    };
    let on_base = if slowdown.on_base {
        "; the base branch shows it too"
    } else {
        ""
    };
    format!(
        "{text} ({}, {time} of runner time {effect}{on_base})",
        count(slowdown.jobs, "job")
    )
}

/// Says where a slow job's time went: its queue time, its long steps and its long build targets.
pub fn holdup(holdup: &Holdup, quote: Quote) -> String {
    let matters = |seconds: f64| seconds >= 60.0 && seconds >= 0.15 * holdup.duration_s;
    let mut parts = vec![duration(holdup.duration_s)];
    parts.extend(
        holdup
            .queue_s
            .filter(|queue| matters(*queue))
            .map(|queue| format!("after {} in the queue", duration(queue))),
    );
    let steps = holdup
        .steps
        .iter()
        .filter(|step| matters(step.duration_s))
        .take(3);
    parts.extend(steps.map(|step| format!("{} {}", quote(&step.name), duration(step.duration_s))));
    let targets = holdup
        .targets
        .iter()
        .filter(|target| matters(target.duration_s))
        .take(3);
    parts.extend(targets.map(|target| {
        format!(
            "target {} {}",
            quote(&target.name),
            duration(target.duration_s)
        )
    }));
    parts.join(", ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_round_down_to_two_units() {
        let spelled = [59.9, 3599.0, 7799.0, 90_000.0].map(duration);
        assert_eq!(spelled, ["0m 59s", "59m 59s", "2h 09m", "1d 01h"]);
    }

    #[test]
    fn a_tally_names_the_jobs_that_have_no_result() {
        let totals = Totals {
            jobs: 5,
            passed: 3,
            cancelled: 2,
            ..Totals::default()
        };
        assert_eq!(tally(&totals), "3 of 5 jobs passed, 2 cancelled");
    }
}
