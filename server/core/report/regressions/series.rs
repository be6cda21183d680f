//! One configuration's durations, run after run, and the lasting rises in them.

use super::levels::{self, Level, MIN_LENGTH};
use crate::model::Configuration;
use crate::report::Cause;
use crate::report::speed::duration_model::{
    COLD_MARGIN, MAX_SAMPLES, MIN_EXCESS, MIN_SAMPLES, Sample, warmth_factors,
};
use crate::report::speed::slowdowns::{COLD_RATIO, MIN_SECONDS};
use crate::report::stats::median;
use statrs::distribution::{Binomial, DiscreteCDF};

/// A rise counts if its probability by chance is less than this.
const BY_CHANCE: f64 = 0.001;

pub struct Series<'a> {
    pub configuration: &'a Configuration,
    /// Oldest first.
    pub points: Vec<Point>,
    /// The last run that listed the job, with any result.
    pub last_listed: usize,
}

#[derive(Clone, Copy)]
pub struct Point {
    /// The run's position.
    pub run: usize,
    pub sample: Sample,
}

/// Runs are given by their position.
#[derive(Clone, Copy)]
pub struct Rise {
    pub last_good: usize,
    pub first_bad: usize,
    /// The first run that was quick again.
    pub ended: Option<usize>,
    pub before_s: f64,
    pub after_s: f64,
}

impl Series<'_> {
    pub fn rises(&self, cause: Cause) -> Vec<Rise> {
        let mut rises = match cause {
            Cause::ColdCache => self.cold_periods(),
            _ => self.steps(),
        };
        rises.retain(|rise| rise.after_s - rise.before_s >= MIN_SECONDS);
        rises
    }

    fn steps(&self) -> Vec<Rise> {
        let samples: Vec<Sample> = self.points.iter().map(|point| point.sample).collect();
        let mut fitted = Levelled::of(&self.points, &warmth_factors(&samples));
        if fitted.levels.len() > 1 && samples.iter().any(|sample| sample.miss_rate.is_some()) {
            // Steps distort the apparent cost of a cold cache, so fit that again with the steps
            // removed.
            let level = |point: &Point| Sample {
                seconds: point.sample.seconds / fitted.level_at(point.run).exp(),
                ..point.sample
            };
            let levelled: Vec<Sample> = self.points.iter().map(level).collect();
            fitted = Levelled::of(&self.points, &warmth_factors(&levelled));
        }
        (1..fitted.levels.len())
            .filter_map(|level| fitted.step_to(level))
            .collect()
    }

    fn cold_periods(&self) -> Vec<Rise> {
        let with_rate = |point: &Point| Some((*point, point.sample.miss_rate?));
        let (points, rates): (Vec<Point>, Vec<f64>) =
            self.points.iter().filter_map(with_rate).unzip();
        // The positions that are not in a cold period.
        let mut ordinary: Vec<usize> = (0..MIN_SAMPLES).collect();
        let mut periods = Vec::new();
        let mut at = MIN_SAMPLES;
        while at < points.len() {
            let before = &ordinary[ordinary.len().saturating_sub(MAX_SAMPLES)..];
            let usual = median(before.iter().map(|&one| rates[one])).unwrap_or_default();
            let is_cold = |one: &usize| rates[*one] >= usual + COLD_MARGIN;
            let cold_before = before.iter().filter(|one| is_cold(one)).count();
            if (at..points.len()).take_while(is_cold).count()
                < min_cold_runs(cold_before, before.len())
            {
                ordinary.push(at);
                at += 1;
                continue;
            }
            let is_warm_from =
                |start: &usize| !(*start..*start + MIN_LENGTH).any(|one| is_cold(&one));
            let end = (at..=points.len() - MIN_LENGTH).find(is_warm_from);
            let period = at..end.unwrap_or(points.len());
            let seconds = |one: usize| points[one].sample.seconds;
            let period_s = median(period.clone().take(MAX_SAMPLES).map(seconds));
            let usual_s = median(before.iter().copied().map(seconds));
            if let Some((before_s, after_s)) = usual_s.zip(period_s)
                && after_s >= COLD_RATIO * before_s
            {
                periods.push(Rise {
                    last_good: points[at - 1].run,
                    first_bad: points[at].run,
                    ended: end.map(|end| points[end].run),
                    before_s,
                    after_s,
                });
            }
            at = period.end;
        }
        periods
    }
}

