//! Runner time and money.

use super::rollups::Scope;
use crate::State;
use crate::access::extractors::UpToDate;
use crate::http::{RepoPath, Result};
use axum::Json;
use axum::extract::Query;
use matrixlens_core::report::usage::bill::Bill;
use matrixlens_core::report::usage::date_range::{DateRange, WantedRange};
use serde::Deserialize;
use utoipa::IntoParams;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct CostsQuery {
    /// The first day, such as `2026-03-01`. Default: as `days` says.
    from: Option<String>,
    /// The last day. Default: that of the latest run.
    to: Option<String>,
    /// Default 30, at most 3660.
    #[param(value_type = Option<u64>)]
    days: Option<String>,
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
    let wanted = WantedRange {
        from: query.from.as_deref(),
        to: query.to.as_deref(),
        days: query.days.as_deref(),
    };
    let range = DateRange::read(wanted, app.service.latest_day(&repo).await?)?;
    let rollups = app.service.rollups(&repo, Scope::AllRuns, range).await?;
    Ok(Json(app.service.bill(&repo, range, &rollups).await?))
}
