//! Finds the line of a job's log that matters, in constant memory.

use super::{
    built_in,
    log_rules::{HARMLESS, RULES, Weight},
    plain_line,
    redact::clip_words,
};
use crate::model::{ErrorKind, ErrorRule, JobError, signature, text::without_nul};
use regex::{Regex, bytes::RegexSet};
use std::{
    collections::VecDeque,
    io::{self, BufRead, BufReader, Read},
    sync::LazyLock,
};

/// The rest of a longer line is passed over.
const SCANNED_BYTES: usize = 4096;
const SHOWN_BYTES: usize = 600;
const LINES_BEFORE: usize = 3;
const LINES_AFTER: usize = 8;

static RULE_SET: LazyLock<RegexSet> = LazyLock::new(|| {
    // On bytes and without Unicode classes, the set stays one fast automaton.
    let mut set = regex::bytes::RegexSetBuilder::new(RULES.iter().map(|rule| rule.3));
    set.unicode(false).dfa_size_limit(8 << 20).build().expect("valid expressions")
});
static HARMLESS_LINE: LazyLock<Regex> = LazyLock::new(|| built_in(HARMLESS));

pub fn read(log: impl Read, own_rules: &[ErrorRule]) -> io::Result<Option<JobError>> {
    let decoder = encoding_rs_io::DecodeReaderBytesBuilder::new().utf8_passthru(true).build(log);
    let mut log = BufReader::with_capacity(64 << 10, decoder);
    let mut scanner = Scanner::new(own_rules);
    loop {
        let length = match log.fill_buf()? {
            [] => return Ok(scanner.finish()),
            chunk => {
                scanner.feed(chunk);
                chunk.len()
            }
        };
        log.consume(length);
    }
}

#[derive(Clone)]
struct Candidate {
    weight: Weight,
    kind: ErrorKind,
    line: String,
    before: Vec<String>,
    after: Vec<String>,
}

/// Takes a log in chunks of any size.
pub struct Scanner<'a> {
    own_rules: &'a [ErrorRule],
    partial: Vec<u8>,
    recent: VecDeque<String>,
    /// GitHub prints a step's script before it runs it.
    in_script: bool,
    in_this_step: Option<Candidate>,
    /// A job may go on past a failed step, so the last one counts, unless an earlier one explains more.
    in_failed_step: Option<Candidate>,
    saw_failed_step: bool,
}

impl<'a> Scanner<'a> {
    pub fn new(own_rules: &'a [ErrorRule]) -> Self {
        Self {
            own_rules,
            partial: Vec::new(),
            recent: VecDeque::new(),
            in_script: false,
            in_this_step: None,
            in_failed_step: None,
            saw_failed_step: false,
        }
    }

    pub fn feed(&mut self, chunk: &[u8]) {
        for piece in chunk.split_inclusive(|byte| matches!(byte, b'\n' | b'\r')) {
            let room = SCANNED_BYTES - self.partial.len();
            self.partial.extend_from_slice(&piece[..piece.len().min(room)]);
            if matches!(piece.last(), Some(b'\n' | b'\r')) {
                self.end_line();
            }
        }
    }

    pub fn finish(mut self) -> Option<JobError> {
        self.end_line();
        let found = if self.saw_failed_step { self.in_failed_step } else { self.in_this_step }?;
        let line = found.completed_line();
        let lines = found.before.iter().chain([&found.line]).chain(&found.after);
        let excerpt = lines.map(String::as_str).collect::<Vec<_>>().join("\n");
        Some(JobError { line: Some(without_nul(line)), excerpt: Some(without_nul(excerpt)), kind: Some(found.kind) })
    }

    fn end_line(&mut self) {
        let bytes = std::mem::take(&mut self.partial);
        let text = String::from_utf8_lossy(&bytes);
        let line = plain_line(&text);
        if !line.trim().is_empty() {
            self.scan(line.trim_end());
        }
        self.partial = bytes;
        self.partial.clear();
    }

    fn scan(&mut self, line: &str) {
        if line.starts_with("##[group]Run ") {
            (self.in_script, self.in_this_step) = (true, None);
            self.recent.clear();
        }
        if self.in_script {
            self.in_script = !line.starts_with("##[endgroup]");
            return;
        }
        // The runner puts its marker before any line that a problem matcher knows.
        let (marked, bare) = line.strip_prefix("##[error]").map_or((false, line), |bare| (true, bare));
        let shown = clip_words(bare, SHOWN_BYTES);
        if let Some(open) = self.in_this_step.as_mut().filter(|found| found.after.len() < LINES_AFTER) {
            open.after.push(shown.clone());
        }
        let found = self.classify(bare).or(marked.then_some((Weight::Symptom, ErrorKind::Code)));
        if let Some((weight, kind)) = found.filter(|(weight, _)| self.outweighs(*weight, bare)) {
            let before = self.recent.iter().cloned().collect();
            self.in_this_step = Some(Candidate { weight, kind, line: shown.clone(), before, after: Vec::new() });
        }
        if marked {
            self.note_failed_step();
        }
        if self.recent.len() == LINES_BEFORE {
            self.recent.pop_front();
        }
        self.recent.push_back(shown);
    }

