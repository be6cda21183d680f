//! On the default branch: the commits after which jobs stayed slower, or their cache stayed cold.

mod levels;
mod series;

use super::condition::{Subject, explain};
use super::incidents::Suspect;
use super::speed::duration_model::Sample;
use super::speed::slowdowns::rounded_ratio;
use super::stats::median;
use super::{Cause, Condition, Ranges};
use crate::model::{
    CommitSha, ConfigurationId, Configurations, PROJECT, PastRun, RunId, StableIds, Time,
};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use series::{Point, Rise, Series};
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

/// Noise moves the apparent start of a small step, so rises this many runs apart may be the same
/// step.
const RUNS_APART: usize = 3;
/// The same distance for a job that a regression's condition already selects.
const RUNS_APART_IN_A_GROUP: usize = 12;
const MAX_SINGLES: usize = 10;
/// A job that is missing from this many runs no longer counts as slow.
const RUNS_UNTIL_RETIRED: usize = 20;

#[derive(Clone, Debug, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Regression {
    pub when: Condition,
    pub ranges: Ranges,
    /// The job's name, if the finding is of one job.
    pub job: Option<String>,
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
    /// The last commit that was quick.
    pub last_good: Option<CommitSha>,
    #[schema(value_type = String, format = DateTime)]
    pub last_good_at: Time,
    /// The same as `sha`.
    pub first_bad: Option<CommitSha>,
    /// The commits after `last_good` and up to `first_bad`, the likeliest first, and of equals the oldest.
    pub suspects: Vec<Suspect>,
    pub projects: BTreeSet<String>,
    /// When the jobs were quick again or left the matrix. Null while the regression lasts.
    #[schema(value_type = Option<String>, format = DateTime)]
    pub ended_at: Option<Time>,
}

/// A rise in one of the series.
#[derive(Clone, Copy)]
struct Found {
    series: usize,
    rise: Rise,
}

/// `runs` must be of one workflow, oldest first.
pub fn find(runs: &[PastRun], configurations: &Configurations) -> Vec<Regression> {
    let all = series(runs, configurations);
    let mut regressions = Vec::new();
    for cause in [Cause::Slower, Cause::ColdCache] {
        let mut open = Vec::new();
        for (series, one) in all.iter().enumerate() {
            let retired =
                (one.last_listed + RUNS_UNTIL_RETIRED < runs.len()).then_some(one.last_listed + 1);
            for mut rise in one.rises(cause) {
                rise.ended = rise.ended.or(retired);
                open.push(Found { series, rise });
            }
        }
        let mut grouping = Grouping {
            runs,
            all: &all,
            cause,
            open,
        };
        while !grouping.open.is_empty() {
            regressions.extend(grouping.take_the_likeliest_start());
        }
    }
    regressions.sort_by_key(|regression| regression.created_at);
    regressions
}

fn series<'a>(runs: &[PastRun], configurations: &'a Configurations) -> Vec<Series<'a>> {
    let ids = StableIds::of(runs);
    let mut all: IndexMap<ConfigurationId, Series> = IndexMap::new();
    for (run, past) in runs.iter().enumerate() {
        for outcome in &past.digest.outcomes {
            let Some(configuration) = configurations.get(&outcome.configuration()) else {
                continue;
            };
            let series = all.entry(ids.get(outcome)).or_insert_with(|| Series {
                configuration,
                points: Vec::new(),
                last_listed: run,
            });
            series.last_listed = run;
            // Of jobs that cannot be told apart, only the first is used.
            if series.points.last().is_none_or(|last| last.run < run) {
                series
                    .points
                    .extend(Sample::of(outcome).map(|sample| Point { run, sample }));
            }
        }
    }
    all.into_values().collect()
}

/// The last quick run and the first slow run that fit the most rises.
fn likeliest_start(found: &[Found]) -> (usize, usize) {
    let includes = |one: &Found, run: usize| one.rise.last_good < run && run <= one.rise.first_bad;
    let starts: BTreeSet<usize> = found.iter().map(|one| one.rise.first_bad).collect();
    let support = |&run: &usize| {
        (
            found.iter().filter(|one| includes(one, run)).count(),
            Reverse(run),
        )
    };
    let first_bad = starts.into_iter().max_by_key(support).unwrap_or_default();
    let agreeing = found.iter().filter(|one| includes(one, first_bad));
    let last_good = agreeing.map(|one| one.rise.last_good).max();
    (last_good.unwrap_or_default(), first_bad)
}

/// Joins the rises that began together, and names their jobs.
struct Grouping<'a> {
    runs: &'a [PastRun],
    all: &'a [Series<'a>],
    cause: Cause,
    open: Vec<Found>,
}

