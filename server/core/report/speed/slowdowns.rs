//! Which jobs were slower or faster than their history at equal cache warmth, and which only had a
//! cold cache.

use super::duration_model::{MIN_EXCESS, MIN_SAMPLES, Reading, Sample};
use super::expected_duration::{self, PastSample, Readings};
use crate::model::{Counterparts, Job, Outcome, PastRun, Timing};
use crate::report::compare::{Delta, JobPair, deltas};
use crate::report::condition::{Subject, explain};
use crate::report::stats::median;
use crate::report::{Condition, History, Matrix, Ranges};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use utoipa::ToSchema;

/// A smaller change is noise, whatever the ratio.
pub(crate) const MIN_SECONDS: f64 = 5.0;
/// The number of standard errors by which a group must stand out, and by which a single job must.
const GROUP_ERRORS: f64 = 5.0;
const SINGLE_ERRORS: f64 = 6.0;
const SINGLE_RATIO: f64 = 1.25;
pub(crate) const COLD_RATIO: f64 = 1.25;
const MAX_SINGLES: usize = 5;
/// The base branch counts as slow too if it shows this share of the change.
const SHARE_ON_BASE: f64 = 0.7;
/// The share of the lost time that a step, or a target, must hold to be named.
const SHARE_IN_STEP: f64 = 0.5;
const SHARE_IN_TARGET: f64 = 0.2;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    Slower,
    ColdCache,
    /// Only among `speedups`.
    Faster,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Slowdown {
    pub when: Condition,
    pub ranges: Ranges,
    /// The job's name, if the finding is of one job.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub job: Option<String>,
    pub cause: Cause,
    pub ratio: f64,
    /// The number of jobs.
    pub jobs: usize,
    /// Runner time, negative for a speed-up.
    pub lost_s: f64,
    /// Whether the base branch's latest run shows the same change.
    pub on_base: bool,
    /// The step that holds most of the lost time.
    pub step: Option<String>,
    /// The targets that grew most.
    pub targets: Vec<String>,
    /// The position of each job among the run's jobs.
    pub indexes: Vec<usize>,
}

#[derive(Default)]
pub struct SpeedChanges {
    pub slowdowns: Vec<Slowdown>,
    pub speedups: Vec<Slowdown>,
}

impl Cause {
    fn shows_in(self, reading: &Reading) -> bool {
        self.lost_seconds(reading).abs() >= MIN_SECONDS
            && match self {
                Self::Slower => reading.is_slower(),
                Self::Faster => reading.is_faster(),
                Self::ColdCache => reading.is_cold && self.excess(reading) >= COLD_RATIO.ln(),
            }
    }

    /// The job's duration with this cause.
    fn seconds_with(self, reading: &Reading) -> f64 {
        // Time that the cache does not account for is a separate slowdown.
        if self == Self::ColdCache && reading.is_slower() {
            reading.expected_s
        } else {
            reading.seconds
        }
    }

    fn seconds_without(self, reading: &Reading) -> f64 {
        if self == Self::ColdCache {
            reading.usual_s
        } else {
            reading.expected_s
        }
    }

    fn excess(self, reading: &Reading) -> f64 {
        (self.seconds_with(reading) / self.seconds_without(reading)).ln()
    }

    fn lost_seconds(self, reading: &Reading) -> f64 {
        self.seconds_with(reading) - self.seconds_without(reading)
    }
}

/// A job's duration against its history.
struct Timed<'a> {
    /// The job's position among the run's jobs.
    index: usize,
    job: &'a Job,
    reading: Reading,
    stands_out: bool,
}

