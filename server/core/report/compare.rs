//! What changed between two runs.

use super::Matrix;
use crate::model::text::natural_order;
use crate::model::{Counterparts, Job, Timing, Totals};
use std::collections::{BTreeMap, HashMap};

/// The lists hold indexes into the later run, except `gone`, which refers to the earlier run.
#[derive(Default)]
pub struct Comparison {
    /// The jobs that fail now, and passed before or are new.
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

/// A step or a target, summed over jobs. A job lists only its slowest targets. Where it lists this
/// one in only one of the runs, the quickest that it lists in the other run stands in for it.
#[derive(Default)]
pub struct Delta {
    pub name: String,
    /// `None` if no job lists it in that run.
    pub before_s: Option<f64>,
    pub after_s: Option<f64>,
    pub change_s: f64,
    /// Whether a stand-in was needed.
    pub is_estimate: bool,
}

impl Delta {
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
                comparison
                    .newly_failing
                    .extend(job.broke().then_some(index));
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

/// Sorts the largest changes first, in either direction.
pub fn deltas(pairs: &[JobPair], timings: fn(&Job) -> &[Timing]) -> Vec<Delta> {
    #[derive(Clone, Copy, Default)]
    struct Side {
        seconds: f64,
        listed: usize,
        unlisted: usize,
    }
    let mut sums: BTreeMap<&str, [Side; 2]> = BTreeMap::new();
    for JobPair { before, after } in pairs {
        let lists = [before, after].map(|job| sum_by_name(timings(job)));
        if lists.iter().any(BTreeMap::is_empty) {
            continue;
        }
        let quickest = lists
            .each_ref()
            .map(|list| list.values().copied().fold(f64::MAX, f64::min));
        let all: BTreeMap<&str, f64> = lists
            .iter()
            .flatten()
            .map(|(name, seconds)| (*name, *seconds))
            .collect();
        for (name, in_either) in all {
            for (at, side) in sums.entry(name).or_default().iter_mut().enumerate() {
                let listed = lists[at].get(name).copied();
                side.seconds += listed.unwrap_or(quickest[at].min(in_either));
                side.listed += usize::from(listed.is_some());
                side.unlisted += usize::from(listed.is_none());
            }
        }
    }
    let delta = |(name, [before, after]): (&str, [Side; 2])| Delta {
        name: name.to_owned(),
        before_s: (before.listed > 0).then_some(before.seconds),
        after_s: (after.listed > 0).then_some(after.seconds),
        change_s: after.seconds - before.seconds,
        is_estimate: before.unlisted + after.unlisted > 0,
    };
    let mut deltas: Vec<Delta> = sums.into_iter().map(delta).collect();
    deltas.sort_by(|a, b| b.change_s.abs().total_cmp(&a.change_s.abs()));
    deltas
}

fn sum_by_name(timings: &[Timing]) -> BTreeMap<&str, f64> {
    let mut sums = BTreeMap::new();
    for timing in timings {
        *sums.entry(timing.name.as_str()).or_default() += timing.duration_s;
    }
    sums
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

    #[test]
    fn a_target_that_was_too_quick_to_be_listed_leads_when_it_has_grown_most() {
        let with = |targets: &[(&str, f64)]| Job {
            targets: targets
                .iter()
                .map(|(name, seconds)| Timing::new(*name, *seconds))
                .collect(),
            ..passed("a")
        };
        let before = with(&[("noisy.o", 90.0), ("edge.o", 30.0)]);
        let after = with(&[("grown.o", 400.0), ("noisy.o", 95.0)]);
        let found = deltas(
            &[JobPair {
                before: &before,
                after: &after,
            }],
            |job| &job.targets,
        );
        let changes: Vec<_> = found.iter().map(|one| (&*one.name, one.change_s)).collect();
        assert_eq!(
            changes,
            [("grown.o", 370.0), ("noisy.o", 5.0), ("edge.o", 0.0)]
        );
    }
}
