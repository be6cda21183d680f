//! Problems as Markdown.

use super::budget::{Draft, Priority};
use super::inert::{self, bold, code, link};
use super::links::Links;
use super::words::{self, count};
use super::{reasons, story};
use crate::model::failures::signature::normalise;
use crate::model::text::clip;
use crate::report::{CommitSummary, FailedJob, Problem, Report, Reproduction, Verdict};
use std::collections::HashSet;

const NAMED_IN_A_LINE: usize = 3;
const PROBLEMS_FOLDED: usize = 25;
const JOBS_FOLDED: usize = 100;
const EXCERPTS_SHOWN: usize = 2;
const EXCERPT_BYTES: usize = 1200;

pub struct ProblemList<'a> {
    summary: &'a CommitSummary<'a>,
    links: Links<'a>,
}

impl<'a> ProblemList<'a> {
    pub fn of(summary: &'a CommitSummary<'a>, links: Links<'a>) -> Self {
        Self { summary, links }
    }

    /// Writes as many problems as fit in `lines`, and returns their number.
    pub fn write_first(&self, draft: &mut Draft, lines: usize) -> usize {
        let problems = &self.summary.problems;
        let mut left = lines;
        for position in 0..problems.len() {
            let item = self.item(position);
            let for_the_rest = usize::from(position + 1 < problems.len());
            if item.lines().count() + for_the_rest > left {
                let rest = &problems[position..];
                let jobs: usize = rest.iter().map(|problem| problem.jobs.len()).sum();
                let more = link(&count(rest.len(), "more problem"), self.links.page);
                draft.fixed(format!(
                    "{}. And {more}, in {}.\n",
                    position + 1,
                    count(jobs, "job")
                ));
                return position;
            }
            left -= item.lines().count();
            draft.optional(Priority::Conclusion, item);
        }
        problems.len()
    }

    /// Writes the collapsed sections: the problems after the first `shown`, and the jobs and log
    /// excerpts of the shown ones.
    pub fn write_folds(&self, draft: &mut Draft, shown: usize) {
        let problems = &self.summary.problems;
        if shown < problems.len() {
            draft.fixed("<details><summary>More problems</summary>\n\n");
            let end = problems.len().min(shown + PROBLEMS_FOLDED);
            for position in shown..end {
                draft.optional(Priority::Job, self.item(position));
            }
            if end < problems.len() {
                draft.fixed(format!(
                    "{}. And {} more, left out here.\n",
                    end + 1,
                    problems.len() - end
                ));
            }
            draft.fixed("\n</details>\n\n");
        }

        let mut details = Vec::new();
        for (position, problem) in problems[..shown].iter().enumerate() {
            let is_worth_an_excerpt = position < EXCERPTS_SHOWN && !problem.verdict.excuses();
            let excerpt = is_worth_an_excerpt.then(|| self.excerpt(problem)).flatten();
            if excerpt.is_some()
                || problem.jobs.len() > NAMED_IN_A_LINE
                || !problem.selections.is_empty()
            {
                details.push((position, excerpt));
            }
        }
        if !details.is_empty() {
            draft.fixed("<details><summary>The jobs, and their logs</summary>\n\n");
            for (position, excerpt) in details {
                let jobs = self.summary.jobs_of(&problems[position]);
                let line = |most| {
                    format!(
                        "**Problem {}**: {}\n\n",
                        position + 1,
                        job_names(&jobs, most)
                    )
                };
                let shorter = [
                    (Priority::FoldedJob, line(NAMED_IN_A_LINE)),
                    (Priority::Job, String::new()),
                ];
                draft.shrinking(line(JOBS_FOLDED), shorter);
                if let Some(excerpt) = excerpt {
                    draft.optional(Priority::Excerpt, inert::fenced(&excerpt) + "\n");
                }
            }
            draft.fixed("</details>\n\n");
        }
    }

    /// A problem takes one line, a second for its error, and a third for its command.
    fn item(&self, position: usize) -> String {
        let problems = &self.summary.problems;
        let problem = &problems[position];
        let is_in_the_heading = problem.verdict <= Verdict::Known
            && problems
                .iter()
                .all(|other| other.verdict == problem.verdict);
        let whose = if is_in_the_heading {
            String::new()
        } else {
            format!("{}: ", reasons::whose(problem.verdict, self.summary))
        };
        let mut parts = vec![format!("{whose}{}.", self.place(problem))];
        parts.extend(story::sentences(problem, self.summary, code, &self.links));
        parts.extend(
            problem
                .url
                .as_deref()
                .and_then(inert::web_url)
                .map(|url| link("log", Some(&url))),
        );

        let first_line = format!("{}. {}", position + 1, parts.join(" "));
        let said_in = problems[..position]
            .iter()
            .position(|earlier| earlier.key == problem.key);
        let mut lines = match (failures(problem, self.links), said_in) {
            (None, _) => vec![first_line],
            (Some(_), Some(earlier)) => vec![format!(
                "{first_line} The error is that of problem {}.",
                earlier + 1
            )],
            (Some(line), None) => vec![first_line, line],
        };
        lines.extend(problem.reproduce.as_ref().map(how_to_reproduce));
        // Two spaces break the line in a check run too, where a newline alone does not.
        lines.join("  \n    ") + "\n"
    }

