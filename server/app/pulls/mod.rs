//! Pull requests: their heads, their runs and their reports.

pub mod api;
pub mod commit_runs;
pub mod page;
pub mod reports;
mod store;

pub use store::*;

use crate::Feature;
use utoipa_axum::routes;

pub fn feature() -> Feature {
    use axum::routing::get;
    Feature::default()
        .api(routes!(api::get_pull_report))
        .route("/r/{owner}/{repo}/pulls/{number}", get(page::pull))
}
