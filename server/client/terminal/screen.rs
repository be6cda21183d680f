//! Lines of text for standard output: as wide as it is, and with colour and links if it takes them.

use crate::io::variable;
use anstyle::Style;
use matrixlens_core::model::text::without_controls;
use matrixlens_core::render::web_url;
use textwrap::core::{Word, display_width};

/// For a file or a pipe.
const DEFAULT_WIDTH: usize = 100;
const LEAST_WIDTH: usize = 30;

pub struct Screen {
    width: usize,
    is_terminal: bool,
    has_colour: bool,
    text: String,
}

impl Screen {
    /// Heeds `COLUMNS`, `NO_COLOR`, `CLICOLOR`, `CLICOLOR_FORCE` and `TERM`.
    pub fn of_stdout() -> Self {
        let stdout = std::io::stdout();
        let measured = terminal_size::terminal_size_of(&stdout).map(|(width, _)| width.0.into());
        let given = variable("COLUMNS").and_then(|columns| columns.parse().ok());
        Self {
            width: given
                .or(measured)
                .unwrap_or(DEFAULT_WIDTH)
                .clamp(LEAST_WIDTH, u16::MAX.into()),
            is_terminal: std::io::IsTerminal::is_terminal(&stdout),
            has_colour: anstream::AutoStream::choice(&stdout) != anstream::ColorChoice::Never,
            text: String::new(),
        }
    }

    pub fn width(&self) -> usize {
        self.width
    }

    pub fn into_text(self) -> String {
        self.text
    }

    /// All text passes through here, so the only control characters on the screen are ours.
    pub fn paint(&self, style: Style, text: &str) -> String {
        let text = without_controls(text);
        if self.has_colour {
            format!("{style}{text}{style:#}")
        } else {
            text
        }
    }

    /// Whether `link` makes links.
    pub fn has_links(&self) -> bool {
        self.is_terminal && self.has_colour
    }

    pub fn link(&self, label: &str, url: &str) -> String {
        let label = self.paint(Style::new().underline(), label);
        match web_url(url) {
            Some(url) if self.has_links() => format!("\x1b]8;;{url}\x1b\\{label}\x1b]8;;\x1b\\"),
            _ => label,
        }
    }

    /// A broken address is of no use, so a terminal gets it only if it fits.
    pub fn address(&mut self, label: &str, url: &str) {
        let line = format!("{label}{}", without_controls(url));
        if !self.is_terminal || display_width(&line) <= self.width {
            self.line(&line);
        }
    }

    pub fn line(&mut self, painted: &str) {
        self.text += painted.trim_end();
        self.text.push('\n');
    }

    /// Wraps the text. `lead` begins its first line, and the others are indented as far.
    pub fn paragraph(&mut self, lead: &str, painted: &str) {
        let indent = " ".repeat(display_width(lead));
        let options = textwrap::Options::new(self.width)
            .initial_indent(lead)
            .subsequent_indent(&indent)
            .word_splitter(textwrap::WordSplitter::NoHyphenation);
        self.line(&textwrap::fill(painted, options));
    }
}

/// Cuts text that has no colours yet.
pub fn cut(text: &str, width: usize) -> String {
    if display_width(text) <= width {
        return text.to_owned();
    }
    let whole = Word::from(text);
    let first = whole.break_apart(width.saturating_sub(1)).next();
    format!("{}…", first.map_or("", |part| part.word))
}

/// Breaks a command between its words, with backslashes, so that the lines can still be pasted.
pub fn command_lines(command: &str, width: usize) -> Vec<String> {
    // Where a comment or an escape begins is for the shell to say, so such a command stays whole.
    if command.contains(['\n', '#', '\\']) || display_width(command) <= width {
        return command.lines().map(str::to_owned).collect();
    }
    let mut open_quote = None;
    let words = command.split(|character| {
        match (open_quote, character) {
            (None, '\'' | '"' | '`') => open_quote = Some(character),
            (Some(quote), _) if quote == character => open_quote = None,
            _ => {}
        }
        character == ' ' && open_quote.is_none()
    });
    let mut lines: Vec<String> = Vec::new();
    for word in words {
        match lines.last_mut() {
            Some(line) if display_width(line) + display_width(word) + "  \\".len() <= width => {
                *line += &format!(" {word}");
            }
            Some(line) => {
                *line += " \\";
                lines.push(format!("  {word}"));
            }
            None => lines.push(word.to_owned()),
        }
    }
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_is_never_broken_within_quotes() {
        let lines = command_lines("./build.sh --cxx 'g++ 12 \"x\"' --std 20", 22);
        assert_eq!(
            lines,
            ["./build.sh --cxx \\", "  'g++ 12 \"x\"' --std \\", "  20"]
        );
    }

    #[test]
    fn a_wide_character_counts_twice() {
        assert_eq!(cut("日本語の行", 8), "日本語…");
    }
}
