//! A run's or a commit's problems, a card for each.

use super::{Cell, JobLinks, Params, Tone};
use askama::Template;
use matrixlens_core::model::{RepoName, RunId, TestFailure};
use matrixlens_core::render::{gaps, reasons, speed, story, web_url, words};
use matrixlens_core::report::{Cause, CommitSummary, Problem, Verdict};
use matrixlens_core::wire::{error_path, mark_path, test_path};
use std::collections::{HashMap, HashSet};

const CARDS_A_PAGE: usize = 50;
const NAMED_IN_THE_TITLE: usize = 3;
const JOBS_NAMED: usize = 12;
/// A card shows this much of an error until it is opened.
const LINE_SHOWN: usize = 240;

pub type LinksByRun = HashMap<RunId, JobLinks>;

#[derive(Template)]
#[template(path = "parts/problems.html")]
pub struct ProblemCards<'a> {
    heading: Cell,
    /// Whether the change can merge, or what is missing.
    clearance: Option<String>,
    caveats: Vec<String>,
    /// Why CI was slow, if it was.
    speed: Vec<speed::Finding>,
    cards: Vec<Card<'a>>,
    /// Which problems this page shows, if not all.
    range: Option<String>,
    pages: Vec<Cell>,
}
// The template escapes everything that it prints.
impl askama::filters::HtmlSafe for ProblemCards<'_> {}

struct Card<'a> {
    /// The id is stable while the run goes on, so that a live update keeps the card open or closed.
    id: String,
    problem: &'a Problem,
    verdict: Option<Cell>,
    /// Describes the problem's jobs.
    title: Vec<Cell>,
    sentences: Vec<String>,
    links: Vec<Cell>,
    /// Each test with the address of its history.
    tests: Vec<(&'a TestFailure, String)>,
    jobs: Vec<Cell>,
}

impl<'a> ProblemCards<'a> {
    pub fn of(
        params: &Params,
        summary: &'a CommitSummary,
        links: &LinksByRun,
        may_mark: bool,
    ) -> Self {
        let all = summary.problems.len();
        let first = params.first_item("problems", all);
        let end = all.min(first + CARDS_A_PAGE);
        let mut keys = HashSet::new();
        let mut cards = Vec::new();
        for problem in &summary.problems[first..end] {
            let suffix = if keys.insert(&problem.key) {
                ""
            } else {
                reasons::verdict(problem.verdict)
            };
            let mut card = Card::of(
                format!("problem-{}{suffix}", problem.key),
                problem,
                summary,
                links,
            );
            if may_mark {
                card.links.extend(mark_link(summary, problem));
            }
            cards.push(card);
        }
        let page = |label: &str, first: usize| {
            Cell::new(label).to(params.with("problems", &first.to_string()).link("broke"))
        };
        let mut pages = Vec::new();
        pages.extend(
            (first > 0).then(|| page("Graver problems", first.saturating_sub(CARDS_A_PAGE))),
        );
        pages.extend((end < all).then(|| page("More problems", end)));
        Self {
            heading: Cell::toned(Tone::of_summary(summary), story::headline(summary)),
            speed: speed::findings(&summary.reports, words::unquoted, |holdup| {
                holdup.job.clone()
            }),
            clearance: gaps::line(summary, words::unquoted).map(|line| {
                let prefixes = links.values().map(|of_a_run| &of_a_run.prefix);
                let longest = prefixes.max_by_key(|prefix| (prefix.len(), *prefix));
                super::job_names::fold_in(&line, longest.map_or("", String::as_str))
            }),
            caveats: story::plain_caveats(summary),
            cards,
            range: (!pages.is_empty()).then(|| format!("Problems {} to {end} of {all}", first + 1)),
            pages,
        }
    }
}

