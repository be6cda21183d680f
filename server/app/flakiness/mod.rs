//! Flaky jobs and tests, and machines that fail too often.

pub mod api;
pub mod flakes;
pub mod flaky_page;
pub mod lists;
pub mod machines_page;

use crate::Feature;
use utoipa_axum::routes;

pub fn feature() -> Feature {
    use axum::routing::get;
    Feature::default()
        .api(routes!(api::flaky))
        .api(routes!(api::machines))
        .route("/r/{owner}/{repo}/flaky", get(flaky_page::flaky))
        .route("/r/{owner}/{repo}/machines", get(machines_page::machines))
}
