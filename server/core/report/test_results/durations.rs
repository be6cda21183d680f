//! How long tests take. Only a sum for each test and day is kept.

use crate::model::TestId;
use crate::report::stats::median;
use chrono::NaiveDate;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, HashMap};

/// A test's duration is its mean over this many of the latest days on which it was timed.
const DAYS_AVERAGED: usize = 7;
/// A test got slower if it has taken this many times as long, and this much longer, on each day
/// since some day.
const SLOWER_BY_FACTOR: f64 = 1.5;
const SLOWER_BY_S: f64 = 0.5;
/// It takes this many days on each side to tell a change from noise.
const DAYS_OF_A_LEVEL: usize = 2;

/// The durations of one job's tests in milliseconds, in the order of their ids. Each id is given as
/// its distance from the one before. Stored.
#[derive(Serialize, Deserialize)]
pub struct JobTimings(Vec<(u32, u32)>);

impl JobTimings {
    pub fn of(mut seconds: Vec<(TestId, f64)>) -> Self {
        seconds.sort_by_key(|(test, _)| *test);
        let mut previous = 0;
        let entry = |(test, seconds): (TestId, f64)| {
            let distance = test.0.abs_diff(std::mem::replace(&mut previous, test.0));
            (distance, (1000.0 * seconds).round() as u32)
        };
        Self(seconds.into_iter().map(entry).collect())
    }
}

/// One day's timings, summed and in the order of the tests' ids. Stored.
#[derive(Default, Serialize, Deserialize)]
pub struct DayDurations(Vec<(TestId, Sum)>);

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Sum {
    count: u32,
    total_s: f32,
}

impl Sum {
    fn mean_s(self) -> f64 {
        let mean = f64::from(self.total_s) / f64::from(self.count.max(1));
        (1000.0 * mean).round() / 1000.0
    }
}

impl DayDurations {
    pub fn add(&mut self, jobs: impl IntoIterator<Item = JobTimings>) {
        let mut sums: BTreeMap<TestId, Sum> = self.0.drain(..).collect();
        for job in jobs {
            let mut test = TestId(0);
            for (distance, milliseconds) in job.0 {
                test.0 = test.0.saturating_add_unsigned(distance);
                let sum = sums.entry(test).or_default();
                sum.count = sum.count.saturating_add(1);
                sum.total_s += milliseconds as f32 / 1000.0;
            }
        }
        self.0 = sums.into_iter().collect();
    }
}

pub struct DatedDurations {
    pub day: NaiveDate,
    pub on_default_branch: bool,
    pub durations: DayDurations,
}

/// A lasting rise in a test's duration on the default branch.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Slower {
    #[schema(value_type = String, format = Date)]
    pub since: NaiveDate,
    pub before_s: f64,
    pub after_s: f64,
}

/// One test's daily sums, oldest first. Changes may slow a test down, so their runs count only if
/// the default branch has none.
#[derive(Default)]
pub struct Durations {
    days: Vec<(NaiveDate, Sum)>,
    is_of_default_branch: bool,
}

impl Durations {
    /// `days` must be oldest first.
    pub fn by_test(days: &[DatedDurations], only: Option<TestId>) -> HashMap<TestId, Self> {
        let mut tests: HashMap<TestId, Self> = HashMap::new();
        for on_default_branch in [true, false] {
            for dated in days
                .iter()
                .filter(|one| one.on_default_branch == on_default_branch)
            {
                let sums = dated.durations.0.iter();
                for (test, sum) in sums.filter(|(test, _)| only.is_none_or(|only| only == *test)) {
                    let durations = tests.entry(*test).or_default();
                    durations.is_of_default_branch |= on_default_branch;
                    if durations.is_of_default_branch == on_default_branch {
                        durations.days.push((dated.day, *sum));
                    }
                }
            }
        }
        tests
    }

    pub fn on(&self, day: NaiveDate) -> Option<f64> {
        let found = self.days.iter().find(|(other, _)| *other == day);
        found.map(|(_, sum)| sum.mean_s())
    }

    pub fn lately(&self) -> Option<f64> {
        let latest = self
            .days
            .iter()
            .rev()
            .take(DAYS_AVERAGED)
            .map(|(_, sum)| *sum);
        let add = |all: Sum, sum: Sum| Sum {
            count: all.count.saturating_add(sum.count),
            total_s: all.total_s + sum.total_s,
        };
        latest.reduce(add).map(Sum::mean_s)
    }

    pub fn slower(&self) -> Option<Slower> {
        let means: Vec<f64> = self.days.iter().map(|(_, sum)| sum.mean_s()).collect();
        let is_slower = |after: f64, before: f64| {
            after >= SLOWER_BY_FACTOR * before && after - before >= SLOWER_BY_S
        };
        let least = |means: &[f64]| means.iter().copied().fold(f64::INFINITY, f64::min);
        if !self.is_of_default_branch || !is_slower(*means.last()?, least(&means)) {
            return None;
        }
        (DAYS_OF_A_LEVEL..=means.len().saturating_sub(DAYS_OF_A_LEVEL)).find_map(|split| {
            let (before, after) = means.split_at(split);
            let before_s = median(before.iter().copied())?;
            is_slower(least(after), before_s).then_some(Slower {
                since: self.days[split].0,
                before_s,
                after_s: median(after.iter().copied())?,
            })
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn durations(seconds_by_day: &[f64]) -> Durations {
        let dated = |(day, seconds): (usize, &f64)| {
            let mut durations = DayDurations::default();
            durations.add([JobTimings::of(vec![
                (TestId(9), *seconds),
                (TestId(2), 1.0),
            ])]);
            DatedDurations {
                day: NaiveDate::from_yo_opt(2026, day as u32 + 1).unwrap(),
                on_default_branch: true,
                durations,
            }
        };
        let days: Vec<_> = seconds_by_day.iter().enumerate().map(dated).collect();
        Durations::by_test(&days, None).remove(&TestId(9)).unwrap()
    }

    #[test]
    fn only_a_lasting_and_large_rise_is_slower() {
        let slower = durations(&[2.0, 2.1, 1.9, 5.0, 5.0]).slower().unwrap();
        assert_eq!(slower.since.to_string(), "2026-01-04");
        assert_eq!((slower.before_s, slower.after_s), (2.0, 5.0));
        assert_eq!(durations(&[2.0, 2.0, 2.0, 2.0, 5.0]).slower(), None);
        assert_eq!(durations(&[2.0, 2.0, 5.0, 5.0, 2.0]).slower(), None);
        assert_eq!(durations(&[0.01, 0.01, 0.05, 0.05]).slower(), None);
    }

    #[test]
    fn the_duration_is_the_mean_of_the_latest_days() {
        let days = [&[60.0][..], &[2.0; DAYS_AVERAGED]].concat();
        assert_eq!(durations(&days).lately(), Some(2.0));
    }
}
