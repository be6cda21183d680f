//! Finds the package or suite of a failed test, for the runners that name it on another line.

use super::line::Line;
use super::reading::ClassifiedLine;
use crate::model::text::built_in;
use regex::Regex;
use std::collections::HashMap;
use std::sync::LazyLock;

/// The line on which a runner names the suite of the tests around it.
struct SuiteLine {
    /// The tool's name in the table of rules.
    tool: &'static str,
    comes_after_its_tests: bool,
    /// Group 1 is the suite's name.
    pattern: Regex,
    /// What goes between the suite's name and the test's.
    separator: &'static str,
}

static SUITE_LINES: LazyLock<[SuiteLine; 4]> = LazyLock::new(|| {
    let line = |tool, comes_after_its_tests, pattern, separator| SuiteLine {
        tool,
        comes_after_its_tests,
        pattern: built_in(pattern),
        separator,
    };
    [
        line("Go", true, r"^FAIL\s+(\S+)\s+(?:[\d.]+s|\(cached\))$", "."),
        line("Robot", true, r"^(\S.*?)(?: :: .*?)? *\| FAIL \|$", "."),
        line(
            "cargo",
            false,
            r"^ *Running .*deps[/\\](\w+)-[0-9a-f]{16}",
            "::",
        ),
        line(
            "Jest",
            false,
            r"^\s*FAIL +(?:\S+ +)??(\S+\.[cm]?[jt]sx?)\b",
            " › ",
        ),
    ]
});

/// Tells skimming which lines to keep.
pub fn may_name_a_suite(line: &Line) -> bool {
    let mut patterns = SUITE_LINES.iter().map(|suite| &suite.pattern);
    patterns.any(|pattern| pattern.is_match(line.bare()))
}

/// The prefix of each failed test's name, by the position of its line.
pub fn prefixes(readings: &[ClassifiedLine]) -> HashMap<usize, String> {
    let mut prefixes = HashMap::new();
    for suite_line in SUITE_LINES.iter() {
        let is_its_test = |reading: &ClassifiedLine| reading.is_test_of(suite_line.tool);
        if !readings.iter().any(is_its_test) {
            continue;
        }
        let mut positions: Vec<usize> = (0..readings.len()).collect();
        if suite_line.comes_after_its_tests {
            positions.reverse();
        }
        let mut prefix = None;
        for position in positions {
            let reading = &readings[position];
            if is_its_test(reading) {
                prefixes.extend(prefix.clone().map(|prefix| (position, prefix)));
            } else if let Some(found) = suite_line.pattern.captures(reading.line.bare()) {
                prefix = Some(format!("{}{}", &found[1], suite_line.separator));
            }
        }
    }
    prefixes
}
