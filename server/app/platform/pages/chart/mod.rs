//! Lines or stacked bars over days or weeks. Positions are in percent, so that a chart fits any
//! width and its text keeps its size.

mod scale;

pub use scale::Unit;

use askama::Template;
use chrono::NaiveDate;
use matrixlens_core::report::usage::date_range::DateRange;
use scale::{Level, Scale};
use std::fmt::Write;

const MAX_DATES: usize = 6;
/// With more periods, the dots of a line would merge.
const MAX_DOTS: usize = 45;
/// Of the room that a period has.
const BAR_WIDTH: f64 = 0.72;
/// In percent, so that one failure among thousands of results can be seen.
const MIN_BAR_HEIGHT: f64 = 1.5;

/// The days along the bottom, which the charts of a page share.
pub struct TimeAxis {
    range: DateRange,
    pub periods: Vec<DateRange>,
    /// For each period, the address of its runs. It is empty if periods lead nowhere.
    links: Vec<String>,
    marks: Vec<Mark>,
}

/// Something that began on a day.
pub struct Mark {
    pub kind: MarkKind,
    pub day: NaiveDate,
    pub text: String,
    pub href: String,
}

#[derive(Clone, Copy, PartialEq)]
pub enum MarkKind {
    Incident,
    Slowdown,
}

pub struct Series {
    /// Empty for a chart's only series.
    pub name: String,
    /// One for each period.
    pub values: Vec<Option<f64>>,
    /// A class that gives it a colour with a meaning, in place of the next in turn.
    pub class: Option<&'static str>,
}

impl TimeAxis {
    pub fn of(range: DateRange) -> Self {
        Self {
            range,
            periods: range.periods(),
            links: Vec::new(),
            marks: Vec::new(),
        }
    }

    pub fn linked(self, link: impl Fn(DateRange) -> String) -> Self {
        Self {
            links: self.periods.iter().copied().map(link).collect(),
            ..self
        }
    }

    pub fn marked(mut self, marks: impl IntoIterator<Item = Mark>) -> Self {
        self.marks.extend(
            marks
                .into_iter()
                .filter(|mark| self.range.contains(mark.day)),
        );
        self
    }

    pub fn has_marks(&self, kind: MarkKind) -> bool {
        self.marks.iter().any(|mark| mark.kind == kind)
    }

    pub fn series(&self, name: &str, value: impl FnMut(DateRange) -> Option<f64>) -> Series {
        Series {
            name: name.to_owned(),
            values: self.periods.iter().copied().map(value).collect(),
            class: None,
        }
    }

    /// Sums counts by period.
    pub fn counts(&self, name: &str, by_day: impl IntoIterator<Item = (NaiveDate, f64)>) -> Series {
        let mut series = self.series(name, |_| Some(0.0));
        for (day, count) in by_day {
            if let Some(Some(sum)) = self.position_of(day).map(|at| &mut series.values[at]) {
                *sum += count;
            }
        }
        series
    }

    fn position_of(&self, day: NaiveDate) -> Option<usize> {
        self.range
            .contains(day)
            .then(|| self.periods.partition_point(|period| period.last < day))
    }

    fn width(&self) -> f64 {
        100.0 / self.periods.len() as f64
    }

    /// The middle of the period at this position.
    fn x(&self, position: usize) -> f64 {
        (position as f64 + 0.5) * self.width()
    }

    fn dates(&self) -> Vec<Date> {
        let format = if self.range.days() > 366 {
            "%b %Y"
        } else {
            "%-d %b"
        };
        let every = self.periods.len().div_ceil(MAX_DATES);
        let chosen = self
            .periods
            .iter()
            .enumerate()
            .skip(every / 2)
            .step_by(every);
        let date = |(position, period): (usize, &DateRange)| Date {
            x: self.x(position),
            label: period.first.format(format).to_string(),
        };
        chosen.map(date).collect()
    }
}

