//! On the default branch: the commits after which jobs stayed slower, or their cache stayed cold.

use super::{
    Cause, Condition,
    duration_model::{DurationModel, LEAST_EXCESS, LEAST_SAMPLES, Reading, Sample},
    median, slowdowns,
};
use crate::model::{
    Tags, Time,
    digest::{Configuration, ConfigurationId, PastRun},
};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use std::collections::HashMap;

/// A change lasts if it shows in this many runs, the first included.
const LEAST_RUNS: usize = 3;
const RUNS_CHECKED: usize = 5;
/// Models change slowly, so they are not fitted for every run.
const REFIT_EVERY: usize = 4;

#[derive(Clone, Debug, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Regression {
    pub when: Condition,
    pub cause: Cause,
    pub ratio: f64,
    /// The first slow run.
    pub run: String,
    pub sha: Option<String>,
    pub workflow: Option<String>,
    #[schema(value_type = String, format = DateTime)]
    pub created_at: Time,
    pub jobs: usize,
    /// Runner time lost in each run.
    pub lost_s: f64,
}

struct Series<'a> {
    tags: &'a Tags,
    /// By the run's position.
    samples: Vec<(usize, Sample)>,
    model: Option<DurationModel>,
    /// Its cold cache is already reported.
    still_cold: bool,
}

impl Series<'_> {
    fn refit(&mut self, before: usize) {
        let known = &self.samples[..self.samples.partition_point(|(at, _)| *at < before)];
        self.model = DurationModel::fit(&known.iter().map(|(_, sample)| *sample).collect::<Vec<_>>());
    }

    fn read(&self, at: usize) -> Option<Reading> {
        let place = self.samples.binary_search_by_key(&at, |(at, _)| *at).ok()?;
        Some(self.model.as_ref()?.read(self.samples[place].1))
    }

    fn readings_from(&self, from: usize) -> impl Iterator<Item = Reading> {
        let later = &self.samples[self.samples.partition_point(|(at, _)| *at < from)..];
        later.iter().filter_map(|(_, sample)| Some(self.model.as_ref()?.read(*sample)))
    }

    /// Cold from here on for longer than chance would have it once in a thousand runs.
    fn goes_cold(&self, at: usize) -> bool {
        let by_chance = self.model.as_ref().map_or(0.0, DurationModel::cold_share).clamp(0.05, 0.6);
        let needed = LEAST_RUNS.max((0.001_f64.ln() / by_chance.ln()).ceil() as usize);
        !self.still_cold && self.readings_from(at).take(needed).take_while(|now| now.is_cold).count() == needed
    }
}

/// `runs` are one workflow's, oldest first.
pub fn find(runs: &[PastRun], configurations: &HashMap<ConfigurationId, Configuration>) -> Vec<Regression> {
    let mut all: IndexMap<ConfigurationId, Series> = IndexMap::new();
    for (at, run) in runs.iter().enumerate() {
        for outcome in &run.digest.outcomes {
            let Some((sample, known)) = Sample::of(outcome).zip(configurations.get(&outcome.configuration())) else {
                continue;
            };
            let new = || Series { tags: &known.tags, samples: Vec::new(), model: None, still_cold: false };
            all.entry(outcome.configuration()).or_insert_with(new).samples.push((at, sample));
        }
    }
    let mut all: Vec<Series> = all.into_values().collect();

    let mut found = Vec::new();
    for at in LEAST_SAMPLES..runs.len() {
        if at.is_multiple_of(REFIT_EVERY) {
            all.iter_mut().for_each(|series| series.refit(at));
        }
        let now: Vec<(usize, Reading)> =
            (0..).zip(&all).filter_map(|(i, series)| Some((i, series.read(at)?))).collect();
        now.iter().for_each(|(index, reading)| all[*index].still_cold &= reading.is_cold);

        for cause in [Cause::Slower, Cause::ColdCache] {
            let mark = |(index, reading): &(usize, Reading)| {
                let shows = cause.shows_in(reading) && (cause == Cause::Slower || all[*index].goes_cold(at));
                (all[*index].tags, *reading, shows)
            };
            for group in slowdowns::name(cause, &now.iter().map(mark).collect::<Vec<_>>()) {
                let members: Vec<usize> = group.members.iter().map(|&member| now[member].0).collect();
                let (first, ratio) = if cause == Cause::ColdCache {
                    members.iter().for_each(|&index| all[index].still_cold = true);
                    (at, group.ratio)
                } else if let Some((first, excess)) = lasting_step(&all, &members, at, runs.len()) {
                    members.iter().for_each(|&index| accept_step(&mut all[index], first, excess, at));
                    (first, (excess.exp() * 1000.0).round() / 1000.0)
                } else {
                    continue;
                };
                let PastRun { id, sha, workflow, created_at, .. } = &runs[first];
                found.push(Regression {
                    when: group.when,
                    cause,
                    ratio,
                    run: id.clone(),
                    sha: sha.clone(),
                    workflow: workflow.clone(),
                    created_at: *created_at,
                    jobs: group.jobs,
                    lost_s: group.lost_s,
                });
            }
        }
    }
    found
}

/// If the group stays slow after `at`: the run in which that began, and by how much.
fn lasting_step(all: &[Series], members: &[usize], at: usize, runs: usize) -> Option<(usize, f64)> {
    let excess_at = |at: usize| median(members.iter().filter_map(|&index| Some(all[index].read(at)?.excess())));
    let from_here: Vec<f64> = (at..runs).filter_map(excess_at).take(RUNS_CHECKED).collect();
    let level = median(from_here.iter().copied()).filter(|level| *level >= LEAST_EXCESS)?;
    if from_here.iter().take_while(|excess| **excess > level / 2.0).count() < LEAST_RUNS {
        return None;
    }
    // The step may have slipped under the threshold in its first runs.
    let missed = (1..REFIT_EVERY).take_while(|back| excess_at(at - back).is_some_and(|excess| excess > 0.6 * level));
    Some((at - missed.count(), level))
}

/// Makes the step the new normal, so that it is reported once.
fn accept_step(series: &mut Series, first: usize, excess: f64, now: usize) {
    let earlier = series.samples.iter_mut().take_while(|(at, _)| *at < first);
    earlier.for_each(|(_, sample)| sample.seconds *= excess.exp());
    series.refit(now);
}
