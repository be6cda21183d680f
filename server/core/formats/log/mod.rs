//! Finds what went wrong in a job's log, in constant memory.
//!
//! `steps` cuts the log into steps and keeps those that failed. `rules` says what each of their
//! lines is, `ranking` how likely it is to be the one that matters, and `diagnosis` draws the
//! errors and failed tests from both. Of a long log, `skim` passes on only the lines worth a look.

mod diagnosis;
mod infrastructure;
mod line;
mod loose_ends;
pub mod pasted;
mod prefixes;
pub mod ranking;
mod reading;
mod retries;
mod rules;
mod skim;
mod steps;
mod suites;
#[cfg(test)]
mod tests;

use crate::model::{ErrorRule, Job, JobError, TestFailure, TimeSpan};
use std::io::{self, BufRead, BufReader, Read};
use steps::Steps;

/// At least this much of a log's end is read line by line, and at most twice as much.
const READ_IN_FULL: usize = 2 << 20;

/// What a log tells of its job's failure.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Diagnosis {
    /// The most important error comes first.
    pub errors: Vec<JobError>,
    pub tests: Vec<TestFailure>,
    /// The tests that failed, and passed when their runner tried them again.
    pub flakes: Vec<TestFailure>,
    /// Exceeds the length of `tests` if the log leaves some tests unnamed.
    pub failed_tests: u64,
    /// The log may hold failures that we have not read, or ends before it could show them all.
    pub is_partial: bool,
    pub step: Option<String>,
}

impl Diagnosis {
    /// Adds the findings to the job, which keeps any failed tests that it has from a test report.
    pub fn add_to(self, job: &mut Job) {
        job.set_errors(self.errors);
        job.failed_step = job.failed_step.take().or(self.step);
        job.partial |= self.is_partial;
        // Some reports, such as ctest's, give only a test's last try.
        if job.flaky_tests().is_empty() && !self.flakes.is_empty() {
            let tests = job.tests.get_or_insert_default();
            tests.flaky = self.flakes.len() as u64;
            tests.flakes = self.flakes;
        }
        if job.failed_tests().is_empty() && self.failed_tests > 0 {
            let tests = job.tests.get_or_insert_default();
            tests.failed = tests.failed.max(self.failed_tests);
            tests.failures = self.tests;
        }
    }
}

/// For a job that reads its own log, with the rules of its own checkout.
pub fn read(log: impl Read, own_rules: &[ErrorRule]) -> io::Result<Diagnosis> {
    Ok(scan(log, own_rules)?.finish_in_job())
}

/// The test that a test runner reports as failed with this line.
pub fn failed_test_in(line: &str) -> Option<String> {
    use rules::Role::{Test, TestMention};
    let name_in = |line: &str| {
        let rule =
            rules::first_match(line).filter(|rule| matches!(rule.role, Test | TestMention))?;
        rule.test_name(line).filter(|name| !name.is_empty())
    };
    // A stored line has lost the indentation that some rules ask for.
    name_in(line).or_else(|| name_in(&format!("  {line}")))
}

fn scan(log: impl Read, own_rules: &[ErrorRule]) -> io::Result<Scanner<'_>> {
    let decoder = encoding_rs_io::DecodeReaderBytesBuilder::new()
        .utf8_passthru(true)
        .build(log);
    let mut log = BufReader::with_capacity(256 << 10, decoder);
    let mut scanner = Scanner::new(own_rules, None);
    loop {
        let chunk = log.fill_buf()?;
        if chunk.is_empty() {
            return Ok(scanner);
        }
        scanner.feed(chunk);
        let length = chunk.len();
        log.consume(length);
    }
}

/// The lines among which the ranking chooses, for the program that fits its weights.
pub fn candidates(log: impl Read) -> io::Result<Vec<ranking::Candidate>> {
    let steps = scan(log, &[])?.into_steps();
    Ok(diagnosis::candidates(&steps.finish()))
}

/// Takes a log in chunks of any size.
pub struct Scanner<'a> {
    own_rules: &'a [ErrorRule],
    /// The end of the log so far, which is read line by line if nothing follows.
    unread: Vec<u8>,
    steps: Steps,
}

impl<'a> Scanner<'a> {
    /// `failed_step` is when the step that failed the job ran, if the CI system has told us.
    pub fn new(own_rules: &'a [ErrorRule], failed_step: Option<TimeSpan>) -> Self {
        Self {
            own_rules,
            unread: Vec::new(),
            steps: Steps::new(failed_step),
        }
    }

    pub fn feed(&mut self, chunk: &[u8]) {
        for piece in chunk.chunks(READ_IN_FULL) {
            self.unread.extend_from_slice(piece);
            if self.unread.len() >= 2 * READ_IN_FULL {
                let block = &self.unread[..READ_IN_FULL];
                let end = memchr::memrchr2(b'\n', b'\r', block).map_or(block.len(), |at| at + 1);
                skim::skim(&block[..end], self.own_rules, &mut self.steps);
                self.unread.drain(..end);
            }
        }
    }

    fn into_steps(mut self) -> Steps {
        for line in line::lines(&self.unread) {
            self.steps.push(line);
        }
        self.steps
    }

    /// With rules from the job's checkout, which a pull request can change.
    pub fn finish_in_job(self) -> Diagnosis {
        let own_rules = self.own_rules;
        diagnosis::with_untrusted_rules(&self.into_steps().finish(), own_rules)
    }

    /// With the rules of the server's config.
    pub fn finish(self) -> Diagnosis {
        let own_rules = self.own_rules;
        diagnosis::of(&self.into_steps().finish(), own_rules)
    }
}
