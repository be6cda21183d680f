//! What changed between two runs.

use super::{Matrix, Totals};
use crate::model::{Job, Timing, digest::Counterparts, text::natural_order};
use std::collections::{BTreeMap, HashMap};

/// The lists hold places in the later run, but `gone` those in the earlier one.
#[derive(Default)]
pub struct Comparison {
    pub newly_failing: Vec<usize>,
    pub fixed: Vec<usize>,
    pub still_failing: Vec<usize>,
    pub added: Vec<usize>,
    pub gone: Vec<usize>,
    /// These three cover the jobs that passed in both runs, since a failed job stops early.
    pub tags: Vec<TagChange>,
    pub steps: Vec<Delta>,
    pub targets: Vec<Delta>,
}

pub struct TagChange {
    pub tag: String,
    pub value: String,
    pub before: Totals,
    pub after: Totals,
}

/// A step or a target, summed over jobs. A side is `None` if no job lists it there.
pub struct Delta {
    pub name: String,
    pub before_s: Option<f64>,
    pub after_s: Option<f64>,
}

impl Delta {
    pub fn change_s(&self) -> f64 {
        self.after_s.unwrap_or_default() - self.before_s.unwrap_or_default()
    }
}

impl Comparison {
    pub fn of(before: &Matrix, after: &Matrix) -> Self {
        let counterparts = Counterparts::of(&before.digest.outcomes);
        let mut paired = vec![false; before.jobs.len()];
        let (mut comparison, mut both_passed) = (Self::default(), Vec::new());
        for (index, (job, outcome)) in after.latest().zip(&after.digest.outcomes).enumerate() {
            let Some(&earlier) = counterparts.find(outcome).iter().find(|&&earlier| !paired[earlier]) else {
                comparison.added.push(index);
                continue;
            };
            paired[earlier] = true;
            let earlier = &before.jobs[earlier].job;
            match (earlier.broke(), job.broke()) {
                (true, true) => comparison.still_failing.push(index),
                (false, true) => comparison.newly_failing.push(index),
                (true, false) if job.passed() => comparison.fixed.push(index),
                _ if earlier.passed() && job.passed() => both_passed.push((earlier, job)),
                _ => {}
            }
        }
        comparison.gone = (0..paired.len()).filter(|&index| !paired[index]).collect();
        comparison.tags = tag_changes(&both_passed);
        comparison.steps = deltas(&both_passed, |job| &job.steps);
        comparison.targets = deltas(&both_passed, |job| &job.targets);
        comparison
    }
}

fn tag_changes(pairs: &[(&Job, &Job)]) -> Vec<TagChange> {
    let mut totals: HashMap<(&str, &str), (Totals, Totals)> = HashMap::new();
    for (before, after) in pairs {
        for tag in after.tags.iter() {
            let both = totals.entry(tag).or_default();
            both.0.add(before);
            both.1.add(after);
        }
    }
    let change = |((tag, value), (before, after)): ((&str, &str), _)| TagChange {
        tag: tag.into(),
        value: value.into(),
        before,
        after,
    };
    let mut changes: Vec<TagChange> = totals.into_iter().map(change).collect();
    changes.sort_by(|a, b| a.tag.cmp(&b.tag).then_with(|| natural_order(&a.value, &b.value)));
    changes
}

/// The largest changes first, either way. A pair counts only if both its jobs have such timings.
pub fn deltas(pairs: &[(&Job, &Job)], timings: fn(&Job) -> &[Timing]) -> Vec<Delta> {
    let mut sums: BTreeMap<&str, [Option<f64>; 2]> = BTreeMap::new();
    for (before, after) in pairs.iter().filter(|(a, b)| !timings(a).is_empty() && !timings(b).is_empty()) {
        for (side, job) in [before, after].into_iter().enumerate() {
            for timing in timings(job) {
                *sums.entry(&timing.name).or_default()[side].get_or_insert(0.0) += timing.duration_s;
            }
        }
    }
    let delta =
        |(name, [before_s, after_s]): (&str, [Option<f64>; 2])| Delta { name: name.to_owned(), before_s, after_s };
    let mut deltas: Vec<Delta> = sums.into_iter().map(delta).collect();
    deltas.sort_by(|a, b| b.change_s().abs().total_cmp(&a.change_s().abs()));
    deltas
}
