//! Infers tags from one job's name. History identifies jobs by these tags, so a change here would
//! cut stored trends off from their jobs. Improve `together` instead.

use crate::model::text::built_in;
use crate::model::{PROJECT, Tags, limits};
use regex::{Captures, Regex};
use std::sync::LazyLock;

/// Each group is a tag, and holds its value.
const SPELLINGS: &str = r"
    (?<compiler> (?: (?:apple-?)?clang(?:\+\+|-cl|-?cuda)? | gcc | g\+\+ | msvc | icc | icp?x | nvhpc | mingw )
                 (?: [-_]? \d+ (?:\.\d+)* )? )
  | (?: c\+\+ | gnu\+\+ | std=?(?:c\+\+)? ) (?<std> \d\d | 2[a-c] )
  | (?: cuda | ctk | cu ) [-_\x20]? (?<cuda> \d+ (?:[._]\d+)* )
  | rocm [-_\x20]? (?<rocm> \d+ (?:[._]\d+)* )
  | (?<sm> sm [_-]? \d{2,3} [af]? | sm\{ [\w;,\x20]+ \} | gfx \d [\da-fx]{2,3} )
  | py (?:thon)? [-\x20]? (?<python> 3 [._] \d+ t? )
  | (?<arch> amd64 | x86[_-]64 | x64 | x86 | i686 | arm64 | aarch64 | armv7 | ppc64le | s390x | riscv64 | wasm32 )
  | (?<os> (?: ubuntu | windows | macos | osx | (?:rocky|alma)?linux | debian | fedora | centos | alpine | freebsd )
           (?: -? (?: latest | \d+ (?:\.\d+)* ) )? )
";

static SPELLING: LazyLock<Regex> =
    LazyLock::new(|| built_in(&format!(r"(?xi-u) \b (?: {SPELLINGS} )")));

pub const STANDARDS: [&str; 8] = ["98", "03", "11", "14", "17", "20", "23", "26"];
const BUILD_TYPES: [&str; 4] = ["debug", "release", "relwithdebinfo", "minsizerel"];

pub fn tags(name: &str) -> Tags {
    let parts = parts(name);
    let values: Vec<&str> = parts
        .iter()
        .flat_map(|part| part.values.iter().copied())
        .collect();
    let mut tags = Tags::default();

    if let [first, .., last] = &parts[..] {
        tags.set(PROJECT, before_first_spelling(first.head));
        // The parts between caller and callee often hold generated ids.
        tags.set(
            "job",
            last.head.rsplit(']').next().unwrap_or_default().trim(),
        );
    } else if !values.is_empty()
        && let Some(only) = parts.first()
    {
        tags.set(PROJECT, before_first_spelling(only.head));
    }

    let mut unnamed = Vec::new();
    for (position, value) in values.iter().enumerate().take(limits::TAGS_PER_JOB / 2) {
        match recognise(value) {
            Some(Spelling { tag, value, .. }) if tags.get(tag).is_none() => tags.set(tag, value),
            _ => unnamed.push((position + 1, *value)),
        }
    }
    // The rightmost, most specific spelling in the rest of the name wins.
    let mut spelled = Tags::default();
    for spelling in spellings(name) {
        spelled.set(spelling.tag, spelling.value);
    }
    tags.underlay(&spelled);

    // Next to a compiler with no version, a bare 11 may be the compiler's version.
    let versioned = tags
        .get("compiler")
        .is_some_and(|name| name.ends_with(|c: char| c.is_ascii_digit()));
    for (position, value) in unnamed {
        if versioned && STANDARDS.contains(&value) && tags.get("std").is_none() {
            tags.set("std", value);
        } else {
            tags.set(&format!("axis{position}"), value);
        }
    }
    tags
}

pub fn parts(name: &str) -> Vec<Part<'_>> {
    split_outside_brackets(name, " / ")
        .into_iter()
        .map(Part::read)
        .collect()
}

/// `head (value, value)`, between the slashes of a name.
pub struct Part<'a> {
    pub head: &'a str,
    pub values: Vec<&'a str>,
}

