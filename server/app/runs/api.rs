//! Reading runs and their reports.

use super::{Filter, Listed, Position};
use crate::access::extractors::{ReadableRun, UpToDate};
use crate::http::{Paging, RepoPath, Result};
use crate::{State, compute, runs};
use axum::Json;
use axum::extract::Query;
use axum::http::header;
use axum::response::{IntoResponse, Response};
use matrixlens_core::model::{Document, PullNumber, Style};
use matrixlens_core::render;
use matrixlens_core::report::Report;
use matrixlens_core::wire::{Paged, RunSummary};
use serde::Deserialize;
use utoipa::IntoParams;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct RunFilter {
    branch: Option<String>,
    #[param(value_type = Option<i32>)]
    pr: Option<PullNumber>,
    workflow: Option<String>,
}

/// A repository's runs, newest first.
#[utoipa::path(get, path = "/api/v1/repos/{owner}/{repo}/runs", tag = "runs",
    params(RepoPath, RunFilter, Paging), responses((status = 200, body = Paged<RunSummary>)))]
pub async fn list_runs(
    app: State,
    UpToDate(repo): UpToDate,
    Query(wanted): Query<RunFilter>,
    Query(paging): Query<Paging>,
) -> Result<Json<Paged<RunSummary>>> {
    let filter = Filter {
        branch: wanted.branch.as_deref(),
        workflow_named: wanted.workflow.as_deref(),
        pr: wanted.pr,
        before: paging.cursor(Position::from_cursor)?,
        ..Filter::default()
    };
    let mut runs = runs::list(&app.pool, &repo, &filter, paging.limit() + 1).await?;
    let has_more = runs.len() > paging.limit();
    runs.truncate(paging.limit());
    let next = if has_more {
        runs.last().map(|last| last.position().as_cursor())
    } else {
        None
    };
    let items = runs
        .into_iter()
        .map(
            |Listed {
                 run,
                 totals,
                 wall_s,
                 ..
             }| RunSummary {
                run,
                totals,
                wall_s,
            },
        )
        .collect();
    Ok(Json(Paged { items, next }))
}

/// The run document as stored, every attempt included.
#[utoipa::path(get, path = "/api/v1/repos/{owner}/{repo}/runs/{id}", tag = "runs",
    params(RepoPath, ("id" = String, Path)), responses((status = 200, body = Document)))]
pub async fn get_run(app: State, ReadableRun { key, .. }: ReadableRun) -> Result<Response> {
    let document = runs::load(&mut *app.pool.acquire().await?, key)
        .await?
        .document;
    let config = app.service.config(key.repo).await?;
    Ok(compute(|| {
        Json(document.published(&config)).into_response()
    }))
}

#[derive(Clone, Copy, PartialEq, Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    Md,
    Json,
    Briefing,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct ReportOptions {
    /// `briefing` is the short JSON that `show` lays out for a terminal.
    #[param(inline)]
    pub format: Option<Format>,
    /// Default: the config's, and `brief` for a briefing.
    pub style: Option<Style>,
}

/// The run's report.
#[utoipa::path(get, path = "/api/v1/repos/{owner}/{repo}/runs/{id}/report", tag = "runs",
    params(RepoPath, ("id" = String, Path), ReportOptions),
    responses((status = 200, content((Report = "application/json"), (String = "text/markdown")))))]
pub async fn get_report(
    app: State,
    ReadableRun { repo, key }: ReadableRun,
    Query(options): Query<ReportOptions>,
) -> Result<Response> {
    if options.format == Some(Format::Briefing) {
        let style = options.style.unwrap_or(Style::Brief);
        return Ok(Json(app.service.run_briefing(&repo, key, style).await?).into_response());
    }
    let config = app.service.config(repo.id).await?;
    let report = app.service.report(&repo, key, &config).await?.report;
    if options.format != Some(Format::Md) {
        return Ok(compute(|| {
            Json(render::with_reasons(report)).into_response()
        }));
    }
    let style = options.style.unwrap_or(config.comment.style);
    let page = app.service.run_url(&repo.name, &report.run.id);
    let text = compute(|| render::markdown(&report, style, Some(&page), render::SUMMARY_BYTES));
    Ok(as_markdown(text))
}

pub fn as_markdown(text: String) -> Response {
    (
        [(header::CONTENT_TYPE, "text/markdown; charset=utf-8")],
        text,
    )
        .into_response()
}
