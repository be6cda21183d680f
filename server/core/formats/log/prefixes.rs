//! Removes what a program puts around every line of another program's output.

use crate::formats::plain_line;
use crate::formats::test_report::GoEvent;
use crate::model::text::built_in;
use regex::Regex;
use std::borrow::Cow;
use std::sync::LazyLock;

/// Buildkite's time stamp is an escape sequence, whose control characters a download may lose.
static BUILDKITE: LazyLock<Regex> = LazyLock::new(|| built_in(r"\x1b?_bk;t=\d+\x07?"));
/// A time of day as Jenkins or TeamCity prints it.
static CLOCK: LazyLock<Regex> =
    LazyLock::new(|| built_in(r"^(?:\d\d:\d\d:\d\d {1,2}|\[\d\d:\d\d:\d\d\][ WEi]: \t?)"));
/// Docker Compose names a service, and gives it a number unless it has a container's name.
static COMPOSE: LazyLock<Regex> = LazyLock::new(|| built_in(r"^[a-z][\w.-]+ +\|(?: |$)"));
/// Turborepo names a package and its task.
static TURBOREPO: LazyLock<Regex> = LazyLock::new(|| {
    built_in(r"^(?://|(?:@[\w.-]+/)?[a-z][\w-]*):[a-z][\w-]*(?::[\w-]+)*:(?: |$)")
});
/// What a tool puts between its own name and its message.
const SEVERITIES: [&str; 5] = [":error:", ":fatal:", ":warning:", ":note:", ":info:"];

/// The line as its program printed it, without colour codes.
pub fn unwrap(raw: &str) -> Cow<'_, str> {
    let plain = if raw.contains("_bk;t=") {
        Cow::Owned(plain_line(&BUILDKITE.replace_all(raw, "")).into_owned())
    } else {
        plain_line(raw)
    };
    let mut rest = &plain[CLOCK.find(&plain).map_or(0, |clock| clock.end())..];
    if let Some(service) = COMPOSE
        .find(rest)
        .filter(|service| !is_a_table_row(rest, service.end()))
    {
        rest = &rest[service.end()..];
    }
    let is_a_task =
        |task: &regex::Match| !SEVERITIES.iter().any(|word| task.as_str().contains(word));
    if let Some(task) = TURBOREPO.find(rest).filter(is_a_task) {
        rest = &rest[task.end()..];
    }
    match GoEvent::read(rest) {
        Some(event) => Cow::Owned(plain_line(&event.output).into_owned()),
        // A container may stamp its own lines.
        None if rest.len() < plain.len() => Cow::Owned(plain_line(rest).into_owned()),
        None => plain,
    }
}

/// A numbered service is sure, and any other first word may be a table's first column.
fn is_a_table_row(line: &str, end_of_prefix: usize) -> bool {
    let (prefix, rest) = line.split_at(end_of_prefix);
    let name = prefix.trim_end_matches([' ', '|']);
    let stem = name.trim_end_matches(|c: char| c.is_ascii_digit());
    let is_numbered = stem.len() < name.len() && stem.ends_with(['-', '_']);
    !is_numbered && (rest.contains(" |") || name.contains('.'))
}

#[cfg(test)]
mod tests {
    use super::unwrap;

    #[test]
    fn a_prefix_goes_and_a_tool_s_own_first_word_stays() {
        let line = "    FAILED t.py::test_a - boom";
        for prefix in [
            "tests-1  | ",
            "\x1b[36mapi_1    |\x1b[0m ",
            "runner | 2026-01-05T10:00:00.1Z ",
            "@shop/web:test:unit: ",
            "\x1b_bk;t=1767607200000\x07",
            "10:00:00  web:test: ",
        ] {
            assert_eq!(unwrap(&format!("{prefix}{line}")), line, "{prefix}");
        }
        for line in [
            "main.c:3: error: no lanes",
            "ld:error: no lanes",
            "index.js | 100 | 50",
            "upload | FAIL |",
            "t.py::test_a: slow",
        ] {
            assert_eq!(unwrap(line), line);
        }
    }
}
