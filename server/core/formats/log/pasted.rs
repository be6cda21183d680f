//! A piece of a log that someone has pasted into a search.

use super::line;
use crate::model::failures::signature::Signature;
use std::cmp::Reverse;

const MAX_LINES: usize = 20;
/// Every run of this many words is tried.
const MAX_WORDS: usize = 48;

/// The lines without their time stamps, colours and prefixes. Those that tell something come first.
pub fn lines(pasted: &str) -> Vec<String> {
    let read = line::lines(pasted.as_bytes()).take(MAX_LINES);
    let mut lines: Vec<String> = read.map(|line| line.text.trim().to_owned()).collect();
    if lines.iter().any(|line| Signature::of_line(line).is_some()) {
        lines.retain(|line| Signature::of_line(line).is_some());
    }
    lines
}

/// A search field joins the pasted lines into one. These are the signatures of all that may have
/// been a line of it, the longest first.
pub fn signatures_within(joined: &str) -> Vec<Signature> {
    let words: Vec<&str> = joined.split_whitespace().take(MAX_WORDS).collect();
    let mut parts: Vec<String> = (0..words.len())
        .flat_map(|start| (start + 2..=words.len()).map(move |end| start..end))
        .map(|range| words[range].join(" "))
        .collect();
    parts.sort_by_key(|part| Reverse(part.len()));
    let without_mark = |part: &String| Signature::of_line(part.trim_start_matches("##[error]"));
    parts.iter().filter_map(without_mark).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const ERROR: &str = "scan.h:8:1: error: 'lane' was not declared in this scope";

    #[test]
    fn an_error_is_found_among_its_time_stamps_and_neighbours() {
        let pasted = format!("2026-01-05T10:00:00.1234567Z ##[error]{ERROR}\r\n  8 | lane++;");
        assert_eq!(lines(&pasted)[0], ERROR);
        let joined = format!("[3/9] Building scan.o {ERROR}   8 | lane++;");
        assert!(signatures_within(&joined).contains(&Signature::of_line(ERROR).unwrap()));
    }
}
