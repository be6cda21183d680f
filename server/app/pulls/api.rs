//! What a pull request's comment says.

use super::commit_runs::CommitResults;
use super::reports::{Depth, RunReport};
use super::summaries::ListedPull;
use crate::State;
use crate::access::extractors::UpToDate;
use crate::history::cache::Recency;
use crate::http::{HttpError, Paging, RepoPath, Result};
use crate::runs::api::{ReportOptions, as_markdown};
use axum::Json;
use axum::extract::{Path, Query};
use axum::response::{IntoResponse, Response};
use matrixlens_core::model::{CommitSha, PullNumber, Totals};
use matrixlens_core::render::Format;
use matrixlens_core::report::{Clearance, Gap, Problem};
use matrixlens_core::wire::{Paged, RunSummary};
use serde::{Deserialize, Serialize};

#[derive(Serialize, utoipa::ToSchema)]
struct PullReport {
    /// The latest head that has runs.
    sha: Option<CommitSha>,
    finished: bool,
    /// `pending` too while a later head has no run yet.
    clearance: Clearance,
    /// What keeps the commit from being clear, worst first.
    gaps: Vec<Gap>,
    /// The runs that still count, each with the totals of the jobs that count.
    runs: Vec<RunSummary>,
    totals: Totals,
    /// The problems of all workflows, worst first.
    problems: Vec<Problem>,
}

/// The open pull requests, each with whether it can merge. The one that ran last comes first.
#[utoipa::path(get, path = "/api/v1/repos/{owner}/{repo}/pulls", tag = "runs",
    params(RepoPath, Paging), responses((status = 200, body = Paged<ListedPull>)))]
pub async fn list_pulls(
    app: State,
    UpToDate(repo): UpToDate,
    Query(paging): Query<Paging>,
) -> Result<Json<Paged<ListedPull>>> {
    let Json(Paged { items, next }) = paging.slice(app.service.open_pulls(&repo).await?)?;
    let items = app
        .service
        .summarise_pulls(&repo, items, Recency::Exact)
        .await?
        .value;
    Ok(Json(Paged { items, next }))
}

#[derive(Deserialize)]
pub struct PullPath {
    number: PullNumber,
}

/// What the pull request's comment says.
#[utoipa::path(get, path = "/api/v1/repos/{owner}/{repo}/pulls/{number}/report", tag = "runs",
    params(RepoPath, ("number" = i32, Path), ReportOptions),
    responses((status = 200, content((PullReport = "application/json"), (String = "text/markdown")))))]
pub async fn get_pull_report(
    app: State,
    UpToDate(repo): UpToDate,
    Path(PullPath { number }): Path<PullPath>,
    Query(options): Query<ReportOptions>,
) -> Result<Response> {
    let service = &app.service;
    let config = service.config(repo.id).await?;
    let pull = service.pull(&repo, number, &config).await?;
    if pull.runs.is_empty() {
        return Err(HttpError::not_found());
    }
    let current = CommitResults::of(&pull);
    let results = service
        .reports_of(&repo, &current, &config, Depth::Whole)
        .await?;
    if options.format == Some(Format::Md) {
        let style = options.style.unwrap_or(config.comment.style);
        return Ok(as_markdown(
            service.comment(&repo, number, &results, style).await?,
        ));
    }

    let summary = results.summary();
    let run = |RunReport { report, .. }: &RunReport| RunSummary {
        run: matrixlens_core::model::Run {
            changed_files: None,
            ..report.run.clone()
        },
        totals: report.totals.clone(),
        wall_s: report.wall_s,
    };
    let report = PullReport {
        sha: results.sha.clone(),
        finished: summary.finished,
        clearance: summary.clearance(),
        runs: results.runs().map(run).collect(),
        totals: summary.totals,
        problems: summary.problems,
        gaps: summary.gaps,
    };
    Ok(Json(report).into_response())
}
