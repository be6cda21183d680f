//! A line chart over days or weeks.

use crate::report::trends::{Line, Point};
use askama::Template;
use chrono::NaiveDate;

#[derive(Clone, Copy)]
pub struct Measure {
    pub title: &'static str,
    pub value: fn(&Point) -> Option<f64>,
    pub spell: fn(f64) -> String,
    pub is_percent: bool,
}

/// The periods along the bottom, each with the address of its runs.
pub type Periods = [(NaiveDate, String)];

/// Places are in percent, so that it fits any width and its text keeps its size.
#[derive(Template)]
#[template(path = "parts/chart.html")]
pub struct Chart {
    title: &'static str,
    /// From the top down.
    levels: [String; 3],
    ends: [String; 2],
    paths: Vec<String>,
    columns: Vec<Column>,
    column_width: String,
    /// Where a regression began, and what it was.
    marks: Vec<(String, String)>,
}

struct Column {
    x: String,
    href: String,
    hint: String,
}

impl Chart {
    /// `None` if the lines have no such values.
    pub fn of(measure: Measure, lines: &[Line], periods: &Periods, marks: &[(NaiveDate, String)]) -> Option<Self> {
        let values = || lines.iter().flat_map(|line| &line.points).filter_map(measure.value);
        let (least, most) = (values().reduce(f64::min)?, values().reduce(f64::max)?);
        let (bottom, top) =
            if measure.is_percent { (((least / 10.0).floor() * 10.0).min(90.0), 100.0) } else { (0.0, round_up(most)) };
        let width = 100.0 / periods.len() as f64;
        let column_of = |day: NaiveDate| periods.partition_point(|(start, _)| *start <= day).checked_sub(1);
        let middle = |column: usize| (column as f64 + 0.5) * width;

        let path = |line: &Line| {
            let points =
                line.points.iter().filter_map(|point| Some((middle(column_of(point.start)?), (measure.value)(point)?)));
            let places: Vec<String> =
                points.map(|(x, value)| format!("{x:.1} {:.1}", 100.0 * (top - value) / (top - bottom))).collect();
            // The last stroke makes a line of one point visible.
            if places.is_empty() { String::new() } else { format!("M{}h.4", places.join("L")) }
        };
        let column = |(column, (start, href)): (usize, &(NaiveDate, String))| {
            let reading = |line: &Line| {
                let point = &line.points[line.points.binary_search_by_key(start, |point| point.start).ok()?];
                Some(format!("{} {}", line.name, (measure.spell)((measure.value)(point)?)).trim().to_owned())
            };
            let readings: Vec<String> = lines.iter().filter_map(reading).collect();
            let hint = format!("{start}: {}", readings.join(", "));
            (!readings.is_empty()).then(|| Column {
                x: format!("{:.2}", column as f64 * width),
                href: href.clone(),
                hint,
            })
        };
        Some(Self {
            title: measure.title,
            levels: [top, (top + bottom) / 2.0, bottom].map(measure.spell),
            ends: [periods.first()?, periods.last()?].map(|(start, _)| start.to_string()),
            paths: lines.iter().map(path).collect(),
            columns: periods.iter().enumerate().filter_map(column).collect(),
            column_width: format!("{width:.2}"),
            marks: marks
                .iter()
                .filter_map(|(day, what)| Some((format!("{:.1}", middle(column_of(*day)?)), what.clone())))
                .collect(),
        })
    }
}

/// To a number of seconds whose half is round too.
fn round_up(seconds: f64) -> f64 {
    let units = [86_400.0, 3600.0, 600.0, 60.0, 10.0];
    let unit = 2.0 * units.into_iter().find(|unit| seconds > 4.0 * unit).unwrap_or(1.0);
    (seconds / unit).ceil().max(1.0) * unit
}
