//! How many runs a failure must last before it is an incident. Only earlier runs are used, so that
//! no incident is opened in hindsight.

use crate::model::{Likeness, Symptom};
use crate::report::flakiness::intermittent::is_a_flake;

/// A flaky job must fail so many times in a row that the probability of chance is at most this.
const CHANCE: f64 = 0.005;
const RUNS_OF_A_FLAKE: std::ops::RangeInclusive<usize> = 3..=8;
/// A workflow is noisy if this many of its latest runs had an unexplained failure that was gone in
/// the next run.
const BRIEF_FAILURES_OF_A_NOISY_WORKFLOW: usize = 2;

/// An earlier streak of a configuration, which ended in a pass.
pub struct PastStreak {
    pub symptom: Symptom,
    pub runs: usize,
}

pub struct Precedents<'a> {
    pub past_streaks: Vec<&'a PastStreak>,
    /// The configuration's results over the same time.
    pub results: usize,
    /// Whether this commit has passed before, or the same failure has come and gone on an unchanged
    /// commit.
    pub has_flaked: bool,
    pub brief_failures: usize,
}

pub fn runs_needed(symptom: &Symptom, before: &Precedents) -> usize {
    let may_be_this = |past: &&&PastStreak| match symptom.compare(&past.symptom) {
        Likeness::Same | Likeness::BothBlank => true,
        Likeness::Unknown | Likeness::Incomparable => !symptom.is_known(),
        Likeness::Different => false,
    };
    let alike: Vec<usize> = before
        .past_streaks
        .iter()
        .filter(may_be_this)
        .map(|past| past.runs)
        .collect();
    if before.has_flaked || is_a_flake(&alike) {
        let failed: usize = alike.iter().sum();
        let rate = (failed + 1) as f64 / (before.results.max(failed) + 2) as f64;
        let unlikely = (CHANCE.ln() / rate.ln()).ceil() as usize;
        let runs = if failed == 0 { 0 } else { unlikely };
        return runs.clamp(*RUNS_OF_A_FLAKE.start(), *RUNS_OF_A_FLAKE.end());
    }
    let all: Vec<usize> = before.past_streaks.iter().map(|past| past.runs).collect();
    let is_likely_brief =
        !symptom.is_known() && before.brief_failures >= BRIEF_FAILURES_OF_A_NOISY_WORKFLOW;
    if is_a_flake(&all) || is_likely_brief {
        2
    } else {
        1
    }
}
