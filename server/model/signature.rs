//! When two failures are the same failure.

use super::{ErrorKind, Job, text};
use regex::Regex;
use serde::{Deserialize, Serialize};
use std::sync::LazyLock;

/// Applied in order to a line whose quotes are all `'`. Only noise may go: errors that end up equal excuse each other.
const REWRITES: &[(&str, &str)] = &[
    // Where and when it happened.
    (r"^(?:##\[error\]|\d+>|E\s+|\d+/\d+ Test +#\d+: )", ""),
    (r"(?:[A-Za-z]:)?(?:[\w.+~@-]*[/\\])+([\w.+-]+)", "$1"),
    (r"(\.[A-Za-z]\w*)(?::\d+(?::\d+)?|\(\d+(?:, ?\d+)?\)) ?", "$1"),
    (r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:[\d.]+Z?", "#"),
    (r"\b\d+(?:\.\d+)? ?(?:ms|s|secs?|seconds|min|minutes|[KMG]i?B)\b|\(\d+ of \d+\)|\.{3,}", "#"),
    (r"(?i)\b0x[\da-f]{5,}\b|\b[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}\b|\b[\da-f]{12,}\b", "#"),
    (
        r"\b\d+\.\d+\.\d+\.\d+(?::\d+)?|\btmp[\w-]{6,}|(?i:\b(?:pid|process|port|localhost|job|id)[ =:]+\d+)|' \(\d+\)",
        "#",
    ),
    // Each compiler's frame around the message.
    (r": *(?:fatal |catastrophic )?error(?: [A-Z]+\d+| #[\w-]+)? *:", ": error:"),
    (r" ?\[[^\]]*\.vcxproj\]$|; did you mean '[^']*'\?| \[-W[^\]]*\]$| \(first use in this function\)", ""),
    // Each compiler's words for the most common faults.
    (r"'([^']+)' (?:was not declared in this scope|has not been declared|undeclared)", "undeclared $1"),
    (r"use of undeclared identifier '([^']+)'|identifier '([^']+)' is undefined", "undeclared $1$2"),
    (r"'([^']+)': (?:undeclared identifier|identifier not found)", "undeclared $1"),
    (r"'([^']+)' does not name a type|unknown type name '([^']+)'", "undeclared $1$2"),
    (r"no member named '([^']+)' in .*|'([^']+)':? is not a member of .*", "no member $1$2"),
    (r"error: .* has no member(?: named)? '([^']+)'.*", "error: no member $1"),
    (r"static[_ ]assert(?:ion)? failed(?: due to requirement '.*?')?(?::| with)? '?(.+?)'?$", "static assertion $1"),
    (r"error: (\S+): No such file or directory", "error: missing $1"),
    (r"'([^']+)' file not found|(?i:cannot open (?:include|source) file):? '([^']+)'.*", "missing $1$2"),
    (r"no matching (?:member )?function for call to '(?:[^'(]*::)?([^'(:]+).*", "no overload $1"),
    (r"no instance of (?:overloaded function|function template) '(?:[^']*::)?([^']+)' matches.*", "no overload $1"),
    (r"'(?:[^']*::)?([^']+)': no matching overloaded function found", "no overload $1"),
    (r"^.*(?:undefined reference to '([^'(]+)|undefined symbol: ([^(]+)).*", "unresolved $1$2"),
    (r"^.*unresolved external symbol (?:'[^(]* ([^ (]+)\(|(\S+)).*", "unresolved $1$2"),
    (r"\s+", " "),
];

/// Lines that say only that something failed.
const SAYS_NOTHING: &str = r"(?xi-u) ^ (?: \#\#\[error\] | error:\x20 )? (?:
      [\w\x20:.-]*? (?: exit(?:ed)? (?:\x20with)? \x20 (?:code|status|value) | exited\x20with ) :? \x20? -?\d+
    | (?:g?make(?:\[\d+\])?:\x20\*\*\*\x20 [[:ascii:]]* \x20Error\x20\d+) | ninja:\x20build\x20stopped [[:ascii:]]*
    | (?:build|job|tests?|command)?\x20?fail(?:ed|ure) | errors\x20while\x20running\x20ctest | error
    | the\x20operation\x20was\x20canceled ) \.? $";

static COMPILED: LazyLock<(Vec<(Regex, &str)>, Regex)> = LazyLock::new(|| {
    (REWRITES.iter().map(|(pattern, with)| (text::built_in(pattern), *with)).collect(), text::built_in(SAYS_NOTHING))
});

