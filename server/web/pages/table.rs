//! Every table on the pages, as HTML or as CSV.

use super::params::Params;
use crate::{
    model::{Job, RepoName, Run, Status, Time},
    render::{web_url, words},
    report::{Standing, Totals},
    service::run_path,
    web::error::{Problem, Result},
};
use askama::Template;
use axum::{
    http::header,
    response::{IntoResponse, Response},
};

/// What "Show all" shows at most. The CSV has every row.
const MOST_ROWS: usize = 2000;

#[derive(Template)]
#[template(path = "parts/table.html")]
pub struct Table {
    pub id: String,
    title: String,
    pub columns: Vec<Cell>,
    /// The first cell of each is its heading.
    pub rows: Vec<Vec<Cell>>,
    shown: usize,
    when_empty: &'static str,
    class: &'static str,
    params: Params,
}

#[derive(Clone, Default)]
pub struct Cell {
    pub text: String,
    pub href: Option<String>,
    pub class: &'static str,
    /// A sign before the text, so that colour never speaks alone.
    pub sign: &'static str,
    /// For the pointer and for screen readers.
    pub hint: Option<String>,
    /// In percent.
    pub bar: Option<u8>,
    /// For the CSV, in place of the text: seconds, or a count.
    pub number: Option<f64>,
}

impl Table {
    /// A column whose name ends in `>` holds numbers.
    pub fn new(
        params: &Params,
        id: &str,
        title: &str,
        columns: &[&str],
        rows: impl IntoIterator<Item = Vec<Cell>>,
    ) -> Self {
        let column = |name: &&str| {
            name.strip_suffix('>').map_or_else(|| Cell::new(*name), |name| Cell::new(name).class("number"))
        };
        let (columns, rows) = (columns.iter().map(column).collect(), rows.into_iter().collect());
        let table = Self {
            id: id.into(),
            title: title.into(),
            columns,
            rows,
            shown: 0,
            when_empty: "",
            class: "",
            params: params.clone(),
        };
        table.showing(25)
    }

    pub fn showing(self, rows: usize) -> Self {
        Self { shown: if self.is_expanded() { MOST_ROWS } else { rows }, ..self }
    }

    pub fn is_expanded(&self) -> bool {
        self.params.get("all") == Some(&self.id)
    }

    /// Without this, an empty table shows nothing at all.
    pub fn or_say(self, when_empty: &'static str) -> Self {
        Self { when_empty, ..self }
    }

    pub fn class(self, class: &'static str) -> Self {
        Self { class, ..self }
    }

    /// Draws a column's numbers as bars, to the scale of the largest.
    pub fn with_bars(mut self, column: usize) -> Self {
        let largest =
            self.rows.iter().filter_map(|row| row.get(column)?.number).fold(0.0, |most: f64, n| most.max(n.abs()));
        for cell in self.rows.iter_mut().filter_map(|row| row.get_mut(column)) {
            cell.bar = cell.number.map(|number| (100.0 * number.abs() / largest).round() as u8);
        }
        self
    }

    /// A list leaves out a column that has nothing in it. A grid keeps its shape.
    fn shows_column(&self, column: usize) -> bool {
        column == 0
            || self.class.contains("grid")
            || self.rows.iter().any(|row| row.get(column).is_some_and(|cell| !cell.text.is_empty()))
    }

    fn shown_columns(&self) -> Vec<bool> {
        (0..self.columns.len()).map(|column| self.shows_column(column)).collect()
    }

    fn only<'a>(row: &'a [Cell], shown_columns: &[bool]) -> Vec<&'a Cell> {
        row.iter().zip(shown_columns).filter_map(|(cell, is_shown)| is_shown.then_some(cell)).collect()
    }

    fn can_show_more(&self) -> bool {
        self.shown < MOST_ROWS
    }

    fn link(&self, name: &str) -> String {
        self.params.with(name, &self.id).link(if name == "all" { &self.id } else { "" })
    }

    pub fn csv(&self) -> Result<Response> {
        // The mark tells spreadsheets that this is UTF-8.
        let mut writer = csv::WriterBuilder::new().flexible(true).from_writer(Vec::from("\u{feff}"));
        for row in [&self.columns].into_iter().chain(&self.rows) {
            writer.write_record(row.iter().map(Cell::for_spreadsheet)).map_err(Problem::internal)?;
        }
        let file = format!("attachment; filename=\"{}.csv\"", self.id);
        let headers =
            [(header::CONTENT_TYPE, "text/csv; charset=utf-8".to_owned()), (header::CONTENT_DISPOSITION, file)];
        Ok((headers, writer.into_inner().map_err(Problem::internal)?).into_response())
    }
}

