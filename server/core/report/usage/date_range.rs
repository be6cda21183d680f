//! The days that a chart or a bill covers, and the periods that they are drawn in.

use crate::model::InputError;
use chrono::{Datelike, Days, NaiveDate, Weekday};

pub const DEFAULT_DAYS: u64 = 30;
pub const MAX_DAYS: u64 = 3660;
/// A longer range is drawn by week.
const MAX_DAYS_DRAWN: u64 = 92;

/// From the first day to the last, both included. Days are in UTC.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct DateRange {
    pub first: NaiveDate,
    pub last: NaiveDate,
}

/// A range as an address gives it.
#[derive(Clone, Copy, Default)]
pub struct WantedRange<'a> {
    pub from: Option<&'a str>,
    pub to: Option<&'a str>,
    pub days: Option<&'a str>,
}

pub fn read_day(field: &str, text: &str) -> Result<NaiveDate, InputError> {
    let day = text
        .trim()
        .replace(['/', '.'], "-")
        .parse::<NaiveDate>()
        .ok();
    day.filter(|day| (1970..9999).contains(&day.year()))
        .ok_or_else(|| InputError::new(field, "takes a date such as 2026-03-31"))
}

impl DateRange {
    pub fn ending(last: NaiveDate, days: u64) -> Self {
        Self {
            first: last - Days::new(days - 1),
            last,
        }
    }

    /// Without `to`, the range ends with `latest`. Without `from`, it has `days` days.
    pub fn read(wanted: WantedRange, latest: NaiveDate) -> Result<Self, InputError> {
        let first = wanted.from.map(|text| read_day("from", text)).transpose()?;
        let last = wanted.to.map(|text| read_day("to", text)).transpose()?;
        let days = wanted
            .days
            .map_or(Some(DEFAULT_DAYS), |days| days.trim().parse().ok());
        let days = days
            .filter(|days| (1..=MAX_DAYS).contains(days))
            .ok_or_else(|| {
                InputError::new("days", format!("takes a number from 1 to {MAX_DAYS}"))
            })?;
        let Some(first) = first else {
            return Ok(Self::ending(last.unwrap_or(latest), days));
        };
        let last = last.unwrap_or(latest.max(first));
        if first > last || (last - first).num_days() as u64 >= MAX_DAYS {
            let takes = format!(
                "takes a day that is not after `to`, and at most {MAX_DAYS} days before it"
            );
            return Err(InputError::new("from", takes));
        }
        Ok(Self { first, last })
    }

    pub fn days(self) -> u64 {
        (self.last - self.first).num_days() as u64 + 1
    }

    pub fn contains(self, day: NaiveDate) -> bool {
        (self.first..=self.last).contains(&day)
    }

    /// As many days, just before these.
    pub fn previous(self) -> Self {
        Self::ending(self.first - Days::new(1), self.days())
    }

    pub fn is_by_week(self) -> bool {
        self.days() > MAX_DAYS_DRAWN
    }

    /// The day itself, or the part of its week that lies in the range.
    pub fn period_of(self, day: NaiveDate) -> Self {
        if !self.is_by_week() {
            return Self::ending(day, 1);
        }
        let week = day.week(Weekday::Mon);
        Self {
            first: week.first_day().max(self.first),
            last: week.last_day().min(self.last),
        }
    }

    /// Oldest first.
    pub fn periods(self) -> Vec<Self> {
        let next = |period: &Self| {
            (period.last < self.last).then(|| self.period_of(period.last + Days::new(1)))
        };
        std::iter::successors(Some(self.period_of(self.first)), next).collect()
    }
}

impl std::fmt::Display for DateRange {
    /// Writes "3 Mar 2026", or "3 Mar to 9 Apr 2026".
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        if self.first.year() != self.last.year() {
            write!(formatter, "{} to ", self.first.format("%-d %b %Y"))?;
        } else if self.first != self.last {
            write!(formatter, "{} to ", self.first.format("%-d %b"))?;
        }
        write!(formatter, "{}", self.last.format("%-d %b %Y"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(from: &str, to: &str, days: &str) -> Result<DateRange, String> {
        let [from, to, days] =
            [from, to, days].map(|text| Some(text).filter(|text| !text.is_empty()));
        DateRange::read(
            WantedRange { from, to, days },
            "2026-03-31".parse().unwrap(),
        )
        .map_err(|error| error.field)
    }

    #[test]
    fn either_end_may_be_left_out_and_a_mistake_names_its_field() {
        let spelled = |from, to, days| read(from, to, days).unwrap().to_string();
        assert_eq!(spelled("", "", ""), "2 Mar to 31 Mar 2026");
        assert_eq!(spelled("", "2026/1/2", "7"), "27 Dec 2025 to 2 Jan 2026");
        assert_eq!(spelled("2026-03-31", "", "7"), "31 Mar 2026");
        assert_eq!(read("2026-03-02", "2026-03-01", ""), Err("from".into()));
        assert_eq!(read("", "03/04/2026", ""), Err("to".into()));
        assert_eq!(read("", "", "0"), Err("days".into()));
    }

    #[test]
    fn weeks_cover_a_long_range_exactly() {
        let range = read("2025-01-01", "2025-12-30", "").unwrap();
        let days: Vec<u64> = range.periods().into_iter().map(DateRange::days).collect();
        assert_eq!((days[0], days[1], days[52]), (5, 7, 2));
        assert_eq!(days.iter().sum::<u64>(), range.days());
    }
}
