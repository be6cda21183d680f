//! The routes for tests.

use crate::State;
use crate::access::extractors::UpToDate;
use crate::history::cache::Recency;
use crate::http::{HttpError, Paging, RepoPath, Result};
use axum::Json;
use axum::extract::Query;
use matrixlens_core::model::failures::signature::Signature;
use matrixlens_core::report::failure_history::FailureState;
use matrixlens_core::report::test_results::history::TestHistory;
use matrixlens_core::report::test_results::list::TestSummary;
use matrixlens_core::wire::Paged;
use serde::Deserialize;
use utoipa::IntoParams;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct TestFilter {
    /// Text in the test's name or file, in any letter case.
    q: Option<String>,
    /// `broken`, `flaky` or `healthy`.
    state: Option<String>,
    /// Only this owner's.
    owner: Option<String>,
}

/// An empty text means any state.
pub fn read_state(text: Option<&str>) -> Result<Option<FailureState>> {
    match text.unwrap_or_default().trim().to_lowercase().as_str() {
        "" => Ok(None),
        "broken" => Ok(Some(FailureState::Broken)),
        "flaky" => Ok(Some(FailureState::Flaky)),
        "healthy" => Ok(Some(FailureState::Healthy)),
        _ => Err(HttpError::invalid(
            "state",
            "takes broken, flaky or healthy",
        )),
    }
}

/// The tests of the last 30 days: the broken ones first, and then the flaky ones.
#[utoipa::path(get, path = "/api/v1/repos/{owner}/{repo}/tests", tag = "history",
    params(RepoPath, TestFilter, Paging), responses((status = 200, body = Paged<TestSummary>)))]
pub async fn list_tests(
    app: State,
    UpToDate(repo): UpToDate,
    Query(filter): Query<TestFilter>,
    Query(paging): Query<Paging>,
) -> Result<Json<Paged<TestSummary>>> {
    let state = read_state(filter.state.as_deref())?;
    let mut all = app.service.tests(&repo, Recency::Exact).await?.value;
    all.narrow(filter.q.as_deref(), state, filter.owner.as_deref());
    paging.slice(all.tests)
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct TestName {
    /// The test's whole name.
    #[param(required = true)]
    pub name: Option<String>,
}

/// One test's results by day, by branch and by tag, and its distinct messages.
#[utoipa::path(get, path = "/api/v1/repos/{owner}/{repo}/tests/history", tag = "history",
    params(RepoPath, TestName), responses((status = 200, body = TestHistory)))]
pub async fn test_history(
    app: State,
    UpToDate(repo): UpToDate,
    Query(test): Query<TestName>,
) -> Result<Json<TestHistory>> {
    let name = test.name.filter(|name| !name.is_empty());
    let name = name.ok_or_else(|| HttpError::invalid("name", "is required"))?;
    let found = app
        .service
        .test_history(&repo, Signature::of(&name))
        .await?;
    let (history, _) = found.ok_or_else(HttpError::not_found)?;
    Ok(Json(history))
}
