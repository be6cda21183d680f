//! When two errors are the same error.

use crate::model::text;
use regex::Regex;
use serde::{Deserialize, Serialize};
use std::sync::LazyLock;

/// Applied in order to a line whose quotes are all `'`. A rewrite must remove only noise, since
/// errors that end up equal excuse each other.
const REWRITES: &[(&str, &str)] = &[
    // Where and when the error happened.
    (
        r"^(?:##\[error\]|\d+>|E\s+|\d+/\d+ Test +#\d+: |\d+\) |not ok \d+ )",
        "",
    ),
    (r"(?:[A-Za-z]:)?(?:[\w.+~@-]*[/\\])+([\w.+-]+)", "$1"),
    (
        r"(\.[A-Za-z]\w*)(?::\d+(?::\d+)?|\(\d+(?:, ?\d+)?\)) ?",
        "$1",
    ),
    (r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:[\d.]+Z?", "#"),
    (
        r"\b\d+(?:\.\d+)? ?(?:ms|s|secs?|seconds|min|minutes|[KMG]i?B)\b|\(\d+ of \d+\)|\.{3,}",
        "#",
    ),
    (
        r"(?i)\b0x[\da-f]{5,}\b|\b[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}\b|\b[\da-f]{12,}\b",
        "#",
    ),
    (
        r"\b\d+\.\d+\.\d+\.\d+(?::\d+)?|\btmp[\w-]{6,}|(?i:\b(?:pid|process|port|localhost|job|id)[ =:]+\d+)|' \(\d+\)|==\d+==",
        "#",
    ),
    // Each compiler's frame around the message.
    (
        r": *(?:fatal |catastrophic )?error(?: [A-Z]+\d+| #[\w-]+)? *:",
        ": error:",
    ),
    (
        r" ?\[[^\]]*\.vcxproj\]$|; did you mean '[^']*'\?| \[-W[^\]]*\]$| \(first use in this function\)",
        "",
    ),
    // Each compiler's words for the most common faults.
    (
        r"'([^']+)' (?:was not declared in this scope|has not been declared|undeclared)",
        "undeclared $1",
    ),
    (
        r"use of undeclared identifier '([^']+)'|identifier '([^']+)' is undefined",
        "undeclared $1$2",
    ),
    (
        r"'([^']+)': (?:undeclared identifier|identifier not found)",
        "undeclared $1",
    ),
    (
        r"'([^']+)' does not name a type|unknown type name '([^']+)'",
        "undeclared $1$2",
    ),
    (
        r"no member named '([^']+)' in .*|'([^']+)':? is not a member of .*",
        "no member $1$2",
    ),
    (
        r"error: .* has no member(?: named)? '([^']+)'.*",
        "error: no member $1",
    ),
    (
        r"static[_ ]assert(?:ion)? failed(?: due to requirement '.*?')?(?::| with)? '?(.+?)'?$",
        "static assertion $1",
    ),
    (
        r"error: (\S+): No such file or directory",
        "error: missing $1",
    ),
    (
        r"'([^']+)' file not found|(?i:cannot open (?:include|source) file):? '([^']+)'.*",
        "missing $1$2",
    ),
    (
        r"no matching (?:member )?function for call to '(?:[^'(]*::)?([^'(:]+).*",
        "no overload $1",
    ),
    (
        r"no instance of (?:overloaded function|function template) '(?:[^']*::)?([^']+)' matches.*",
        "no overload $1",
    ),
    (
        r"'(?:[^']*::)?([^']+)': no matching overloaded function found",
        "no overload $1",
    ),
    (
        r"^.*(?:undefined reference to '([^'(]+)|undefined symbol: ([^(]+)).*",
        "unresolved $1$2",
    ),
    (
        r"^.*unresolved external symbol (?:'[^(]* ([^ (]+)\(|(\S+)).*",
        "unresolved $1$2",
    ),
    (r"\s+", " "),
];

/// Lines that say only that something failed.
const SAYS_NOTHING: &str = r"(?xi-u) ^ (?: \#\#\[error\] | error:\x20 )? (?:
      [\w\x20:.-]*? (?: exit(?:ed)? (?:\x20with)? \x20 (?:code|status|value) | exited\x20with ) :? \x20? -?\d+
    | (?:g?make(?:\[\d+\])?:\x20\*\*\*\x20 [[:ascii:]]* \x20Error\x20\d+) | ninja:\x20build\x20stopped [[:ascii:]]*
    | (?:build|job|tests?|command)?\x20?fail(?:ed|ure) | errors\x20while\x20running\x20ctest | error
    | the\x20operation\x20was\x20canceled ) \.? $";

