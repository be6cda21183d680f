//! Failures that are marked as known. A test that is marked by its whole name is in quarantine.

use super::signature::Signature;
use crate::model::config::pattern::NamePattern;
use crate::model::{Failure, InputError, KnownIssueId, Time, limits};
use serde::{Deserialize, Serialize};
use std::collections::HashMap;
use utoipa::ToSchema;

/// Words that occur in all sorts of failures.
const COMMON_WORDS: &str = "a after an and assert assertion assertionerror at been build but by can \
    cannot check code command completed could err error errors exception exit exited expected fail \
    failed failing fails failure failures false fatal file for found from has in is it job line \
    make no non not of on or out panic panicked process returned status step test tests that the \
    this time timed timeout to traceback true unexpected value warning was with zero";
/// How many characters a known issue's text needs besides the common words.
const MIN_TELLING_CHARACTERS: usize = 4;

/// How a known issue names its failures. The names are stored.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, ToSchema)]
#[cfg_attr(
    feature = "sqlx",
    derive(sqlx::Type),
    sqlx(type_name = "text", rename_all = "snake_case")
)]
#[serde(rename_all = "snake_case")]
pub enum MarkKind {
    /// Text in the error's line or the test's name, in any letter case.
    #[default]
    Text,
    /// A test's whole name.
    Test,
    /// An error's line, whatever its times, addresses and other noise.
    Error,
}

impl MarkKind {
    /// The field that gives such a text, in the API and in forms.
    pub fn field(self) -> &'static str {
        match self {
            Self::Text => "match",
            Self::Test => "test",
            Self::Error => "error",
        }
    }
}

#[derive(Clone, Debug, Default, Serialize, ToSchema)]
pub struct KnownIssue {
    pub id: KnownIssueId,
    pub kind: MarkKind,
    /// The text, the test's name or the error's line.
    #[serde(rename = "match")]
    pub text: String,
    /// A name pattern, as in the config.
    pub jobs: Option<String>,
    /// The address at which the issue is tracked. Null for an automatic entry.
    pub issue: Option<String>,
    /// Present if the test entered quarantine by itself.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub automatic: Option<Automatic>,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub until: Option<Time>,
    pub created_by: String,
    #[schema(value_type = String, format = DateTime)]
    pub created_at: Time,
}

/// Why a flaky test entered quarantine by itself, and why it left. Stored as JSON.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Automatic {
    /// How often it had failed or needed a retry when it entered, and in how many results.
    pub failures: usize,
    pub results: usize,
    pub left: Option<Left>,
    /// Once it has left, only a failure in a run later than this brings it back.
    #[schema(value_type = Option<String>, format = DateTime)]
    pub returns_after: Option<Time>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Left {
    /// It has passed so often that its old rate is implausible.
    Recovered,
    /// It has no failure in the whole history any more.
    Quiet,
    Broken,
    /// A maintainer took it out.
    Removed,
    /// The config no longer asks for quarantine.
    TurnedOff,
}

impl KnownIssue {
    pub fn left(&self) -> Option<Left> {
        self.automatic.as_ref()?.left
    }

    /// Such an entry is kept only so that its test does not enter again at once.
    pub fn was_removed(&self) -> bool {
        self.left() == Some(Left::Removed)
    }

    pub fn has_ended(&self, now: Time) -> bool {
        self.left().is_some() || self.until.is_some_and(|until| until <= now)
    }

    /// The signature of its failures. `None` for a text, which may match many.
    pub fn signature(&self) -> Option<Signature> {
        match self.kind {
            MarkKind::Text => None,
            MarkKind::Test => Some(Signature::of(&self.text)),
            MarkKind::Error => Signature::of_line(&self.text),
        }
    }

    /// Whether the two name the same failures, in whichever jobs.
    pub fn has_the_failures_of(&self, other: &Self) -> bool {
        self.kind == other.kind
            && match self.signature() {
                Some(signature) => other.signature() == Some(signature),
                None => self.text.to_lowercase() == other.text.to_lowercase(),
            }
    }
}

/// A repository's known issues that have not ended. Of several that fit, the oldest counts.
#[derive(Default)]
pub struct KnownIssues {
    tests: HashMap<Signature, Vec<KnownIssueMatcher>>,
    others: Vec<KnownIssueMatcher>,
}

