//! For how many runs a failure must last to be a breakage. It goes only by what came before, so
//! that no incident is opened in hindsight.

use crate::{
    model::{Likeness, Symptom},
    report::flakiness::intermittent::is_a_flake,
};

/// A job that fails by chance must fail so often in a row that chance would do it this seldom.
const CHANCE: f64 = 0.005;
const RUNS_OF_A_FLAKE: std::ops::RangeInclusive<usize> = 3..=8;
/// In this many of a workflow's latest runs, a failure with no known error went by the next.
const BLIPS_OF_A_NOISY_WORKFLOW: usize = 2;

/// An earlier stretch of a configuration that a pass ended.
pub struct Episode {
    pub symptom: Symptom,
    pub runs: usize,
}

pub struct Precedents<'a> {
    pub episodes: Vec<&'a Episode>,
    /// The configuration's results over the same time.
    pub results: usize,
    /// This commit passed, or each of these failures has come and gone on an unchanged one.
    pub has_flaked: bool,
    pub blips: usize,
}

pub fn runs_needed(symptom: &Symptom, before: &Precedents) -> usize {
    let may_be_this = |episode: &&&Episode| match symptom.compare(&episode.symptom) {
        Likeness::Same | Likeness::BothBlank => true,
        Likeness::Unknown | Likeness::Incomparable => !symptom.is_known(),
        Likeness::Different => false,
    };
    let alike: Vec<usize> = before
        .episodes
        .iter()
        .filter(may_be_this)
        .map(|episode| episode.runs)
        .collect();
    if before.has_flaked || is_a_flake(&alike) {
        let failed: usize = alike.iter().sum();
        let rate = (failed + 1) as f64 / (before.results.max(failed) + 2) as f64;
        let unlikely = (CHANCE.ln() / rate.ln()).ceil() as usize;
        let runs = if failed == 0 { 0 } else { unlikely };
        return runs.clamp(*RUNS_OF_A_FLAKE.start(), *RUNS_OF_A_FLAKE.end());
    }
    let all: Vec<usize> = before.episodes.iter().map(|episode| episode.runs).collect();
    let is_a_likely_blip = !symptom.is_known() && before.blips >= BLIPS_OF_A_NOISY_WORKFLOW;
    if is_a_flake(&all) || is_a_likely_blip {
        2
    } else {
        1
    }
}