impl<'a> Part<'a> {
    fn read(text: &'a str) -> Self {
        let (head, list) = match text.split_once('(') {
            // GitHub cuts a long name, and its last value with it.
            Some((head, rest)) if rest.ends_with("...") => {
                (head, rest.rsplit_once(", ").map_or("", |cut| cut.0))
            }
            Some((head, rest)) => (
                head,
                split_outside_brackets(rest, ")")
                    .first()
                    .copied()
                    .unwrap_or_default(),
            ),
            None if text.contains(", ") => ("", text),
            None => (text, ""),
        };
        let known = |text: &&str| !text.is_empty() && !text.contains("${{");
        let values = split_outside_brackets(list, ",")
            .into_iter()
            .map(str::trim)
            .filter(known)
            .collect();
        Self {
            head: Some(head.trim()).filter(known).unwrap_or_default(),
            values,
        }
    }
}

fn split_outside_brackets<'a>(text: &'a str, separator: &str) -> Vec<&'a str> {
    let (mut pieces, mut start, mut depth) = (Vec::new(), 0, 0usize);
    for (at, character) in text.char_indices() {
        if depth == 0 && at >= start && text[at..].starts_with(separator) {
            pieces.push(&text[start..at]);
            start = at + separator.len();
        } else if "([{".contains(character) {
            depth += 1;
        } else if ")]}".contains(character) {
            depth = depth.saturating_sub(1);
        }
    }
    pieces.push(&text[start..]);
    pieces
}

/// A known way to write a tag's value, found in a text.
pub struct Spelling<'a> {
    bytes: std::ops::Range<usize>,
    pub tag: &'static str,
    pub value: &'a str,
}

pub fn spellings(text: &str) -> impl Iterator<Item = Spelling<'_>> {
    SPELLING
        .captures_iter(text)
        .filter_map(move |groups: Captures| {
            let whole = groups.get(0)?.range();
            let mut names = SPELLING.capture_names().flatten();
            let (tag, value) =
                names.find_map(|tag| Some((tag, &text[groups.name(tag)?.range()])))?;
            let value = value
                .strip_prefix("sm")
                .map_or(value, |rest| rest.trim_matches(['_', '-', '{', '}']));
            (!text[whole.end..].starts_with(char::is_alphanumeric)).then_some(Spelling {
                bytes: whole,
                tag,
                value,
            })
        })
}

/// Finds the known spelling that covers all of `value`.
pub fn recognise(value: &str) -> Option<Spelling<'_>> {
    let whole = 0..value.len();
    if BUILD_TYPES
        .iter()
        .any(|name| name.eq_ignore_ascii_case(value))
    {
        return Some(Spelling {
            bytes: whole,
            tag: "build_type",
            value,
        });
    }
    spellings(value)
        .next()
        .filter(|spelling| spelling.bytes == whole)
}

/// Returns `CUB` for `CUB CTK12.6 nvcc GCC`.
fn before_first_spelling(head: &str) -> &str {
    let starts_a_word = |at: &usize| head[..*at].ends_with(' ');
    spellings(head)
        .map(|spelling| spelling.bytes.start)
        .find(starts_a_word)
        .map_or(head, |at| head[..at].trim())
}

#[cfg(test)]
mod tests {
    #[test]
    fn names_give_their_project_and_axes() {
        for (name, expected) in [
            (
                "build (ubuntu-22.04, gcc-13, 17)",
                "compiler=gcc-13 os=ubuntu-22.04 project=build std=17",
            ),
            (
                "test (macos-latest, 20)",
                "axis2=20 os=macos-latest project=test",
            ),
            ("unit (gcc, 11)", "axis2=11 compiler=gcc project=unit"),
            (
                "gpu / check (cuda12.4, sm_90a, Debug)",
                "build_type=Debug cuda=12.4 job=check project=gpu sm=90a",
            ),
            (
                "hip (rocm-6.1, gfx1100, c++20)",
                "project=hip rocm=6.1 sm=gfx1100 std=20",
            ),
            (
                "wheels / 12.5.1, arm64",
                "arch=arm64 axis1=12.5.1 project=wheels",
            ),
            (
                "Core CTK12.6 nvcc GCC / x7 / [C++17 GCC13] Build(amd64): sm{80;90}",
                "arch=amd64 compiler=GCC13 cuda=12.6 job=Build project=Core sm=80;90 std=17",
            ),
            (
                "build (g++, a (b, c), cut off he...",
                "axis2=a (b, c) compiler=g++ project=build",
            ),
            ("build (${{ matrix.os }})", ""),
            ("accurate smoke tests", ""),
        ] {
            let tags: Vec<String> = super::tags(name)
                .iter()
                .map(|(name, value)| format!("{name}={value}"))
                .collect();
            assert_eq!(tags.join(" "), expected, "{name}");
        }
    }
}
