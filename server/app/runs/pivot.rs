//! A run's jobs against any two tags.

use crate::pages::{Axes, Cell, Choice, Column, Form, NO_VALUE, Params, Table};
use indexmap::IndexSet;
use matrixlens_core::model::{Job, PROJECT, RUNNER, Totals};
use matrixlens_core::render::words;
use matrixlens_core::report::{Matrix, Report};
use std::collections::{HashMap, HashSet};

/// Further values share one row or column, unless jobs failed with them.
const MAX_COLUMNS: usize = 40;
const MAX_ROWS: usize = 60;
/// The most columns in all, including those with failures.
const ALL_COLUMNS: usize = 150;
const ALL_ROWS: usize = 400;
const HEAT: [&str; 5] = ["heat0", "heat1", "heat2", "heat3", "heat4"];
/// What colours the cells.
#[derive(Clone, Copy)]
enum Colour {
    Result,
    Duration,
    Cache,
}

impl Colour {
    const ALL: [Self; 3] = [Self::Result, Self::Duration, Self::Cache];

    fn in_query(self) -> &'static str {
        match self {
            Self::Result => "result",
            Self::Duration => "duration",
            Self::Cache => "cache",
        }
    }

    fn choice(self) -> Choice {
        let label = match self {
            Self::Result => "result",
            Self::Duration => "average duration",
            Self::Cache => "cache hits",
        };
        Choice::new(self.in_query(), label)
    }

    /// `longest_s` is the largest average of any cell.
    fn cell(self, totals: &Totals, longest_s: f64) -> Cell {
        let heat = |share: f64| HEAT[((share * HEAT.len() as f64) as usize).min(HEAT.len() - 1)];
        let sign = if totals.failed > 0 { "✕" } else { "" };
        match (self, totals.avg_s, totals.hit_percent()) {
            (Self::Duration, Some(seconds), _) => Cell {
                sign,
                ..Cell::duration(Some(seconds)).class(heat(seconds / longest_s))
            },
            (Self::Cache, _, Some(hits)) => Cell {
                sign,
                ..Cell::percent(Some(hits)).class(heat(1.0 - hits as f64 / 100.0))
            },
            (Self::Result, ..) => {
                let kinds = [
                    (totals.failed, "failed"),
                    (totals.pending, "pending"),
                    (totals.cancelled, "cancelled"),
                    (totals.allowed_failures, "allowed to fail"),
                    (totals.skipped, "skipped"),
                ];
                let text = match kinds.iter().find(|(jobs, _)| *jobs > 0) {
                    Some((jobs, kind)) => format!("{jobs} of {} {kind}", totals.jobs),
                    None => totals.jobs.to_string(),
                };
                Cell::standing(totals.standing_of_all(), text)
            }
            _ => Cell {
                sign,
                ..Cell::new("no data").class("none")
            },
        }
    }
}

/// The tags of the rows and of the columns.
#[derive(Clone, Copy)]
struct Layout<'a> {
    down: &'a str,
    across: &'a str,
}

impl<'a> Layout<'a> {
    fn of(params: &'a Params, report: &'a Report, axes: &'a Axes) -> Option<Self> {
        let suggested = suggestions(report, axes);
        let suggested_but =
            |taken: Option<&str>| suggested.iter().copied().find(|tag| Some(*tag) != taken);
        let across = axes.known(params.get("cols"));
        let down = axes.known(params.get("rows")).or(suggested_but(across))?;
        let across = across.or(suggested_but(Some(down))).unwrap_or(down);
        // Wide screens and phones both take more rows than columns.
        let is_chosen = params.get("rows").or(params.get("cols")).is_some();
        if !is_chosen && axes.0[across].len() > axes.0[down].len() {
            return Some(Self {
                down: across,
                across: down,
            });
        }
        Some(Self { down, across })
    }
}

/// The rows or the columns of the table. Every job is in exactly one.
struct Side<'a> {
    tag: &'a str,
    values: IndexSet<&'a str>,
    /// The number of further values, which share the last row or column.
    others: usize,
}

impl<'a> Side<'a> {
    fn of(
        tag: &'a str,
        matrix: &'a Matrix,
        axes: &'a Axes,
        most: usize,
        most_with_failures: usize,
    ) -> Self {
        let value_of = |job: &'a Job| job.tags.get(tag).unwrap_or(NO_VALUE);
        let failing: HashSet<&str> = matrix
            .latest()
            .filter(|job| job.broke())
            .map(value_of)
            .collect();
        let mut values: IndexSet<&str> = axes.0[tag].iter().map(String::as_str).collect();
        values.extend(
            matrix
                .latest()
                .map(value_of)
                .find(|value| *value == NO_VALUE),
        );
        let mut by_need: Vec<&str> = values.iter().copied().collect();
        by_need.sort_by_key(|value| !failing.contains(value));
        let kept: HashSet<&str> = by_need
            .into_iter()
            .take(failing.len().clamp(most, most_with_failures))
            .collect();
        let others = values.len() - kept.len();
        values.retain(|value| kept.contains(value));
        Self {
            tag,
            values,
            others,
        }
    }

