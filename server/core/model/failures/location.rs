//! The file and the line that an error points at.

use crate::model::JobError;
use crate::model::text::built_in;
use regex::Regex;
use std::sync::LazyLock;

/// `a.cpp:12`, MSVC's `a.cpp(12)`, and Python's `"a.py", line 12`.
static PLACE: LazyLock<Regex> = LazyLock::new(|| {
    built_in(
        r#"(?:^|[\s"'`(\[])((?:[A-Za-z]:)?[\w./\\+@-]*\w\.[A-Za-z]\w*)(?::\[?|\(|", line )(\d+)"#,
    )
});

/// The work of matching CODEOWNERS grows steeply with the depth of a path.
const MAX_DEPTH: usize = 32;
/// Files in such folders are not the repository's, even if the rest of their path looks like it.
const FOREIGN_FOLDERS: [&str; 7] = [
    "/usr/include/",
    "/usr/lib",
    "/usr/local/",
    "/site-packages/",
    "/node_modules/",
    "/.cargo/",
    "/Program Files",
];

#[derive(Debug, PartialEq)]
pub struct Location<'a> {
    /// As it was printed.
    pub file: &'a str,
    pub line: u32,
    /// The text begins with the place, as a compiler's or a linter's message does.
    pub is_at_the_start: bool,
}

impl<'a> Location<'a> {
    pub fn first_in(text: &'a str) -> Option<Self> {
        let (_, [file, line]) = PLACE.captures(text)?.extract();
        Some(Self {
            file,
            line: line.parse().ok()?,
            is_at_the_start: text.starts_with(file),
        })
    }

    /// Some compilers give the place in the lines after the error's own.
    pub fn of(error: &'a JobError) -> Option<Self> {
        let line = error.line.as_deref()?;
        let after_it = || Some(error.excerpt.as_deref()?.split_once(line)?.1);
        Self::first_in(line).or_else(|| after_it()?.lines().take(3).find_map(Self::first_in))
    }
}

/// The paths in the repository that a printed path may stand for. `checkout` is the name of the
/// folder that CI usually clones the repository into.
pub fn possible_paths(printed: &str, checkout: &str) -> Vec<String> {
    let path = printed.replace('\\', "/");
    if FOREIGN_FOLDERS.iter().any(|folder| path.contains(folder)) {
        return Vec::new();
    }
    let mut parts = Vec::new();
    for part in path.split('/') {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop()),
            name => parts.push(name),
        }
    }
    let parts = &parts[parts.len().saturating_sub(MAX_DEPTH)..];
    let is_absolute = path.starts_with('/') || path.get(1..3) == Some(":/");
    let starts = match parts
        .iter()
        .position(|part| part.eq_ignore_ascii_case(checkout))
    {
        _ if !is_absolute => 0..1,
        // GitHub's runners have two folders of that name, one within the other.
        Some(at) if parts.get(at + 1) == Some(&parts[at]) => at + 2..at + 3,
        Some(at) => at + 1..at + 2,
        None => 0..parts.len(),
    };
    starts.map(|start| parts[start..].join("/")).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_tool_s_way_to_give_a_place_is_read() {
        for (text, file) in [
            ("../src/a.cpp:12:5: error: no", "../src/a.cpp"),
            (r"D:\a\src\a.cpp(12,5): error C2039", r"D:\a\src\a.cpp"),
            (r#"  File "/w/a.py", line 12, in f"#, "/w/a.py"),
            ("[ERROR] /w/A.java:[12,5] cannot find symbol", "/w/A.java"),
            ("error[E0425]: no value\n --> src/a.rs:12:5", "src/a.rs"),
        ] {
            let error = JobError {
                line: text.lines().next().map(str::to_owned),
                excerpt: Some(text.to_owned()),
                ..JobError::default()
            };
            let found = Location::of(&error).unwrap();
            assert_eq!((found.file, found.line), (file, 12));
        }
        assert_eq!(
            Location::first_in("cannot reach https://example.com:443"),
            None
        );
    }
}
