//! What history keeps of one failure.

use super::signature::{Signature, normalise};
use crate::model::text::fingerprint;
use serde::{Deserialize, Serialize};

/// The rest of a long message is mostly data, which differs from run to run.
const WORDS_COMPARED: usize = 12;
/// A word with more digits than this is an id, a port or a measurement.
const MAX_DIGITS: usize = 3;

/// Identifies a failure from run to run. Stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Fingerprint {
    /// Made from the test's name, or from the error's line.
    pub signature: Signature,
    pub kind: FailureKind,
    /// A test's message in its report. For an error, its line without the words of its job's name.
    pub message: Option<Gist>,
    /// The line with which the log reports a failed test.
    pub line: Option<LogLine>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum FailureKind {
    Error,
    /// A crash or a hang outside any test.
    AbnormalEnd,
    Test,
    CrashedTest,
    /// The job does not say how it failed, or we only have a guess.
    Unidentified,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct LogLine {
    pub signature: Signature,
    /// What the line says after the test's name.
    pub gist: Gist,
    /// The test's name was read from this line, and a test report may spell it differently.
    pub names_the_test: bool,
}

/// Hashes of a message's wording, and of the small numbers in it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Gist {
    #[serde(with = "postcard::fixint::le")]
    pub words: i32,
    #[serde(with = "postcard::fixint::le")]
    pub numbers: i32,
}

impl Gist {
    pub fn of(message: &str) -> Self {
        let normalised = normalise(message).unwrap_or_default();
        let (mut words, mut numbers) = (String::new(), String::new());
        for word in normalised.split_whitespace().take(WORDS_COMPARED) {
            if word.matches(char::is_numeric).count() > MAX_DIGITS {
                continue;
            }
            let is_wording = |c: &char| c.is_alphabetic() || "=<>!".contains(*c);
            words.extend(word.chars().filter(is_wording).chain([' ']));
            numbers.extend(word.chars().filter(|c| c.is_numeric()).chain([' ']));
        }
        Self {
            words: fingerprint(words.split_whitespace()) as i32,
            numbers: fingerprint(numbers.split_whitespace()) as i32,
        }
    }

    /// For a text that must match as a whole.
    pub fn exact(text: &str) -> Self {
        Self::from_hash(fingerprint([text]))
    }

    pub fn from_hash(hash: i64) -> Self {
        Self {
            words: hash as i32,
            numbers: (hash >> 32) as i32,
        }
    }
}

impl Fingerprint {
    /// All unidentified failures share this signature.
    pub const UNIDENTIFIED: Signature = Signature(0);

    pub fn new(signature: Signature, kind: FailureKind) -> Self {
        Self {
            signature,
            kind,
            message: None,
            line: None,
        }
    }

    pub fn is_test(&self) -> bool {
        matches!(self.kind, FailureKind::Test | FailureKind::CrashedTest)
    }

    pub fn is_identified(&self) -> bool {
        self.kind != FailureKind::Unidentified
    }

    /// Whether a test report and a log, or an error and a failed test, give the same failure under
    /// two names. Two tests of one log can share a line, since it may lack their packages.
    pub(super) fn has_the_line_of(&self, other: &Self) -> bool {
        match (self.line, other.line) {
            (Some(ours), Some(theirs)) => {
                ours.signature == theirs.signature && ours.names_the_test != theirs.names_the_test
            }
            (Some(ours), None) => ours.signature == other.signature,
            (None, Some(theirs)) => theirs.signature == self.signature,
            (None, None) => false,
        }
    }

    /// The two tests' messages, if both come from reports or both come from logs.
    pub(super) fn comparable_messages(&self, other: &Self) -> Option<(Gist, Gist)> {
        let lines = self.line.zip(other.line);
        let in_lines = lines.map(|(ours, theirs)| (ours.gist, theirs.gist));
        self.message.zip(other.message).or(in_lines)
    }

    /// Failures of one run that share this probably have one cause.
    pub fn cause(&self) -> Option<Gist> {
        self.message.or(self.line.map(|line| line.gist))
    }
}

#[cfg(test)]
mod tests {
    use super::Gist;

    #[test]
    fn a_gist_ignores_ids_and_keeps_small_numbers_apart_from_the_wording() {
        let login = |host| Gist::of(&format!("cannot log in as scm/{host}@EXAMPLE.COM"));
        assert_eq!(login("pr-2375-6s6z6"), login("nightly-20191101"));

        let [busy, missing] = ["expected 200, got 503", "expected 200, got 404"].map(Gist::of);
        assert_eq!(busy.words, missing.words);
        assert_ne!(busy.numbers, missing.numbers);
        assert_ne!(busy.words, Gist::of("no reply within 200, got 503").words);
    }
}
