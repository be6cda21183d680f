//! Every table on the pages, as HTML or as CSV.

use super::Cell;
use super::params::Params;
use crate::http::{HttpError, Result};
use askama::Template;
use axum::http::header;
use axum::response::{IntoResponse, Response};

/// What "Show all" shows at most. The CSV has every row.
const MAX_ROWS: usize = 2000;

pub struct Table {
    pub id: String,
    headings: Vec<Cell>,
    /// The first cell of each row is its heading.
    pub rows: Vec<Vec<Cell>>,
    shown: usize,
    class: &'static str,
    params: Params,
}

pub struct Column {
    pub heading: Cell,
    has_bars: bool,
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
        }
    }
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
            headings: Vec::new(),
            rows: rows.into_iter().collect(),
            shown: 0,
            class: "",
            params: params.clone(),
        };
        for (index, column) in columns.into_iter().enumerate() {
            if column.has_bars {
                table.draw_bars(index);
            }
            table.headings.push(column.heading);
        }
        table.showing(25)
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
        self.titled(format!("{title} ({})", self.rows.len()))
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

    fn shown_columns(&self) -> Vec<bool> {
        (0..self.headings.len())
            .map(|column| self.shows_column(column))
            .collect()
    }

    fn only<'a>(&self, row: &'a [Cell], shown_columns: &[bool]) -> Vec<&'a Cell> {
        row.iter()
            .zip(shown_columns)
            .filter_map(|(cell, is_shown)| is_shown.then_some(cell))
            .collect()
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
        for row in [&self.headings].into_iter().chain(&self.rows) {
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