/// The conditions under which jobs stand out, the largest change first.
fn group(cause: Cause, jobs: &[Timed]) -> Vec<Slowdown> {
    let subjects: Vec<_> = jobs
        .iter()
        .map(|job| Subject {
            tags: &job.job.tags,
            is_hit: job.stands_out,
        })
        .collect();
    let mut found = Vec::new();
    for explanation in explain(&subjects) {
        let members: Vec<&Timed> = explanation
            .members
            .iter()
            .map(|&member| &jobs[member])
            .collect();
        found.extend(measure(
            cause,
            explanation.when,
            explanation.ranges,
            &members,
        ));
    }

    let is_alone = |job: &&Timed| {
        job.stands_out && !found.iter().any(|group| group.when.selects(&job.job.tags))
    };
    let mut alone: Vec<&Timed> = jobs.iter().filter(is_alone).collect();
    let change_s = |job: &Timed| cause.lost_seconds(&job.reading).abs();
    alone.sort_by(|a, b| change_s(b).total_cmp(&change_s(a)));
    for job in alone.into_iter().take(MAX_SINGLES) {
        let when = Condition::exactly(&job.job.tags);

        found.extend(
            measure(cause, when, Ranges::default(), &[job]).map(|slowdown| Slowdown {
                job: Some(job.job.name.clone()),
                ..slowdown
            }),
        );
    }
    found.sort_by(|a, b| b.lost_s.abs().total_cmp(&a.lost_s.abs()));
    found
}

/// Returns `None` if the change is within the noise for this many jobs.
fn measure(cause: Cause, when: Condition, ranges: Ranges, members: &[&Timed]) -> Option<Slowdown> {
    let readings = || members.iter().map(|job| &job.reading);
    let excess = median(readings().map(|reading| cause.excess(reading)))?;
    let spread = median(readings().map(|reading| reading.spread))?;
    let least = match members.len() {
        1 => SINGLE_RATIO.ln().max(SINGLE_ERRORS * spread),
        count => MIN_EXCESS.max(GROUP_ERRORS * spread / (count as f64).sqrt()),
    };
    let beyond_chance = median(readings().map(|reading| reading.beyond_chance(members.len())))?;
    (excess.abs() >= least && beyond_chance >= 0.0).then(|| Slowdown {
        when,
        ranges,
        job: None,
        cause,
        ratio: rounded_ratio(excess),
        jobs: members.len(),
        lost_s: readings()
            .map(|reading| cause.lost_seconds(reading))
            .sum::<f64>()
            .round(),
        on_base: false,
        step: None,
        targets: Vec::new(),
        indexes: members.iter().map(|job| job.index).collect(),
    })
}

pub(crate) fn rounded_ratio(excess: f64) -> f64 {
    (excess.exp() * 1000.0).round() / 1000.0
}

/// The readings of each job that has enough history, by index.
fn readings(outcomes: &[Outcome], history: &History) -> BTreeMap<usize, Readings> {
    let counterparts = Counterparts::of(outcomes);
    let [base, pulls] = [&history.baseline, &history.peers].map(|runs| {
        let mut samples: Vec<Vec<PastSample>> = vec![Vec::new(); outcomes.len()];
        for run in runs.iter().rev() {
            for past in &run.digest.outcomes {
                if let Some(sample) = Sample::of(past)
                    && let [index] = counterparts.find(past)
                {
                    let at = run.moment();
                    samples[*index].push(PastSample { at, sample });
                }
            }
        }
        samples
    });
    let read = |index: usize| {
        expected_duration::read(Sample::of(&outcomes[index])?, &base[index], &pulls[index])
    };
    (0..outcomes.len())
        .filter_map(|index| Some((index, read(index)?)))
        .collect()
}

