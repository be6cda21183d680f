//! On the default branch: the commits after which jobs stayed slower, or their cache stayed cold.

use super::{
    Cause, Condition, Ranges, Slowdown,
    duration_model::{DurationModel, LEAST_EXCESS, LEAST_SAMPLES, MOST_SAMPLES, Reading, Sample},
    slowdowns::{self, Timed},
    stats::median,
};
use crate::model::{CommitSha, ConfigurationId, Configurations, PastRun, RunId, Tags, Time};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// A change lasts if it shows in this many runs, the first included.
const LEAST_RUNS: usize = 3;
const RUNS_CHECKED: usize = 5;
/// Models change slowly, so they are not fitted for every run.
const REFIT_EVERY: usize = 4;

#[derive(Clone, Debug, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Regression {
    pub when: Condition,
    pub ranges: Ranges,
    pub cause: Cause,
    pub ratio: f64,
    /// The first slow run.
    pub run: RunId,
    pub sha: Option<CommitSha>,
    pub workflow: Option<String>,
    #[schema(value_type = String, format = DateTime)]
    pub created_at: Time,
    pub jobs: usize,
    /// Runner time lost in each run.
    pub lost_s: f64,
}

/// One configuration's durations, run after run.
struct Series<'a> {
    tags: &'a Tags,
    /// By the run's position.
    samples: BTreeMap<usize, Sample>,
    model: Option<DurationModel>,
    /// Its cold cache is already reported.
    still_cold: bool,
}

impl Series<'_> {
    fn refit(&mut self, before: usize) {
        let known = self.samples.range(..before).map(|(_, sample)| *sample);
        let mut latest: Vec<Sample> = known.rev().take(MOST_SAMPLES).collect();
        latest.reverse();
        self.model = DurationModel::fit(&latest);
    }

    fn read(&self, at: usize) -> Option<Reading> {
        Some(self.model.as_ref()?.read(*self.samples.get(&at)?))
    }

    fn readings_from(&self, from: usize) -> impl Iterator<Item = Reading> {
        self.samples
            .range(from..)
            .filter_map(|(_, sample)| Some(self.model.as_ref()?.read(*sample)))
    }

    /// Makes the step the new normal, so that it is reported once.
    fn accept(&mut self, step: &Step, now: usize) {
        for (_, sample) in self.samples.range_mut(..step.first_run) {
            sample.seconds *= step.excess.exp();
        }
        self.refit(now);
    }

    /// Cold from here on for longer than chance would have it once in a thousand runs.
    fn goes_cold(&self, at: usize) -> bool {
        let by_chance = self
            .model
            .as_ref()
            .map_or(0.0, DurationModel::cold_share)
            .clamp(0.05, 0.6);
        let needed = LEAST_RUNS.max((0.001_f64.ln() / by_chance.ln()).ceil() as usize);
        !self.still_cold
            && self
                .readings_from(at)
                .take(needed)
                .take_while(|now| now.is_cold)
                .count()
                == needed
    }
}

/// `runs` are one workflow's, oldest first.
pub fn find(runs: &[PastRun], configurations: &Configurations) -> Vec<Regression> {
    let mut all = series(runs, configurations);
    let mut found = Vec::new();
    for at in LEAST_SAMPLES..runs.len() {
        let mut now = Vec::new();
        for (index, series) in all.iter_mut().enumerate() {
            if at.is_multiple_of(REFIT_EVERY) {
                series.refit(at);
            }
            if let Some(reading) = series.read(at) {
                series.still_cold &= reading.is_cold;
                now.push(Timed {
                    index,
                    tags: series.tags,
                    reading,
                    stands_out: false,
                });
            }
        }

        for job in &mut now {
            job.stands_out = Cause::Slower.shows_in(&job.reading);
        }
        for slowdown in slowdowns::group(Cause::Slower, &now) {
            let Some(step) = lasting_step(&all, &slowdown.indexes, at..runs.len()) else {
                continue;
            };
            for &index in &slowdown.indexes {
                all[index].accept(&step, at);
            }
            let ratio = slowdowns::rounded_ratio(step.excess);
            found.push(Regression::of(
                Slowdown { ratio, ..slowdown },
                &runs[step.first_run],
            ));
        }

        for job in &mut now {
            job.stands_out =
                Cause::ColdCache.shows_in(&job.reading) && all[job.index].goes_cold(at);
        }
        for slowdown in slowdowns::group(Cause::ColdCache, &now) {
            for &index in &slowdown.indexes {
                all[index].still_cold = true;
            }
            found.push(Regression::of(slowdown, &runs[at]));
        }
    }
    found
}

