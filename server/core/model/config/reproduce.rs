//! `[[reproduce]]`: the command that runs a job on one's own machine.

use super::job_selector::JobSelector;
use super::owner_rule::one_or_many;
use crate::model::text::{built_in, disturbs_a_line};
use crate::model::{Job, Tags};
use regex::Regex;
use serde::Deserialize;
use std::sync::LazyLock;

/// The longest command, as written and once its tags are filled in.
const COMMAND_BYTES: usize = 2000;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ReproduceRule {
    command: Template,
    /// Empty for every job.
    #[serde(default, deserialize_with = "one_or_many")]
    jobs: Vec<JobSelector>,
}

impl ReproduceRule {
    /// `None` if the rule is not for this job, or the job lacks a tag that the command needs.
    pub fn command_for(&self, job: &Job) -> Option<String> {
        let selects = |selector: &JobSelector| selector.selects(&job.name, &job.tags);
        if self.jobs.is_empty() || self.jobs.iter().any(selects) {
            self.command.fill(&job.tags)
        } else {
            None
        }
    }
}

/// A command for a POSIX shell. A fork's author chooses the tags' values, and a maintainer runs the
/// command, so a value must stay text wherever its placeholder stands.
#[derive(Debug, Deserialize)]
#[serde(try_from = "String")]
struct Template(Vec<Part>);

#[derive(Debug)]
enum Part {
    Text(String),
    Tag {
        name: String,
        /// The quotation mark that is open here, or nothing.
        open_quote: String,
        /// Another shell may read this place again, so that one level of quoting would not hold.
        may_be_read_again: bool,
    },
}

impl TryFrom<String> for Template {
    type Error = String;

    fn try_from(written: String) -> Result<Self, String> {
        /// Finds escapes, quotation marks and placeholders. `${HOME}` and `{{.Id}}` are none.
        static TOKEN: LazyLock<Regex> =
            LazyLock::new(|| built_in(r#"\\[^']?|['"]|\$\{\w+\}|\{\{[^{}]*\}\}|\{([\w.-]+)\}"#));
        static READS_AGAIN: LazyLock<Regex> = LazyLock::new(|| {
            built_in(
                r"\s-[a-z]*c\s+['\x22]|--(run|command)[ =]|\b(eval|ssh|xargs)\s|\$\([^)]*$|`|<<|\\'",
            )
        });

        let command = written.replace("\r\n", "\n").trim().to_owned();
        if command.is_empty() || command.len() > COMMAND_BYTES {
            return Err(format!("takes a command of up to {COMMAND_BYTES} bytes"));
        }
        let (mut parts, mut done, mut open_quote) = (Vec::new(), 0, "");
        for token in TOKEN.captures_iter(&command) {
            let whole = token.get_match();
            match (token.get(1), whole.as_str()) {
                (Some(name), _) => {
                    parts.push(Part::Text(command[done..whole.start()].to_owned()));
                    parts.push(Part::Tag {
                        name: name.as_str().to_owned(),
                        open_quote: open_quote.to_owned(),
                        may_be_read_again: READS_AGAIN.is_match(&command[..whole.start()]),
                    });
                    done = whole.end();
                }
                (None, mark @ ("'" | "\"")) if open_quote.is_empty() => open_quote = mark,
                (None, mark) if mark == open_quote => open_quote = "",
                (None, _) => {}
            }
        }
        parts.push(Part::Text(command[done..].to_owned()));
        Ok(Self(parts))
    }
}

impl Template {
    fn fill(&self, tags: &Tags) -> Option<String> {
        let mut command = String::new();
        for part in &self.0 {
            match part {
                Part::Text(text) => command += text,
                Part::Tag {
                    name,
                    open_quote,
                    may_be_read_again,
                } => {
                    let value = tags.get(name)?;
                    let quoted = shlex::try_quote(value).ok()?;
                    if quoted == value {
                        command += value;
                    } else if *may_be_read_again || !is_shown_as_it_is(value) {
                        return None;
                    } else {
                        command += &format!("{open_quote}{quoted}{open_quote}");
                    }
                }
            }
        }
        (command.len() <= COMMAND_BYTES).then_some(command)
    }
}

/// Comments and terminals alter these characters, and a reader could not see what the command does.
fn is_shown_as_it_is(value: &str) -> bool {
    !value.contains(disturbs_a_line) && !value.contains("``")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fill(command: &str, value: &str) -> Option<String> {
        let template = Template::try_from(command.to_owned()).unwrap();
        template.fill(&[("v", value)].into_iter().collect())
    }

    #[test]
    fn a_real_shell_reads_each_value_as_it_is_wherever_it_stands() {
        for value in [
            "gcc-9",
            "a b",
            "$(exit 1)",
            "it's \"so\"; `x` \\ ! ~ * {v}",
            "é",
        ] {
            let command = r#"printf '%s|' {v} "<{v}>" '<{v}>' "it's {v}" \"{v}"#;
            let mut shell = std::process::Command::new("sh");
            let printed = shell
                .args(["-c", &fill(command, value).unwrap()])
                .output()
                .unwrap();
            let expected = format!("{value}|<{value}>|<{value}>|it's {value}|\"{value}|");
            assert_eq!(String::from_utf8_lossy(&printed.stdout), expected);
        }
    }

    #[test]
    fn where_a_second_shell_reads_the_value_only_a_plain_one_fits() {
        for command in [
            "docker run img bash -lc \"make {v}\"",
            "echo \"$(cc {v})\"",
            "ssh box make {v}",
        ] {
            assert_eq!(
                fill(command, "g++-12"),
                Some(command.replace("{v}", "g++-12"))
            );
            assert_eq!(fill(command, "a; b"), None, "{command}");
        }
        assert_eq!(
            fill("cc -c a.c -j$(nproc) {v}", "a b").unwrap(),
            "cc -c a.c -j$(nproc) 'a b'"
        );
        assert_eq!(fill("make {v}", "a\nb"), None);
    }

    #[test]
    fn the_shell_s_own_braces_stay_and_a_missing_tag_does_not_fit() {
        let command = r"${HOME}/x {a,b} {} {{v}} \{v}";
        assert_eq!(fill(command, "1").unwrap(), command);
        assert_eq!(fill("make {other}", "1"), None);
    }
}
