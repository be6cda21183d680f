//! One line of a log, without what CI systems and wrapping tools put around it.

use super::prefixes;
use super::rules::{self, Role};
use crate::model::Time;
use crate::model::failures::crash::is_abnormal_end;
use crate::model::text::built_in;
use regex::Regex;
use std::sync::LazyLock;

/// The rest of a longer line is ignored.
const SCANNED_BYTES: usize = 4096;

/// `gh run view --log` puts the job and the step before the time, and GitLab the stream after it.
static TIMESTAMP: LazyLock<Regex> = LazyLock::new(|| {
    built_in(r"^(?:[^\t]*\t[^\t]*\t)?\u{feff}?\[?(\d{4}-\d\d-\d\dT[\d:.]+Z)\]? ?(?:\d\d[OE][+ ]?)?")
});
static RED: LazyLock<Regex> =
    LazyLock::new(|| built_in(r"\[(?:[0-9]+;)*(?:31|91|41)(?:;[0-9]+)*m"));
/// Colour codes that a pager or a copy has turned into text.
static SPELLED_COLOUR: LazyLock<Regex> =
    LazyLock::new(|| built_in(r"(?:\^\[)?\[[0-9;]+m|\^\[\[[mK]"));
/// What docker, ctest, MSBuild and pnpm put before the lines of the tools that they run.
static RELAYED: LazyLock<Regex> = LazyLock::new(|| {
    built_in(
        r"^(?:#\d+ \d+\.\d+ |\d+\.\d{1,3} |\d{1,4}: | *\d{1,3}>|[\w@./-]+ (?:test|build|lint)[\w:-]*: )",
    )
});

#[derive(Clone, Debug, Default)]
pub struct Line {
    /// The text as it is shown.
    pub text: String,
    /// The text that the rules match, if it is shorter than `text`.
    bare: Option<String>,
    pub is_red: bool,
    /// The runner has marked the line as an error.
    pub is_annotated: bool,
    /// The runner prints a step's script in cyan.
    pub is_cyan: bool,
    time: Option<Time>,
}

impl Line {
    /// `None` if the line holds no text.
    pub fn read(bytes: &[u8]) -> Option<Self> {
        let raw = String::from_utf8_lossy(&bytes[..bytes.len().min(SCANNED_BYTES)]);
        let stamp = TIMESTAMP.find(&raw).map_or("", |found| found.as_str());
        let raw = &raw[stamp.len()..];
        let plain = prefixes::unwrap(raw);
        let annotated = plain.strip_prefix("##[error]");
        let text = annotated.unwrap_or(&plain).trim_end();
        let uncoloured = SPELLED_COLOUR.replace_all(text, "");
        let bare = RELAYED
            .find(&uncoloured)
            .map_or(&*uncoloured, |prefix| &uncoloured[prefix.end()..])
            .trim_end();
        if bare.trim_start().is_empty() {
            return None;
        }
        let time = || TIMESTAMP.captures(stamp)?[1].parse().ok();
        Some(Self {
            bare: (bare.len() != text.len()).then(|| bare.to_owned()),
            text: text.to_owned(),
            is_red: RED.is_match(raw),
            is_annotated: annotated.is_some(),
            is_cyan: raw.contains("[36;1m"),
            // Only the time at which a step ends is used.
            time: annotated.and_then(|_| time()),
        })
    }

    pub fn bare(&self) -> &str {
        self.bare.as_deref().unwrap_or(&self.text)
    }

    /// Known only for an annotated line.
    pub fn time(&self) -> Option<Time> {
        self.time
    }

    /// Whether the line reports a failed test, a diagnosis or a crash.
    pub fn is_notable(&self) -> bool {
        match rules::first_match(self.bare()).map(|rule| rule.role) {
            Some(Role::Pass | Role::Harmless) => false,
            role => role >= Some(Role::Diagnosis) || is_abnormal_end(self.bare()),
        }
    }

    /// Roughly how much memory the line takes.
    pub fn bytes(&self) -> usize {
        size_of::<Self>() + self.text.len() + self.bare.as_ref().map_or(0, String::len)
    }
}

pub fn lines(bytes: &[u8]) -> impl DoubleEndedIterator<Item = Line> {
    bytes
        .split(|byte| matches!(byte, b'\n' | b'\r'))
        .filter(|line| !line.is_empty())
        .filter_map(Line::read)
}
