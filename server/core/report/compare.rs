//! What changed between two runs.

use super::Matrix;
use crate::model::text::natural_order;
use crate::model::{Counterparts, Job, Timing, Totals};
use std::collections::{BTreeMap, HashMap};

/// The lists hold indexes into the later run, except `gone`, which refers to the earlier run.
#[derive(Default)]
pub struct Comparison {
    pub newly_failing: Vec<usize>,
    /// The jobs that fail now, and had neither passed nor failed before.
    pub failing_untested_before: Vec<usize>,
    pub fixed: Vec<usize>,
    pub still_failing: Vec<usize>,
    pub added: Vec<usize>,
    pub gone: Vec<usize>,
    /// Tags, steps and targets cover only the jobs that passed in both runs, since a failed job
    /// stops early.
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

/// One configuration's job in two runs.
pub struct JobPair<'a> {
    pub before: &'a Job,
    pub after: &'a Job,
}

/// A step or a target, summed over jobs. A side is `None` if no job lists it there.
pub struct Delta {
    pub name: String,
    pub before_s: Option<f64>,
    pub after_s: Option<f64>,
}

impl Delta {
    /// `None` unless both sides are recorded.
    pub fn change_s(&self) -> Option<f64> {
        Some(self.after_s? - self.before_s?)
    }

    /// How much time the step or target may have added. One that the earlier run does not list took
    /// little or no time.
    pub fn growth_s(&self) -> f64 {
        self.after_s.unwrap_or_default() - self.before_s.unwrap_or_default()
    }
}

impl Comparison {
    pub fn of(before: &Matrix, after: &Matrix) -> Self {
        let counterparts = Counterparts::of(&before.digest.outcomes).pair(&after.digest.outcomes);
        let mut paired = vec![false; before.jobs.len()];
        let mut comparison = Self::default();
        let mut both_passed = Vec::new();
        for (index, (job, earlier)) in after.latest().zip(counterparts).enumerate() {
            let Some(earlier) = earlier else {
                comparison.added.push(index);
                continue;
            };
            paired[earlier] = true;
            let earlier = &before.jobs[earlier].job;
            match (earlier.broke(), job.broke()) {
                (true, true) => comparison.still_failing.push(index),
                (false, true) if earlier.passed() => comparison.newly_failing.push(index),
                (false, true) => comparison.failing_untested_before.push(index),
                (true, false) if job.passed() => comparison.fixed.push(index),
                _ if earlier.passed() && job.passed() => both_passed.push(JobPair {
                    before: earlier,
                    after: job,
                }),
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

fn tag_changes(pairs: &[JobPair]) -> Vec<TagChange> {
    let mut changes: HashMap<(&str, &str), TagChange> = HashMap::new();
    for JobPair { before, after } in pairs {
        for (tag, value) in after.tags.iter() {
            let change = changes.entry((tag, value)).or_insert_with(|| TagChange {
                tag: tag.to_owned(),
                value: value.to_owned(),
                before: Totals::default(),
                after: Totals::default(),
            });
            change.before.add(before);
            change.after.add(after);
        }
    }
    let mut changes: Vec<TagChange> = changes.into_values().collect();
    changes.sort_by(|a, b| {
        a.tag
            .cmp(&b.tag)
            .then_with(|| natural_order(&a.value, &b.value))
    });
    changes
}

/// Sorts the largest changes first, in either direction, and then the names that only one run has.
/// A job lists only its slowest targets, so a name is summed over the pairs that list it on both
/// sides, if there are any.
pub fn deltas(pairs: &[JobPair], timings: fn(&Job) -> &[Timing]) -> Vec<Delta> {
    let mut on_both: BTreeMap<&str, [Option<f64>; 2]> = BTreeMap::new();
    let mut on_one = on_both.clone();
    for JobPair { before, after } in pairs {
        if timings(before).is_empty() || timings(after).is_empty() {
            continue;
        }
        let mut of_pair: BTreeMap<&str, [Option<f64>; 2]> = BTreeMap::new();
        for (side, job) in [before, after].into_iter().enumerate() {
            for timing in timings(job) {
                *of_pair.entry(&timing.name).or_default()[side].get_or_insert(0.0) +=
                    timing.duration_s;
            }
        }
        for (name, seconds) in of_pair {
            let sums = if seconds.contains(&None) {
                &mut on_one
            } else {
                &mut on_both
            };
            for (sum, seconds) in sums.entry(name).or_default().iter_mut().zip(seconds) {
                *sum = seconds
                    .map(|seconds| seconds + sum.unwrap_or_default())
                    .or(*sum);
            }
        }
    }
    // The times of different jobs cannot be compared, so keep only the later one.
    for [before_s, after_s] in on_one.values_mut() {
        if after_s.is_some() {
            *before_s = None;
        }
    }
    on_one.extend(on_both);
    let delta = |(name, [before_s, after_s]): (&str, [Option<f64>; 2])| Delta {
        name: name.to_owned(),
        before_s,
        after_s,
    };
    let mut deltas: Vec<Delta> = on_one.into_iter().map(delta).collect();
    deltas.sort_by(|a, b| {
        let by_size = b.growth_s().abs().total_cmp(&a.growth_s().abs());
        a.change_s()
            .is_none()
            .cmp(&b.change_s().is_none())
            .then(by_size)
    });
    deltas
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Status;
    use crate::report::examples::{failed, matrix, passed};

    #[test]
    fn a_job_that_was_skipped_is_not_fixed() {
        let skipped = Job {
            status: Some(Status::Skipped),
            ..passed("c")
        };
        let before = matrix([failed("a", ""), passed("b"), failed("c", ""), passed("old")]);
        let comparison = Comparison::of(&before, &matrix([passed("a"), failed("b", ""), skipped]));
        assert_eq!(comparison.fixed, [0]);
        assert_eq!(comparison.newly_failing, [1]);
        assert_eq!(comparison.gone, [3]);
    }
}