impl Cell {
    pub fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    pub fn maybe(text: Option<impl Into<String>>) -> Self {
        text.map(Self::new).unwrap_or_default()
    }

    pub fn to(self, href: impl Into<String>) -> Self {
        Self { href: Some(href.into()), ..self }
    }

    /// For an address that a user gave, which becomes a link only if it is a web address.
    pub fn linking_out(self, url: Option<&str>) -> Self {
        Self { href: url.and_then(web_url), ..self }
    }

    pub fn class(self, class: &'static str) -> Self {
        Self { class, ..self }
    }

    pub fn hint(self, hint: String) -> Self {
        Self { hint: Some(hint), ..self }
    }

    pub fn figure(number: Option<f64>, spell: impl Fn(f64) -> String) -> Self {
        Self { number, ..Self::maybe(number.map(spell)).class("number") }
    }

    pub fn count(count: impl TryInto<u32>) -> Self {
        Self::figure(count.try_into().ok().map(f64::from), |count| count.to_string())
    }

    pub fn duration(seconds: Option<f64>) -> Self {
        Self::figure(seconds, spell_duration)
    }

    /// A difference in seconds, where less is better.
    pub fn change(seconds: Option<f64>) -> Self {
        let cell = Self::figure(seconds, |s| format!("{}{}", if s < 0.0 { '−' } else { '+' }, spell_duration(s.abs())));
        cell.class(if seconds.is_some_and(|seconds| seconds > 0.0) { "number worse" } else { "number better" })
    }

    pub fn percent(percent: Option<u64>) -> Self {
        Self::figure(percent.map(|percent| percent as f64), |percent| format!("{percent}%"))
    }

    pub fn percent_bar(percent: Option<u64>, class: &'static str) -> Self {
        Self { bar: percent.map(|percent| percent as u8), ..Self::percent(percent).class(class) }
    }

    pub fn time(time: Option<Time>) -> Self {
        Self::maybe(time.map(|time| time.format("%F %R").to_string())).class("quiet")
    }

    pub fn standing(standing: Standing, text: impl Into<String>) -> Self {
        let (class, sign) = match standing {
            Standing::Passed => ("passed", "✓"),
            Standing::Mixed => ("mixed", "!"),
            Standing::Failed => ("failed", "✕"),
            Standing::Running => ("running", "…"),
            Standing::NoResult => ("none", "–"),
        };
        Self { sign, ..Self::new(text).class(class) }
    }

    pub fn status(status: Status, allowed_to_fail: bool) -> Self {
        match status {
            Status::Passed => Self::standing(Standing::Passed, status.word()),
            Status::Failed | Status::TimedOut if allowed_to_fail => {
                Self::standing(Standing::NoResult, "failed, allowed")
            }
            Status::Failed | Status::TimedOut => Self::standing(Standing::Failed, status.word()),
            Status::Queued | Status::Running => Self::standing(Standing::Running, status.word()),
            Status::Cancelled | Status::Skipped => Self::standing(Standing::NoResult, status.word()),
        }
    }

    pub fn result(job: &Job) -> Self {
        Self::status(job.status(), job.allow_failure == Some(true))
    }

    pub fn outcome(run: &Run, totals: &Totals) -> Self {
        Self::standing(Standing::of_run(run, totals), words::tally(totals))
    }

    pub fn run(repo: &RepoName, id: &str) -> Self {
        Self::new(id).to(run_path(repo, id))
    }

    pub fn commit(sha: Option<&str>) -> Self {
        Self::maybe(sha.map(words::short_sha)).class("code")
    }

    fn for_spreadsheet(&self) -> String {
        let text = self.hint.as_ref().filter(|_| self.text.is_empty()).unwrap_or(&self.text);
        match self.number {
            Some(number) => ((number * 1000.0).round() / 1000.0).to_string(),
            // A spreadsheet would run it as a formula.
            None if text.starts_with(['\t', '\r', '\n']) || text.trim_start().starts_with(['=', '+', '-', '@']) => {
                format!("'{text}")
            }
            None => text.clone(),
        }
    }
}

/// Build targets are often quicker than a second.
fn spell_duration(seconds: f64) -> String {
    if seconds < 10.0 && seconds.fract() != 0.0 { format!("{seconds:.2}s") } else { words::duration(seconds) }
}