impl Regression {
    fn of(slowdown: Slowdown, first: &PastRun) -> Self {
        Self {
            when: slowdown.when,
            ranges: slowdown.ranges,
            cause: slowdown.cause,
            ratio: slowdown.ratio,
            run: first.id.clone(),
            sha: first.sha.clone(),
            workflow: first.workflow.clone(),
            created_at: first.created_at,
            jobs: slowdown.jobs,
            lost_s: slowdown.lost_s,
        }
    }
}

fn series<'a>(runs: &[PastRun], configurations: &'a Configurations) -> Vec<Series<'a>> {
    let mut all: IndexMap<ConfigurationId, Series> = IndexMap::new();
    for (at, run) in runs.iter().enumerate() {
        for outcome in &run.digest.outcomes {
            let id = outcome.configuration();
            let Some((sample, known)) = Sample::of(outcome).zip(configurations.get(&id)) else {
                continue;
            };
            let new = || Series {
                tags: &known.tags,
                samples: BTreeMap::new(),
                model: None,
                still_cold: false,
            };
            all.entry(id).or_insert_with(new).samples.insert(at, sample);
        }
    }
    all.into_values().collect()
}

/// A lasting rise in duration.
struct Step {
    first_run: usize,
    excess: f64,
}

/// The step, if the group stays slow in the first of these runs.
fn lasting_step(all: &[Series], members: &[usize], runs: std::ops::Range<usize>) -> Option<Step> {
    let at = runs.start;
    let excess_at = |at: usize| {
        median(
            members
                .iter()
                .filter_map(|&index| Some(all[index].read(at)?.excess())),
        )
    };
    let from_here: Vec<f64> = runs.filter_map(excess_at).take(RUNS_CHECKED).collect();
    let level = median(from_here.iter().copied()).filter(|level| *level >= LEAST_EXCESS)?;
    if from_here
        .iter()
        .take_while(|excess| **excess > level / 2.0)
        .count()
        < LEAST_RUNS
    {
        return None;
    }
    // The step may have slipped under the threshold in its first runs.
    let missed = (1..REFIT_EVERY)
        .take_while(|back| excess_at(at - back).is_some_and(|excess| excess > 0.6 * level));
    Some(Step {
        first_run: at - missed.count(),
        excess: level,
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::report::examples::{configurations, grid, lasting, passed, past};

    /// Twenty runs, in some of which clang takes half as long again.
    fn slow_in(slow: std::ops::Range<usize>) -> Vec<Regression> {
        let run = |number: usize| {
            let is_slow = |name: &str| slow.contains(&number) && name.starts_with("clang");
            past(
                &number.to_string(),
                grid(|name| lasting(name, if is_slow(name) { 900.0 } else { 600.0 })),
            )
        };
        find(
            &(0..20).map(run).collect::<Vec<_>>(),
            &configurations(grid(passed)),
        )
    }

    #[test]
    fn a_step_is_reported_once_at_its_commit_and_a_blip_never() {
        let found = slow_in(13..20);
        assert_eq!(
            found
                .iter()
                .map(|found| found.run.as_str())
                .collect::<Vec<_>>(),
            ["13"]
        );
        assert!(slow_in(13..15).is_empty());
    }
}
