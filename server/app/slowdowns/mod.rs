//! Lasting slowdowns of the default branch, and the commits that may have caused them.

pub mod api;
pub mod commit_ranges;
pub mod find_slow_commits;
pub mod page;
pub mod regressions;

pub use find_slow_commits::FindSlowCommits;

use crate::Feature;
use utoipa_axum::routes;

pub fn feature() -> Feature {
    use axum::routing::get;
    Feature::default()
        .task::<FindSlowCommits>()
        .api(routes!(api::regressions))
        .route("/r/{owner}/{repo}/slow", get(page::slow))
}
