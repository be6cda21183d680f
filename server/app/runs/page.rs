//! A run: the verdict first, then the matrix from every side.

use super::job_list::JobList;
use super::pivot::Pivot;
use super::reports::Analysed;
use super::tables::RunTables;
use super::timeline::Timeline;
use crate::access::extractors::ReadableRun;
use crate::access::maintainer::Maintainer;
use crate::access::session::GuardedForm;
use crate::access::viewer::Viewer;
use crate::forge::Forge;
use crate::http::Result;
use crate::pages::{
    Ago, Axes, Cell, Choice, Column, Form, Frame, JobLinks, LinksByRun, Page, Params, ProblemCards,
    Table,
};
use crate::{State, compute, probes, runs};
use askama::Template;
use axum::http::HeaderMap;
use axum::response::{Redirect, Response};
use matrixlens_core::model::{PROJECT, Rerun, RerunState, Via};
use matrixlens_core::render::{reruns, web_url, words};
use matrixlens_core::report::{Clearance, CommitSummary, Report};
use matrixlens_core::wire::{compare_path, run_path};

#[derive(Template)]
#[template(path = "runs/run.html")]
struct RunPage<'a> {
    frame: Frame<'a>,
    report: &'a Report,
    path: &'a str,
    problems: ProblemCards<'a>,
    /// The version of the run that the page shows, or `None` if the run will not change.
    live_version: Option<i64>,
    source: Option<String>,
    /// The choices that the page has made itself, which a live update must keep.
    view: String,
    /// A link to the comparison with the base branch's previous run.
    compare: Option<String>,
    probe: Option<Cell>,
    offers_rerun: bool,
    reruns: &'a Table,
    tables: &'a RunTables,
    pivot: Option<&'a Pivot<'a>>,
    timeline: Option<Timeline>,
    jobs: &'a JobList,
    target_form: Form,
}

pub async fn run(
    app: State,
    page: Page,
    ReadableRun { repo, key }: ReadableRun,
) -> Result<Response> {
    let config = app.service.config(repo.id).await?;
    // Read the version first, so that a change during rendering is not missed.
    let version = runs::version(&app.pool, key).await?;
    let Analysed { matrix, report } = app.service.report(&repo, key, &config).await?;
    let base = app.service.run_before(&repo, key, &matrix.run).await?;
    let owners = app.service.owners(&repo).await?;
    let may_ask_for_a_rerun = report.may_be_run_again()
        && page.maintains(&repo)
        && app.service.ran_at_forge(&repo, &report.run) == Some(true)
        && app.service.obstacle_to_reruns(&repo).await.is_none();
    let forge = app.service.forge_of(&repo);
    let mut probe = None;
    if matrix.run.is_probe() {
        probe = probes::of_run(&app.pool, key).await?;
    }
    compute(|| {
        let params = &page.params;
        let by_run = LinksByRun::from([(matrix.run.id.clone(), JobLinks::of(&matrix))]);
        let links = &by_run[&matrix.run.id];
        let summary = CommitSummary::of(&[&report]);
        let is_about_to_run = is_about_to_run(&report);
        let axes = Axes::of(matrix.latest().map(|job| &job.tags));
        let target_tag = target_tag(params, &axes);
        let tables = RunTables::of(params, &matrix, &report, links, target_tag);
        let pivot = Pivot::of(params, &matrix, &report, &axes);
        let jobs = JobList::of(
            params,
            &matrix,
            &report,
            &axes,
            links,
            &owners,
            pivot.as_ref(),
        );
        let view = pivot
            .as_ref()
            .map(|pivot| pivot.view.clone())
            .unwrap_or_default();
        let reruns = rerun_table(params, &report.reruns, forge);
        let may_mark = page.maintainers_token(&repo).is_some();
        let body = RunPage {
            offers_rerun: may_ask_for_a_rerun && !is_about_to_run,
            reruns: &reruns,
            frame: page.frame(Some(&repo)),
            report: &report,
            path: &links.run,
            problems: ProblemCards::of(params, &summary, &by_run, may_mark),
            live_version: (is_about_to_run || may_change(&report)).then_some(version),
            source: report.run.url.as_deref().and_then(web_url),
            compare: base.map(|base| compare_path(&repo.name, &base, &report.run.id)),
            probe: probe.map(|probe| probes::tables::origin(&repo.name, &probe)),
            view: view.with("targets", target_tag).link(""),
            tables: &tables,
            pivot: pivot.as_ref(),
            timeline: Timeline::of(&matrix, &report, links),
            jobs: &jobs,
            target_form: Form::new(params, "slow-targets").choice(
                "Targets by",
                "targets",
                target_tag,
                axes.names().map(Choice::plain),
            ),
        };
        let grid = pivot.as_ref().map(|pivot| &pivot.grid);
        page.show(body, tables.all().chain([&jobs.table, &reruns]).chain(grid))
    })
}

fn is_about_to_run(report: &Report) -> bool {
    let mut reruns = report.reruns.iter();
    reruns.any(|rerun| rerun.attempt == report.run.attempt() && rerun.state != RerunState::Refused)
}

fn may_change(report: &Report) -> bool {
    report.clearance == Clearance::Pending
        || !report.run.finished
        || report.failures.iter().any(|failed| failed.log_unread)
}

pub async fn rerun(
    app: State,
    viewer: Viewer,
    ReadableRun { repo, key }: ReadableRun,
    headers: HeaderMap,
    form: axum::Form<GuardedForm>,
) -> Result<Redirect> {
    form.check(&headers)?;
    let maintainer = Maintainer::require(&app, &viewer, &headers, &repo).await?;
    maintainer.rerun(&app, &repo, key, Via::Page).await?;
    let id = app.service.stored_run(key).await?.id;
    Ok(Redirect::to(&run_path(&repo.name, &id)))
}

fn rerun_table(params: &Params, reruns: &[Rerun], forge: Forge) -> Table {
    let row = |rerun: &Rerun| {
        let result = match rerun.state {
            RerunState::Asked => format!("waits for {forge}"),
            RerunState::Started => "started".to_owned(),
            RerunState::Refused => {
                format!("refused: {}", rerun.refusal.as_deref().unwrap_or_default())
            }
        };
        vec![
            Cell::count(rerun.attempt).class(""),
            Cell::new(reruns::why(&rerun.asker, words::unquoted)).class("prose"),
            Cell::time(Some(rerun.asked_at)),
            Cell::new(result).class("prose"),
        ]
    };
    let columns = ["After attempt", "Why", "When (UTC)", "Result"].map(Column::text);
    Table::new(params, "reruns", columns, reruns.iter().map(row))
}

/// An open page polls this route every few seconds. Polling holds no connection, and works through
/// any proxy.
pub async fn version(app: State, ReadableRun { key, .. }: ReadableRun) -> Result<String> {
    Ok(runs::version(&app.pool, key).await?.to_string())
}

/// Each project has its own targets, so another tag is a more useful default.
fn target_tag<'a>(params: &'a Params, axes: &'a Axes) -> &'a str {
    let fitting = axes
        .0
        .iter()
        .filter(|(tag, values)| *tag != PROJECT && values.len() <= 12);
    let most_varied = fitting
        .max_by_key(|(_, values)| values.len())
        .map(|(tag, _)| tag.as_str());
    axes.known(params.get("targets"))
        .or(most_varied)
        .unwrap_or_default()
}
