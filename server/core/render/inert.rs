//! Keeps users' text inert in a forge's Markdown. Escaping does not disarm mentions and references;
//! only code does.

use crate::model::text::{clip, disturbs_a_line};

const NAME_BYTES: usize = 300;
const URL_BYTES: usize = 4000;

pub fn one_line(text: &str) -> String {
    clip(&text.replace(disturbs_a_line, " "), NAME_BYTES)
}

fn backticks_beyond(text: &str, least: usize) -> String {
    let longest = text
        .split(|c| c != '`')
        .map(str::len)
        .max()
        .unwrap_or_default();
    "`".repeat(least.max(longest + 1))
}

/// Parsers give up on code spans and fences with very long runs of backticks.
fn without_long_runs(text: &str) -> String {
    text.replace("````````", "```````'")
}

pub fn code(text: &str) -> String {
    whole_code(&one_line(text))
}

/// For one line that must not be cut, such as a command.
pub fn whole_code(line: &str) -> String {
    let text = without_long_runs(line);
    let ticks = backticks_beyond(&text, 1);
    let pad = if text.contains('`') || text.is_empty() {
        " "
    } else {
        ""
    };
    format!("{ticks}{pad}{text}{pad}{ticks}")
}

/// `text` must already be inert.
pub fn bold(text: &str) -> String {
    format!("**{text}**")
}

pub fn code_cell(text: &str) -> String {
    // A backslash in the user's text would cancel the one that escapes the pipe.
    code(&text.replace("\\|", "\\ |")).replace('|', "\\|")
}

pub fn fenced(text: &str) -> String {
    let text =
        without_long_runs(&text.replace(|c: char| c.is_control() && c != '\n' && c != '\t', ""));
    let fence = backticks_beyond(&text, 3);
    format!("{fence}\n{}\n{fence}\n", text.trim_end_matches('\n'))
}

/// Whether Markdown would show the text unchanged, with no link or mention.
fn is_plain(text: &str) -> bool {
    let lower = text.to_lowercase();
    text.chars()
        .all(|c| c.is_alphanumeric() || " _-+.,;'/()".contains(c))
        && !lower
            .split(|c: char| !c.is_alphanumeric() && c != '_')
            .any(|word| word.starts_with('_'))
        && !lower
            .match_indices("gh-")
            .any(|(at, _)| lower[at + 3..].starts_with(|c: char| c.is_ascii_digit()))
        && !lower.contains("www.")
}

pub fn cell(text: &str) -> String {
    if is_plain(text) {
        one_line(text)
    } else {
        code_cell(text)
    }
}

/// For the inside of `<summary>`, where Markdown is not read.
pub fn html(text: &str) -> String {
    let line = one_line(text);
    if is_plain(text) {
        return line;
    }
    format!(
        "<code>{}</code>",
        line.replace('&', "&amp;")
            .replace('<', "&lt;")
            .replace('>', "&gt;")
    )
}

/// Normalises an address, and refuses any scheme but http and https.
pub fn web_url(url: &str) -> Option<String> {
    url::Url::parse(url)
        .ok()
        .filter(|url| matches!(url.scheme(), "http" | "https"))
        .map(String::from)
}

/// `label` must already be inert.
pub fn link(label: &str, url: Option<&str>) -> String {
    let Some(url) = url.and_then(web_url).filter(|url| url.len() <= URL_BYTES) else {
        return label.to_owned();
    };
    let safe = |c: char| {
        if "()<>`\\| \"".contains(c) {
            format!("%{:02X}", c as u32)
        } else {
            c.to_string()
        }
    };
    format!("[{label}]({})", url.chars().map(safe).collect::<String>())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn code_cannot_be_closed_from_inside() {
        assert_eq!(code("a` @all\nb"), "`` a` @all b ``");
    }

    #[test]
    fn only_a_web_address_becomes_a_link() {
        assert_eq!(link("log", Some("javascript:alert(1)")), "log");
        assert_eq!(
            link("log", Some("https://ci.example/a)b")),
            "[log](https://ci.example/a%29b)"
        );
    }
}