    fn place_of(&self, job: &Job) -> usize {
        let value = job.tags.get(self.tag).unwrap_or(NO_VALUE);
        self.values.get_index_of(value).unwrap_or(self.values.len())
    }

    fn labels(&self) -> Vec<String> {
        let others = (self.others > 0).then(|| words::count(self.others, "other"));
        self.values
            .iter()
            .map(|value| value.to_string())
            .chain(others)
            .collect()
    }

    fn narrow(&self, params: &Params, place: usize) -> Params {
        params.with_tag(
            self.tag,
            self.values.get_index(place).copied().unwrap_or_default(),
        )
    }
}

pub struct Pivot {
    pub form: Form,
    pub title: String,
    pub grid: Table,
}

impl Pivot {
    /// `None` if the jobs have no tags.
    pub fn of(params: &Params, matrix: &Matrix, report: &Report, axes: &Axes) -> Option<Self> {
        let Layout { down, across } = Layout::of(params, report, axes)?;
        let chosen = Colour::ALL
            .into_iter()
            .find(|colour| params.get("colour") == Some(colour.in_query()));
        let colour = chosen.unwrap_or(Colour::Result);

        let rows = Side::of(down, matrix, axes, MAX_ROWS, ALL_ROWS);
        let columns = Side::of(across, matrix, axes, MAX_COLUMNS, ALL_COLUMNS);
        let mut cells: HashMap<(usize, usize), Totals> = HashMap::new();
        for job in matrix.latest() {
            cells
                .entry((rows.place_of(job), columns.place_of(job)))
                .or_default()
                .add(job);
        }
        let longest_s = cells
            .values()
            .filter_map(|totals| totals.avg_s)
            .fold(1.0, f64::max);
        let view = Params::default()
            .with("rows", down)
            .with("cols", across)
            .with("colour", colour.in_query());
        let (row_labels, column_labels) = (rows.labels(), columns.labels());
        let cell = |row: usize, column: usize| {
            let Some(totals) = cells.get(&(row, column)) else {
                return Cell::default();
            };
            let hint = format!(
                "{}, {}: {}",
                row_labels[row],
                column_labels[column],
                words::tally(totals)
            );
            let its_jobs = columns
                .narrow(&rows.narrow(&view, row), column)
                .link("job-list");
            colour.cell(totals, longest_s).hint(hint).to(its_jobs)
        };
        let body = row_labels.iter().enumerate().map(|(row, label)| {
            let cells = (0..column_labels.len()).map(|column| cell(row, column));
            [Cell::new(label)].into_iter().chain(cells).collect()
        });
        let headings = [down]
            .into_iter()
            .chain(column_labels.iter().map(String::as_str))
            .map(Column::text);
        Some(Self {
            form: Form::new(params, "matrix")
                .choice("Rows", "rows", down, axes.names().map(Choice::plain))
                .choice("Columns", "cols", across, axes.names().map(Choice::plain))
                .choice(
                    "Colour by",
                    "colour",
                    colour.in_query(),
                    Colour::ALL.map(Colour::choice),
                ),
            title: format!("{down} × {across}"),
            grid: Table::new(params, "pivot", headings, body)
                .class("grid")
                .showing(row_labels.len()),
        })
    }
}

/// The most informative tags: those of the culprits, then the project, then those with the most
/// values that still fit.
fn suggestions<'a>(report: &'a Report, axes: &'a Axes) -> Vec<&'a str> {
    let mut tags: Vec<&str> = axes.0.keys().map(String::as_str).collect();
    let blamed: Vec<&str> = report
        .culprits
        .iter()
        .flat_map(|culprit| &culprit.when.0)
        .map(|term| term.tag.as_str())
        .collect();
    tags.sort_by_key(|&tag| {
        let values = axes.0[tag].len();
        let blame = blamed
            .iter()
            .position(|name| *name == tag && tag != PROJECT);
        (
            !(2..=MAX_COLUMNS).contains(&values),
            blame.unwrap_or(usize::MAX),
            tag != PROJECT,
            tag == RUNNER,
            std::cmp::Reverse(values),
        )
    });
    tags
}
