//! A pull request: the problems of its head, and what each push broke and fixed.

use super::commit_runs::CommitResults;
use super::reports::{CommitReports, Depth, RunReport};
use super::summaries;
use crate::access::extractors::{Readable, UpToDate};
use crate::history::cache_store;
use crate::http::{HttpError, Result};
use crate::pages::{
    Cell, Column, CommentPreview, Frame, JobLinks, LinksByRun, Page, Params, Posting, ProblemCards,
    Table, Tone, tables,
};
use crate::publishing::comments::{self, CommentState};
use crate::repos::Repo;
use crate::runs::{self, Filter};
use crate::{Service, State, compute, pulls};
use askama::Template;
use axum::extract::Path;
use axum::response::Response;
use matrixlens_core::model::text::fingerprint;
use matrixlens_core::model::{CommentMode, Config, PullNumber, Run};
use matrixlens_core::render::{story, words};
use matrixlens_core::report::pushes::{JobRef, PushChanges, Pushes};
use matrixlens_core::report::{Clearance, CommitSummary};
use matrixlens_core::wire::{compare_path, pull_path, run_path};
use serde::Deserialize;
use std::sync::Arc;
use tokio::task::JoinSet;
use tracing::Instrument;

const PUSHES_A_PAGE: usize = 12;
/// This many pushes before a page's oldest are also read, to compare results with.
const PUSHES_BEFORE: usize = 4;
const RUNS_LISTED: usize = 500;

#[derive(Template)]
#[template(path = "pulls/pull.html")]
struct PullPage<'a> {
    frame: Frame<'a>,
    number: PullNumber,
    path: String,
    title: Option<&'a str>,
    author: Option<&'a str>,
    /// The latest run, for its branches.
    latest: Option<&'a Run>,
    is_closed: bool,
    version: String,
    /// Nothing is running, so the page need not ask for changes often.
    is_idle: bool,
    trouble: Option<String>,
    /// The problems of the latest push on this page, if that push is the head.
    problems: Option<ProblemCards<'a>>,
    comment: Option<CommentPreview>,
    pushes: &'a [Push],
    pages: Vec<Cell>,
    runs: &'a Table,
}

struct Push {
    id: String,
    commit: String,
    author: Option<String>,
    result: Cell,
    started: Cell,
    /// For each workflow, its run, and its comparison with the run in the push before.
    runs: Vec<PushRun>,
    lists: Vec<JobsOfAKind>,
}

struct PushRun {
    run: Cell,
    compare: Option<String>,
}

struct JobsOfAKind {
    title: &'static str,
    table: Table,
}

#[derive(Deserialize)]
pub struct PullPath {
    number: PullNumber,
}

pub async fn pull(
    app: State,
    page: Page,
    UpToDate(repo): UpToDate,
    Path(PullPath { number }): Path<PullPath>,
) -> Result<Response> {
    let (service, params) = (&app.service, &page.params);
    let config = service.config(repo.id).await?;
    // Read the version first, so that a change during rendering is not missed.
    let version = version_of(service, &repo, number).await?;
    let pull = service.pull(&repo, number, &config).await?;
    let all = CommitResults::of_each_push(&pull);
    let stored = pulls::get(&service.pool, repo.id, number).await?;
    let filter = Filter {
        pr: Some(number),
        ..Filter::default()
    };
    let listed = runs::list(&service.pool, &repo, &filter, RUNS_LISTED).await?;
    // All of the pull request's runs may be shared with another pull request, and listed there.
    if listed.is_empty() && all.is_empty() && stored.heads.is_empty() {
        return Err(HttpError::not_found());
    }
    let first = params.first_item("pushes", all.len());

    let PageOfPushes {
        pushes,
        links,
        latest: last,
    } = PageOfPushes::read(service, &repo, &config, params, &all, first).await?;
    let head = if first == 0 { last.as_ref() } else { None };
    let state = comments::state(&service.pool, repo.id, number).await?;
    let mut comment = None;
    if let Some(head) = head {
        let text = service
            .comment(&repo, number, head, config.comment.style)
            .await?;
        comment = Some(compute(|| {
            CommentPreview::of(&text, posting(&config, &state))
        }));
    }
    let head = head.map(CommitReports::summary);
    let runs = tables::runs(params, &listed).showing(5);
    let may_mark = page.maintainers_token(&repo).is_some();
    let latest = listed.first().map(|latest| &latest.run);
    let body = PullPage {
        frame: page.frame(Some(&repo)),
        number,
        path: pull_path(&repo.name, number),
        title: stored
            .title
            .as_deref()
            .or(latest.and_then(|run| run.title.as_deref())),
        author: stored
            .author
            .as_deref()
            .or(latest.and_then(|run| run.author.as_deref())),
        latest,
        is_closed: pull.target.is_closed,
        version,
        is_idle: head
            .as_ref()
            .is_some_and(|head| head.finished && head.clearance() != Clearance::Pending),
        trouble: state.trouble,
        comment,
        problems: head
            .as_ref()
            .map(|summary| ProblemCards::of(params, summary, &links, may_mark)),
        pushes: &pushes,
        pages: other_pages(params, first, all.len()),
        runs: &runs,
    };
    let of_pushes = pushes
        .iter()
        .flat_map(|push| &push.lists)
        .map(|list| &list.table);
    page.show(body, of_pushes.chain([&runs]))
}

/// An open page polls this route.
pub async fn version(
    app: State,
    Readable(repo): Readable,
    Path(PullPath { number }): Path<PullPath>,
) -> Result<String> {
    version_of(&app.service, &repo, number).await
}

