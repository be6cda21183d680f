//! The open pull requests, with whether each can merge and why not.

use super::open::OpenPull;
use super::summaries::{ListedPull, PULLS_A_PAGE, ProblemCounts};
use crate::State;
use crate::access::extractors::UpToDate;
use crate::history::cache::{Cached, Recency};
use crate::http::Result;
use crate::pages::{Cell, Column, Form, Frame, Page, Params, Table, Tone};
use askama::Template;
use axum::response::Response;
use matrixlens_core::model::RepoName;
use matrixlens_core::render::words;
use matrixlens_core::report::Clearance;
use matrixlens_core::wire::pull_path;
use std::collections::BTreeSet;

#[derive(Template)]
#[template(path = "pulls/pulls.html")]
struct PullsPage<'a> {
    frame: Frame<'a>,
    is_behind: bool,
    one_off_tags: &'a [String],
    form: Form,
    /// The pull requests that match the filter, on all pages.
    matching: usize,
    shown: &'a [ListedPull],
    table: &'a Table,
    pages: Vec<Cell>,
}

impl PullsPage<'_> {
    fn count(&self, clearance: Clearance) -> usize {
        self.shown
            .iter()
            .filter(|one| one.summary.clearance == clearance)
            .count()
    }

    fn has_assumed_ones(&self) -> bool {
        self.shown.iter().any(|one| !one.pull.is_confirmed_open)
    }
}

pub async fn pulls(app: State, page: Page, UpToDate(repo): UpToDate) -> Result<Response> {
    let params = &page.params;
    let mut open = app.service.open_pulls(&repo).await?;
    let authors: BTreeSet<&str> = open
        .iter()
        .filter_map(|pull| pull.author.as_deref())
        .collect();
    let mut form = Form::new(params, "").text_filter("Title, branch or number", "q");
    if !authors.is_empty() || params.get("author").is_some() {
        form = form.choice_filter("Author", "author", authors);
    }
    open.retain(|pull| is_wanted(pull, params));
    let matching = open.len();
    let first = params.first_item("cursor", matching);
    let open = open.into_iter().skip(first).take(PULLS_A_PAGE).collect();
    let Cached {
        value: shown,
        is_behind,
    } = app
        .service
        .summarise_pulls(&repo, open, Recency::WithoutLongWait)
        .await?;
    let table = table(params, &repo.name, &shown);
    let to_page = |label: &str, first: usize| {
        Cell::new(label).to(params.with("cursor", &first.to_string()).link(""))
    };
    let newer =
        (first > 0).then(|| to_page("Newer pull requests", first.saturating_sub(PULLS_A_PAGE)));
    let older = (first + PULLS_A_PAGE < matching)
        .then(|| to_page("Older pull requests", first + PULLS_A_PAGE));
    let body = PullsPage {
        frame: page.frame(Some(&repo)),
        is_behind,
        one_off_tags: &[],
        form,
        matching,
        shown: &shown,
        table: &table,
        pages: newer.into_iter().chain(older).collect(),
    };
    page.show(body, [&table])
}

fn is_wanted(pull: &OpenPull, params: &Params) -> bool {
    let words = params.get("q").unwrap_or_default().trim().to_lowercase();
    let number = format!("#{}", pull.number);
    let mut texts = pull.title.iter().chain(&pull.branch).chain([&number]);
    let is_by_the_author = params
        .get("author")
        .is_none_or(|author| pull.author.as_deref() == Some(author));
    is_by_the_author && texts.any(|text| text.to_lowercase().contains(&words))
}

fn table(params: &Params, repo: &RepoName, pulls: &[ListedPull]) -> Table {
    let row = |ListedPull { pull, summary }: &ListedPull| {
        let title = format!(
            "#{} {}",
            pull.number,
            pull.title
                .as_ref()
                .or(pull.branch.as_ref())
                .map_or("", String::as_str)
        );
        vec![
            Cell::new(title.trim_end())
                .to(pull_path(repo, pull.number))
                .class("name"),
            match summary.clearance {
                Clearance::Clear => Cell::toned(Tone::Passed, "Ready to merge"),
                Clearance::Blocked => Cell::toned(Tone::Failed, "Blocked"),
                Clearance::Pending => Cell::toned(Tone::Running, "Waiting for CI"),
                Clearance::Incomplete => Cell::toned(Tone::Warning, "A result is missing"),
            },
            Cell::new(problems(&summary.problems)).class("brief-prose"),
            Cell::new(words::tally(&summary.totals)).class("brief-prose quiet"),
            Cell::time(pull.updated_at),
            Cell::maybe(pull.author.as_ref()).class("quiet"),
            Cell::maybe(summary.reason.as_ref()).class("reason quiet"),
        ]
    };
    let columns = [
        "Pull request",
        "Can it merge?",
        "Problems",
        "Jobs",
        "Last run (UTC)",
    ]
    .map(Column::text);
    let below = [Column::below(0, "Author"), Column::below(1, "Why not")];
    Table::new(
        params,
        "pulls",
        columns.into_iter().chain(below),
        pulls.iter().map(row),
    )
}

fn problems(counts: &ProblemCounts) -> String {
    let kinds = [
        (counts.new, "from this change"),
        (counts.unknown, "of unknown cause"),
        (counts.excused(), "excused"),
    ];
    let parts = kinds
        .iter()
        .filter(|(count, _)| *count > 0)
        .map(|(count, kind)| format!("{count} {kind}"));
    parts.collect::<Vec<_>>().join(", ")
}
