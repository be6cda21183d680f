//! A run's jobs against any two tags.

use super::pivot_layout::Layout;
use crate::pages::{Axes, Cell, Choice, Column, Form, Params, Table, Tone};
use indexmap::IndexSet;
use matrixlens_core::model::{Job, NO_VALUE, Totals};
use matrixlens_core::render::words;
use matrixlens_core::report::{Matrix, Report};
use std::collections::{HashMap, HashSet};

const COLUMNS: Limits = Limits {
    in_sight: 8,
    most: 40,
    most_with_failures: 150,
};
const ROWS: Limits = Limits {
    in_sight: 14,
    most: 60,
    most_with_failures: 400,
};
/// The parameter that selects the jobs in the shared row or column of a tag.
pub const OTHERS: &str = "others";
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
    fn cell(self, Jobs { totals, is_broken }: &Jobs, longest_s: f64) -> Cell {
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
                Cell::toned(
                    Tone::of(totals.standing_of_all()).unless_excused(!is_broken),
                    text,
                )
            }
            _ => Cell {
                sign,
                ..Cell::new("no data").class("none")
            },
        }
    }
}

/// The jobs of one cell.
#[derive(Default)]
struct Jobs {
    totals: Totals,
    /// One of them has a failure that is not excused.
    is_broken: bool,
}

/// The rows or the columns of the table. Every job is in exactly one.
#[derive(Default)]
struct Side<'a> {
    /// `None` for a single column that has all jobs.
    tag: Option<&'a str>,
    values: IndexSet<&'a str>,
    /// The number of further values, which share the last row or column.
    others: usize,
    failing: usize,
}

struct Limits {
    /// On a longer side, the values with failures come first.
    in_sight: usize,
    /// Further values share one row or column, unless jobs failed with them.
    most: usize,
    most_with_failures: usize,
}

impl<'a> Side<'a> {
    fn of(
        tag: &'a str,
        matrix: &'a Matrix,
        report: &Report,
        axes: &'a Axes,
        limits: &Limits,
    ) -> Self {
        let value_of = |job: &'a Job| job.tags.get(tag).unwrap_or(NO_VALUE);
        // The values of the gravest problem come first.
        let of_problems = report
            .problems
            .iter()
            .flat_map(|problem| &problem.runs)
            .flat_map(|part| &part.indexes);
        let failing = of_problems
            .map(|index| &matrix.jobs[*index].job)
            .chain(matrix.latest().filter(|job| job.broke()));
        let failing: IndexSet<&str> = failing.map(value_of).collect();
        let mut values: IndexSet<&str> = axes.0[tag].iter().map(String::as_str).collect();
        values.extend(
            matrix
                .latest()
                .map(value_of)
                .find(|value| *value == NO_VALUE),
        );
        let all = values.len();
        if all > limits.in_sight {
            values.sort_by_key(|value| failing.get_index_of(value).unwrap_or(usize::MAX));
        }
        values.truncate(failing.len().clamp(limits.most, limits.most_with_failures));
        Self {
            tag: Some(tag),
            others: all - values.len(),
            failing: failing.len(),
            values,
        }
    }

    fn place_of(&self, job: &Job) -> usize {
        let value = self
            .tag
            .and_then(|tag| job.tags.get(tag))
            .unwrap_or(NO_VALUE);
        self.values.get_index_of(value).unwrap_or(self.values.len())
    }

    fn labels(&self) -> Vec<String> {
        let others = match self.tag {
            None => Some("Jobs".to_owned()),
            Some(_) => (self.others > 0).then(|| words::count(self.others, "other")),
        };
        self.values
            .iter()
            .map(|value| value.to_string())
            .chain(others)
            .collect()
    }

    fn narrow(&self, mut params: Params, place: usize) -> Params {
        match (self.tag, self.values.get_index(place)) {
            (Some(tag), Some(value)) => params = params.with_tag(tag, value),
            (Some(tag), None) => params.0.push((OTHERS.to_owned(), tag.to_owned())),
            (None, _) => {}
        }
        params
    }
}

