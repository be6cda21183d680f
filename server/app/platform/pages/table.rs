//! Every table on the pages, as HTML or as CSV.

use super::params::Params;
use super::{Cell, job_names};
use crate::http::{HttpError, Result};
use askama::Template;
use axum::http::header;
use axum::response::{IntoResponse, Response};

/// What "Show all" shows at most. The CSV has every row.
const MAX_ROWS: usize = 2000;

pub struct Table {
    pub id: String,
    columns: Vec<Column>,
    /// The first cell of each row is its heading.
    pub rows: Vec<Vec<Cell>>,
    /// How many more rows there are, which were not made because they are not shown.
    unmade: usize,
    shown: usize,
    class: &'static str,
    has_links: bool,
    params: Params,
}

pub struct Column {
    pub heading: Cell,
    has_bars: bool,
    /// The page shows this column's cells below those of the column at this position.
    below: Option<usize>,
}

impl Column {
    pub fn text(name: &str) -> Self {
        Self::headed(Cell::new(name))
    }

    pub fn number(name: &str) -> Self {
        Self::headed(Cell::new(name).class("number"))
    }

    /// Numbers that are drawn as bars too, to the scale of the largest.
    pub fn bars(name: &str) -> Self {
        Self {
            has_bars: true,
            ..Self::number(name)
        }
    }

    pub fn headed(heading: Cell) -> Self {
        Self {
            heading,
            has_bars: false,
            below: None,
        }
    }

    /// A column of the CSV, which the page shows as a second line of the column at `position`.
    pub fn below(position: usize, name: &str) -> Self {
        Self {
            below: Some(position),
            ..Self::text(name)
        }
    }

    /// The page's times are relative, so only the CSV needs to name their zone.
    fn heading_on_the_page(&self) -> Cell {
        Cell {
            text: self.heading.text.trim_end_matches(" (UTC)").to_owned(),
            ..self.heading.clone()
        }
    }
}

/// A cell, and those that the page shows below it.
struct Stack<'a> {
    cell: &'a Cell,
    below: Vec<&'a Cell>,
}

/// A table with the words that a page's template gives it.
#[derive(Template)]
#[template(path = "parts/table.html")]
pub struct TitledTable<'a> {
    table: &'a Table,
    title: String,
    when_empty: &'a str,
}

// The template escapes everything that it prints.
impl askama::filters::HtmlSafe for TitledTable<'_> {}

impl<'a> TitledTable<'a> {
    /// Without this, an empty table shows nothing at all.
    pub fn or_say(self, when_empty: &'a str) -> Self {
        Self { when_empty, ..self }
    }
}

impl Table {
    pub fn new(
        params: &Params,
        id: &str,
        columns: impl IntoIterator<Item = Column>,
        rows: impl IntoIterator<Item = Vec<Cell>>,
    ) -> Self {
        let mut table = Self {
            id: id.to_owned(),
            columns: Vec::new(),
            rows: rows.into_iter().collect(),
            unmade: 0,
            shown: 0,
            class: "",
            has_links: true,
            params: params.clone(),
        };
        for (index, column) in columns.into_iter().enumerate() {
            if column.has_bars {
                table.draw_bars(index);
            }
            table.columns.push(column);
        }
        table.fold_job_names();
        table.showing(25)
    }

    /// For a list that may be very long. Makes only the rows that the request can show.
    pub fn long(
        params: &Params,
        id: &str,
        columns: impl IntoIterator<Item = Column>,
        rows: impl ExactSizeIterator<Item = Vec<Cell>>,
        shown: usize,
    ) -> Self {
        let made = match (params.get("csv"), params.get("all")) {
            (Some(wanted), _) if wanted == id => usize::MAX,
            (_, Some(expanded)) if expanded == id => MAX_ROWS,
            _ => shown,
        };
        Self {
            unmade: rows.len().saturating_sub(made),
            ..Self::new(params, id, columns, rows.take(made)).showing(shown)
        }
    }

    pub fn row_count(&self) -> usize {
        self.rows.len() + self.unmade
    }

