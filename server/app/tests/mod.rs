//! A repository's tests: which jobs ran them, how long they took, and how often they failed.

pub mod analyses;
pub mod api;
pub mod durations;
pub mod intake;
pub mod list_page;
pub mod lists;
pub mod names;
pub mod prune_tests;
pub mod test_page;

pub use prune_tests::PruneTests;

use crate::Feature;
use utoipa_axum::routes;

pub fn feature() -> Feature {
    use axum::routing::get;
    Feature::default()
        .task::<PruneTests>()
        .api(routes!(api::list_tests))
        .api(routes!(api::test_history))
        .route("/r/{owner}/{repo}/tests", get(list_page::tests))
        .route("/r/{owner}/{repo}/tests/{test}", get(test_page::test))
}
