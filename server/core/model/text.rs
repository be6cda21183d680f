//! Decoding, shortening, ordering and hashing of users' text.

use sha2::{Digest, Sha256};
use std::borrow::Cow;
use std::cmp::Ordering;

/// UTF-8, or whatever a byte-order mark says.
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}

/// Postgres cannot store NUL in text.
pub fn without_nul(text: String) -> String {
    if text.contains('\0') {
        text.replace('\0', "\u{fffd}")
    } else {
        text
    }
}

/// At most `bytes` long, ending in an ellipsis if something was cut.
pub fn clip(text: &str, bytes: usize) -> String {
    if text.len() <= bytes {
        return text.to_owned();
    }
    format!(
        "{}…",
        &text[..text.floor_char_boundary(bytes.saturating_sub('…'.len_utf8()))]
    )
}

/// Orders `Clang9` before `clang10`: digits by value, the rest ignoring case.
pub fn natural_order(a: &str, b: &str) -> Ordering {
    // The names in one matrix mostly share a prefix, so skip it. A number must still be compared
    // whole.
    let alike = a.floor_char_boundary(a.bytes().zip(b.bytes()).take_while(|(a, b)| a == b).count());
    let alike = a[..alike]
        .trim_end_matches(|c: char| c.is_ascii_digit())
        .len();
    let (mut left, mut right) = (&a[alike..], &b[alike..]);
    while !left.is_empty() || !right.is_empty() {
        let (left_word, left_number) = take_word_and_number(&mut left);
        let (right_word, right_number) = take_word_and_number(&mut right);
        let order = (left_word.chars().flat_map(char::to_lowercase))
            .cmp(right_word.chars().flat_map(char::to_lowercase))
            .then_with(|| left_number.cmp(&right_number));
        if order.is_ne() {
            return order;
        }
    }
    a.cmp(b)
}

/// The number comes as its length and digits, which order by value at any size.
fn take_word_and_number<'a>(text: &mut &'a str) -> (&'a str, Option<(usize, &'a str)>) {
    let (word, rest) = text.split_at(
        text.find(|c: char| c.is_ascii_digit())
            .unwrap_or(text.len()),
    );
    let (digits, rest) = rest.split_at(
        rest.find(|c: char| !c.is_ascii_digit())
            .unwrap_or(rest.len()),
    );
    *text = rest;
    let significant = digits.trim_start_matches('0');
    (
        word,
        (!digits.is_empty()).then_some((significant.len(), significant)),
    )
}

/// Compiles one of our own regular expressions. Its classes are ASCII, which compiles many times
/// faster than Unicode.
pub fn built_in(pattern: &str) -> regex::Regex {
    let ascii = pattern
        .replace(r"\w", "[[:word:]]")
        .replace(r"\d", "[0-9]")
        .replace(r"\b", r"(?-u:\b)");
    regex::Regex::new(&ascii).expect("a valid expression")
}

/// A 64-bit hash of a sequence of strings. Hashes are stored, so the function must never change.
pub fn fingerprint<'a>(parts: impl IntoIterator<Item = &'a str>) -> i64 {
    let mut hash = Sha256::new();
    for part in parts {
        hash.update(part);
        hash.update([0xff]); // never occurs in UTF-8
    }
    hash.finalize()
        .iter()
        .take(8)
        .fold(0, |id, byte| id << 8 | i64::from(*byte))
}

/// Removes control characters, which a terminal would obey.
pub fn without_controls(text: &str) -> String {
    text.replace(char::is_control, " ")
}

/// Whether the character can break a line, or hide or reorder the text around it.
pub fn disturbs_a_line(character: char) -> bool {
    character.is_control() || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Writes "1,250,000".
pub fn with_thousands(number: u64) -> String {
    match number / 1000 {
        0 => number.to_string(),
        thousands => format!("{},{:03}", with_thousands(thousands), number % 1000),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_order_by_value_and_letters_ignore_case() {
        let sorted = [
            "9",
            "12.2",
            "12.10",
            "Clang",
            "clang9",
            "Clang10",
            "gcc6",
            "MSVC14.9",
            "MSVC14.16",
        ];
        let mut values = sorted;
        values.reverse();
        values.sort_by(|a, b| natural_order(a, b));
        assert_eq!(values, sorted);
    }

    #[test]
    fn stored_fingerprints_keep_their_value() {
        assert_eq!(fingerprint([]) as u64, 0xe3b0_c442_98fc_1c14);
        assert_ne!(fingerprint(["ab", "c"]), fingerprint(["a", "bc"]));
    }

    #[test]
    fn clipping_respects_characters() {
        assert_eq!(clip("ééééé", 8), "éé…");
    }
}
