//! Which jobs were slower or faster than their history at equal cache warmth, and which only had a cold cache.

use super::{
    Condition, History, Matrix,
    compare::{Delta, deltas},
    condition::explain,
    duration_model::{DurationModel, LEAST_EXCESS, LEAST_SAMPLES, Reading, Sample},
    median,
};
use crate::model::{
    Job, Tags, Timing,
    digest::{Counterparts, Outcome, PastRun},
};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// A job that changed by less is noise, whatever the ratio.
const LEAST_SECONDS: f64 = 5.0;
/// How many standard errors a group must stand out by, and how many a single job.
const GROUP_ERRORS: f64 = 5.0;
const SINGLE_ERRORS: f64 = 6.0;
const SINGLE_RATIO: f64 = 1.25;
const COLD_RATIO: f64 = 1.25;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    Slower,
    ColdCache,
    /// Only among `speedups`.
    Faster,
}

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Slowdown {
    pub when: Condition,
    pub cause: Cause,
    pub ratio: f64,
    /// How many jobs.
    pub jobs: usize,
    /// Runner time, negative for a speed-up.
    pub lost_s: f64,
    /// The base branch's latest run shows it too.
    pub on_base: bool,
    /// The step that holds most of the lost time.
    pub step: Option<String>,
    /// The targets that grew most.
    pub targets: Vec<String>,
    #[serde(skip)]
    pub members: Vec<usize>,
}

impl Cause {
    pub(super) fn shows_in(self, reading: &Reading) -> bool {
        self.lost_seconds(reading).abs() >= LEAST_SECONDS
            && match self {
                Self::Slower => reading.is_slower(),
                Self::Faster => reading.is_faster(),
                Self::ColdCache => reading.is_cold && self.excess(reading) >= COLD_RATIO.ln(),
            }
    }

    /// What it took because of this cause, and what it would have taken without.
    fn with_and_without(self, reading: &Reading) -> (f64, f64) {
        match self {
            Self::Slower | Self::Faster => (reading.seconds, reading.expected_s),
            Self::ColdCache if reading.is_slower() => (reading.expected_s, reading.usual_s),
            Self::ColdCache => (reading.seconds, reading.usual_s),
        }
    }

    pub(super) fn excess(self, reading: &Reading) -> f64 {
        let (with, without) = self.with_and_without(reading);
        (with / without).ln()
    }

    fn lost_seconds(self, reading: &Reading) -> f64 {
        let (with, without) = self.with_and_without(reading);
        with - without
    }
}

/// The conditions under which the marked readings stand out. `members` are indexes into `jobs`.
pub(super) fn name(cause: Cause, jobs: &[(&Tags, Reading, bool)]) -> Vec<Slowdown> {
    let slowdown = |when: Condition, members: Vec<usize>| {
        let readings = || members.iter().map(|&member| &jobs[member].1);
        let excess = median(readings().map(|reading| cause.excess(reading)))?;
        let spread = median(readings().map(|reading| reading.spread))?;
        let least = match members.len() {
            1 => SINGLE_RATIO.ln().max(SINGLE_ERRORS * spread),
            count => LEAST_EXCESS.max(GROUP_ERRORS * spread / (count as f64).sqrt()),
        };
        let lost_s = readings().map(|reading| cause.lost_seconds(reading)).sum::<f64>().round();
        let (ratio, jobs) = ((excess.exp() * 1000.0).round() / 1000.0, members.len());
        let (on_base, step, targets) = (false, None, Vec::new());
        (excess.abs() >= least).then_some(Slowdown {
            when,
            cause,
            ratio,
            jobs,
            lost_s,
            on_base,
            step,
            targets,
            members,
        })
    };
    let marked: Vec<_> = jobs.iter().map(|(tags, _, marked)| (*tags, *marked)).collect();
    let mut found: Vec<Slowdown> = explain(&marked).into_iter().filter_map(|e| slowdown(e.when, e.members)).collect();

    // A job that stands out alone is named by its own tags, if they select no other.
    let mut alone: Vec<usize> = (0..jobs.len()).filter(|&index| jobs[index].2).collect();
    alone.retain(|&index| !found.iter().any(|group| group.when.selects(jobs[index].0)));
    alone.sort_by(|&a, &b| cause.lost_seconds(&jobs[b].1).abs().total_cmp(&cause.lost_seconds(&jobs[a].1).abs()));
    for index in alone.into_iter().take(5) {
        let when = Condition::exactly(jobs[index].0);
        if jobs.iter().filter(|job| when.selects(job.0)).count() == 1 {
            found.extend(slowdown(when, vec![index]));
        }
    }
    found.sort_by(|a, b| b.lost_s.abs().total_cmp(&a.lost_s.abs()));
    found
}