impl KnownIssues {
    pub fn new(oldest_first: impl IntoIterator<Item = KnownIssue>) -> Result<Self, InputError> {
        let mut all = Self::default();
        for known in oldest_first {
            let matcher = KnownIssueMatcher::new(known)?;
            match (matcher.known.kind, matcher.signature) {
                (MarkKind::Test, Some(test)) => all.tests.entry(test).or_default().push(matcher),
                _ => all.others.push(matcher),
            }
        }
        Ok(all)
    }

    /// The entry that holds this test in quarantine in this job.
    pub fn quarantine_of(&self, test: Signature, job: &str) -> Option<&KnownIssue> {
        let found = self
            .tests
            .get(&test)?
            .iter()
            .find(|one| one.is_for_job(job));
        found.map(|matcher| &matcher.known)
    }

    /// Whether the test is in quarantine in any job.
    pub fn quarantines(&self, test: &str) -> bool {
        !self.tests.is_empty() && self.tests.contains_key(&Signature::of(test))
    }

    /// The texts and errors that count in this job.
    pub fn of_job<'a>(
        &'a self,
        job: &'a str,
    ) -> impl DoubleEndedIterator<Item = &'a KnownIssueMatcher> {
        self.others.iter().filter(|one| one.is_for_job(job))
    }
}

/// Tells the failures of one known issue from others.
pub struct KnownIssueMatcher {
    pub known: KnownIssue,
    lower_case_text: String,
    signature: Option<Signature>,
    jobs: Option<NamePattern>,
}

impl KnownIssueMatcher {
    pub fn new(known: KnownIssue) -> Result<Self, InputError> {
        let jobs = known.jobs.as_deref().map(NamePattern::alone).transpose();
        Ok(Self {
            lower_case_text: known.text.to_lowercase(),
            signature: known.signature(),
            jobs: jobs.map_err(|reason| InputError::new("jobs", reason))?,
            known,
        })
    }

    /// Refuses the text of a new known issue if it is malformed or would match almost anything.
    pub fn check_text(kind: MarkKind, text: &str) -> Result<(), InputError> {
        let field = kind.field();
        let most = if kind == MarkKind::Test {
            limits::TEXT_BYTES
        } else {
            limits::SEARCH_TEXT_BYTES
        };
        let breaks_the_line = kind != MarkKind::Test && text.contains(['\n', '\r']);
        if text.len() > most || breaks_the_line || text.contains('\0') {
            return Err(InputError::new(
                field,
                format!("takes one line of up to {most} bytes"),
            ));
        }
        if kind == MarkKind::Test && !text.is_empty() {
            return Ok(());
        }
        let says_nothing = kind == MarkKind::Error && Signature::of_line(text).is_none();
        let text = text.to_lowercase();
        let is_part_of_a_common_word =
            |word: &&str| COMMON_WORDS.split(' ').any(|common| common.contains(word));
        let is_a_small_number = |word: &&str| word.parse::<u8>().is_ok();
        let telling = text
            .split(|c: char| !c.is_alphanumeric() && c != '_')
            .filter(|word| !is_part_of_a_common_word(word) && !is_a_small_number(word));
        if says_nothing || telling.flat_map(str::chars).count() < MIN_TELLING_CHARACTERS {
            return Err(InputError::new(
                field,
                "would match nearly any failure. Give the test's name, or the part of the error that \
                 others don't have. It is plain text, without wildcards",
            ));
        }
        Ok(())
    }

    pub fn is_for_job(&self, name: &str) -> bool {
        self.jobs.is_none() || NamePattern::any(self.jobs.as_slice(), name)
    }

    pub fn is_in(&self, text: &str) -> bool {
        text.to_lowercase().contains(&self.lower_case_text)
    }

    /// Whether this matches the failure's test or its line.
    pub fn matches(&self, failure: &Failure) -> bool {
        if self.known.kind != MarkKind::Text {
            return self.signature.is_some() && failure.signature() == self.signature;
        }
        let mut texts = failure.test.into_iter().chain(failure.line);
        texts.any(|text| self.is_in(text))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    #[test]
    fn what_any_failure_may_hold_is_refused() {
        for text in [
            "",
            "e",
            ".*",
            "error:",
            "rror",
            "Test FAILED",
            "Process completed with exit code 1.",
        ] {
            assert!(
                KnownIssueMatcher::check_text(MarkKind::Text, text).is_err(),
                "{text}"
            );
        }
        for text in ["test_io", "error C2039", "Sort.Pairs", "段错误发生"] {
            assert!(
                KnownIssueMatcher::check_text(MarkKind::Text, text).is_ok(),
                "{text}"
            );
        }
    }
}
