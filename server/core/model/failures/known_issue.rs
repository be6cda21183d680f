//! Failures that a maintainer has marked as known.

use crate::model::config::pattern::NamePattern;
use crate::model::{Failure, InputError, KnownIssueId, Time, limits};
use serde::Serialize;

/// Words that occur in all sorts of failures.
const COMMON_WORDS: &str = "a after an and assert assertion assertionerror at been build but by can \
    cannot check code command completed could err error errors exception exit exited expected fail \
    failed failing fails failure failures false fatal file for found from has in is it job line \
    make no non not of on or out panic panicked process returned status step test tests that the \
    this time timed timeout to traceback true unexpected value warning was with zero";
/// How many characters a known issue's text needs besides the common words.
const MIN_TELLING_CHARACTERS: usize = 4;

#[derive(Clone, Debug, Serialize, utoipa::ToSchema)]
pub struct KnownIssue {
    pub id: KnownIssueId,
    /// Text in the error's line or the test's name, in any letter case.
    #[serde(rename = "match")]
    pub text: String,
    /// A name pattern, as in the config.
    pub jobs: Option<String>,
    /// The address at which the issue is tracked.
    pub issue: String,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub until: Option<Time>,
    pub created_by: String,
    #[schema(value_type = String, format = DateTime)]
    pub created_at: Time,
}

impl KnownIssue {
    pub fn has_ended(&self, now: Time) -> bool {
        self.until.is_some_and(|until| until <= now)
    }
}

/// Tells the failures of one known issue from others.
pub struct KnownIssueMatcher {
    /// In lower case.
    text: String,
    jobs: Option<NamePattern>,
}

impl KnownIssueMatcher {
    pub fn new(text: &str, jobs: Option<&str>) -> Result<Self, InputError> {
        let jobs = jobs.map(NamePattern::alone).transpose();
        Ok(Self {
            text: text.to_lowercase(),
            jobs: jobs.map_err(|reason| InputError::new("jobs", reason))?,
        })
    }

    /// Refuses the text of a new known issue if it is malformed or would match almost anything.
    pub fn check_text(text: &str) -> Result<(), InputError> {
        if text.len() > limits::SEARCH_TEXT_BYTES || text.contains(['\n', '\r', '\0']) {
            let takes = format!(
                "takes one line of up to {} bytes",
                limits::SEARCH_TEXT_BYTES
            );
            return Err(InputError::new("match", takes));
        }
        let text = text.to_lowercase();
        let is_part_of_a_common_word =
            |word: &&str| COMMON_WORDS.split(' ').any(|common| common.contains(word));
        let is_a_small_number = |word: &&str| word.parse::<u8>().is_ok();
        let telling = text
            .split(|c: char| !c.is_alphanumeric() && c != '_')
            .filter(|word| !is_part_of_a_common_word(word) && !is_a_small_number(word));
        if telling.flat_map(str::chars).count() < MIN_TELLING_CHARACTERS {
            return Err(InputError::new(
                "match",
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
        text.to_lowercase().contains(&self.text)
    }

    /// Whether this matches the failure's test or its line.
    pub fn matches(&self, failure: &Failure) -> bool {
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
            assert!(KnownIssueMatcher::check_text(text).is_err(), "{text}");
        }
        for text in ["test_io", "error C2039", "Sort.Pairs", "段错误发生"] {
            assert!(KnownIssueMatcher::check_text(text).is_ok(), "{text}");
        }
    }
}