pub struct Pivot<'a> {
    pub form: Form,
    pub title: String,
    pub grid: Table,
    /// The query that gives the same grid again, whatever fails meanwhile.
    pub view: Params,
    sides: [Side<'a>; 2],
}

impl<'a> Pivot<'a> {
    /// `None` if no tag tells the jobs apart.
    pub fn of(
        params: &'a Params,
        matrix: &'a Matrix,
        report: &Report,
        axes: &'a Axes,
    ) -> Option<Self> {
        let Layout { down, across } = Layout::of(params, matrix, report, axes)?;
        let chosen = Colour::ALL
            .into_iter()
            .find(|colour| params.get("colour") == Some(colour.in_query()));
        let colour = chosen.unwrap_or(Colour::Result);
        let rows = Side::of(down, matrix, report, axes, &ROWS);
        let columns = across
            .map(|tag| Side::of(tag, matrix, report, axes, &COLUMNS))
            .unwrap_or_default();
        let view = Params::default()
            .with("rows", down)
            .with("cols", across.unwrap_or(NO_VALUE));
        let cells = cells(matrix, report, &rows, &columns);
        let longest_s = cells
            .values()
            .filter_map(|jobs| jobs.totals.avg_s)
            .fold(1.0, f64::max);
        let (row_labels, column_labels) = (rows.labels(), columns.labels());
        let cell = |row: usize, column: usize| {
            let Some(jobs) = cells.get(&(row, column)) else {
                return Cell::default();
            };
            let hint = format!(
                "{}, {}: {}",
                row_labels[row],
                column_labels[column],
                words::tally(&jobs.totals)
            );
            let its_jobs = columns.narrow(
                rows.narrow(view.with("colour", colour.in_query()), row),
                column,
            );
            colour
                .cell(jobs, longest_s)
                .hint(hint)
                .to(its_jobs.link("job-list"))
        };
        let body = row_labels.iter().enumerate().map(|(row, label)| {
            let cells = (0..column_labels.len()).map(|column| cell(row, column));
            [Cell::job(label).class("")]
                .into_iter()
                .chain(cells)
                .collect()
        });
        let headings = [down]
            .into_iter()
            .chain(column_labels.iter().map(String::as_str))
            .map(Column::text);
        let tags = || axes.names().map(Choice::plain);
        let one_column = Choice::new(NO_VALUE, "none");
        Some(Self {
            form: Form::new(&params.with(OTHERS, ""), "matrix")
                .choice("Rows", "rows", down, tags())
                .choice(
                    "Columns",
                    "cols",
                    across.unwrap_or(NO_VALUE),
                    tags().chain([one_column]),
                )
                .choice(
                    "Colour by",
                    "colour",
                    colour.in_query(),
                    Colour::ALL.map(Colour::choice),
                ),
            title: across.map_or(format!("By {down}"), |across| format!("{down} × {across}")),
            grid: Table::new(params, "pivot", headings, body)
                .class("grid")
                .showing(ROWS.in_sight.max(rows.failing)),
            view,
            sides: [rows, columns],
        })
    }

    /// Whether the job is in the row or column that this tag's further values share.
    pub fn is_among_others(&self, tag: &str, job: &Job) -> bool {
        let mut sides = self.sides.iter().filter(|side| side.tag == Some(tag));
        sides.any(|side| side.place_of(job) == side.values.len())
    }
}

/// By row and column.
fn cells(
    matrix: &Matrix,
    report: &Report,
    rows: &Side,
    columns: &Side,
) -> HashMap<(usize, usize), Jobs> {
    let broken = report.failures.iter().filter(|failed| {
        Tone::of_verdict(failed.verdict, report.is_of_a_base_branch) == Tone::Failed
    });
    let broken: HashSet<usize> = broken.map(|failed| failed.index).collect();
    let mut cells: HashMap<(usize, usize), Jobs> = HashMap::new();
    for (index, job) in matrix.latest().enumerate() {
        let cell = cells
            .entry((rows.place_of(job), columns.place_of(job)))
            .or_default();
        cell.totals.add(job);
        cell.is_broken |= broken.contains(&index);
    }
    cells
}
