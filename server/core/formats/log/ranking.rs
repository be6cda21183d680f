//! Scores each line of a failed step by how likely it is to be the cause. The score knows no tool.
//! It uses common words, the step's shape, and the role that a rule has given the line.

use super::reading::ClassifiedLine;
use super::rules::Role;
use crate::model::text::built_in;
use regex::Regex;
use std::collections::HashMap;
use std::sync::LazyLock;

/// Something about a line, and what it adds to the line's score.
pub struct Feature {
    pub name: &'static str,
    /// The weight that we expect before seeing any log. The fit is drawn towards it.
    pub expected: f64,
    pub weight: f64,
    value: fn(&Facts) -> f64,
}

const fn feature(
    name: &'static str,
    expected: f64,
    weight: f64,
    value: fn(&Facts) -> f64,
) -> Feature {
    Feature {
        name,
        expected,
        weight,
        value,
    }
}

/// `cargo run --example fit-log-weights` prints the second column of numbers.
#[rustfmt::skip]
pub const FEATURES: [Feature; 25] = [
    feature("a rule calls it an error",        2.5,  3.0, |f| is(matches!(f.reading.role, Some(Role::Error | Role::Outage)))),
    feature("a rule calls it a wrapper",      -2.5, -2.4, |f| is(f.reading.is(Role::Wrapper))),
    feature("a rule calls it harmless",       -2.5, -2.6, |f| is(matches!(f.reading.role, Some(Role::Pass | Role::Harmless)))),
    feature("it names a failed test",          1.5,  1.5, |f| is(matches!(f.reading.role, Some(Role::Test | Role::NumberedTest)))),
    feature("it is the first diagnosis",       3.0,  3.7, |f| is(f.is_first_diagnosis)),
    feature("it says error or failed",         1.5,  2.3, |f| is(f.reading.mentions_failure && !f.reading.is(Role::Wrapper))),
    feature("it shouts that",                  1.0,  0.6, |f| is(SHOUT.is_match(f.text()))),
    feature("it says what is amiss",           1.5,  2.2, |f| is(COMPLAINT.is_match(f.text()))),
    feature("it starts with a file and line",  1.5,  1.4, |f| is(PLACE.is_match(f.text()))),
    feature("it heads a diff",                 3.0,  3.1, |f| is(DIFF_HEADING.is_match(f.text()))),
    feature("it is red",                       1.0,  1.3, |f| is(f.reading.line.is_red)),
    feature("GitHub marks it",                 1.0,  1.0, |f| is(f.reading.line.is_annotated && !f.reading.is(Role::Wrapper))),
    feature("it counts failures",             -1.5, -1.2, |f| is(f.reading.counts_failures || TALLY.is_match(f.text()))),
    feature("it only says that all failed",   -2.0, -2.3, |f| is(BARE_RESULT.is_match(f.text()))),
    feature("it begins a stretch of trouble",  0.5, -0.2, |f| is(f.begins_trouble)),
    feature("it shows progress",              -1.5, -1.7, |f| is(f.reading.is_progress)),
    feature("it is a frame of a stack",       -1.0, -1.1, |f| is(FRAME.is_match(f.text()))),
    feature("it gives advice",                -1.5, -1.5, |f| is(ADVICE.is_match(f.text()))),
    feature("it has under two words",         -1.5, -1.3, |f| is(!TWO_WORDS.is_match(f.text()))),
    feature("it follows news of a failure",    1.0,  1.0, |f| is(f.follows_heading)),
    feature("a wrapper follows it",            1.0,  0.5, |f| is(f.precedes_wrapper)),
    feature("lines until the end",            -0.4, -0.9, |f| ln(f.lines_after)),
    feature("progress after it",              -0.4,  0.2, |f| ln(f.progress_after)),
    feature("wrappers just before it",        -0.7, -0.6, |f| ln(f.wrappers_before)),
    feature("lines like it",                  -0.5, -0.6, |f| ln(f.lines_alike)),
];

static SHOUT: LazyLock<Regex> = LazyLock::new(|| {
    built_in(r"\b(?:ERROR|FAIL(?:ED|URE)?|FATAL)\b|\b(?:Error|Failure|Failed)\b[:!]|✗|✖|✘|❌")
});
static COMPLAINT: LazyLock<Regex> = LazyLock::new(|| {
    built_in(
        r"(?i)\b(?:cannot|can't|could not|couldn't|unable to|no such|missing|invalid|illegal|(?:un)?expected|denied|refused|undefined|unknown|unused|unresolved|unsupported|conflict\w*|mismatch\w*|timed out|exceed\w*|violat\w*|assert\w*|must|requires|too (?:long|many|large)|(?:is|are|was|does|did|but) not|(?:isn|doesn|didn)'t|not (?:found|defined|available|installed|exist|met)|no \w+ found|no match|nothing provides)\b",
    )
});
static PLACE: LazyLock<Regex> = LazyLock::new(|| {
    built_in(r"^\W{0,8}(?:\w+\] )?[\w./\\@:-]*\.\w+(?:: ?\d+|\(\d+[,)])\S*[: ]+\S")
});
static DIFF_HEADING: LazyLock<Regex> =
    LazyLock::new(|| built_in(r"^diff (?:-\S+ )*\S+ \S+$|^--- \S+\.\w+(?:\s|$)"));
