//! Skims the early part of a long log, and parses only the lines that hold one of a few words.

use super::line::lines;
use super::steps::{MARKERS, Steps};
use crate::model::ErrorRule;
use memchr::{memchr2, memrchr2};
use regex::bytes::Regex;
use std::sync::LazyLock;

/// Nearly every diagnosis contains one of these.
const WORDS: [&str; 32] = [
    "rror",
    "ERROR",
    "FAIL",
    "Fail",
    "fail",
    "fatal",
    "***",
    "not ok",
    "undefined ",
    "multiple def",
    "No space",
    "Killed",
    "signal",
    "memory",
    "imed out",
    "TIMEOUT",
    "Dubious",
    "●",
    "✗",
    "❌",
    "Undefined sym",
    "reformat",
    "Diff in",
    ".go:",
    "GPU",
    "CONFLICT",
    "Sanitizer",
    "was aborted",
    "Segmentation",
    "core dumped",
    "/deps/",
    "\\deps\\",
];
/// Lines kept after a match: enough for the rest of a header or of a diagnosis.
const LINES_AFTER: usize = 8;
/// After this many lines that match a word but no rule, the block is searched for fewer words.
const MAX_FALSE_ALARMS: usize = 500;

fn any_of<'a>(texts: impl IntoIterator<Item = &'a str>) -> Regex {
    let escaped: Vec<String> = texts.into_iter().map(regex::escape).collect();
    Regex::new(&escaped.join("|")).expect("plain texts")
}

static ANY_WORD: LazyLock<Regex> = LazyLock::new(|| any_of(WORDS.into_iter().chain(MARKERS)));
static ANY_SURE_WORD: LazyLock<Regex> = LazyLock::new(|| {
    let words = [
        ": error",
        "error:",
        "error[",
        "ERROR: ",
        "FAIL",
        "***",
        "undefined ref",
        "No space",
        "Killed",
        "Segmentation",
    ];
    any_of(words.into_iter().chain(MARKERS))
});
static ANY_MARKER: LazyLock<Regex> = LazyLock::new(|| any_of(MARKERS));

/// `block` ends with a line's end.
pub fn skim(block: &[u8], own_rules: &[ErrorRule], steps: &mut Steps) {
    let mut at = 0;
    let mut false_alarms = 0;
    let mut lines_wanted = 0;
    while at < block.len() {
        // A repository's rule may match anything, so then every line is looked at.
        if lines_wanted == 0 && own_rules.is_empty() {
            let words = match false_alarms {
                _ if steps.is_full() => &ANY_MARKER,
                0..MAX_FALSE_ALARMS => &ANY_WORD,
                _ => &ANY_SURE_WORD,
            };
            let found = words
                .find_at(block, at)
                .map_or(block.len(), |found| found.start());
            if steps.is_full() && ANY_SURE_WORD.is_match(&block[at..found]) {
                steps.leave_out(found - at);
            }
            if found == block.len() {
                return;
            }
            at = memrchr2(b'\n', b'\r', &block[at..found]).map_or(at, |end| at + end + 1);
        }
        let end = memchr2(b'\n', b'\r', &block[at..]).map_or(block.len(), |end| at + end + 1);
        let bytes = &block[at..end];
        at = end;
        let Some(line) = lines(bytes).next() else {
            continue;
        };
        let is_own = own_rules
            .iter()
            .any(|rule| rule.pattern.0.is_match(&line.text));
        let is_marker = ANY_MARKER.is_match(bytes);
        let is_wanted = || line.is_notable() || super::suites::may_name_a_suite(&line);
        if is_marker || is_own || (ANY_WORD.is_match(bytes) && is_wanted()) {
            lines_wanted = LINES_AFTER;
        } else if lines_wanted > 0 {
            lines_wanted -= usize::from(!steps.is_in_header());
        } else {
            false_alarms += 1;
            continue;
        }
        if steps.is_full() && !is_marker && !steps.is_in_header() {
            steps.leave_out(bytes.len());
            lines_wanted = 0;
        } else {
            steps.push(line);
        }
    }
}