/// Changes with the pull request's own runs, and with the history that they are judged by.
async fn version_of(service: &Service, repo: &Repo, number: PullNumber) -> Result<String> {
    let own = summaries::inputs(&service.pool, repo, &[number]).await?;
    let history = cache_store::history_version(&service.pool, repo.id).await?;
    Ok(format!("{:x}-{history}", own.first().unwrap_or(&0)))
}

#[derive(Default)]
struct PageOfPushes {
    /// The latest first.
    pushes: Vec<Push>,
    links: LinksByRun,
    latest: Option<CommitReports>,
}

impl PageOfPushes {
    /// Reads the pushes from position `first` in `all`.
    async fn read(
        service: &Arc<Service>,
        repo: &Repo,
        config: &Arc<Config>,
        params: &Params,
        all: &[CommitResults],
        first: usize,
    ) -> Result<Self> {
        let mut to_read = all.iter().skip(first).take(PUSHES_A_PAGE + PUSHES_BEFORE);
        // The comment also covers the head's speed. That takes longest, so it is computed
        // concurrently.
        let mut of_the_head = JoinSet::new();
        if first == 0
            && let Some(head) = to_read.next().cloned()
        {
            let (service, repo, config) = (service.clone(), repo.clone(), config.clone());
            let reports = async move {
                service
                    .reports_of(&repo, &head, &config, Depth::Whole)
                    .await
            };
            of_the_head.spawn(reports.in_current_span());
        }
        let mut page = Self::default();
        let mut history = Pushes::default();
        for results in to_read.rev() {
            let reports = service
                .reports_of(repo, results, config, Depth::OnlyProblems)
                .await?;
            compute(|| page.add_later(params, reports, &mut history));
        }
        for reports in of_the_head.join_all().await {
            let reports = reports?;
            compute(|| page.add_later(params, reports, &mut history));
        }
        page.pushes.truncate(PUSHES_A_PAGE);
        Ok(page)
    }

    fn add_later(&mut self, params: &Params, reports: CommitReports, history: &mut Pushes) {
        for RunReport { matrix, .. } in reports.runs() {
            self.links
                .insert(matrix.run.id.clone(), JobLinks::of(matrix));
        }
        let changes = history.next(reports.runs().map(|run| (&*run.matrix, &run.report)));
        let push = Push::of(params, &reports, self.latest.as_ref(), changes, &self.links);
        self.pushes.insert(0, push);
        self.latest = Some(reports);
    }
}

fn posting(config: &Config, state: &CommentState) -> Posting {
    match state.comment_id {
        _ if config.comment.mode == CommentMode::Off => Posting::TurnedOff,
        Some(_) => Posting::Posted,
        None => Posting::NotYet,
    }
}

/// `first` is the first push on this page.
fn other_pages(params: &Params, first: usize, pushes: usize) -> Vec<Cell> {
    let to_page = |label: &str, first: usize| {
        Cell::new(label).to(params.with("pushes", &first.to_string()).link("pushes"))
    };
    let later = (first > 0).then(|| to_page("Later pushes", first.saturating_sub(PUSHES_A_PAGE)));
    let next = first + PUSHES_A_PAGE;
    let earlier = (next < pushes).then(|| to_page("Earlier pushes", next));
    later.into_iter().chain(earlier).collect()
}

impl Push {
    fn of(
        params: &Params,
        reports: &CommitReports,
        before: Option<&CommitReports>,
        changes: PushChanges,
        links: &LinksByRun,
    ) -> Self {
        let summary = reports.summary();
        let runs = summary.reports.iter().map(|report| {
            let run = &report.run;
            let mut earlier = before
                .into_iter()
                .flat_map(CommitReports::runs)
                .map(|other| &other.report.run);
            let earlier = earlier.find(|other| other.workflow() == run.workflow());
            PushRun {
                run: Cell::toned(
                    Tone::of_summary(&CommitSummary::of(&[report])),
                    run.workflow_label().unwrap_or(&run.id),
                )
                .to(run_path(&run.repo, &run.id)),
                compare: earlier.map(|earlier| compare_path(&run.repo, &earlier.id, &run.id)),
            }
        });

        let first_run = reports.runs().next();
        let id = first_run
            .map(|run| run.key.run.to_string())
            .unwrap_or_default();
        let row = |job: &JobRef| vec![links[&job.run].cell(job.index, &job.name)];
        let kinds = [
            ("Broke", "broke", changes.broke),
            ("Failed", "failed", changes.failed),
            ("Still failing", "still", changes.still_failing),
            ("Fixed", "fixed", changes.fixed),
            ("Not from this change", "excused", changes.excused),
            (
                "Failed before, with no result here",
                "untested",
                changes.untested,
            ),
        ];
        let lists = kinds
            .into_iter()
            .filter(|(_, _, jobs)| !jobs.is_empty())
            .map(|(title, kind, jobs)| {
                let table = Table::new(
                    params,
                    &format!("{kind}-{id}"),
                    [Column::text("Job")],
                    jobs.iter().map(row),
                );
                JobsOfAKind {
                    title,
                    table: table.showing(5).class("brief"),
                }
            });
        let by_run = || format!("Run {}", first_run.map_or("", |run| &run.report.run.id));
        Self {
            id: format!(
                "push-{}",
                reports
                    .sha
                    .as_deref()
                    .map_or(id.clone(), |sha| format!("{:x}", fingerprint([sha])))
            ),
            commit: reports.sha.as_deref().map_or_else(by_run, words::short_sha),
            result: Cell::toned(Tone::of_summary(&summary), story::headline(&summary)),
            author: first_run.and_then(|run| run.report.run.commit_author.clone()),
            started: Cell::time(
                summary
                    .reports
                    .iter()
                    .filter_map(|report| report.run.created_at)
                    .min(),
            ),
            runs: runs.collect(),
            lists: lists.collect(),
        }
    }
}