static TALLY: LazyLock<Regex> = LazyLock::new(|| {
    built_in(
        r"(?i)\b(?:0|no) (?:errors?|fail)|\b(?:errors?|fail\w*)[:=]? ?0\b|\b\d+ (?:passed|passing|warnings?)\b",
    )
});
static BARE_RESULT: LazyLock<Regex> =
    LazyLock::new(|| built_in(r"(?i)^\W*(?:[a-z]+ ){0,3}fail(?:ed|ures?)\W*$"));
static FRAME: LazyLock<Regex> = LazyLock::new(|| {
    built_in(
        r#"^\s*(?:at |from \S+:\d|File ".*", line \d|#\d+ +0x|Traceback|raise |\d+: +(?:0x|\w+::))"#,
    )
});
static ADVICE: LazyLock<Regex> = LazyLock::new(|| {
    built_in(
        r"(?i)^\W*(?:(?:error|info)\W+)?(?:see|please|try|run|use|visit|hint|help|note|for more|to (?:see|fix|re|get|run)|if |you can)\b|for (?:more )?(?:details|information)",
    )
});
static TWO_WORDS: LazyLock<Regex> = LazyLock::new(|| built_in(r"[A-Za-z]{2}.*[ :].*[A-Za-z]{2}"));
static HEADING: LazyLock<Regex> = LazyLock::new(|| {
    built_in(
        r"(?i)(?:error|fail|wrong|abort|problem|violation|exception).{0,60}(?:[:!]|\.\.\.)\W*$|(?:ERROR|FAILED)\W*$",
    )
});

/// A wrapper line further back than this belongs to another command.
const WRAPPERS_REACH: usize = 30;

fn is(condition: bool) -> f64 {
    f64::from(u8::from(condition))
}

fn ln(count: usize) -> f64 {
    (count as f64).ln_1p()
}

/// A line in its step.
struct Facts<'a> {
    reading: &'a ClassifiedLine<'a>,
    is_first_diagnosis: bool,
    follows_heading: bool,
    begins_trouble: bool,
    precedes_wrapper: bool,
    /// Not counting wrapper lines.
    lines_after: usize,
    progress_after: usize,
    wrappers_before: usize,
    /// How many other lines differ from this one only in their numbers.
    lines_alike: usize,
}

impl Facts<'_> {
    fn text(&self) -> &str {
        self.reading.line.bare()
    }
}

/// A line that may be the cause.
pub struct Candidate {
    /// The line's position in its step.
    pub index: usize,
    pub text: String,
    pub values: [f64; FEATURES.len()],
}

impl Candidate {
    pub fn score(&self) -> f64 {
        FEATURES
            .iter()
            .zip(self.values)
            .map(|(feature, value)| feature.weight * value)
            .sum()
    }
}

/// `indexes` are the lines to choose among, in their order.
pub(super) fn candidates(readings: &[ClassifiedLine], indexes: &[usize]) -> Vec<Candidate> {
    let shape = |reading: &ClassifiedLine| {
        reading
            .line
            .bare()
            .replace(|c: char| c.is_ascii_digit(), "")
    };
    let mut shapes: HashMap<String, usize> = HashMap::new();
    for reading in readings {
        *shapes.entry(shape(reading)).or_default() += 1;
    }
    let wrappers = running_count(readings, |reading| reading.is(Role::Wrapper));
    let progress = running_count(readings, |reading| reading.is_progress);
    let end = readings.len();
    let first_diagnosis = indexes
        .iter()
        .find(|&&index| readings[index].role >= Some(Role::NumberedTest));
    let candidate = |&index: &usize| {
        let reading = &readings[index];
        let previous = index.checked_sub(1).map(|previous| &readings[previous]);
        let facts = Facts {
            reading,
            is_first_diagnosis: first_diagnosis == Some(&index),
            follows_heading: previous
                .is_some_and(|previous| HEADING.is_match(previous.line.bare())),
            begins_trouble: reading.mentions_failure
                && !readings[index.saturating_sub(4)..index]
                    .iter()
                    .any(|before| before.mentions_failure),
            precedes_wrapper: !reading.is(Role::Wrapper)
                && readings
                    .get(index + 1)
                    .is_none_or(|next| next.is(Role::Wrapper)),
            lines_after: end - index - 1 - (wrappers[end] - wrappers[index + 1]),
            progress_after: progress[end] - progress[index + 1],
            wrappers_before: wrappers[index] - wrappers[index.saturating_sub(WRAPPERS_REACH)],
            lines_alike: shapes[&shape(reading)] - 1,
        };
        Candidate {
            index,
            text: reading.line.text.clone(),
            values: FEATURES.each_ref().map(|feature| (feature.value)(&facts)),
        }
    };
    indexes.iter().map(candidate).collect()
}

/// Prefix sums: for each position, and for the end, how many earlier lines count.
fn running_count(readings: &[ClassifiedLine], counts: fn(&ClassifiedLine) -> bool) -> Vec<usize> {
    let mut sums = vec![0];
    for reading in readings {
        sums.push(sums[sums.len() - 1] + usize::from(counts(reading)));
    }
    sums
}