    pub fn titled(&self, title: impl std::fmt::Display) -> TitledTable<'_> {
        TitledTable {
            table: self,
            title: title.to_string(),
            when_empty: "",
        }
    }

    /// Shows the number of rows after the title.
    pub fn counted(&self, title: &str) -> TitledTable<'_> {
        self.titled(format!("{title} ({})", self.row_count()))
    }

    pub fn showing(self, rows: usize) -> Self {
        Self {
            shown: if self.is_expanded() { MAX_ROWS } else { rows },
            ..self
        }
    }

    pub fn is_expanded(&self) -> bool {
        self.params.get("all") == Some(&self.id)
    }

    pub fn class(self, class: &'static str) -> Self {
        Self { class, ..self }
    }

    /// The page shows every row, and has no link that would leave it.
    pub fn without_links(self) -> Self {
        Self {
            shown: MAX_ROWS,
            has_links: false,
            ..self
        }
    }

    /// The headings, and the cells of the rows that the page shows.
    pub fn shown_cells(&mut self) -> impl Iterator<Item = &mut Cell> {
        let headings = self.columns.iter_mut().map(|column| &mut column.heading);
        headings.chain(self.rows.iter_mut().take(self.shown).flatten())
    }

    fn fold_job_names(&mut self) {
        let jobs = self.rows.iter().flatten().filter(|cell| cell.is_a_job);
        let prefix = job_names::shared_prefix(jobs.map(|cell| cell.text.as_str())).to_owned();
        let jobs = self.rows.iter_mut().flatten().filter(|cell| cell.is_a_job);
        jobs.for_each(|cell| cell.fold(&prefix));
    }

    fn draw_bars(&mut self, column: usize) {
        let largest = self
            .rows
            .iter()
            .filter_map(|row| row.get(column)?.number)
            .fold(0.0, |most: f64, n| most.max(n.abs()));
        for cell in self.rows.iter_mut().filter_map(|row| row.get_mut(column)) {
            cell.bar = cell
                .number
                .map(|number| (100.0 * number.abs() / largest).round() as u8);
        }
    }

    /// A list leaves out a column that has nothing in it. A grid keeps its shape.
    fn shows_column(&self, column: usize) -> bool {
        column == 0
            || self.class.contains("grid")
            || self
                .rows
                .iter()
                .any(|row| row.get(column).is_some_and(|cell| !cell.text.is_empty()))
    }

    fn shown_columns(&self) -> Vec<usize> {
        let stands_alone = |at: &usize| self.columns[*at].below.is_none();
        let positions = (0..self.columns.len()).filter(stands_alone);
        positions.filter(|at| self.shows_column(*at)).collect()
    }

    fn stacks<'a>(&self, row: &'a [Cell], shown_columns: &[usize]) -> Vec<Stack<'a>> {
        let stack = |&position: &usize| {
            let all = self.columns.iter().zip(row);
            let below = all
                .filter(|(column, cell)| column.below == Some(position) && !cell.text.is_empty());
            Some(Stack {
                cell: row.get(position)?,
                below: below.map(|(_, cell)| cell).collect(),
            })
        };
        shown_columns.iter().filter_map(stack).collect()
    }

    fn can_show_more(&self) -> bool {
        self.shown < MAX_ROWS
    }

    fn link(&self, name: &str) -> String {
        self.params
            .with(name, &self.id)
            .link(if name == "all" { &self.id } else { "" })
    }

    pub fn csv(&self) -> Result<Response> {
        // The byte-order mark tells spreadsheets that the file is UTF-8.
        let mut writer = csv::WriterBuilder::new()
            .flexible(true)
            .from_writer(Vec::from("\u{feff}"));
        let headings: Vec<Cell> = self
            .columns
            .iter()
            .map(|column| column.heading.clone())
            .collect();
        for row in [&headings].into_iter().chain(&self.rows) {
            writer
                .write_record(row.iter().map(Cell::for_spreadsheet))
                .map_err(HttpError::internal)?;
        }
        let file = format!("attachment; filename=\"{}.csv\"", self.id);
        let headers = [
            (header::CONTENT_TYPE, "text/csv; charset=utf-8".to_owned()),
            (header::CONTENT_DISPOSITION, file),
        ];
        Ok((headers, writer.into_inner().map_err(HttpError::internal)?).into_response())
    }
}