    /// Names the problem's jobs and their workflows.
    fn place(&self, problem: &Problem) -> String {
        let has_it = |report: &&&Report| problem.runs.iter().any(|part| part.run == report.run.id);
        let named = self
            .summary
            .reports
            .iter()
            .filter(has_it)
            .map(|report| self.links.workflow(&report.run));
        let workflows = words::some_of(named, NAMED_IN_A_LINE);
        if problem.jobs.is_empty() {
            return format!("**The run** of {workflows} failed outside its jobs");
        }

        let mut scopes = story::scopes(problem, code, bold);
        if scopes.is_empty() {
            let names = problem.jobs.iter().map(|name| bold(&code(name)));
            scopes.push(words::some_of(names, NAMED_IN_A_LINE));
        }
        let jobs = scopes.join("; ");
        if self.summary.reports.len() > 1 {
            format!("{jobs}, in {workflows}")
        } else {
            jobs
        }
    }

    /// The log lines around the error. A mark replaces each error that the comment has already
    /// quoted.
    fn excerpt(&self, problem: &Problem) -> Option<String> {
        let errors = self
            .summary
            .problems
            .iter()
            .filter_map(|other| other.error.as_ref()?.line.as_deref());
        let said: Vec<&str> = errors.take(2 * PROBLEMS_FOLDED).map(str::trim).collect();
        let said_alike: HashSet<String> = said.iter().copied().filter_map(normalise).collect();
        let is_said = |line: &str| {
            let is_part = |error: &&str| {
                line.contains(error) || (line.len() > 20 && error.contains(line.trim()))
            };
            said.iter().any(is_part)
                || normalise(line).is_some_and(|text| said_alike.contains(&text))
        };
        let whole = clip(problem.error.as_ref()?.excerpt.as_deref()?, EXCERPT_BYTES);
        let tells_more = whole
            .lines()
            .any(|line| !is_said(line) && normalise(line).is_some());
        let lines = whole.lines().map(|line| {
            if is_said(line) {
                "⟨the error above⟩"
            } else {
                line
            }
        });
        tells_more.then(|| lines.collect::<Vec<_>>().join("\n"))
    }
}

fn how_to_reproduce(Reproduction { command, .. }: &Reproduction) -> String {
    if !command.contains('\n') {
        return format!("To reproduce: {}", inert::whole_code(command));
    }
    let block = format!("To reproduce:\n{}", inert::fenced(command).trim_end());
    block.replace('\n', "\n    ")
}

fn job_names(jobs: &[&FailedJob], most: usize) -> String {
    words::some_of(
        jobs.iter()
            .map(|failed| link(&code(&failed.job), failed.url.as_deref())),
        most,
    )
}

/// The problem's error, and the failed tests that the error does not name.
fn failures(problem: &Problem, links: Links) -> Option<String> {
    let error = problem.error.as_ref();
    let line = error.and_then(|error| error.line.as_deref()).map(str::trim);
    let mut parts = Vec::new();
    if let Some(line) = line {
        let doubt = if error.is_some_and(|error| error.guess) {
            "A guess at the error: "
        } else {
            ""
        };
        parts.push(format!("{doubt}{}", links.error(line)));
    }
    let tests = problem
        .tests
        .iter()
        .filter(|test| line.is_none_or(|line| !line.contains(&test.name)));
    let tests: Vec<_> = tests.collect();
    let message = tests.first().and_then(|test| {
        test.message
            .as_deref()?
            .lines()
            .find(|line| !line.trim().is_empty())
    });
    match (&tests[..], message) {
        ([], _) => parts.extend(
            (problem.more_failures > 0)
                .then(|| format!("and {}", count(problem.more_failures, "more error"))),
        ),
        ([only], Some(message)) if line.is_none() => parts.push(format!(
            "{} failed: {}",
            links.test(&only.name),
            code(message.trim())
        )),
        _ => {
            let names = tests.iter().map(|test| links.test(&test.name));
            let unnamed = std::iter::repeat_n(String::new(), problem.more_failures);
            parts.push(format!(
                "{} failed",
                words::some_of(names.chain(unnamed), NAMED_IN_A_LINE.min(tests.len()))
            ));
        }
    }
    if let (Some(message), [_, _, ..], Some(last)) =
        (&problem.message, &tests[..], parts.last_mut())
    {
        *last += &format!(": {}", code(message));
    }
    if let Some(source) = problem
        .source
        .as_ref()
        .filter(|source| source.url.is_some())
    {
        parts.push(link(&code(&source.short_name()), source.url.as_deref()));
    }
    (!parts.is_empty()).then(|| parts.join(" · "))
}
