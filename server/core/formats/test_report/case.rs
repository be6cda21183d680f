//! One test's result, in whatever format it came.

use crate::formats::plain_line;
use crate::formats::redact::{clip_words, mask_shapes};
use crate::model::text::{fingerprint, without_nul};
use crate::model::{PassedTest, TestFailure, Tests, limits};

const FAILURES_NAMED: usize = 1000;
pub const MESSAGE_BYTES: usize = 1000;

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Ending {
    #[default]
    Passed,
    /// It passed when its runner tried it again.
    Flaky,
    Failed,
    Skipped,
}

#[derive(Clone, Default)]
pub struct Case {
    pub name: String,
    pub ending: Ending,
    pub message: String,
    pub file: String,
    pub duration_s: Option<f64>,
}

impl Case {
    pub fn new(name: impl Into<String>, ending: Ending) -> Self {
        Self {
            name: name.into(),
            ending,
            ..Self::default()
        }
    }

    /// A failure outside any test counts as one failed test.
    pub fn failure(name: impl Into<String>, message: &str) -> Self {
        Self::new(name, Ending::Failed).saying([message])
    }

    /// Takes the first of the texts that says more than that the test failed.
    pub fn saying<'a>(self, texts: impl IntoIterator<Item = &'a str>) -> Self {
        let texts: Vec<&str> = texts.into_iter().map(str::trim).collect();
        let says_more = |text: &&&str| !matches!(**text, "" | "Failed" | "failed");
        let message = texts.iter().find(says_more).or(texts.first());
        Self {
            message: message.copied().unwrap_or_default().to_owned(),
            ..self
        }
    }

    /// Makes one result of two tries of a test, of which this is the earlier.
    pub fn retried_as(self, later: Self) -> Self {
        match (self.ending, later.ending) {
            (Ending::Failed | Ending::Flaky, Ending::Passed) => Self {
                ending: Ending::Flaky,
                message: self.message,
                ..later
            },
            (Ending::Failed, Ending::Skipped) => self,
            _ => later,
        }
    }

    pub fn add_to(self, tests: &mut Tests) {
        let (count, named) = match self.ending {
            Ending::Skipped => return tests.skipped += 1,
            Ending::Passed => {
                tests.passed += 1;
                if tests.passes.len() < limits::PASSES_PER_JOB && !self.name.is_empty() {
                    tests.passes.push(self.as_pass());
                }
                return;
            }
            Ending::Flaky => {
                tests.passed += 1;
                (&mut tests.flaky, &mut tests.flakes)
            }
            Ending::Failed => (&mut tests.failed, &mut tests.failures),
        };
        *count += 1;
        if named.len() < FAILURES_NAMED {
            named.push(self.as_failure());
        }
    }

    fn as_pass(&self) -> PassedTest {
        let name = if self.name.is_empty() {
            "(unnamed test)"
        } else {
            &self.name
        };
        let is_plausible = |seconds: &f64| (0.0..=limits::SECONDS).contains(seconds);
        PassedTest {
            name: clip_name(&mask_shapes(name)),
            file: (!self.file.is_empty()).then(|| clip_name(&self.file)),
            duration_s: self.duration_s.filter(is_plausible),
        }
    }

    fn as_failure(&self) -> TestFailure {
        let PassedTest {
            name,
            file,
            duration_s,
        } = self.as_pass();
        let lines: Vec<_> = self.message.lines().map(plain_line).collect();
        let message = without_nul(clip_words(&mask_shapes(&lines.join("\n")), MESSAGE_BYTES));
        TestFailure {
            name,
            message: (!message.is_empty()).then_some(message),
            file,
            duration_s,
        }
    }
}

/// Shortens a name so that it stays distinct, and so that no secret is cut in half.
fn clip_name(name: &str) -> String {
    if name.len() <= MESSAGE_BYTES {
        return name.to_owned();
    }
    let head = &name[..name.floor_char_boundary(MESSAGE_BYTES - 20)];
    let head = head.trim_end_matches(|c: char| !c.is_whitespace() && !"[(,".contains(c));
    format!("{head}… ({:08x})", fingerprint([name]) as u32)
}

/// Puts a test's class or suite before its name, unless the name already begins with it.
pub fn qualified(class: &str, name: &str) -> String {
    let rest = name.strip_prefix(class);
    let has_it = rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '+']));
    match (class, name) {
        (_, "") => class.to_owned(),
        _ if has_it || class.is_empty() => name.to_owned(),
        _ => format!("{class}.{name}"),
    }
}

/// Reads seconds as runners write them: `1.5`, `1.5s`, `1,234.5`, or `1,5` in some locales.
pub fn seconds(text: &str) -> Option<f64> {
    let text = text.trim().trim_end_matches('s');
    let comma = if text.contains('.') { "" } else { "." };
    text.replace(',', comma).parse().ok()
}
