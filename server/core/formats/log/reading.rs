//! A step's lines, each with what the rules and the lines around it say that it is.

use super::line::Line;
use super::retries;
use super::rules::{self, Match, Role};
use crate::model::failures::signature::normalise;
use crate::model::text::built_in;
use regex::Regex;
use std::sync::LazyLock;

/// How test runners count their failures.
static COUNTS_FAILURES: LazyLock<Regex> = LazyLock::new(|| {
    built_in(
        r"(?i)\b[1-9]\d* (?:failing|failures?|failed|errors?)\b|^\s*(?:failures|failed tests):?$|\b(?:failures|errors|failed):? [1-9]\d*(?:,|$| )",
    )
});
/// Headings of numbered lists that hold no failures, and of those that do.
static OTHER_LIST: LazyLock<Regex> = LazyLock::new(|| {
    built_in(
        r"^Pending:|^There w(?:as|ere) \d+ (?:skipped|incomplete|risky|warning|PHPUnit)|^\d+ tests? triggered ",
    )
});
static FAILURE_LIST: LazyLock<Regex> = LazyLock::new(|| {
    built_in(r"^Failures:|^There w(?:as|ere) \d+ (?:failure|error)|^\s*\d+ failing")
});
/// Matches a line that shows the job making progress.
static PROGRESS: LazyLock<Regex> = LazyLock::new(|| {
    built_in(
        r"(?i)^\W{0,4}(?:(?:info|\d+/\d+|\d+%|[\d:]{8})\W{1,3})?(?:download|install|build|compil|check|runn|test|link|fetch|collect|unpack|generat|configur|start|sett|extract|clon)(?:ing|ed)\b|\b(?:successfully|succeeded|ready|up.to.date|done|ok|pass|passed)\W*$|^\W*(?:successfully|finished|done|added \d+)\b",
    )
});
static FAILURE_WORD: LazyLock<Regex> = LazyLock::new(|| {
    built_in(
        r"(?i)(?:^|[^\w/=-])(?:\w*(?:error|exception)s?|err|fail(?:s|ed|ing|ures?)?|fatal|traceback|abort(?:ed|ing)?|unable|could ?n[o']t|cannot|giving up)(?:$|[^\w/.-]|\.(?:$|\W))",
    )
});
static WARNING: LazyLock<Regex> = LazyLock::new(|| built_in(r"(?i)\bwarn(?:ing)?[\]: ]"));
static WARNINGS_ARE_FATAL: LazyLock<Regex> = LazyLock::new(|| {
    built_in(
        r"(?i)\bwarnings? (?:being )?treated as errors?|failed due to warnings|warnings found and -Werror|too many warnings|no warnings can be incurred",
    )
});
/// A line that tells where the one before it happened: rustc's and ruff's, TeX's, valgrind's.
static PLACE_BELOW: LazyLock<Regex> = LazyLock::new(|| built_in(r"^(?:--> |l\.\d+ |==\d+== +at )"));
/// rustc and ruff say where a finding is only on the next line.
static PLACE_OF_A_FINDING: LazyLock<Regex> = LazyLock::new(|| built_in(r"^\s*--> \S.*:\d+:\d+$"));
/// How ruff begins a finding: with its rule.
static LINT_RULE: LazyLock<Regex> = LazyLock::new(|| built_in(r"^(?:[A-Z]+\d+ |invalid-syntax: )"));
/// Robot Framework prints a suite's result like a test's, followed by this tally.
static ROBOT_TALLY: LazyLock<Regex> =
    LazyLock::new(|| built_in(r"^\d+ (?:critical )?(?:tests?|tasks?), \d+ passed"));
static TABLE_ROW: LazyLock<Regex> = LazyLock::new(|| built_in(r"^ *\d+ \| ERROR "));
static PLACE_ALONE: LazyLock<Regex> = LazyLock::new(|| built_in(r"^\s+\d+:\d+ "));
static FILE_ALONE: LazyLock<Regex> = LazyLock::new(|| built_in(r"^\S+\.\w+$"));

pub struct ClassifiedLine<'a> {
    pub line: &'a Line,
    pub role: Option<Role>,
    pub rule: Option<Match>,
    /// The role that the line would have, if it reports a failed test that then passed.
    pub retried_as: Option<Role>,
    /// The line shows the job making progress.
    pub is_progress: bool,
    /// The line has a word such as "error" or "failed", and no rule calls it harmless.
    pub mentions_failure: bool,
    pub counts_failures: bool,
}

pub fn read(lines: &[Line]) -> Vec<ClassifiedLine<'_>> {
    let mut readings: Vec<ClassifiedLine> = lines.iter().map(ClassifiedLine::of).collect();
    let has_failed_tests = readings.iter().any(|reading| reading.counts_failures);
    let mut is_in_other_list = false;
    for index in 0..readings.len() {
        let text = lines[index].bare();
        is_in_other_list =
            OTHER_LIST.is_match(text) || (is_in_other_list && !FAILURE_LIST.is_match(text));
        let next = lines.get(index + 1).map_or("", Line::bare);
        let is_robot_suite = readings[index].is_test_of("Robot") && has_tally(&lines[index + 1..]);
        let role = &mut readings[index].role;
        let is_finding = *role == Some(Role::Error) || (role.is_none() && LINT_RULE.is_match(text));
        match *role {
            Some(Role::NumberedTest) if is_in_other_list => *role = Some(Role::Harmless),
            Some(Role::NumberedTest) if !has_failed_tests => *role = None,
            _ if is_robot_suite => *role = Some(Role::Wrapper),
            _ if is_finding && PLACE_OF_A_FINDING.is_match(next) => *role = Some(Role::Diagnosis),
            _ => {}
        }
    }
    for index in retries::find(&readings) {
        let reading = &mut readings[index];
        reading.retried_as = reading.role.replace(Role::Harmless);
        reading.mentions_failure = false;
    }
    blame_fatal_warnings(&mut readings);
    readings
}

