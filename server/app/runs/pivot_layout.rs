//! Which two tags the grid of a run shows.

use crate::pages::{Axes, Params};
use matrixlens_core::model::{NO_VALUE, PROJECT, RUNNER, Tags};
use matrixlens_core::report::{Matrix, Report};
use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

/// More columns do not fit a laptop's screen.
const COLUMNS_THAT_FIT: usize = 8;
const ROWS_THAT_FIT: usize = 40;
/// Every pair of this many tags is tried.
const TAGS_TRIED: usize = 12;
/// A cell more to look at costs this share of a passing job that hides among the problem's jobs.
const COST_OF_A_CELL: f64 = 0.25;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Layout<'a> {
    pub down: &'a str,
    /// `None` gives one column.
    pub across: Option<&'a str>,
}

impl<'a> Layout<'a> {
    /// The layout that the query asks for, or else the one that shows the first problem best. `None`
    /// if no tag tells the jobs apart.
    pub fn of(
        params: &'a Params,
        matrix: &Matrix,
        report: &Report,
        axes: &'a Axes,
    ) -> Option<Self> {
        let jobs: Vec<&Tags> = matrix.latest().map(|job| &job.tags).collect();
        let first = report
            .problems
            .iter()
            .find(|problem| !problem.jobs.is_empty());
        let selections = first.iter().flat_map(|problem| problem.selections.first());
        let terms = selections.flat_map(|selection| &selection.when.0);
        let problem = FirstProblem {
            jobs: first
                .map(|problem| report.jobs_of_problem(&problem.key))
                .unwrap_or_default(),
            tags: terms.map(|term| term.tag.as_str()).collect(),
        };
        let down = axes.known(params.get("rows"));
        let across = axes.known(params.get("cols"));
        let has_one_column = params.get("cols") == Some(NO_VALUE);
        let mut layouts = candidates(&varied_tags(&jobs, axes, &problem), down, across);
        layouts.retain(|layout| layout.across.is_none() || !has_one_column);
        let rank = |layout: &Self| {
            (
                layout.missing_tags(&problem),
                layout.cost(&jobs, &problem) as u64,
            )
        };
        // Of equal layouts the first is taken, which has the most useful tags.
        layouts.into_iter().min_by_key(rank)
    }

    /// How many of the tags that describe the problem it does not show.
    fn missing_tags(&self, problem: &FirstProblem) -> usize {
        let is_shown = |tag: &str| tag == self.down || Some(tag) == self.across;
        problem.tags.iter().filter(|tag| !is_shown(tag)).count()
    }

    /// It is low if a few cells hold the problem's jobs and no others. Without a problem it is zero.
    fn cost(&self, jobs: &[&Tags], problem: &FirstProblem) -> f64 {
        if problem.jobs.is_empty() {
            return 0.0;
        }
        // For each cell, whether it has the problem, and how many other jobs.
        let mut cells: HashMap<_, (bool, usize)> = HashMap::new();
        for (index, tags) in jobs.iter().enumerate() {
            let place = (
                tags.get(self.down),
                self.across.and_then(|tag| tags.get(tag)),
            );
            let (has_problem, others) = cells.entry(place).or_default();
            *has_problem |= problem.jobs.contains(&index);
            *others += usize::from(!problem.jobs.contains(&index));
        }
        let mixed_in: usize = cells
            .values()
            .filter(|(has_problem, _)| *has_problem)
            .map(|(_, others)| others)
            .sum();
        mixed_in as f64 + COST_OF_A_CELL * cells.len() as f64
    }
}

struct FirstProblem<'a> {
    jobs: HashSet<usize>,
    /// The tags that its title names.
    tags: Vec<&'a str>,
}

/// Each tag with its number of values, the most useful first. Having no value counts as one.
fn varied_tags<'a>(
    jobs: &[&Tags],
    axes: &'a Axes,
    problem: &FirstProblem,
) -> Vec<(&'a str, usize)> {
    let mut holders: HashMap<&str, usize> = HashMap::new();
    for (tag, _) in jobs.iter().flat_map(|tags| tags.iter()) {
        *holders.entry(tag).or_default() += 1;
    }
    let counted = axes.0.iter().map(|(tag, values)| {
        (
            tag.as_str(),
            values.len() + usize::from(holders[tag.as_str()] < jobs.len()),
        )
    });
    let mut tags: Vec<_> = counted.filter(|(_, values)| *values > 1).collect();
    tags.sort_by_key(|&(tag, values)| {
        let is_rare = 2 * holders[tag] < jobs.len();
        (
            !problem.tags.contains(&tag),
            values > ROWS_THAT_FIT,
            is_rare,
            tag != PROJECT,
            tag == RUNNER,
            Reverse(values),
        )
    });
    tags.truncate(TAGS_TRIED);
    tags
}

/// The layouts that keep the chosen tags. Wide screens and phones both take more rows than columns.
fn candidates<'a>(
    tags: &[(&'a str, usize)],
    down: Option<&'a str>,
    across: Option<&'a str>,
) -> Vec<Layout<'a>> {
    let mut layouts = Vec::new();
    let mut add = |down, across| layouts.push(Layout { down, across });
    let others = |taken: &'a str| tags.iter().filter(move |(tag, _)| *tag != taken);
    match (down, across) {
        (Some(down), Some(_)) => add(down, across),
        (None, Some(taken)) => {
            others(taken).for_each(|(down, _)| add(down, across));
            add(taken, None);
        }
        (Some(down), None) => {
            let fitting = others(down).filter(|(_, values)| *values <= COLUMNS_THAT_FIT);
            fitting.for_each(|(across, _)| add(down, Some(across)));
            add(down, None);
        }
        (None, None) => {
            for (position, first) in tags.iter().enumerate() {
                for second in &tags[position + 1..] {
                    let (down, across) = if second.1 > first.1 {
                        (second, first)
                    } else {
                        (first, second)
                    };
                    if across.1 <= COLUMNS_THAT_FIT {
                        add(down.0, Some(across.0));
                    }
                }
            }
            tags.iter().for_each(|(down, _)| add(down, None));
        }
    }
    layouts
}