struct Rewrite {
    pattern: Regex,
    replacement: &'static str,
}

static COMPILED_REWRITES: LazyLock<Vec<Rewrite>> = LazyLock::new(|| {
    let compile = |&(pattern, replacement)| Rewrite {
        pattern: text::built_in(pattern),
        replacement,
    };
    REWRITES.iter().map(compile).collect()
});
static COMPILED_SAYS_NOTHING: LazyLock<Regex> = LazyLock::new(|| text::built_in(SAYS_NOTHING));

/// The line without what differs between machines, runs and compilers. `None` if it tells nothing.
pub fn normalise(line: &str) -> Option<String> {
    let mut line = text::clip(line.trim(), 2000).replace(['‘', '’', '`', '"', '“', '”'], "'");
    if line.is_empty() || COMPILED_SAYS_NOTHING.is_match(&line) {
        return None;
    }
    for Rewrite {
        pattern,
        replacement,
    } in COMPILED_REWRITES.iter()
    {
        line = pattern.replace_all(&line, *replacement).into_owned();
    }
    Some(line)
}

/// A short name for a normalised error or for a test. Stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Signature(pub i64);

impl Signature {
    /// `None` if the line tells nothing.
    pub fn of_line(line: &str) -> Option<Self> {
        normalise(line).as_deref().map(Self::of)
    }

    /// As a page's address gives it.
    pub fn in_address(self) -> String {
        format!("{:016x}", self.0)
    }

    pub fn from_address(digits: &str) -> Option<Self> {
        Some(Self(u64::from_str_radix(digits, 16).ok()?.cast_signed()))
    }
    pub fn of(normalised: &str) -> Self {
        Self(text::fingerprint([normalised]))
    }
}

#[cfg(test)]
mod tests {
    use super::normalise;

    #[test]
    fn one_fault_reads_alike_through_every_compiler_and_unlike_any_other() {
        let faults: &[&[&str]] = &[
            &[
                "/src/a/scan.h:4:9: error: ‘warp’ was not declared in this scope; did you mean \
                 ‘wrap’?",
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
                "m.obj : error LNK2019: unresolved external symbol \"void __cdecl start(int)\" \
                 (?start@@YAXH@Z)",
            ],
            &[
                "a.c:1:10: fatal error: z/zip.h: No such file or directory",
                "a.c:1:10: fatal error: 'z/zip.h' file not found",
                "a.c(1): fatal error C1083: Cannot open include file: 'z/zip.h': No such file or \
                 directory",
            ],
            &[
                "[  FAILED  ] Sort.Big (12 ms)",
                "[  FAILED  ] Sort.Big (3400 ms)",
            ],
            &[
                "crash at 0x7ffde4a0 in pid 4411",
                "crash at 0x55aa10ff in pid 97",
            ],
            &["FAILED t.py::test_1 - assert 3 == 4"],
            &["FAILED t.py::test_2 - assert 3 == 4"],
        ];
        let mut seen = std::collections::HashSet::new();
        for lines in faults {
            let first = normalise(lines[0]).unwrap();
            lines
                .iter()
                .for_each(|line| assert_eq!(normalise(line).unwrap(), first, "{line}"));
            assert!(seen.insert(first), "{lines:?}");
        }
    }

    #[test]
    fn a_bare_exit_code_is_no_signature() {
        for line in [
            "##[error]Process completed with exit code 1.",
            "ERROR: Job failed: exit code 2",
            "exit status 1",
        ] {
            assert_eq!(normalise(line), None, "{line}");
        }
    }
}
