//! Chooses the earlier durations that a job is compared with: the base branch's, or other pull
//! requests' if those run differently.

use super::duration_model::{DurationModel, MIN_EXCESS, MIN_SAMPLES, Reading, Sample};
use crate::model::Moment;
use crate::report::stats::median;

/// With fewer pull requests, a difference may be caused by their own changes.
const PULLS_TO_SHOW_A_DIFFERENCE: usize = 3;
/// This share of the pull requests must differ in the same direction.
const SHARE_THAT_AGREES: f64 = 0.75;

#[derive(Clone, Copy)]
pub struct PastSample {
    pub at: Moment,
    pub sample: Sample,
}

/// A job in this run, and in its last run on the base branch.
pub struct Readings {
    pub now: Reading,
    pub on_base: Option<Reading>,
}

/// Both lists must be oldest first. Returns `None` if they are too short to give an expected
/// duration.
pub fn read(now: Sample, base: &[PastSample], pulls: &[PastSample]) -> Option<Readings> {
    let samples = |past: &[PastSample]| past.iter().map(|one| one.sample).collect::<Vec<_>>();
    let Some(of_base) = DurationModel::fit(&samples(base)) else {
        return Some(Readings {
            now: DurationModel::fit(&samples(pulls))?.read(now),
            on_base: None,
        });
    };
    let offset = offset(&of_base, base, pulls);
    let reading = match (of_base.knows_the_warmth_of(now), offset) {
        (true, None) => of_base.read(now),
        (true, Some(_)) => DurationModel::fit(&samples(pulls))?.read(now),
        (false, None) if pulls.len() < MIN_SAMPLES => of_base.read(now),
        // Any run may have been cold, and more samples make a false alarm rarer.
        (false, _) => {
            let scale = offset.unwrap_or_default().exp();
            let scaled = base.iter().map(|one| one.sample.seconds * scale);
            let pooled = scaled.chain(pulls.iter().map(|one| one.sample.seconds));
            DurationModel::without_warmth(pooled.collect())?.read(now)
        }
    };
    Some(Readings {
        now: reading,
        on_base: base.last().map(|last| of_base.read(last.sample)),
    })
}

/// How much longer the job takes on pull requests, as a logarithm, if the difference is clear. Each
/// pull request is compared with the base as it was at that time.
fn offset(model: &DurationModel, base: &[PastSample], pulls: &[PastSample]) -> Option<f64> {
    if pulls.len() < PULLS_TO_SHOW_A_DIFFERENCE {
        return None;
    }
    let difference = |pull: &PastSample| {
        let before = base.partition_point(|one| one.at < pull.at);
        let then = base.get(before.saturating_sub(1))?;
        Some(model.difference(pull.sample, then.sample))
    };
    let differences: Vec<f64> = pulls.iter().filter_map(difference).collect();
    let offset = median(differences.iter().copied())?;
    let agreeing = differences
        .iter()
        .filter(|one| **one * offset > 0.0)
        .count();
    let is_clear = agreeing as f64 >= SHARE_THAT_AGREES * differences.len() as f64;
    (is_clear && offset.abs() > MIN_EXCESS).then_some(offset)
}
