//! A line chart over days or weeks. Positions are in percent, so that it fits any width and its
//! text keeps its size.

use askama::Template;
use chrono::NaiveDate;
use matrixlens_core::{
    render::words,
    report::usage::trends::{Line, Point},
};

#[derive(Clone, Copy)]
pub struct Measure {
    pub title: &'static str,
    pub value: fn(&Point) -> Option<f64>,
    pub spell: fn(f64) -> String,
    pub scale: Scale,
    /// Whether the measure of a filtered chart comes from a sample of the runs.
    pub is_sampled: bool,
}

impl Measure {
    pub const fn time(title: &'static str, value: fn(&Point) -> Option<f64>) -> Self {
        Self {
            title,
            value,
            spell: words::duration,
            scale: Scale::Seconds,
            is_sampled: false,
        }
    }

    pub const fn percent(title: &'static str, value: fn(&Point) -> Option<f64>) -> Self {
        Self {
            spell: |percent| format!("{}%", (percent * 10.0).floor() / 10.0),
            scale: Scale::Percent,
            ..Self::time(title, value)
        }
    }

    pub const fn sampled(mut self) -> Self {
        self.is_sampled = true;
        self
    }

    pub fn is_estimated_in(self, point: &Point) -> bool {
        self.is_sampled && point.is_estimate
    }

    pub fn title_for(self, lines: &[Line]) -> String {
        let is_estimated = lines
            .iter()
            .flat_map(|line| &line.points)
            .any(|point| self.is_estimated_in(point));
        format!(
            "{}{}",
            self.title,
            if is_estimated { " (estimate)" } else { "" }
        )
    }

    pub fn text(self, point: &Point) -> Option<String> {
        let about = if self.is_estimated_in(point) {
            "≈ "
        } else {
            ""
        };
        Some(format!("{about}{}", (self.spell)((self.value)(point)?)))
    }
}

#[derive(Clone, Copy)]
pub enum Scale {
    Percent,
    Seconds,
}

/// A day or a week along the bottom.
pub struct ChartPeriod {
    pub start: NaiveDate,
    /// The address of the period's runs.
    pub href: String,
}

/// Where a regression began.
pub struct Mark {
    pub day: NaiveDate,
    pub hint: String,
}

#[derive(Template)]
#[template(path = "parts/chart.html")]
pub struct Chart {
    title: String,
    /// The labels of the vertical axis, from the top down.
    levels: [String; 3],
    first: NaiveDate,
    last: NaiveDate,
    paths: Vec<String>,
    bands: Vec<Band>,
    band_width: f64,
    marks: Vec<DrawnMark>,
}

// The template escapes everything that it prints.
impl askama::filters::HtmlSafe for Chart {}

/// The part of the chart that belongs to one period.
struct Band {
    x: f64,
    href: String,
    hint: String,
}

struct DrawnMark {
    x: f64,
    hint: String,
}

impl Chart {
    /// `None` if the lines have no such values.
    pub fn of(
        measure: Measure,
        lines: &[Line],
        periods: &[ChartPeriod],
        marks: &[Mark],
    ) -> Option<Self> {
        let values = || {
            lines
                .iter()
                .flat_map(|line| &line.points)
                .filter_map(measure.value)
        };
        let least = values().reduce(f64::min)?;
        let (bottom, top) = match measure.scale {
            Scale::Percent => (((least / 10.0).floor() * 10.0).min(90.0), 100.0),
            Scale::Seconds => (0.0, round_up(values().fold(least, f64::max))),
        };
        let band_width = 100.0 / periods.len() as f64;
        let x_of = |day: NaiveDate| {
            let band = periods
                .partition_point(|period| period.start <= day)
                .checked_sub(1)?;
            Some((band as f64 + 0.5) * band_width)
        };
        let position = |point: &Point| {
            let y = 100.0 * (top - (measure.value)(point)?) / (top - bottom);
            Some(format!("{:.1} {y:.1}", x_of(point.start)?))
        };
        let path = |line: &Line| {
            let positions: Vec<String> = line.points.iter().filter_map(position).collect();
            // The last stroke makes a line of one point visible.
            if positions.is_empty() {
                String::new()
            } else {
                format!("M{}h.4", positions.join("L"))
            }
        };
        let bands = periods.iter().enumerate().filter_map(|(index, period)| {
            Some(Band {
                x: index as f64 * band_width,
                href: period.href.clone(),
                hint: readings(measure, lines, period.start)?,
            })
        });
        let marks = marks.iter().filter_map(|mark| {
            Some(DrawnMark {
                x: x_of(mark.day)?,
                hint: mark.hint.clone(),
            })
        });
        Some(Self {
            title: measure.title_for(lines),
            levels: [top, (top + bottom) / 2.0, bottom].map(measure.spell),
            first: periods.first()?.start,
            last: periods.last()?.start,
            paths: lines.iter().map(path).collect(),
            bands: bands.collect(),
            band_width,
            marks: marks.collect(),
        })
    }
}

/// Each line's value in one period, if any has one.
fn readings(measure: Measure, lines: &[Line], start: NaiveDate) -> Option<String> {
    let reading = |line: &Line| {
        let index = line
            .points
            .binary_search_by_key(&start, |point| point.start)
            .ok()?;
        let value = measure.text(&line.points[index])?;
        Some(format!("{} {value}", line.name).trim().to_owned())
    };
    let readings: Vec<String> = lines.iter().filter_map(reading).collect();
    (!readings.is_empty()).then(|| format!("{start}: {}", readings.join(", ")))
}

/// Rounds up to a number of seconds whose half is also round.
fn round_up(seconds: f64) -> f64 {
    let units = [86_400.0, 3600.0, 600.0, 60.0, 10.0];
    let unit = 2.0
        * units
            .into_iter()
            .find(|unit| seconds > 4.0 * unit)
            .unwrap_or(1.0);
    (seconds / unit).ceil().max(1.0) * unit
}
