//! A run's jobs against any two tags.

use super::{
    params::{Axes, Form, Params},
    table::{Cell, Table},
};
use crate::{
    model::{PROJECT, RUNNER},
    render::words,
    report::{Matrix, Report, Totals},
};
use std::collections::HashMap;

const MOST_COLUMNS: usize = 40;
const MOST_ROWS: usize = 200;
const HEAT: [&str; 5] = ["heat0", "heat1", "heat2", "heat3", "heat4"];
const MEASURES: [(&str, &str); 3] = [("result", "result"), ("duration", "average duration"), ("cache", "cache hits")];

pub struct Pivot {
    pub form: Form,
    pub grid: Table,
    pub is_cut: bool,
}

impl Pivot {
    /// `None` if the jobs have no tags.
    pub fn of(params: &Params, matrix: &Matrix, report: &Report, axes: &Axes) -> Option<Self> {
        let mut suggested = suggestions(report, axes);
        let across = axes.known(params.get("cols"));
        let down =
            axes.known(params.get("rows")).or_else(|| suggested.iter().copied().find(|tag| Some(*tag) != across))?;
        suggested.retain(|tag| *tag != down);
        let across = across.or(suggested.first().copied()).unwrap_or(down);
        // Wide screens and phones both take more rows than columns.
        let is_chosen = params.get("rows").or(params.get("cols")).is_some();
        let (down, across) =
            if !is_chosen && axes.0[across].len() > axes.0[down].len() { (across, down) } else { (down, across) };
        let measure = MEASURES.iter().find(|(name, _)| Some(*name) == params.get("colour")).unwrap_or(&MEASURES[0]).0;

        let mut cells: HashMap<(&str, &str), Totals> = HashMap::new();
        for job in matrix.latest() {
            if let Some(place) = job.tags.get(down).zip(job.tags.get(across)) {
                cells.entry(place).or_default().add(job);
            }
        }
        let longest = cells.values().filter_map(|totals| totals.avg_s).fold(1.0, f64::max);
        let heat = |share: f64| HEAT[((share * HEAT.len() as f64) as usize).min(HEAT.len() - 1)];
        let view = Params::default().with("rows", down).with("cols", across).with("colour", measure);
        let cell = |row: &str, column: &str| {
            let Some(totals) = cells.get(&(row, column)) else { return Cell::default() };
            let cell = match (measure, totals.avg_s, totals.hit_percent()) {
                ("duration", Some(seconds), _) => Cell::duration(Some(seconds)).class(heat(seconds / longest)),
                ("cache", _, Some(hits)) => Cell::percent(Some(hits)).class(heat(1.0 - hits as f64 / 100.0)),
                ("result", ..) if totals.failed > 0 => {
                    Cell::standing(totals.standing(), format!("{} of {} failed", totals.failed, totals.jobs))
                }
                ("result", ..) if totals.pending > 0 => {
                    Cell::standing(crate::report::Standing::Running, totals.jobs.to_string())
                }
                ("result", ..) => Cell::standing(totals.standing(), totals.jobs.to_string()),
                _ => Cell::new("no data").class("none"),
            };
            cell.hint(format!("{row}, {column}: {}", words::tally(totals)))
                .to(view.with_tag(down, row).with_tag(across, column).link("job-list"))
        };

        let columns = || axes.0[across].iter().take(MOST_COLUMNS);
        let row =
            |row: &String| [Cell::new(row)].into_iter().chain(columns().map(|column| cell(row, column))).collect();
        let rows = axes.0[down].iter().take(MOST_ROWS).map(row);
        let mut grid =
            Table::new(params, "pivot", &format!("{down} × {across}"), &[down], rows).class("grid").showing(40);
        grid.columns.extend(columns().map(Cell::new));
        let tags = || axes.names().map(|name| (name, name));
        let form =
            Form::new(params, "matrix").choice("Rows", "rows", down, tags()).choice("Columns", "cols", across, tags());
        let is_cut = axes.0[across].len() > MOST_COLUMNS || axes.0[down].len() > MOST_ROWS;
        Some(Self { form: form.choice("Colour by", "colour", measure, MEASURES), grid, is_cut })
    }
}

/// The tags that show most: those of the culprits, then the project, then those with the most values that still fit.
fn suggestions<'a>(report: &'a Report, axes: &'a Axes) -> Vec<&'a str> {
    let mut tags: Vec<(&str, usize)> = axes.0.iter().map(|(tag, values)| (tag.as_str(), values.len())).collect();
    let blamed: Vec<&str> =
        report.culprits.iter().flat_map(|culprit| &culprit.when.0).map(|term| term.tag.as_str()).collect();
    tags.sort_by_key(|&(tag, values)| {
        let blame = blamed.iter().position(|name| *name == tag).filter(|_| tag != PROJECT);
        (
            !(2..=MOST_COLUMNS).contains(&values),
            blame.unwrap_or(usize::MAX),
            tag != PROJECT,
            tag == RUNNER,
            std::cmp::Reverse(values),
        )
    });
    tags.into_iter().map(|(tag, _)| tag).collect()
}