impl Grouping<'_> {
    fn take_the_likeliest_start(&mut self) -> Vec<Regression> {
        let (_, start) = likeliest_start(&self.open);
        let mut near = self.take_near(start, RUNS_APART, |_| true);
        let all = self.all;
        let ran_then = |series: &Series| {
            let ends = series.points.first().zip(series.points.last());
            ends.is_some_and(|(first, last)| first.run < start && start <= last.run)
        };
        let ran_at_start: Vec<usize> = (0..all.len()).filter(|&at| ran_then(&all[at])).collect();
        let subject = |at: &usize| Subject {
            tags: &all[*at].configuration.tags,
            is_hit: near.contains_key(at),
        };
        let mut regressions = Vec::new();
        for explanation in explain(&ran_at_start.iter().map(subject).collect::<Vec<_>>()) {
            let members: BTreeSet<usize> = explanation
                .members
                .iter()
                .map(|&at| ran_at_start[at])
                .collect();
            let is_late = |series| members.contains(&series) && !near.contains_key(&series);
            let mut found = self.take_near(start, RUNS_APART_IN_A_GROUP, is_late);
            found.extend(
                members
                    .iter()
                    .filter_map(|series| near.remove_entry(series)),
            );
            let found: Vec<Found> = found.into_values().collect();
            regressions.extend(self.regression(&found).map(|regression| Regression {
                when: explanation.when,
                ranges: explanation.ranges,
                jobs: members.len(),
                ..regression
            }));
        }

        let mut alone: Vec<Found> = near.into_values().collect();
        let lost_s = |one: &Found| one.rise.after_s - one.rise.before_s;
        alone.sort_by(|a, b| lost_s(b).total_cmp(&lost_s(a)));
        for one in alone.into_iter().take(MAX_SINGLES) {
            let configuration = all[one.series].configuration;
            let when = Condition::exactly(&configuration.tags);

            regressions.extend(self.regression(&[one]).map(|regression| Regression {
                when,
                job: Some(configuration.label()),
                ..regression
            }));
        }
        regressions
    }

    /// For each wanted series, takes the open rise that began nearest to `start`.
    fn take_near(
        &mut self,
        start: usize,
        runs_apart: usize,
        is_wanted: impl Fn(usize) -> bool,
    ) -> BTreeMap<usize, Found> {
        let distance =
            |one: &Found| start.abs_diff(start.clamp(one.rise.last_good + 1, one.rise.first_bad));
        self.open.sort_by_key(distance);
        let mut taken = BTreeMap::new();
        self.open.retain(|one| {
            let is_taken = distance(one) <= runs_apart
                && is_wanted(one.series)
                && !taken.contains_key(&one.series);
            taken.extend(is_taken.then_some((one.series, *one)));
            !is_taken
        });
        taken
    }

    /// Describes a regression, leaving its condition empty.
    fn regression(&self, found: &[Found]) -> Option<Regression> {
        let rises = || found.iter().map(|one| one.rise);
        let excess = median(rises().map(|rise| (rise.after_s / rise.before_s).ln()))?;
        let (last_good, first_bad) = likeliest_start(found);
        let [good, bad] = [last_good, first_bad].map(|run| &self.runs[run]);
        // A regression has ended when most of its jobs are quick again.
        let mut ends: Vec<usize> = rises().filter_map(|rise| rise.ended).collect();
        ends.sort_unstable();
        let project = |one: &Found| self.all[one.series].configuration.tags.get(PROJECT);
        Some(Regression {
            when: Condition::default(),
            ranges: Ranges::default(),
            job: None,
            cause: self.cause,
            ratio: rounded_ratio(excess),
            run: bad.id.clone(),
            sha: bad.sha.clone(),
            workflow: bad.workflow.clone(),
            created_at: bad.created_at,
            jobs: found.len(),
            lost_s: rises()
                .map(|rise| rise.after_s - rise.before_s)
                .sum::<f64>()
                .round(),
            last_good: good.sha.clone(),
            last_good_at: good.created_at,
            first_bad: bad.sha.clone(),
            suspects: Vec::new(),
            projects: found
                .iter()
                .filter_map(project)
                .map(str::to_owned)
                .collect(),
            ended_at: ends
                .get(found.len() / 2)
                .map(|&run| self.runs[run].created_at),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Cache, Job};
    use crate::report::examples::{configurations, grid, lasting, passed, past};

    /// Forty runs, in some of which clang takes half as long again. In the run `cold`, everything
    /// takes five times as long. Gives each finding as "last good..first bad", and whether it ended.
    fn found(is_slow: impl Fn(usize) -> bool, cold: usize, has_counts: bool) -> Vec<String> {
        let job = |number: usize, name: &str| {
            let slowed = is_slow(number) && name.starts_with("clang");
            let (misses, warmth) = if number == cold { (100, 5.0) } else { (0, 1.0) };
            Job {
                cache: has_counts.then_some(Cache {
                    hits: 100 - misses,
                    misses,
                }),
                ..lasting(name, warmth * if slowed { 900.0 } else { 600.0 })
            }
        };
        let run = |number: usize| PastRun {
            created_at: Time::from_timestamp(number as i64, 0).unwrap(),
            ..past(&number.to_string(), grid(|name| job(number, name)))
        };
        let runs: Vec<_> = (0..40).map(run).collect();
        let period = |one: &Regression| {
            let ended = if one.ended_at.is_some() { " ended" } else { "" };
            format!("{}..{}{ended}", one.last_good.as_ref().unwrap(), one.run)
        };
        find(&runs, &configurations(grid(passed)))
            .iter()
            .map(period)
            .collect()
    }

    #[test]
    fn a_step_is_reported_once_at_its_commit_and_a_blip_never() {
        assert_eq!(found(|run| run >= 13, 99, false), ["12..13"]);
        assert!(found(|run| (13..15).contains(&run), 99, false).is_empty());
    }

    #[test]
    fn a_slowdown_that_ends_and_comes_back_is_two() {
        let is_slow = |run| (12..20).contains(&run) || run >= 28;
        assert_eq!(found(is_slow, 99, false), ["11..12 ended", "27..28"]);
    }

    #[test]
    fn a_cold_run_beside_a_step_widens_its_range_and_takes_no_blame() {
        for has_counts in [true, false] {
            assert_eq!(found(|run| run >= 20, 19, has_counts), ["18..20"]);
            assert_eq!(found(|run| run >= 20, 20, has_counts), ["19..21"]);
            assert_eq!(found(|run| run >= 20, 21, has_counts), ["19..20"]);
        }
    }
}