impl Series {
    pub fn class(self, class: &'static str) -> Self {
        Self {
            class: Some(class),
            ..self
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Shape {
    Lines,
    StackedBars,
}

/// A chart without values shows nothing.
pub struct Chart {
    shape: Shape,
    levels: Vec<Level>,
    dates: Vec<Date>,
    drawings: Vec<Drawing>,
    bands: Vec<Band>,
    band_width: f64,
    marks: Vec<DrawnMark>,
}

struct Date {
    x: f64,
    label: String,
}

/// One series, as SVG paths.
struct Drawing {
    name: String,
    class: String,
    path: String,
    dots: String,
}

/// The part of the chart that belongs to one period.
struct Band {
    x: f64,
    href: Option<String>,
    /// The period, each series' value and each mark, a line for each. `charts.js` reads them.
    reading: String,
}

struct DrawnMark {
    x: f64,
    kind: MarkKind,
    text: String,
    href: String,
}

/// A chart with the words that a page's template gives it.
#[derive(Template)]
#[template(path = "parts/chart.html")]
pub struct TitledChart<'a> {
    chart: &'a Chart,
    title: String,
}

// The template escapes everything that it prints.
impl askama::filters::HtmlSafe for TitledChart<'_> {}

impl Chart {
    pub fn lines(axis: &TimeAxis, unit: &Unit, series: &[Series]) -> Self {
        let values = || series.iter().flat_map(|one| &one.values).flatten().copied();
        let scale = Scale::of(
            unit,
            values().fold(f64::MAX, f64::min),
            values().fold(0.0, f64::max),
        );
        let draw = |one: &Series| {
            let known = one
                .values
                .iter()
                .enumerate()
                .filter_map(|(at, value)| Some((at, (*value)?)));
            let points: Vec<String> = known
                .map(|(at, value)| format!("{:.2} {:.1}", axis.x(at), scale.y(value)))
                .collect();
            let has_dots = axis.periods.len() <= MAX_DOTS || points.len() == 1;
            let dots = points
                .iter()
                .filter(|_| has_dots)
                .map(|point| format!("M{point}h0"));
            let path = points
                .iter()
                .enumerate()
                .map(|(at, point)| format!("{}{point}", if at == 0 { 'M' } else { 'L' }));
            (path.collect(), dots.collect())
        };
        Self::of(Shape::Lines, axis, unit, &scale, series, draw)
    }

    pub fn stacked_bars(axis: &TimeAxis, unit: &Unit, series: &[Series]) -> Self {
        let total = |at: usize| series.iter().filter_map(|one| one.values[at]).sum();
        let scale = Scale::of(
            unit,
            0.0,
            (0..axis.periods.len()).map(total).fold(0.0, f64::max),
        );
        let width = BAR_WIDTH * axis.width();
        let mut tops = vec![100.0; axis.periods.len()];
        let draw = |one: &Series| {
            let mut path = String::new();
            for (at, value) in one.values.iter().enumerate() {
                if let Some(value) = value.filter(|value| *value > 0.0) {
                    let height = (100.0 - scale.y(value)).max(MIN_BAR_HEIGHT);
                    tops[at] -= height;
                    let left = axis.x(at) - width / 2.0;
                    let _ = write!(
                        path,
                        "M{left:.2} {:.1}h{width:.2}v{height:.1}h-{width:.2}z",
                        tops[at]
                    );
                }
            }
            (path, String::new())
        };
        Self::of(Shape::StackedBars, axis, unit, &scale, series, draw)
    }

    /// `draw` gives a series' path and its dots.
    fn of(
        shape: Shape,
        axis: &TimeAxis,
        unit: &Unit,
        scale: &Scale,
        series: &[Series],
        mut draw: impl FnMut(&Series) -> (String, String),
    ) -> Self {
        let drawing = |(position, one): (usize, &Series)| {
            let (path, dots) = draw(one);
            Drawing {
                name: one.name.clone(),
                class: one.class.map_or(format!("series{position}"), str::to_owned),
                path,
                dots,
            }
        };
        let band = |position: usize| {
            Some(Band {
                x: position as f64 * axis.width(),
                href: axis.links.get(position).cloned(),
                reading: reading(axis, unit, series, position)?,
            })
        };
        let mark = |mark: &Mark| {
            Some(DrawnMark {
                x: axis.x(axis.position_of(mark.day)?),
                kind: mark.kind,
                text: mark.text.clone(),
                href: mark.href.clone(),
            })
        };
        Self {
            shape,
            levels: scale.levels(unit),
            dates: axis.dates(),
            drawings: series.iter().enumerate().map(drawing).collect(),
            bands: (0..axis.periods.len()).filter_map(band).collect(),
            band_width: axis.width(),
            marks: axis.marks.iter().filter_map(mark).collect(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.drawings.iter().all(|drawing| drawing.path.is_empty())
    }

    pub fn titled(&self, title: impl std::fmt::Display) -> TitledChart<'_> {
        TitledChart {
            chart: self,
            title: title.to_string(),
        }
    }
}

/// `None` if no series has a value in this period.
fn reading(axis: &TimeAxis, unit: &Unit, series: &[Series], position: usize) -> Option<String> {
    series.iter().find_map(|one| one.values[position])?;
    let period = axis.periods[position];
    let values = series.iter().map(|one| {
        let value = one.values[position].map_or("–".to_owned(), |value| unit.spell(value));
        if one.name.is_empty() {
            value
        } else {
            format!("{}: {value}", one.name)
        }
    });
    let marks = axis.marks.iter().filter(|mark| period.contains(mark.day));
    let lines = [period.to_string()]
        .into_iter()
        .chain(values)
        .chain(marks.take(3).map(|mark| mark.text.clone()));
    let lines: Vec<String> = lines
        .map(|line| line.replace(char::is_control, " "))
        .collect();
    Some(lines.join("\n"))
}