    fn classify(&self, line: &str) -> Option<(Weight, ErrorKind)> {
        if let Some(rule) = self.own_rules.iter().find(|rule| rule.pattern.0.is_match(line)) {
            return Some((Weight::Configured, rule.kind));
        }
        if !RULE_SET.is_match(line.as_bytes()) {
            return None;
        }
        let (_, weight, kind, _) = RULES[RULE_SET.matches(line.as_bytes()).into_iter().next()?];
        let is_diagnosis = weight == Weight::Cause && (line.contains(": error") || line.starts_with("FAILED"));
        (is_diagnosis || !HARMLESS_LINE.is_match(line)).then_some((weight, kind))
    }

    fn outweighs(&self, weight: Weight, line: &str) -> bool {
        match &self.in_this_step {
            None => true,
            Some(best) if weight != best.weight => weight > best.weight,
            // A wrapper's last words don't replace the exception that it passes on.
            Some(_) if weight == Weight::Suspect => !line.contains("CalledProcessError") && !line.contains("exit code"),
            // ninja names the target before the tool says what is wrong with it.
            Some(best) => weight == Weight::Symptom && best.line.starts_with("FAILED: ") && line.contains("error"),
        }
    }

    fn note_failed_step(&mut self) {
        self.saw_failed_step = true;
        let Some(found) = &self.in_this_step else { return };
        let tells = |found: &Candidate| (found.weight, signature::normalise(&found.line).is_some());
        if self.in_failed_step.as_ref().is_none_or(|earlier| tells(found) >= tells(earlier)) {
            self.in_failed_step = Some(found.clone());
        }
    }
}

impl Candidate {
    /// Some tools say what is wrong, or where, only on the next line.
    fn completed_line(&self) -> String {
        let line = self.line.trim();
        match self.after.first().map(|next| next.trim()) {
            Some(next) if line.ends_with(':') || next.starts_with("--> ") => format!("{line} {next}"),
            _ => line.to_owned(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use ErrorKind::{Code, Infrastructure};

    #[test]
    fn the_line_that_matters_is_found_among_noise() {
        for (log, line, kind) in [
            (
                "FAILED: a.o\nx.cc:1:2: warning: error: no\nx.cc:3:4: error: bad\ny.cc:1:1: error: worse",
                "x.cc:3:4: error: bad",
                Code,
            ),
            ("x.cc:9:1: fatal error: cannot write: No space left on device", "No space left", Infrastructure),
            ("curl: (6) Could not resolve host: a\nk.cu(7): error: no kernel", "k.cu(7)", Code),
            ("fetching\ncurl: (6) Could not resolve host: a\nmake: *** [all] Error 6", "curl: (6)", Infrastructure),
            ("FAILED t.py::test_net - OSError: Connection timed out", "test_net", Code),
            ("CMake Error at a.cmake:3 (message):\r\n  no toolkit\r\n", "(message): no toolkit", Code),
            ("s.cpp:8: FAILED:\n  REQUIRE( a == b )", "FAILED: REQUIRE( a == b )", Code),
            (
                "\x1b[31merror\x1b[0m: unused import\n --> src/a.rs:1:5\nerror: could not compile `a`",
                "unused import --> src/a.rs",
                Code,
            ),
            ("m.obj : error LNK2019: unresolved external symbol f\nm.exe : fatal error LNK1120: 1", "LNK2019", Code),
            (
                "##[group]Run a\nx.c:1:1: error: in the script\n##[endgroup]\nt.c:1:1: error: a probe\n\
                 ##[group]Run b\n##[endgroup]\nValueError: real\n##[error]Process completed with exit code 1.\n\
                 ##[group]Run cleanup\n##[endgroup]\nrm: No space left on device",
                "ValueError: real",
                Code,
            ),
        ] {
            let found = read(log.as_bytes(), &[]).unwrap().unwrap();
            assert!(found.line.as_ref().unwrap().contains(line), "{found:?}");
            assert_eq!(found.kind, Some(kind), "{log}");
        }
        assert_eq!(read(&b"all good\n"[..], &[]).unwrap(), None);
    }

    #[test]
    fn a_repository_s_rule_outweighs_ours() {
        let config =
            crate::model::Config::parse("[[errors]]\nmatch = 'licence server'\nkind = 'infrastructure'").unwrap();
        let found = read(&b"a.c:1:1: error: x\nthe licence server is down"[..], &config.errors).unwrap().unwrap();
        assert_eq!((found.line.unwrap().as_str(), found.kind), ("the licence server is down", Some(Infrastructure)));
    }
}
