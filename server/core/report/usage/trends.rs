//! Measures over time, from roll-ups.

use crate::model::history::rollup::{DatedRollup, Rollup, Sums};
use crate::model::text::natural_order;
use crate::model::{Configuration, ConfigurationId, Configurations, RUNNER, Tags};
use crate::report::{Condition, quantile};
use chrono::NaiveDate;
use indexmap::IndexSet;
use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

/// Filters and splits treat this name like a tag.
pub const WORKFLOW: &str = "workflow";
const MAX_LINES: usize = 8;

pub struct Line {
    /// The value of the tag that the chart is split by, or empty.
    pub name: String,
    pub points: Vec<Point>,
}

pub struct Point {
    pub start: NaiveDate,
    pub sums: Sums,
    pub wall_median_s: Option<f64>,
    pub wall_p90_s: Option<f64>,
    /// Whether the wall times come from only a sample of the period's runs.
    pub is_estimate: bool,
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
    let mut tags: Tags = [
        (RUNNER, runner),
        (WORKFLOW, configuration.workflow.as_deref()),
    ]
    .into_iter()
    .filter_map(|(name, value)| Some((name, value?)))
    .collect();
    tags.overlay(&configuration.tags);
    tags
}

/// Which jobs a chart is about.
pub struct Selection<'a> {
    pub filter: &'a Condition,
    /// A line for each value of this tag.
    pub split: Option<&'a str>,
}

impl Selection<'_> {
    /// The name of the line that a job with these tags belongs to.
    fn line_of(&self, tags: &Tags) -> Option<String> {
        if !self.filter.selects(tags) {
            return None;
        }
        self.split
            .map_or(Some(""), |tag| tags.get(tag))
            .map(str::to_owned)
    }

    pub fn is_whole_runs(&self) -> bool {
        self.filter.0.is_empty() && self.split.is_none()
    }
}

pub struct Lines {
    /// The lines with the most runner time.
    pub shown: Vec<Line>,
    pub left_out: usize,
}

pub fn lines(
    periods: &[DatedRollup],
    configurations: &Configurations,
    selection: &Selection,
) -> Lines {
    let mut names: IndexSet<String> = IndexSet::new();
    let mut known_lines: HashMap<(ConfigurationId, Option<&str>), Option<usize>> = HashMap::new();
    let mut points: BTreeMap<usize, Vec<Point>> = BTreeMap::new();
    for DatedRollup { start, rollup } in periods {
        let mut line_of_cell = Vec::with_capacity(rollup.cells.len());
        let mut sums: BTreeMap<usize, Sums> = BTreeMap::new();
        for cell in &rollup.cells {
            let runner = rollup.runner(cell.runner);
            let line = *known_lines
                .entry((cell.configuration, runner))
                .or_insert_with(|| {
                    let tags = tags_of(configurations.get(&cell.configuration)?, runner);
                    Some(names.insert_full(selection.line_of(&tags)?).0)
                });
            line_of_cell.push(line);
            if let Some(line) = line {
                sums.entry(line).or_default().add(&cell.sums);
            }
        }
        let mut sampled = sampled_walls(rollup, &line_of_cell);
        for (line, sums) in sums {
            let walls = if selection.is_whole_runs() {
                rollup.walls.iter().copied().map(f64::from).collect()
            } else {
                sampled.remove(&line).unwrap_or_default()
            };
            points.entry(line).or_default().push(Point {
                start: *start,
                sums,
                wall_median_s: quantile(walls.clone(), 0.5),
                wall_p90_s: quantile(walls, 0.9),
                is_estimate: !selection.is_whole_runs()
                    && rollup.sampled_ends.len() < rollup.walls.len(),
            });
        }
    }
    heaviest(
        points
            .into_iter()
            .map(|(line, points)| Line {
                name: names[line].clone(),
                points,
            })
            .collect(),
    )
}

/// For each line, when its last job ended in each sampled run.
fn sampled_walls(rollup: &Rollup, line_of_cell: &[Option<usize>]) -> BTreeMap<usize, Vec<f64>> {
    let mut walls: BTreeMap<usize, Vec<f64>> = BTreeMap::new();
    for ends in &rollup.sampled_ends {
        let mut last_ends: BTreeMap<usize, f32> = BTreeMap::new();
        for end in ends {
            if let Some(Some(line)) = line_of_cell.get(end.cell as usize) {
                let last = last_ends.entry(*line).or_default();
                *last = end.end_s.max(*last);
            }
        }
        for (line, end_s) in last_ends {
            walls.entry(line).or_default().push(end_s.into());
        }
    }
    walls
}

fn heaviest(mut lines: Vec<Line>) -> Lines {
    // Count jobs too, since some report no durations.
    let weight =
        |point: &Point| point.sums.seconds + (point.sums.passed + point.sums.failed) as f64;
    lines.sort_by_cached_key(|line| Reverse(line.points.iter().map(weight).sum::<f64>() as u64));
    let left_out = lines.len().saturating_sub(MAX_LINES);
    lines.truncate(MAX_LINES);
    lines.sort_by(|a, b| natural_order(&a.name, &b.name));
    Lines {
        shown: lines,
        left_out,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::report::Term;
    use crate::report::examples::{configurations, old_compilers_fail, past};

    #[test]
    fn a_split_gives_each_value_of_the_filtered_jobs_a_line() {
        let day = DatedRollup {
            start: NaiveDate::default(),
            rollup: Rollup::of_run(
                &past("c1", old_compilers_fail()),
                crate::model::history::spending::Fate::Wanted,
            ),
        };
        let filter = Condition(vec![Term {
            tag: "cxx".into(),
            values: vec!["gcc-7".into(), "clang".into()],
        }]);
        let selection = Selection {
            filter: &filter,
            split: Some("cxx"),
        };
        let lines = lines(&[day], &configurations(old_compilers_fail()), &selection).shown;
        let rates: Vec<_> = lines
            .iter()
            .map(|line| (line.name.as_str(), line.points[0].pass_percent()))
            .collect();
        assert_eq!(rates, [("clang", Some(100.0)), ("gcc-7", Some(0.0))]);
    }
}