pub fn find(matrix: &Matrix, history: &History) -> SpeedChanges {
    if history.baseline.len().max(history.peers.len()) < MIN_SAMPLES {
        return SpeedChanges::default();
    }
    let readings = readings(&matrix.digest.outcomes, history);
    let caused_by = |cause: Cause| {
        let timed = readings.iter().map(|(&index, Readings { now, .. })| Timed {
            index,
            job: &matrix.jobs[index].job,
            reading: *now,
            stands_out: cause.shows_in(now),
        });
        let mut found = group(cause, &timed.collect::<Vec<_>>());
        for slowdown in &mut found {
            let on_base = slowdown
                .indexes
                .iter()
                .filter_map(|index| Some(cause.excess(readings[index].on_base.as_ref()?)));
            slowdown.on_base =
                median(on_base).is_some_and(|excess| excess / slowdown.ratio.ln() > SHARE_ON_BASE);
        }
        found
    };
    SpeedChanges {
        slowdowns: [caused_by(Cause::Slower), caused_by(Cause::ColdCache)].concat(),
        speedups: caused_by(Cause::Faster),
    }
}

/// Of the recent runs in which the slower jobs were still quick, the one whose cache was most like
/// this run's.
pub fn reference<'h>(
    slowdowns: &[Slowdown],
    matrix: &Matrix,
    history: &'h History,
) -> Option<&'h PastRun> {
    let slower = slowdowns
        .iter()
        .find(|slowdown| slowdown.cause == Cause::Slower)?;
    let ours: Vec<Outcome> = slower
        .indexes
        .iter()
        .map(|&index| matrix.digest.outcomes[index].clone())
        .collect();
    let counterparts = Counterparts::of(&ours);
    let distance = |run: &PastRun| {
        median(run.outcomes().filter_map(|past| {
            let now = Sample::of(&ours[*counterparts.find(past).first()?])?;
            Some(
                (Sample::of(past)?.seconds * slower.ratio / now.seconds)
                    .ln()
                    .abs(),
            )
        }))
    };
    let runs = history
        .baseline
        .iter()
        .chain(&history.peers)
        .filter_map(|run| Some((distance(run)?, run)));
    runs.min_by(|(a, _), (b, _)| a.total_cmp(b))
        .map(|(_, run)| run)
}

/// Names the step and the targets in which the slower jobs lost their time against `reference`.
pub fn locate(slowdowns: &mut [Slowdown], matrix: &Matrix, reference: &Matrix) {
    let counterparts = Counterparts::of(&reference.digest.outcomes);
    for slowdown in slowdowns
        .iter_mut()
        .filter(|slowdown| slowdown.cause == Cause::Slower)
    {
        let pair = |&index: &usize| {
            let before =
                &reference.jobs[*counterparts.find(&matrix.digest.outcomes[index]).first()?].job;
            before.passed().then_some(JobPair {
                before,
                after: &matrix.jobs[index].job,
            })
        };
        let pairs: Vec<JobPair> = slowdown.indexes.iter().filter_map(pair).collect();
        let lost: f64 = pairs
            .iter()
            .filter_map(|pair| Some(pair.after.duration()? - pair.before.duration()?))
            .sum();
        let grown = |part: fn(&Job) -> &[Timing], share: f64| {
            let grew = move |delta: &Delta| lost > 0.0 && delta.growth_s() >= share * lost;
            deltas(&pairs, part)
                .into_iter()
                .filter(grew)
                .map(|delta| delta.name)
        };
        slowdown.step = grown(|job| &job.steps, SHARE_IN_STEP).next();
        slowdown.targets = grown(|job| &job.targets, SHARE_IN_TARGET).take(3).collect();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::report::examples::{grid, history, lasting, matrix, past};

    #[test]
    fn jobs_that_slow_down_together_are_named_by_their_tag() {
        let usual = || past("c", grid(|name| lasting(name, 600.0)));
        let now = grid(|name| lasting(name, if name.ends_with("os2") { 900.0 } else { 600.0 }));
        let changes = find(&matrix(now), &history((0..MIN_SAMPLES).map(|_| usual())));
        let [slowdown] = &changes.slowdowns[..] else {
            panic!("not one slowdown")
        };
        assert_eq!(slowdown.when.0[0].values, ["os2"]);
        assert_eq!([slowdown.ratio, slowdown.lost_s], [1.5, 1800.0]);
        assert!(!slowdown.on_base && changes.speedups.is_empty());
    }
}
