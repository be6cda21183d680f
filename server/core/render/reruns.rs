//! Re-runs in words: who asked for one, and how it ended.

use super::words::{Quote, count};
use crate::model::{Asker, Rerun, RerunState, Run, Standing, Via};
use crate::report::{CommitSummary, Report};

const RUNS_NAMED: usize = 3;

/// One sentence for each run's latest re-run request.
pub fn sentences(
    summary: &CommitSummary,
    quote: Quote,
    workflow: impl Fn(&Run) -> String,
) -> Vec<String> {
    let sentence = |report: &&Report| {
        // A refusal no longer matters once the run has a later attempt.
        let is_current = |rerun: &&Rerun| {
            rerun.state == RerunState::Started || rerun.attempt == report.run.attempt()
        };
        let rerun = report.reruns.iter().rfind(is_current)?;
        let (name, why) = (workflow(&report.run), why(&rerun.asker, quote));
        Some(match rerun.state {
            RerunState::Asked => format!("A re-run of {name} waits to start ({why})."),
            RerunState::Started => format!(
                "matrixlens re-ran the failed jobs of {name} ({why}). {}",
                outcome(report, rerun)
            ),
            RerunState::Refused => {
                let refusal = rerun.refusal.as_deref().unwrap_or_default();
                format!("No re-run of {name} ({why}): {}.", quote(refusal))
            }
        })
    };
    summary
        .reports
        .iter()
        .filter_map(sentence)
        .take(RUNS_NAMED)
        .collect()
}

pub fn why(Asker { who, via }: &Asker, quote: Quote) -> String {
    let way = match via {
        Via::Config => {
            return "automatically, as every failure was flaky or infrastructure".to_owned();
        }
        Via::Check => "on the check",
        Via::Comment => "in a comment",
        Via::Page => "on the run's page",
        Via::Api => "through the API",
    };
    format!(
        "asked for by {} {way}",
        quote(who.as_deref().unwrap_or_default())
    )
}

fn outcome(report: &Report, rerun: &Rerun) -> String {
    let attempt = report.run.attempt().max(rerun.attempt + 1);
    if report.run.attempt() <= rerun.attempt || !report.run.finished {
        return format!("Attempt {attempt} is under way.");
    }
    match (report.standing(), report.failures.len()) {
        (Standing::Passed, _) => format!("They passed in attempt {attempt}."),
        (_, 0) => format!("Attempt {attempt} did not pass."),
        (_, failed) => format!("{} failed in attempt {attempt}.", count(failed, "job")),
    }
}
