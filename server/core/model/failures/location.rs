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

#[derive(Debug, PartialEq)]
pub struct Location<'a> {
    /// As it was printed.
    pub file: &'a str,
    pub line: u32,
}

impl<'a> Location<'a> {
    fn first_in(text: &'a str) -> Option<Self> {
        let (_, [file, line]) = PLACE.captures(text)?.extract();
        Some(Self {
            file,
            line: line.parse().ok()?,
        })
    }

    /// Some compilers give the place in the lines after the error's own.
    pub fn of(error: &'a JobError) -> Option<Self> {
        let line = error.line.as_deref()?;
        let after_it = || Some(error.excerpt.as_deref()?.split_once(line)?.1);
        Self::first_in(line).or_else(|| after_it()?.lines().take(3).find_map(Self::first_in))
    }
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
            assert_eq!(Location::of(&error), Some(Location { file, line: 12 }));
        }
        assert_eq!(
            Location::first_in("cannot reach https://example.com:443"),
            None
        );
    }
}