/// How many cold runs in a row are unlikely by chance. The share of cold runs is estimated on the
/// high side.
fn min_cold_runs(cold: usize, runs: usize) -> usize {
    let share = ((1.3 * cold as f64 + 2.0) / (runs as f64 + 4.0)).clamp(0.05, 0.6);
    MIN_LENGTH.max((BY_CHANCE.ln() / share.ln()).ceil() as usize)
}

/// The logarithms of the durations at the usual cache warmth, and their levels.
struct Levelled {
    runs: Vec<usize>,
    values: Vec<f64>,
    noise: f64,
    levels: Vec<Level>,
}

impl Levelled {
    /// A point without a factor was too cold to be usable, and is left out.
    fn of(points: &[Point], factors: &[Option<f64>]) -> Self {
        let value = |(point, factor): (&Point, &Option<f64>)| {
            Some((point.run, (point.sample.seconds / (*factor)?).ln()))
        };
        let (runs, values): (Vec<usize>, Vec<f64>) =
            points.iter().zip(factors).filter_map(value).unzip();
        let noise = levels::noise(&values);
        Self {
            levels: levels::find(&values, noise),
            runs,
            values,
            noise,
        }
    }

    /// The level at this run, relative to the first level.
    fn level_at(&self, run: usize) -> f64 {
        let begun = |level: &&Level| self.runs[level.span.start] <= run;
        let level = self.levels.iter().rfind(begun);
        level.map_or(0.0, |level| level.value - self.levels[0].value)
    }

    fn step_to(&self, level: usize) -> Option<Rise> {
        let [before, after] = [&self.levels[level - 1], &self.levels[level]];
        let shift = after.value - before.value;
        if shift < MIN_EXCESS || after.span.start < MIN_SAMPLES || self.is_chance(before, after) {
            return None;
        }
        // A run that fits neither level, such as a cold one, may lie on either side of the step.
        let tolerance = (3.0 * self.noise).max(shift / 2.0);
        let fits = |level: &Level, at: usize| (self.values[at] - level.value).abs() <= tolerance;
        let first_of = |level: &Level| level.span.clone().find(|&at| fits(level, at));
        let is_back = |later: &&Level| {
            later.value < before.value + (shift / 2.0).min(MIN_EXCESS).max(shift / 4.0)
        };
        let back = self.levels[level + 1..].iter().find(is_back);
        Some(Rise {
            last_good: self.runs[before.span.clone().rfind(|&at| fits(before, at))?],
            first_bad: self.runs[first_of(after)?],
            ended: back.and_then(first_of).map(|at| self.runs[at]),
            before_s: before.value.exp(),
            after_s: after.value.exp(),
        })
    }

    /// Real noise has long tails, so also count how often the job was this slow before.
    fn is_chance(&self, before: &Level, after: &Level) -> bool {
        let middle = (before.value + after.value) / 2.0;
        let slow = |values: &[f64]| values.iter().filter(|value| **value > middle).count();
        let before = &self.values[before.span.clone()];
        let before = &before[before.len().saturating_sub(MAX_SAMPLES)..];
        let after = &self.values[after.span.clone()];
        let after = &after[..after.len().min(MAX_SAMPLES)];
        let share = (slow(before) as f64 + 0.5) / (before.len() as f64 + 1.0);
        let as_often = Binomial::new(share, after.len() as u64)
            .map(|chance| chance.sf(slow(after).saturating_sub(1) as u64));
        !as_often.is_ok_and(|chance| chance <= BY_CHANCE)
    }
}
