//! A repository's latest week against the week before.

use super::date_range::DateRange;
use super::figures::Figures;
use crate::model::history::rollup::DatedRollup;
use crate::model::{Config, Currency};
use chrono::NaiveDate;

const DAYS: u64 = 7;

pub struct Week {
    pub range: DateRange,
    pub currency: Currency,
    /// The share of the jobs that passed, in percent.
    pub pass_rate: Trend,
    /// The median of the runs, in seconds.
    pub wall_time: Trend,
    /// In percent.
    pub cache_hits: Trend,
    pub hours: Trend,
    pub money: Trend,
    /// Some runner time has no price, and `money` leaves it out.
    pub has_unpriced_time: bool,
}

pub struct Trend {
    pub now: Option<f64>,
    pub before: Option<f64>,
    /// Each day of both weeks, oldest first.
    pub days: Vec<Option<f64>>,
}

impl Week {
    /// The days whose roll-ups `of` needs.
    pub fn with_the_one_before(last: NaiveDate) -> DateRange {
        DateRange::ending(last, 2 * DAYS)
    }

    pub fn of(last: NaiveDate, days: &[DatedRollup], config: &Config) -> Self {
        let within = |range: DateRange| {
            days.iter()
                .filter(move |day| range.contains(day.start))
                .map(|day| &day.rollup)
        };
        let figures = |range| Figures::of(within(range), config);
        let range = DateRange::ending(last, DAYS);
        let (now, before) = (figures(range), figures(range.previous()));
        let each_day: Vec<Figures> = Self::with_the_one_before(last)
            .periods()
            .into_iter()
            .map(figures)
            .collect();
        let trend = |measure: fn(&Figures) -> Option<f64>| Trend {
            now: measure(&now),
            before: measure(&before),
            days: each_day.iter().map(measure).collect(),
        };
        Self {
            range,
            currency: config.prices.currency.clone(),
            pass_rate: trend(Figures::pass_percent),
            wall_time: trend(Figures::wall_median_s),
            cache_hits: trend(Figures::hit_percent),
            hours: trend(|figures| Some(figures.cost().hours()).filter(|hours| *hours > 0.0)),
            money: trend(|figures| figures.cost().money),
            has_unpriced_time: within(range).any(|rollup| {
                let mut used = rollup.cells.iter().filter(|cell| cell.sums.seconds > 0.0);
                used.any(|cell| {
                    config
                        .price_of_a_minute(rollup.runner(cell.runner))
                        .is_none()
                })
            }),
        }
    }
}
