//! Everything that the commands print. Much of it comes from logs, so it must neither steer a
//! terminal nor give a command to the CI runner that reads our output.

use anyhow::Result;
use matrixlens_core::model::text::built_in;
use regex::Regex;
use std::io::Write;
use std::sync::LazyLock;

/// GitHub and Gitea obey `::name::` at the start of a line. GitHub, Azure Pipelines and TeamCity
/// obey `##[`, `##vso[` and `##teamcity[` anywhere in a line.
static RUNNER_COMMANDS: LazyLock<[Regex; 2]> =
    LazyLock::new(|| [r"(?m)^(\s*:)(:.*::)", r"(#)(#[a-zA-Z]*\[)"].map(built_in));

/// Writes a result.
pub fn print(text: &str) -> Result<()> {
    print_styled(&without_obeyed_controls(text))
}

/// Writes a result whose only control characters are our own.
pub fn print_styled(text: &str) -> Result<()> {
    write_result(&without_runner_commands(text))
}

/// Uses JSON's escapes, so that a program still reads the same values.
pub fn print_json(json: &str) -> Result<()> {
    let mut escaped = String::with_capacity(json.len());
    for character in json.chars() {
        if is_obeyed(character) && character != '\r' || character == '#' && escaped.ends_with('#') {
            escaped.push_str(&format!("\\u{:04x}", u32::from(character)));
        } else {
            escaped.push(character);
        }
    }
    write_result(&escaped)
}

/// Writes a message. If nobody can read it, the command goes on all the same.
pub fn tell(message: impl std::fmt::Display) {
    let message = without_runner_commands(&without_obeyed_controls(&message.to_string()));
    let _ = writeln!(std::io::stderr(), "{message}");
}

pub fn warn(trouble: impl std::fmt::Display) {
    tell(format!("warning: {trouble:#}"));
}

/// A reader that has seen enough, such as `head`, is no error.
fn write_result(text: &str) -> Result<()> {
    match writeln!(std::io::stdout(), "{}", text.trim_end_matches('\n')) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

fn is_obeyed(character: char) -> bool {
    character.is_control() && !matches!(character, '\n' | '\t')
}

fn without_obeyed_controls(text: &str) -> String {
    text.replace(is_obeyed, " ")
}

fn without_runner_commands(text: &str) -> String {
    let break_up = |text: String, command: &Regex| command.replace_all(&text, "$1 $2").into_owned();
    RUNNER_COMMANDS.iter().fold(text.to_owned(), break_up)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_runner_s_commands_are_broken_up_and_other_text_stays() {
        let text = " ::error::a ##[group]b\n:::::\n###vso[c";
        assert_eq!(
            without_runner_commands(text),
            " : :error::a # #[group]b\n: ::::\n## #vso[c"
        );
        let harmless = "### [A heading](x)\nstd::vector<a::b>\n::before";
        assert_eq!(without_runner_commands(harmless), harmless);
    }
}
