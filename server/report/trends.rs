//! Measures over time, from roll-ups.

use super::{Condition, quantile};
use crate::model::{
    RUNNER, Tags,
    digest::{Configuration, ConfigurationId},
    rollup::{Cell, Rollup, Sums},
    text::natural_order,
};
use chrono::NaiveDate;
use indexmap::IndexMap;
use std::collections::HashMap;

/// Filters and splits take this like a tag.
pub const WORKFLOW: &str = "workflow";
const MOST_LINES: usize = 8;

pub struct Line {
    /// The value of the tag split by, or empty.
    pub name: String,
    pub points: Vec<Point>,
}

pub struct Point {
    pub start: NaiveDate,
    pub sums: Sums,
    pub wall_median_s: Option<f64>,
    pub wall_p90_s: Option<f64>,
}

impl Point {
    pub fn pass_percent(&self) -> Option<f64> {
        share(self.sums.passed as f64, self.sums.failed as f64)
    }

    pub fn hit_percent(&self) -> Option<f64> {
        share(self.sums.hits as f64, self.sums.misses as f64)
    }

    pub fn compute_s(&self) -> Option<f64> {
        Some(self.sums.seconds).filter(|seconds| *seconds > 0.0)
    }

    pub fn queue_s(&self) -> Option<f64> {
        (self.sums.queued > 0).then(|| self.sums.queue_seconds / self.sums.queued as f64)
    }
}

fn share(part: f64, rest: f64) -> Option<f64> {
    (part + rest > 0.0).then(|| 100.0 * part / (part + rest))
}

/// Everything that a cell of a roll-up can be filtered by.
pub fn tags_of(configuration: &Configuration, runner: Option<&str>) -> Tags {
    let mut tags: Tags = [(RUNNER, runner), (WORKFLOW, configuration.workflow.as_deref())]
        .into_iter()
        .filter_map(|(name, value)| Some((name, value?)))
        .collect();
    tags.overlay(&configuration.tags);
    tags
}

/// The lines with the most runner time, and how many more there are.
pub fn lines(
    periods: &[(NaiveDate, Rollup)],
    configurations: &HashMap<ConfigurationId, Configuration>,
    filter: &Condition,
    split: Option<&str>,
) -> (Vec<Line>, usize) {
    let mut lines: IndexMap<String, Vec<Point>> = IndexMap::new();
    let mut line_of: HashMap<(ConfigurationId, Option<&str>), Option<usize>> = HashMap::new();
    let whole_runs = filter.0.is_empty() && split.is_none();
    for (start, rollup) in periods {
        let place = |cell: &Cell| {
            let runner = rollup.runner(cell);
            *line_of.entry((cell.configuration, runner)).or_insert_with(|| {
                let tags = tags_of(configurations.get(&cell.configuration)?, runner);
                let name = split.map_or(Some(""), |tag| tags.get(tag)).filter(|_| filter.selects(&tags))?;
                let entry = lines.entry(name.to_owned());
                let index = entry.index();
                entry.or_default();
                Some(index)
            })
        };
        let places: Vec<Option<usize>> = rollup.cells.iter().map(place).collect();

        let mut totals: Vec<Option<(Sums, Vec<f64>)>> = vec![None; lines.len()];
        for (cell, line) in rollup.cells.iter().zip(&places).filter_map(|(cell, line)| Some((cell, (*line)?))) {
            totals[line].get_or_insert_default().0.add(&cell.sums);
        }
        for ends in &rollup.sampled_ends {
            let mut last_end: Vec<Option<f32>> = vec![None; lines.len()];
            for (line, end) in ends.iter().filter_map(|(cell, end)| Some(((*places.get(*cell as usize)?)?, *end))) {
                last_end[line] = Some(end.max(last_end[line].unwrap_or_default()));
            }
            for (total, end) in totals.iter_mut().zip(last_end) {
                total.iter_mut().for_each(|(_, walls)| walls.extend(end.map(f64::from)));
            }
        }
        for (points, total) in lines.values_mut().zip(totals) {
            let Some((sums, sampled)) = total else { continue };
            let walls = if whole_runs { rollup.walls.iter().copied().map(f64::from).collect() } else { sampled };
            let (wall_median_s, wall_p90_s) = (quantile(walls.clone(), 0.5), quantile(walls, 0.9));
            points.push(Point { start: *start, sums, wall_median_s, wall_p90_s });
        }
    }

    let mut lines: Vec<Line> = lines.into_iter().map(|(name, points)| Line { name, points }).collect();
    lines.sort_by_cached_key(|line| {
        let weight = |point: &Point| point.sums.seconds + (point.sums.passed + point.sums.failed) as f64;
        std::cmp::Reverse(line.points.iter().map(weight).sum::<f64>() as u64)
    });
    let left_out = lines.len().saturating_sub(MOST_LINES);
    lines.truncate(MOST_LINES);
    lines.sort_by(|a, b| natural_order(&a.name, &b.name));
    (lines, left_out)
}
