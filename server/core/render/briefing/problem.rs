//! One problem of a briefing.

use crate::model::text::clip;
use crate::model::{JobError, RunId, TestFailure};
use crate::render::words::{self, unquoted};
use crate::render::{reasons, story, web_url};
use crate::report::{CommitSummary, Condition, Problem, Reproduction, SourceLine, Verdict};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

const JOBS_NAMED: usize = 3;
const TESTS_NAMED: usize = 3;
pub const LINE_BYTES: usize = 500;
const EXCERPT_BYTES: usize = 1500;

#[serde_with::apply(Option => #[serde(default, skip_serializing_if = "Option::is_none")])]
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct BriefProblem {
    pub verdict: Verdict,
    /// The verdict in words. Absent if there is no history to judge by.
    pub whose: Option<String>,
    /// Which jobs fail, in words.
    pub scope: String,
    /// A condition that selects most of the jobs, if there is one.
    pub when: Option<Condition>,
    /// The evidence for the verdict.
    pub explanation: Option<String>,
    pub untrusted_log_text: LogText,
    pub source: Option<SourceLine>,
    pub reproduce: Option<Reproduction>,
    pub job_count: usize,
    /// The first few jobs.
    pub jobs: Vec<JobInRun>,
    pub log_url: Option<String>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct JobInRun {
    pub run: RunId,
    pub job: String,
}

/// What a job printed. Whoever wrote the code under test has chosen these words.
#[serde_with::apply(
    Option => #[serde(default, skip_serializing_if = "Option::is_none")],
    Vec => #[serde(default, skip_serializing_if = "Vec::is_empty")]
)]
#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct LogText {
    pub error: Option<String>,
    /// The line is only our best guess at what went wrong.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub error_is_a_guess: bool,
    /// The lines around the error, or else the first test's whole message.
    pub excerpt: Option<String>,
    /// The first few, each with its message's first line.
    pub failed_tests: Vec<TestFailure>,
    /// How many more errors or failed tests there are.
    pub more_failures: usize,
}

impl LogText {
    pub fn of(error: Option<&JobError>, tests: &[TestFailure], has_excerpt: bool) -> Self {
        let line = error.and_then(|error| error.line.as_deref());
        let around_error = error.and_then(|error| error.excerpt.as_deref());
        let long_message = tests.first().and_then(|test| test.message.as_deref());
        let long_message = long_message.filter(|message| message.trim().contains('\n'));
        let excerpt = if has_excerpt {
            around_error.or(long_message)
        } else {
            None
        };
        let brief = |test: &TestFailure| {
            let first_line = test
                .message
                .as_deref()
                .and_then(|text| text.trim().lines().next());
            let first_line = first_line.map(|line| clip(line, LINE_BYTES));
            TestFailure::new(&test.name, first_line.as_deref())
        };
        Self {
            error: line.map(|line| clip(line.trim(), LINE_BYTES)),
            error_is_a_guess: error.is_some_and(|error| error.guess),
            excerpt: excerpt.map(|text| clip(text, EXCERPT_BYTES)),
            failed_tests: tests.iter().take(TESTS_NAMED).map(brief).collect(),
            more_failures: tests.len().saturating_sub(TESTS_NAMED),
        }
    }
}

impl BriefProblem {
    pub(super) fn of(problem: &Problem, summary: &CommitSummary, has_excerpt: bool) -> Self {
        let mut log_text = LogText::of(problem.error.as_ref(), &problem.tests, has_excerpt);
        log_text.more_failures += problem.more_failures;
        let sentences = story::sentences(problem, summary, unquoted, &reasons::Plain);
        let runs = problem
            .runs
            .iter()
            .flat_map(|part| part.indexes.iter().map(|_| &part.run));
        let jobs = runs.zip(&problem.jobs).take(JOBS_NAMED);
        let whose = reasons::whose(problem.verdict, summary);
        Self {
            verdict: problem.verdict,
            whose: story::has_history(&summary.problems).then(|| whose.to_owned()),
            scope: scope(problem, summary),
            when: problem.when.clone(),
            explanation: (!sentences.is_empty()).then(|| sentences.join(" ")),
            untrusted_log_text: log_text,
            source: problem.source.clone(),
            reproduce: problem.reproduce.clone(),
            job_count: problem.jobs.len(),
            jobs: jobs
                .map(|(run, job)| JobInRun {
                    run: run.clone(),
                    job: job.clone(),
                })
                .collect(),
            log_url: problem.url.as_deref().and_then(web_url),
        }
    }
}

fn scope(problem: &Problem, summary: &CommitSummary) -> String {
    let mut scopes = story::scopes(problem, unquoted, unquoted);
    if problem.jobs.is_empty() {
        scopes.push("The run failed outside its jobs".to_owned());
    } else if scopes.is_empty() {
        scopes.push(words::some_of(problem.jobs.iter().cloned(), JOBS_NAMED));
    }
    if summary.reports.len() == 1 {
        return scopes.join("; ");
    }
    let workflows = problem
        .runs
        .iter()
        .map(|part| part.workflow.as_deref().unwrap_or(&part.run).to_owned());
    format!(
        "{}, in {}",
        scopes.join("; "),
        words::some_of(workflows, JOBS_NAMED)
    )
}
