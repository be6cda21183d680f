//! Runner time and money.

use crate::State;
use crate::access::extractors::UpToDate;
use crate::http::{HttpError, RepoPath, Result};
use axum::Json;
use axum::extract::Query;
use matrixlens_core::report::usage::bill::Bill;
use serde::Deserialize;
use utoipa::IntoParams;

const MAX_DAYS: u64 = 366;
#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct CostsQuery {
    /// The period, which ends with the latest run. Default 30, at most 366.
    days: Option<u64>,
}

/// Runner time and money by workflow, project, runner label and pull request, against the period
/// before, and what was wasted.
#[utoipa::path(get, path = "/api/v1/repos/{owner}/{repo}/costs", tag = "history",
    params(RepoPath, CostsQuery), responses((status = 200, body = Bill)))]
pub async fn costs(
    app: State,
    UpToDate(repo): UpToDate,
    Query(query): Query<CostsQuery>,
) -> Result<Json<Bill>> {
    let days = query.days.unwrap_or(30);
    if !(1..=MAX_DAYS).contains(&days) {
        return Err(HttpError::invalid(
            "days",
            &format!("takes a number from 1 to {MAX_DAYS}"),
        ));
    }
    Ok(Json(app.service.bill(&repo, days).await?))
}
