//! Plans for one push, and advice on which jobs to drop for good.

pub mod api;
pub mod page;
pub mod planner;
pub mod plans;

use crate::Feature;
use utoipa_axum::routes;

pub fn feature() -> Feature {
    use axum::routing::get;
    Feature::default()
        .api(routes!(api::plan))
        .api(routes!(api::advice))
        .route("/r/{owner}/{repo}/advice", get(page::advice))
}
