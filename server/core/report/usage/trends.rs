//! Measures over time for any selection of jobs, from roll-ups.

use super::date_range::DateRange;
use super::figures::Figures;
use crate::model::history::job_ends::JobEnds;
use crate::model::history::rollup::DatedRollup;
use crate::model::text::natural_order;
use crate::model::{
    Config, Configuration, ConfigurationId, Configurations, NO_VALUE, RUNNER, Tags,
};
use crate::report::Condition;
use chrono::NaiveDate;
use indexmap::IndexMap;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};

/// Filters and splits treat this name like a tag.
pub const WORKFLOW: &str = "workflow";

pub struct Line {
    /// The value of the tag that the chart is split by, or empty.
    pub name: String,
    /// By the first day of each period that has jobs.
    pub points: BTreeMap<NaiveDate, Figures>,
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
#[derive(Clone, Copy)]
pub struct Selection<'a> {
    pub filter: &'a Condition,
    /// A line for each value of this tag, and one for the jobs without it.
    pub split: Option<&'a str>,
}

impl Selection<'_> {
    /// The name of the line that a job with these tags belongs to.
    fn line_of<'t>(&self, tags: &'t Tags) -> Option<&'t str> {
        let value = |tag| tags.get(tag).unwrap_or(NO_VALUE);
        self.filter
            .selects(tags)
            .then(|| self.split.map_or("", value))
    }

    pub fn is_whole_runs(&self) -> bool {
        self.filter.0.is_empty() && self.split.is_none()
    }
}

/// Gathers the lines of a selection. Unless it is of whole runs, its wall times come from
/// `add_job_ends`, a day at a time, so that a year of jobs is never in memory at once.
pub struct Trends {
    range: DateRange,
    lines: IndexMap<String, BTreeMap<NaiveDate, Figures>>,
    /// For each selected configuration, its line on each runner label.
    line_of_job: HashMap<ConfigurationId, Vec<(Option<String>, usize)>>,
    /// The periods with a day for which the ends of the jobs are not known.
    without_walls: BTreeSet<NaiveDate>,
}

impl Trends {
    pub fn of(
        range: DateRange,
        rollups: &[DatedRollup],
        configurations: &Configurations,
        selection: Selection,
        config: &Config,
    ) -> Self {
        let mut trends = Self {
            range,
            lines: IndexMap::new(),
            line_of_job: HashMap::new(),
            without_walls: BTreeSet::new(),
        };
        let mut known: HashMap<(ConfigurationId, Option<&str>), Option<usize>> = HashMap::new();
        for DatedRollup { start, rollup } in rollups {
            let period = range.period_of(*start).first;
            for cell in &rollup.cells {
                let runner = rollup.runner(cell.runner);
                let line = *known
                    .entry((cell.configuration, runner))
                    .or_insert_with(|| {
                        let described = configurations.get(&cell.configuration);
                        let tags = described
                            .map(|one| tags_of(one, runner))
                            .unwrap_or_default();
                        Some(trends.register(cell.configuration, runner, selection.line_of(&tags)?))
                    });
                if let Some(line) = line {
                    let point = trends.lines[line].entry(period).or_default();
                    point.add(&cell.sums, config.price_of_a_minute(runner));
                }
            }
            if selection.is_whole_runs()
                && let Some(point) = trends.point(0, period)
            {
                point
                    .walls_s
                    .extend(rollup.walls.iter().copied().map(f64::from));
            }
        }
        trends
    }

    fn register(
        &mut self,
        configuration: ConfigurationId,
        runner: Option<&str>,
        name: &str,
    ) -> usize {
        let entry = self.lines.entry(name.to_owned());
        let line = entry.index();
        entry.or_default();
        let runners = self.line_of_job.entry(configuration).or_default();
        runners.push((runner.map(str::to_owned), line));
        line
    }

    fn point(&mut self, line: usize, period: NaiveDate) -> Option<&mut Figures> {
        self.lines.get_index_mut(line)?.1.get_mut(&period)
    }

    /// A line's wall time in a run lasts until its last job has ended. `ends` is `None` if it is
    /// not known for this day.
    pub fn add_job_ends(&mut self, day: NaiveDate, ends: Option<&JobEnds>) {
        let period = self.range.period_of(day).first;
        let Some(ends) = ends else {
            self.without_walls.insert(period);
            return;
        };
        let line_of = |configuration, runner: Option<&str>| {
            let mut runners = self.line_of_job.get(&configuration)?.iter();
            Some(runners.find(|(label, _)| label.as_deref() == runner)?.1)
        };
        for (line, walls_s) in ends
            .last_ends(self.lines.len(), &line_of)
            .into_iter()
            .enumerate()
        {
            if let Some(point) = self.point(line, period) {
                point.walls_s.extend(walls_s.into_iter().map(f64::from));
            }
        }
    }

    /// The lines, in natural order of their names.
    pub fn finish(self) -> Vec<Line> {
        let line = |(name, mut points): (String, BTreeMap<NaiveDate, Figures>)| {
            for period in &self.without_walls {
                points
                    .entry(*period)
                    .and_modify(|point| point.walls_s.clear());
            }
            Line { name, points }
        };
        let mut lines: Vec<Line> = self.lines.into_iter().map(line).collect();
        lines.sort_by(|a, b| natural_order(&a.name, &b.name));
        lines
    }
}

/// The figures of all lines together. They have wall times only if there is one line.
pub fn over_all(lines: &[Line]) -> Figures {
    let mut whole = Figures::default();
    for point in lines.iter().flat_map(|line| line.points.values()) {
        whole.sums.add(&point.sums);
        whole.spent = whole.spent + point.spent;
        if lines.len() == 1 {
            whole.walls_s.extend(&point.walls_s);
        }
    }
    whole
}

/// The lines with the most runner time, in their given order.
pub fn heaviest(lines: &[Line], most: usize) -> Vec<&Line> {
    // Count jobs too, since some report no durations.
    let weight =
        |point: &Figures| point.sums.seconds + (point.sums.passed + point.sums.failed) as f64;
    let mut positions: Vec<usize> = (0..lines.len()).collect();
    positions.sort_by_cached_key(|&at| {
        Reverse(lines[at].points.values().map(weight).sum::<f64>() as u64)
    });
    positions.truncate(most);
    positions.sort_unstable();
    positions.into_iter().map(|at| &lines[at]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::history::rollup::Rollup;
    use crate::model::history::spending::Fate;
    use crate::report::Term;
    use crate::report::examples::{configurations, old_compilers_fail, past};

    #[test]
    fn a_split_gives_each_value_of_the_filtered_jobs_a_line() {
        let day = DatedRollup {
            start: NaiveDate::default(),
            rollup: Rollup::of_run(&past("c1", old_compilers_fail()), Fate::Wanted),
        };
        let filter = Condition(vec![Term {
            tag: "cxx".into(),
            values: vec!["gcc-7".into(), "clang".into()],
        }]);
        let selection = Selection {
            filter: &filter,
            split: Some("cxx"),
        };
        let (range, known) = (
            DateRange::ending(day.start, 1),
            configurations(old_compilers_fail()),
        );
        let lines = Trends::of(range, &[day], &known, selection, &Config::default()).finish();
        let rates: Vec<_> = lines
            .iter()
            .map(|line| (line.name.as_str(), line.points[&range.first].pass_percent()))
            .collect();
        assert_eq!(rates, [("clang", Some(100.0)), ("gcc-7", Some(0.0))]);
    }
}
