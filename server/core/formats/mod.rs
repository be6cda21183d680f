//! Readers for the files that a job leaves behind.

pub mod cache;
pub mod code_owners;
pub mod log;
pub mod matrix;
pub mod ninja;
pub mod redact;
pub mod test_report;

use crate::model::text::built_in;
use regex::Regex;
use std::borrow::Cow;
use std::sync::LazyLock;

/// Why a file could not be read, in words for the person who passed it.
#[derive(Debug, PartialEq, thiserror::Error)]
#[error("{0}")]
pub struct FormatError(String);

/// The lines that hold something, however they end.
fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.split(['\n', '\r']).filter(|line| !line.is_empty())
}

/// A line without the timestamp and colour codes that a CI log wraps around it.
fn plain_line(line: &str) -> Cow<'_, str> {
    static TIMESTAMP: LazyLock<Regex> =
        LazyLock::new(|| built_in(r"(?-u)^\[?\d{4}-\d\d-\d\dT[\d:.]+Z\]? ?"));
    static COLOUR: LazyLock<Regex> = LazyLock::new(|| {
        built_in(r"\x1b(?:\[[0-9;?]*[ -/]*[@-~]|\][^\x07\x1b]*(?:\x07|\x1b\\)|\(B)")
    });
    let line = line.trim_start_matches('\u{feff}').trim_end();
    let line = TIMESTAMP
        .find(line)
        .map_or(line, |stamp| &line[stamp.end()..]);
    COLOUR.replace_all(line, "")
}