/// The slowdowns and the speed-ups.
pub fn find(matrix: &Matrix, history: &History) -> (Vec<Slowdown>, Vec<Slowdown>) {
    if history.baseline.len() < LEAST_SAMPLES {
        return Default::default();
    }
    let outcomes = &matrix.digest.outcomes;
    let counterparts = Counterparts::of(outcomes);
    let mut samples: Vec<Vec<Sample>> = vec![Vec::new(); outcomes.len()];
    for past in history.baseline.iter().rev().flat_map(|run| &run.digest.outcomes) {
        if let [index] = counterparts.find(past) {
            samples[*index].extend(Sample::of(past));
        }
    }
    // For each job that has a model: its place, its reading, and that of its last run on the base branch.
    let read = |(index, outcome): (usize, &Outcome)| {
        let (sample, model) = (Sample::of(outcome)?, DurationModel::fit(&samples[index])?);
        Some((index, model.read(sample), model.read(*samples[index].last()?)))
    };
    let readings: Vec<_> = outcomes.iter().enumerate().filter_map(read).collect();

    let of = |cause: Cause| {
        let mark =
            |(index, now, _): &(usize, Reading, Reading)| (&matrix.jobs[*index].job.tags, *now, cause.shows_in(now));
        let mut found = name(cause, &readings.iter().map(mark).collect::<Vec<_>>());
        for slowdown in &mut found {
            let before = slowdown.members.iter().map(|&member| cause.excess(&readings[member].2));
            slowdown.on_base = median(before).is_some_and(|before| before / slowdown.ratio.ln() > 0.7);
            slowdown.members.iter_mut().for_each(|member| *member = readings[*member].0);
        }
        found
    };
    ([of(Cause::Slower), of(Cause::ColdCache)].concat(), of(Cause::Faster))
}

/// Of the recent runs in which the slower jobs were still quick, the one whose cache was most like this run's.
pub fn reference<'h>(slowdowns: &[Slowdown], matrix: &Matrix, history: &'h History) -> Option<&'h PastRun> {
    let slower = slowdowns.iter().find(|slowdown| slowdown.cause == Cause::Slower)?;
    let ours: Vec<Outcome> = slower.members.iter().map(|&index| matrix.digest.outcomes[index].clone()).collect();
    let counterparts = Counterparts::of(&ours);
    let distance = |run: &PastRun| {
        median(run.digest.outcomes.iter().filter_map(|past| {
            let now = Sample::of(&ours[*counterparts.find(past).first()?])?;
            Some((Sample::of(past)?.seconds * slower.ratio / now.seconds).ln().abs())
        }))
    };
    let runs = history.baseline.iter().filter_map(|run| Some((distance(run)?, run)));
    runs.min_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, run)| run)
}

pub fn locate(slowdowns: &mut [Slowdown], matrix: &Matrix, reference: &Matrix) {
    let counterparts = Counterparts::of(&reference.digest.outcomes);
    for slowdown in slowdowns.iter_mut().filter(|slowdown| slowdown.cause == Cause::Slower) {
        let pair = |&index: &usize| {
            let before = &reference.jobs[*counterparts.find(&matrix.digest.outcomes[index]).first()?].job;
            before.passed().then_some((before, &matrix.jobs[index].job))
        };
        let pairs: Vec<(&Job, &Job)> = slowdown.members.iter().filter_map(pair).collect();
        let lost: f64 = pairs.iter().filter_map(|(before, now)| Some(now.duration()? - before.duration()?)).sum();
        let grown = |part: fn(&Job) -> &[Timing], share: f64| {
            let grew = move |delta: &Delta| lost > 0.0 && delta.change_s() >= share * lost;
            deltas(&pairs, part).into_iter().filter(grew).map(|delta| delta.name)
        };
        slowdown.step = grown(|job| &job.steps, 0.5).next();
        slowdown.targets = grown(|job| &job.targets, 0.2).take(3).collect();
    }
}
