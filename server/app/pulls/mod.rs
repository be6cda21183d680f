//! Pull requests: their heads, their runs and their reports.

pub mod api;
pub mod commit_runs;
pub mod list_page;
pub mod open;
pub mod page;
pub mod reports;
mod store;
pub mod summaries;

pub use store::*;

use crate::Feature;
use utoipa_axum::routes;

pub fn feature() -> Feature {
    use axum::routing::get;
    Feature::default()
        .api(routes!(api::get_pull_report))
        .api(routes!(api::list_pulls))
        .route("/r/{owner}/{repo}/pulls", get(list_page::pulls))
        .route("/r/{owner}/{repo}/pulls/{number}", get(page::pull))
        .route(
            "/r/{owner}/{repo}/pulls/{number}/version",
            get(page::version),
        )
}