/// Whether Robot Framework's tally comes before its next result.
fn has_tally(after: &[Line]) -> bool {
    let is_of_this_result = |text: &&str| !text.starts_with("-----") && !text.ends_with(" |");
    let mut own = after.iter().map(Line::bare).take_while(is_of_this_result);
    own.any(|text| ROBOT_TALLY.is_match(text))
}

/// If a step ends by saying that warnings failed it, those warnings become its errors.
fn blame_fatal_warnings(readings: &mut [ClassifiedLine]) {
    let is_verdict = |reading: &ClassifiedLine| WARNINGS_ARE_FATAL.is_match(reading.line.bare());
    let mut ending = readings.iter().rev().take_while(|last| !last.is_progress);
    if !ending.any(is_verdict) {
        return;
    }
    for reading in readings {
        if is_verdict(reading) {
            reading.role = Some(Role::Wrapper);
        } else if matches!(reading.role, None | Some(Role::Harmless))
            && WARNING.is_match(reading.line.bare())
        {
            reading.role = Some(Role::Error);
            reading.mentions_failure = true;
        }
    }
}

impl<'a> ClassifiedLine<'a> {
    fn of(line: &'a Line) -> Self {
        let text = line.bare();
        let rule = rules::first_match(text);
        let mut role = rule.map(|rule| rule.role);
        if line.is_annotated && matches!(role, None | Some(Role::Harmless)) {
            role = Some(Role::Error);
        }
        if role == Some(Role::Error) && line.is_annotated && normalise(text).is_none() {
            role = Some(Role::Wrapper);
        }
        let is_harmless = matches!(role, Some(Role::Pass | Role::Harmless));
        let mentions_failure = !is_harmless && (role.is_some() || FAILURE_WORD.is_match(text));
        Self {
            line,
            role,
            rule,
            retried_as: None,
            is_progress: role == Some(Role::Pass) || (!mentions_failure && PROGRESS.is_match(text)),
            mentions_failure,
            counts_failures: mentions_failure && COUNTS_FAILURES.is_match(text),
        }
    }

    pub fn is(&self, role: Role) -> bool {
        self.role == Some(role)
    }

    /// Whether the line names a failed test of this tool.
    pub fn is_test_of(&self, tool: &str) -> bool {
        self.retried_as.or(self.role) == Some(Role::Test)
            && self.rule.is_some_and(|rule| rule.tool() == tool)
    }

    pub fn test_name(&self) -> Option<String> {
        self.rule?.test_name(self.line.bare())
    }
}

/// The line with what its tool says only before or after it: the file, or what is wrong.
pub fn completed(readings: &[ClassifiedLine], index: usize) -> String {
    let reading = &readings[index];
    let text = reading.line.text.trim();
    let after: Vec<&str> = readings[index + 1..]
        .iter()
        .take(5)
        .map(|next| next.line.text.trim())
        .collect();
    if let Some(file) = file_above(readings, index) {
        return format!("{file}:{text}");
    }
    if reading.is_test_of("Robot") {
        let result = text.split_whitespace().collect::<Vec<_>>().join(" ");
        let message = after.first().filter(|next| !next.starts_with("-----"));
        return message.map_or(result.clone(), |message| format!("{result} {message}"));
    }
    // javac and Maven name the symbol that is missing a few lines on.
    if text.ends_with("cannot find symbol")
        && let Some(symbol) = after.iter().find(|next| next.contains("symbol:"))
    {
        return format!("{text} {symbol}");
    }
    let further = if reading.is(Role::NumberedTest) {
        title_lines(readings, index)
    } else {
        let goes_on = text.ends_with(':')
            || text.ends_with("failed to run")
            || text.starts_with("Execution failed for task ")
            || after.first().is_some_and(|next| PLACE_BELOW.is_match(next));
        usize::from(goes_on)
    };
    [&[text], &after[..further.min(after.len())]]
        .concat()
        .join(" ")
}

/// ESLint and PHP_CodeSniffer name a file once, above its findings.
fn file_above<'a>(readings: &[ClassifiedLine<'a>], index: usize) -> Option<&'a str> {
    let finding = readings[index].line.bare();
    let mut above = readings[..index]
        .iter()
        .rev()
        .take(1000)
        .map(|earlier| earlier.line.bare());
    if PLACE_ALONE.is_match(finding) {
        above
            .find(|line| !line.starts_with(' '))
            .filter(|line| FILE_ALONE.is_match(line))
    } else if TABLE_ROW.is_match(finding) {
        above.find_map(|line| line.strip_prefix("FILE: "))
    } else {
        None
    }
}

/// How many more lines a Mocha test's title takes. Each is indented further, and the last ends in
/// `:`.
pub fn title_lines(readings: &[ClassifiedLine], index: usize) -> usize {
    if readings[index].line.text.ends_with(':') {
        return 0;
    }
    let mut indent = "  1) ".len();
    for (count, next) in (1..).zip(readings[index + 1..].iter().take(5)) {
        let text = next.line.bare();
        let next_indent = text.len() - text.trim_start().len();
        if next_indent != indent + 2 {
            break;
        }
        if text.ends_with(':') {
            return count;
        }
        indent = next_indent;
    }
    0
}
