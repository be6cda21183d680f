//! Lasting slowdowns of the default branch.

use crate::State;
use crate::access::extractors::UpToDate;
use crate::history::cache::Recency;
use crate::http::{Paging, RepoPath, Result};
use axum::Json;
use axum::extract::Query;
use matrixlens_core::report::incidents::Suspect;
use matrixlens_core::report::regressions::Regression;
use matrixlens_core::wire::Paged;

/// The commits of the default branch after which jobs stayed slower, or their cache stayed cold.
/// Newest first.
#[utoipa::path(get, path = "/api/v1/repos/{owner}/{repo}/regressions", tag = "history",
    params(RepoPath, Paging), responses((status = 200, body = Paged<Regression>)))]
pub async fn regressions(
    app: State,
    UpToDate(repo): UpToDate,
    Query(paging): Query<Paging>,
) -> Result<Json<Paged<Regression>>> {
    let mut regressions = app.service.regressions(&repo, Recency::Exact).await?.value;
    for regression in &mut regressions {
        Suspect::rank(&mut regression.suspects);
    }
    paging.slice(regressions)
}
