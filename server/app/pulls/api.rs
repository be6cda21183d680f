//! What a pull request's comment says.

use super::reports::RunReport;
use super::summaries::ListedPull;
use crate::State;
use crate::access::extractors::UpToDate;
use crate::history::cache::Recency;
use crate::http::{HttpError, Paging, RepoPath, Result};
use crate::runs::api::{Format, ReportOptions, as_markdown};
use axum::Json;
use axum::extract::{Path, Query};
use axum::response::{IntoResponse, Response};
use matrixlens_core::model::{CommitSha, PullNumber, Style, Totals};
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

#[derive(Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
pub struct PullFilter {
    /// Only those from a branch of this name.
    branch: Option<String>,
}

/// The open pull requests, each with whether it can merge. The one that ran last comes first.
#[utoipa::path(get, path = "/api/v1/repos/{owner}/{repo}/pulls", tag = "runs",
    params(RepoPath, PullFilter, Paging), responses((status = 200, body = Paged<ListedPull>)))]
pub async fn list_pulls(
    app: State,
    UpToDate(repo): UpToDate,
    Query(wanted): Query<PullFilter>,
    Query(paging): Query<Paging>,
) -> Result<Json<Paged<ListedPull>>> {
    let mut pulls = app.service.open_pulls(&repo).await?;
    pulls.retain(|pull| wanted.branch.is_none() || pull.branch == wanted.branch);
    let Json(Paged { items, next }) = paging.slice(pulls)?;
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
    let results = service.pull_reports(&repo, number, &config).await?;
    let results = results.ok_or_else(HttpError::not_found)?;
    if options.format == Some(Format::Briefing) {
        let style = options.style.unwrap_or(Style::Brief);
        return Ok(Json(
            service
                .pull_briefing(&repo, number, &results, style)
                .await?,
        )
        .into_response());
    }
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
