//! The part of a matrix that is worth running.

use super::planner::Requester;
use crate::access::extractors::{ReadableOrOwn, UpToDate};
use crate::access::viewer::Viewer;
use crate::history::cache::Recency;
use crate::http::{HttpError, RepoPath, Result};
use crate::{State, compute};
use axum::Json;
use axum::body::Body;
use axum::extract::Query;
use matrixlens_core::model::{Budget, Plan, PlanRequest, limits};
use matrixlens_core::report::planning::advice::Advice;
use serde::Deserialize;
use utoipa::IntoParams;

/// Choose the jobs to run within a budget. Anyone who may read the repository may ask, and so may
/// its own jobs.
#[utoipa::path(post, path = "/api/v1/repos/{owner}/{repo}/plan", tag = "history", params(RepoPath),
    request_body = PlanRequest, responses((status = 200, body = Plan)))]
pub async fn plan(
    app: State,
    viewer: Viewer,
    ReadableOrOwn(repo): ReadableOrOwn,
    body: Body,
) -> Result<Json<Plan>> {
    let body = app.question_memory.read(body, limits::PLAN_BYTES).await?;
    let request = compute(|| PlanRequest::parse(&body.bytes))?;
    let is_trusted = match &viewer {
        Viewer::Job(job) => {
            viewer.is_a_job_of(&repo) && request.run_id.as_ref() == Some(&job.run_id)
        }
        _ => viewer.require_write(&repo).is_ok(),
    };
    let requester = if is_trusted {
        Requester::Trusted
    } else {
        Requester::Reader
    };
    Ok(Json(app.service.plan(&repo, request, requester).await?))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct AdviceQuery {
    /// Default: the one with the most jobs on pull requests.
    workflow: Option<String>,
    /// A share of the runner time. Default: what it takes to keep every tag value.
    budget: Option<String>,
}

/// A smaller matrix for one workflow's pull requests, and how it would have done.
#[utoipa::path(get, path = "/api/v1/repos/{owner}/{repo}/advice", tag = "history",
    params(RepoPath, AdviceQuery), responses((status = 200, body = Advice)))]
pub async fn advice(
    app: State,
    UpToDate(repo): UpToDate,
    Query(query): Query<AdviceQuery>,
) -> Result<Json<Advice>> {
    let [workflow, budget] = [&query.workflow, &query.budget]
        .map(|value| value.as_deref().filter(|text| !text.is_empty()));
    let budget = budget.map(str::parse::<Budget>).transpose();
    let budget = budget.map_err(|takes| HttpError::invalid("budget", &takes))?;
    let advice = app
        .service
        .advice(&repo, workflow, budget, Recency::Exact)
        .await?;
    Ok(Json(advice.value))
}
