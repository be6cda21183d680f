//! Reading runs and their reports.

use super::{Paged, Paging, RepoPath};
use crate::{
    model::{Document, Run, Style, Time},
    render,
    report::{Report, Totals},
    service::compute,
    store::runs::{self, Filter, Listed},
    web::{
        State,
        auth::{ReadableRun, UpToDate},
        error::{Problem, Result},
    },
};
use axum::{
    Json,
    extract::Query,
    http::header,
    response::{IntoResponse, Response},
};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct RunFilter {
    branch: Option<String>,
    pr: Option<i32>,
    workflow: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub struct RunSummary {
    #[serde(flatten)]
    run: Run,
    totals: Totals,
    wall_s: Option<f64>,
}

pub fn cursor(run: &Listed<Totals>) -> String {
    format!("{}_{}", run.created_at.timestamp_micros(), run.key.run)
}

pub fn parse_cursor(cursor: &str) -> Option<(Time, i64)> {
    let (micros, run) = cursor.split_once('_')?;
    Some((Time::from_timestamp_micros(micros.parse().ok().filter(|micros| *micros >= 0)?)?, run.parse().ok()?))
}

/// A repository's runs, newest first.
#[utoipa::path(get, path = "/api/v1/repos/{owner}/{repo}/runs", tag = "runs", params(RepoPath, RunFilter, Paging),
    responses((status = 200, body = Paged<RunSummary>)))]
pub(super) async fn list_runs(
    app: State,
    UpToDate(repo): UpToDate,
    Query(wanted): Query<RunFilter>,
    Query(paging): Query<Paging>,
) -> Result<Json<Paged<RunSummary>>> {
    let (branch, workflow) = (wanted.branch.as_deref(), wanted.workflow.as_deref());
    let filter = Filter { branch, workflow, pr: wanted.pr, before: paging.cursor(parse_cursor)?, ..Filter::default() };
    let mut runs = runs::list(&app.service.pool, &repo, &filter, paging.limit() + 1).await?;
    let has_more = runs.len() > paging.limit();
    runs.truncate(paging.limit());
    let next = runs.last().filter(|_| has_more).map(cursor);
    let items = runs.into_iter().map(|Listed { run, totals, wall_s, .. }| RunSummary { run, totals, wall_s }).collect();
    Ok(Json(Paged { items, next }))
}

/// The run document as stored, every attempt included.
#[utoipa::path(get, path = "/api/v1/repos/{owner}/{repo}/runs/{id}", tag = "runs", params(RepoPath, ("id" = String, Path)),
    responses((status = 200, body = Document)))]
pub async fn get_run(app: State, ReadableRun(_, key): ReadableRun) -> Result<Json<Document>> {
    let (document, _) =
        runs::load(&mut *app.service.pool.acquire().await?, key).await?.ok_or_else(Problem::not_found)?;
    let config = app.service.config(key.repo).await?;
    Ok(Json(compute(|| document.published(&config))))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct ReportOptions {
    #[param(inline)]
    format: Option<render::Format>,
    /// Default: the config's.
    style: Option<Style>,
}

/// The run's report.
#[utoipa::path(get, path = "/api/v1/repos/{owner}/{repo}/runs/{id}/report", tag = "runs",
    params(RepoPath, ("id" = String, Path), ReportOptions),
    responses((status = 200, content((Report = "application/json"), (String = "text/markdown")))))]
pub async fn get_report(
    app: State,
    ReadableRun(repo, key): ReadableRun,
    Query(options): Query<ReportOptions>,
) -> Result<Response> {
    let config = app.service.config(repo.id).await?;
    let (_, report) = app.service.report(&repo, key, &config).await?;
    if options.format != Some(render::Format::Md) {
        return Ok(Json(report).into_response());
    }
    let (style, page) =
        (options.style.unwrap_or(config.comment.style), app.service.run_url(&repo.name, &report.run.id));
    let text = compute(|| render::markdown(&report, style, Some(&page), render::SUMMARY_BYTES));
    Ok(([(header::CONTENT_TYPE, "text/markdown; charset=utf-8")], text).into_response())
}