impl<'a> Card<'a> {
    fn of(id: String, problem: &'a Problem, summary: &CommitSummary, links: &LinksByRun) -> Self {
        let parts = || {
            problem
                .runs
                .iter()
                .filter_map(|part| Some((part, links.get(&part.run)?)))
        };
        let each_job =
            parts().flat_map(|(part, links)| part.indexes.iter().map(move |&index| (links, index)));
        let mut jobs: Vec<Cell> = problem
            .jobs
            .iter()
            .zip(each_job)
            .take(JOBS_NAMED)
            .map(|(name, (links, index))| links.cell(index, name))
            .collect();
        let title = title(problem, &jobs);

        let mut more: Vec<Cell> = problem
            .url
            .as_deref()
            .and_then(web_url)
            .map(|url| Cell::new("Log").to(url))
            .into_iter()
            .collect();
        more.extend(problem.source.as_ref().and_then(Cell::source));
        let selected = Params::default()
            .with("problem", &problem.key)
            .link("job-list");
        for (part, links) in parts() {
            let workflow = part.workflow.as_deref().unwrap_or(&part.run);
            if summary.reports.len() > 1 {
                more.push(
                    Cell::new(format!("In {workflow}"))
                        .to(format!("{}#problem-{}", links.run, problem.key)),
                );
            }
            if problem.jobs.len() > JOBS_NAMED {
                let label = format!(
                    "All {} in {workflow}",
                    words::count(part.indexes.len(), "job")
                );
                jobs.push(Cell::new(label).to(format!("{}{selected}", links.run)));
            }
        }
        let mut tests = Vec::new();
        if let Some(report) = summary.reports.first() {
            let repo = &report.run.repo;
            more.extend(evidence_links(repo, problem));
            tests.extend(
                problem
                    .tests
                    .iter()
                    .map(|test| (test, test_path(repo, &test.name))),
            );
        }
        let mut sentences = story::sentences(problem, summary, words::unquoted, &reasons::Plain);
        let owners = words::some_of(problem.owners.iter().cloned(), NAMED_IN_THE_TITLE);
        sentences.extend((!owners.is_empty()).then(|| format!("Owned by {owners}.")));
        let verdict =
            story::has_history(&summary.problems).then(|| verdict_chip(problem.verdict, summary));
        Self {
            id,
            problem,
            verdict,
            title,
            sentences,
            links: more,
            tests,
            jobs,
        }
    }

    /// The excerpt from the log, or else a line that is too long for the card.
    fn full_error(&self) -> Option<&str> {
        let excerpt = self.problem.error.as_ref()?.excerpt.as_deref();
        excerpt.or(self.error_line().filter(|line| line.len() > LINE_SHOWN))
    }

    fn error_line(&self) -> Option<&str> {
        self.problem.error.as_ref()?.line.as_deref()
    }
}

fn verdict_chip(verdict: Verdict, summary: &CommitSummary) -> Cell {
    let tone = match verdict {
        Verdict::Unknown => Tone::Warning,
        _ if Tone::of_verdict(verdict, summary.is_of_a_base_branch()) == Tone::Failed => {
            Tone::Failed
        }
        _ => Tone::Neutral,
    };
    Cell::new(reasons::whose(verdict, summary)).class(tone.class())
}

fn mark_link(summary: &CommitSummary, problem: &Problem) -> Option<Cell> {
    let repo = &summary.reports.first()?.run.repo;
    let query = [
        ("run", problem.runs.first()?.run.as_str()),
        ("problem", &problem.key),
    ];
    let says_how = problem.error.is_some() || !problem.tests.is_empty();
    (says_how && problem.evidence.issue().is_none())
        .then(|| Cell::new("Mark as known").to(mark_path(repo, &query)))
}

fn evidence_links(repo: &RepoName, problem: &Problem) -> Vec<Cell> {
    let mut links = Cell::of_evidence(repo, &problem.evidence);
    let line = problem
        .error
        .as_ref()
        .and_then(|error| error.line.as_deref());
    let of_test = || Some(test_path(repo, &problem.tests.first()?.name));
    let history = line
        .and_then(|line| error_path(repo, line))
        .or_else(of_test);
    links.extend(history.map(|path| Cell::new("Where else it happened").to(path)));
    links
}

fn title(problem: &Problem, jobs: &[Cell]) -> Vec<Cell> {
    if problem.jobs.is_empty() {
        return vec![Cell::new("The run failed outside its jobs")];
    }
    let scopes = story::scopes(problem, words::unquoted, words::unquoted);
    if !scopes.is_empty() {
        return scopes.into_iter().map(Cell::new).collect();
    }
    let mut title: Vec<Cell> = jobs.iter().take(NAMED_IN_THE_TITLE).cloned().collect();
    let rest = problem.jobs.len() - title.len();
    title.extend((rest > 0).then(|| Cell::new(format!("and {}", words::count(rest, "other job")))));
    title
}
