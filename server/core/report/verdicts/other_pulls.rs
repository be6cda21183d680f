//! Whether something outside the repository has broken a job for every pull request.

use super::base::OnBase;
use super::case::Case;
use super::past_results::PastResult;
use crate::model::text::built_in;
use crate::model::{Moment, Outcome, PullNumber};
use crate::report::{Doubt, Evidence};
use regex::Regex;
use std::collections::BTreeSet;
use std::sync::LazyLock;

/// This many other authors must have the failure. If authors are unknown, pull requests are
/// counted.
const MIN_OTHERS: usize = 3;

/// Checks that many authors fail with the same message, each through their own change.
static STYLE_CHECK: LazyLock<Regex> = LazyLock::new(|| {
    built_in(
        r"(?i)format|fmt\b|lint|prettier|\bblack\b|\bruff\b|\bisort\b|flake8|rubocop|clippy|\btidy\b|style|spell|typos|pre-commit|changelog|signed-off|\bdco\b|\bcla\b|licen[sc]e header",
    )
});
static FILE_NAME: LazyLock<Regex> =
    LazyLock::new(|| built_in(r"[\w+-]+(?:\.[\w+-]+)*\.[A-Za-z]\w*"));

/// `in_pulls` are the job's results in pull requests' runs.
pub fn fail_alike(
    case: &Case,
    in_pulls: &[PastResult],
    on_base: Option<OnBase>,
) -> Option<Evidence> {
    let run = &case.matrix.run;
    let own_pr = run.pr?;
    let began = case.began;
    let passes = in_pulls
        .iter()
        .chain(on_base.into_iter().flat_map(OnBase::all))
        .filter(|result| result.passed());
    let pass_times = passes.map(|result| result.run.moment());
    let last_pass = pass_times.clone().filter(|time| *time <= began).max();
    let next_pass = pass_times.filter(|time| *time > began).min();
    let is_in_streak =
        |time: Moment| Some(time) > last_pass && next_pass.is_none_or(|next| time < next);

    let is_alike = |outcome: &&Outcome| {
        case.likeness(outcome)
            .is_some_and(|likeness| likeness.is_alike())
    };
    let mut authors = BTreeSet::new();
    let mut failed_while_others_passed = false;
    let mut pulls: BTreeSet<PullNumber> = BTreeSet::new();
    for PastResult { run: other, .. } in in_pulls
        .iter()
        .filter(|result| result.outcomes.iter().all(is_alike))
    {
        // One author's pull requests are often built on each other.
        let is_related =
            other.pr == Some(own_pr) || (run.author.is_some() && other.author == run.author);
        if is_related {
            failed_while_others_passed |= Some(other.moment()) <= last_pass;
        } else if is_in_streak(other.moment()) && other.base_branch == run.base_branch {
            // Without an error to compare, a change that broke most jobs is weak evidence about
            // this job.
            let is_usable = case.symptom.is_known()
                || !mostly_failed(&other.digest.outcomes)
                || mostly_failed(&case.matrix.digest.outcomes);
            if is_usable {
                pulls.extend(other.pr);
                authors.insert(other.author.as_deref().ok_or(other.pr));
            }
        }
    }
    if authors.len() < MIN_OTHERS || may_be_the_authors_own(case) {
        return None;
    }
    let pulls = pulls.into_iter().collect();
    let same_error = case.symptom.is_known();
    match (failed_while_others_passed, same_error) {
        (false, _) => Some(Evidence::OtherPulls { pulls, same_error }),
        (true, false) => Some(Evidence::doubt(None, Doubt::OthersFailToo { pulls })),
        (true, true) => None,
    }
}

fn mostly_failed(outcomes: &[Outcome]) -> bool {
    let results = outcomes.iter().filter(|outcome| outcome.status.is_result());
    2 * results.clone().filter(|outcome| !outcome.passed()).count() > results.count()
}

fn may_be_the_authors_own(case: &Case) -> bool {
    let job = case.job;
    let lines = job.all_errors().filter_map(|error| error.line.as_deref());
    let named_files: BTreeSet<&str> = lines
        .clone()
        .flat_map(|line| FILE_NAME.find_iter(line))
        .map(|found| found.as_str())
        .collect();
    let changed = case.matrix.run.changed_files.as_ref();
    let mut changed_names = changed
        .into_iter()
        .flatten()
        .filter_map(|path| path.rsplit('/').next());
    if changed_names.any(|name| named_files.contains(name)) {
        return true;
    }
    // A new release of the tool can complain about files that nobody touched.
    let is_of_untouched_files =
        changed.is_some_and(|files| !files.is_empty()) && !named_files.is_empty();
    let mut texts = lines
        .chain([job.name.as_str()])
        .chain(job.failed_step.as_deref());
    texts.any(|text| STYLE_CHECK.is_match(text)) && !is_of_untouched_files
}
