//! Cuts a log into its steps, and keeps those that may have failed the job.

use super::line::Line;
use crate::model::TimeSpan;
use crate::model::text::built_in;
use chrono::TimeDelta;
use regex::Regex;
use std::collections::VecDeque;
use std::sync::LazyLock;

const MAX_FAILED_STEPS: usize = 4;
/// How much of a step is kept: its start, where the first error is, and its end.
const FIRST_BYTES: usize = 1 << 20;
const LAST_BYTES: usize = 8 << 20;

/// How Travis CI ends a command. A command of several lines ends on its last line.
static COMMAND_ENDED: LazyLock<Regex> =
    LazyLock::new(|| built_in(r#"" (?:failed and )?exited with (\d+)(?: during [\w ]*)?\.$"#));
static STEP_FAILED: LazyLock<Regex> = LazyLock::new(|| {
    built_in(r"^(?:Process completed with exit code|\w+(?:\.exe)? exited with code) '?-?\d+'?\.$")
});
/// How Gitea's runner ends a step.
static STEP_ENDED: LazyLock<Regex> = LazyLock::new(|| {
    built_in(r"^\s*(?:✅ +Success|(❌) +Failure) - Main (.+?)(?: \[[\d.µa-z]+\])?$")
});
static CLEAN_UP: LazyLock<Regex> = LazyLock::new(|| {
    built_in(
        r"^(?:Post job cleanup\.|Cleaning up orphan processes|Running after[_ ]script|Uploading artifacts for failed job|Cleaning up project directory|\[Pipeline\] \{ \(Declarative: Post Actions|travis_fold:start:after_(?:failure|script))",
    )
});
/// Lines that are only for the CI system's own display.
const BOOKKEEPING: [&str; 8] = [
    "travis_time:",
    "travis_fold:",
    "section_start:",
    "section_end:",
    "##[endgroup]",
    "##[debug]",
    "[Pipeline] ",
    "Done. Your build exited",
];

/// Every line that begins or ends a step contains one of these.
pub const MARKERS: [&str; 8] = [
    "##[group]Run ",
    "##[error]",
    "##[section]Starting",
    "travis_time:start",
    "exited with",
    "Post job cleanup",
    "Running after",
    " - Main ",
];

#[derive(Default)]
pub struct Step {
    pub name: Option<String>,
    pub lines: Vec<Line>,
    /// Lines that may have been errors were left out.
    pub is_cut: bool,
    /// The step's size in bytes, including what was left out.
    pub size: usize,
    ending: Ending,
}

/// How sure we are that a step failed.
#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
enum Ending {
    /// The step was the last of the log, or of the job's own work.
    #[default]
    Last,
    /// The step printed an error annotation.
    Annotated,
    Failed,
    /// The CI system names this step as the one that failed the job.
    Named,
}

#[derive(Default)]
pub struct Steps {
    failed_step: Option<TimeSpan>,
    ended: Vec<Step>,
    current: Step,
    /// The current step's lines after its first `FIRST_BYTES`.
    last_lines: VecDeque<Line>,
    first_bytes: usize,
    last_bytes: usize,
    place: Place,
}

#[derive(Default)]
enum Place {
    #[default]
    InOutput,
    /// In a group that is a step's header, or a script's own.
    InGroup {
        title: String,
        is_first_line: bool,
    },
    InHeader,
    /// Travis CI has started its clock, and names the command next.
    BeforeCommand,
    InCleanUp,
}

impl Steps {
    pub fn new(failed_step: Option<TimeSpan>) -> Self {
        Self {
            failed_step,
            ..Self::default()
        }
    }

    pub fn push(&mut self, line: Line) {
        let text = line.bare();
        if let Some(title) = text.strip_prefix("##[group]Run ") {
            self.place = Place::InGroup {
                title: title.to_owned(),
                is_first_line: true,
            };
            return;
        }
        if self.is_header(&line) {
            return;
        }
        if let Some(name) = text.strip_prefix("##[section]Starting: ") {
            self.begin(name.to_owned());
        } else if let Some(name) = text.strip_prefix("⭐ Run Main ") {
            self.begin(name.to_owned());
        } else if let Some(ended) = STEP_ENDED.captures(text) {
            let ending = ended.get(1).map(|_| Ending::Failed);
            self.current.name = Some(ended[2].to_owned());
            // A step that failed in silence has no other line to show.
            if self.current.lines.is_empty() {
                self.add(line);
            }
            self.end(ending);
        } else if CLEAN_UP.is_match(text) {
            self.end(Some(Ending::Last));
            self.place = Place::InCleanUp;
        } else if text.starts_with("travis_time:start") && !matches!(self.place, Place::InCleanUp) {
            self.place = Place::BeforeCommand;
        } else if let Some(ended) = COMMAND_ENDED.captures(text) {
            let ending = (&ended[1] != "0").then_some(Ending::Failed);
            self.add(line);
            self.end(ending);
        } else if line.is_annotated && STEP_FAILED.is_match(text) {
            self.add(line);
            self.end(Some(Ending::Failed));
        } else if !BOOKKEEPING.iter().any(|start| text.starts_with(start)) {
            self.add(line);
        }
    }

    /// Whether the line only introduces a step. A script's own `::group::Run tests` looks like a
    /// header, but only the runner's header is followed by the script in cyan or by its settings.
    fn is_header(&mut self, line: &Line) -> bool {
        let text = line.bare();
        let ends_group = text.starts_with("##[endgroup]");
        let (name, is_header) = match std::mem::take(&mut self.place) {
            Place::InGroup {
                title,
                is_first_line,
            } => {
                let is_the_script =
                    is_first_line && (line.is_cyan || ends_group || text.trim() == title.trim());
                if is_the_script || matches!(text, "with:" | "env:") || text.starts_with("shell: ")
                {
                    (Some(format!("Run {title}")), true)
                } else {
                    if !ends_group {
                        self.place = Place::InGroup {
                            title,
                            is_first_line: false,
                        };
                    }
                    (None, false)
                }
            }
            Place::InHeader => (None, !line.is_annotated),
            Place::BeforeCommand => {
                let Some(command) = text.strip_prefix("$ ") else {
                    return false;
                };
                self.begin(command.to_owned());
                return true;
            }
            place => {
                self.place = place;
                (None, false)
            }
        };
        if let Some(name) = name {
            self.begin(name);
        }
        if is_header && !ends_group {
            self.place = Place::InHeader;
        }
        is_header
    }

    fn begin(&mut self, name: String) {
        self.end(None);
        self.current.name = Some(name);
    }

    fn add(&mut self, line: Line) {
        if matches!(self.place, Place::InCleanUp) && !line.is_annotated {
            return;
        }
        if line.is_annotated {
            self.current.ending = Ending::Annotated;
        }
        self.current.size += line.text.len();
        if self.first_bytes < FIRST_BYTES {
            self.first_bytes += line.bytes();
            self.current.lines.push(line);
            return;
        }
        self.last_bytes += line.bytes();
        self.last_lines.push_back(line);
        while self.last_bytes > LAST_BYTES
            && let Some(oldest) = self.last_lines.pop_front()
        {
            self.last_bytes -= oldest.bytes();
            self.current.is_cut |= oldest.is_notable();
        }
    }

    /// Whether the current step holds all that it may of a log's early part.
    pub fn is_full(&self) -> bool {
        self.first_bytes >= FIRST_BYTES
    }

    pub fn is_in_header(&self) -> bool {
        matches!(
            self.place,
            Place::InHeader
                | Place::InGroup {
                    is_first_line: true,
                    ..
                }
                | Place::BeforeCommand
        )
    }

    pub fn leave_out(&mut self, bytes: usize) {
        self.current.is_cut = true;
        self.current.size += bytes;
    }

    /// Ends the current step. `ending` is `None` if nothing says that the step failed.
    fn end(&mut self, ending: Option<Ending>) {
        let mut step = std::mem::take(&mut self.current);
        step.lines.extend(self.last_lines.drain(..));
        (self.first_bytes, self.last_bytes) = (0, 0);
        step.ending = match ending {
            Some(Ending::Last) | None if step.ending == Ending::Annotated => Ending::Annotated,
            Some(ending) if !step.lines.is_empty() => ending,
            _ => return,
        };
        // The API gives whole seconds.
        let is_in =
            |span: TimeSpan, time| span.start <= time && time < span.end + TimeDelta::seconds(1);
        let ended_at = step.lines.iter().rev().find_map(Line::time);
        if self
            .failed_step
            .zip(ended_at)
            .is_some_and(|(span, time)| is_in(span, time))
        {
            step.ending = Ending::Named;
        }
        // An action fails with an annotation and no exit code, so neither kind outranks the other.
        let outranks = |one: Ending, other: Ending| {
            one > other && (one == Ending::Named || other == Ending::Last)
        };
        if self
            .ended
            .iter()
            .any(|earlier| outranks(earlier.ending, step.ending))
        {
            return;
        }
        self.ended
            .retain(|earlier| !outranks(step.ending, earlier.ending));
        if self.ended.len() == MAX_FAILED_STEPS {
            self.ended.pop();
            step.is_cut = true;
        }
        self.ended.push(step);
    }

    /// The steps that failed, in their order. Where the log does not say, the last one.
    pub fn finish(mut self) -> Vec<Step> {
        self.end(Some(Ending::Last));
        self.ended
    }
}

#[cfg(test)]
mod tests {
    use crate::formats::log::Scanner;
    use crate::formats::log::tests::{diagnose, first, step};
    use crate::model::ErrorKind::{Code, Infrastructure};
    use crate::model::TimeSpan;

    #[test]
    fn only_the_step_that_failed_counts() {
        let probe = "##[group]Run a\nx.c:1:1: error: in the script\nshell: sh\n##[endgroup]\nt.c:1:1: error: a probe\n";
        let failed = step("make check", "##[group]Run tests\nValueError: real");
        let found = diagnose(&format!(
            "{probe}{failed}Post job cleanup.\nrm: No space left on device"
        ));
        assert_eq!(found.step.as_deref(), Some("Run make check"));
        assert_eq!(
            found
                .errors
                .iter()
                .flat_map(|error| &error.line)
                .collect::<Vec<_>>(),
            ["ValueError: real"]
        );

        let travis = "travis_time:start:1\n$ rake\nNo Rakefile found\nThe command \"rake\" exited with 1.\n\
        travis_time:start:2\n$ cat log\nerror: no log\nDone. Your build exited with 1.";
        assert_eq!(first(travis).line.unwrap(), "No Rakefile found");
    }

    #[test]
    fn the_ci_system_s_word_settles_which_of_two_failed_steps_failed_the_job() {
        let at = |second: u32| format!("2026-01-05T10:00:{second:02}Z");
        let timed = |second, text: String| {
            text.lines()
                .map(|line| format!("{} {line}\n", at(second)))
                .collect::<String>()
        };
        let log = timed(1, step("probe", "a.c:1:1: error: allowed"))
            + &timed(9, step("test", "ValueError: real"));
        let [start, end] = [5, 9].map(|second| at(second).parse().unwrap());
        let mut scanner = Scanner::new(&[], Some(TimeSpan { start, end }));
        scanner.feed(log.as_bytes());
        assert_eq!(scanner.finish().errors.len(), 1);
        assert_eq!(diagnose(&log).errors.len(), 2);
    }

    #[test]
    fn a_short_step_that_was_allowed_to_fail_does_not_hide_the_job_s_own_failure() {
        let allowed = step("mv a b", "mv: cannot stat 'a': No such file or directory");
        let outage =
            "OSError: Read timed out\nCheck your internet connection\n+ clean_up\nall tidy";
        let work = format!("{}{outage}", "something is being done\n".repeat(1000));
        let error = first(&(allowed.clone() + &step("make", &work)));
        assert_eq!(error.kind, Some(Infrastructure), "{error:?}");
        let after_it = first(&(allowed + &step("upload", outage)));
        assert_eq!(after_it.kind, Some(Code), "{after_it:?}");
    }

    #[test]
    fn a_step_that_was_stopped_from_outside_gets_no_innocent_line() {
        let error = first("Copying the wheel\n##[error]The operation was canceled.\n");
        assert_eq!(error.line.unwrap(), "The operation was canceled.");
    }

    #[test]
    fn the_closing_lines_of_giteas_runner_are_no_error() {
        let found = diagnose(
            "⭐ Run Main Set up\na.c:1:1: error: only a probe\n  ✅  Success - Main Set up [1.5s]\n\
         size differs: 3 against 4\n  ❌  Failure - Main Check sizes [20.417ms]\nexitcode '2': failure\n\
         ⭐ Run Post actions/checkout@v4\n🏁  Job failed\nJob 'build' failed\n",
        );
        assert_eq!(found.step.as_deref(), Some("Check sizes"));
        let lines: Vec<_> = found
            .errors
            .iter()
            .map(|error| error.line.as_deref())
            .collect();
        assert_eq!(lines, [Some("size differs: 3 against 4")]);
    }
}