/// The line without what differs between machines, runs and compilers. `None` if it tells nothing.
pub fn normalise(line: &str) -> Option<String> {
    let (rewrites, says_nothing) = &*COMPILED;
    let line = text::clip(line.trim(), 2000).replace(['‘', '’', '`', '"', '“', '”'], "'");
    if line.is_empty() || says_nothing.is_match(&line) {
        return None;
    }
    Some(rewrites.iter().fold(line, |line, (pattern, with)| pattern.replace_all(&line, *with).into_owned()))
}

/// What we know of how a job failed. Stored.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Symptom {
    pub error: Option<i64>,
    /// Fingerprints of the failed tests' names, sorted.
    pub tests: Vec<i64>,
    pub infrastructure: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Likeness {
    Same,
    Different,
    Unknown,
}

impl Symptom {
    pub fn of(job: &Job) -> Self {
        let error = job.error.as_ref();
        let mut tests: Vec<i64> = job.failed_tests().iter().map(|test| text::fingerprint([&*test.name])).collect();
        tests.sort_unstable();
        tests.dedup();
        Self {
            error: error.and_then(|error| normalise(error.line.as_deref()?)).map(|line| text::fingerprint([&*line])),
            tests,
            infrastructure: error.is_some_and(|error| error.kind == Some(ErrorKind::Infrastructure)),
        }
    }

    pub fn is_known(&self) -> bool {
        self.error.is_some() || !self.tests.is_empty()
    }

    /// Whether `earlier` accounts for all of this failure. One more failed test makes it a different one.
    pub fn compare(&self, earlier: &Symptom) -> Likeness {
        let errors = self.error.zip(earlier.error).map(|(ours, theirs)| ours == theirs);
        let tests = (!self.tests.is_empty() && !earlier.tests.is_empty())
            .then(|| self.tests.iter().all(|test| earlier.tests.binary_search(test).is_ok()));
        match (errors, tests) {
            (Some(false), _) | (_, Some(false)) => Likeness::Different,
            // One never reached its tests, the other did.
            (None, None) if self.is_known() && earlier.is_known() => Likeness::Different,
            (None, None) => Likeness::Unknown,
            _ => Likeness::Same,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::normalise;

    #[test]
    fn one_fault_reads_alike_through_every_compiler_and_unlike_any_other() {
        let faults: &[&[&str]] = &[
            &[
                "/src/a/scan.h:4:9: error: ‘warp’ was not declared in this scope; did you mean ‘wrap’?",
                "../scan.h:4:2: error: use of undeclared identifier 'warp'",
                r"D:\a\x\scan.h(4,2): error C2065: 'warp': undeclared identifier [D:\a\x.vcxproj]",
                "scan.h(4): error: identifier \"warp\" is undefined",
            ],
            &["scan.h:4:9: error: 'lane' was not declared in this scope"],
            &["sort.h:4:9: error: 'lane' was not declared in this scope"],
            &[
                "x.h:1:1: error: static assertion failed: too wide",
                "x.h:1:2: error: static assertion failed due to requirement 'N < 3': too wide",
                "x.h(1): error: static assertion failed with \"too wide\"",
                "x.h(1): error C2338: static_assert failed: 'too wide'",
            ],
            &[
                "m.cpp:(.text+0x1f): undefined reference to `start(int)'",
                "ld.lld: error: undefined symbol: start(int)",
                "m.obj : error LNK2019: unresolved external symbol \"void __cdecl start(int)\" (?start@@YAXH@Z)",
            ],
            &[
                "a.c:1:10: fatal error: z/zip.h: No such file or directory",
                "a.c:1:10: fatal error: 'z/zip.h' file not found",
                "a.c(1): fatal error C1083: Cannot open include file: 'z/zip.h': No such file or directory",
            ],
            &["[  FAILED  ] Sort.Big (12 ms)", "[  FAILED  ] Sort.Big (3400 ms)"],
            &["crash at 0x7ffde4a0 in pid 4411", "crash at 0x55aa10ff in pid 97"],
            &["FAILED t.py::test_1 - assert 3 == 4"],
            &["FAILED t.py::test_2 - assert 3 == 4"],
        ];
        let mut seen = std::collections::HashSet::new();
        for lines in faults {
            let first = normalise(lines[0]).unwrap();
            lines.iter().for_each(|line| assert_eq!(normalise(line).unwrap(), first, "{line}"));
            assert!(seen.insert(first), "{lines:?}");
        }
    }

    #[test]
    fn a_bare_exit_code_is_no_signature() {
        for line in ["##[error]Process completed with exit code 1.", "ERROR: Job failed: exit code 2", "exit status 1"]
        {
            assert_eq!(normalise(line), None, "{line}");
        }
    }
}
