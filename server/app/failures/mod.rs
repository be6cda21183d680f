//! The search for errors and failed tests across runs.

pub mod api;
pub mod filter;
pub mod page;
pub mod search;
pub mod shortcuts;
mod store;

pub use store::*;

use crate::Feature;
use utoipa_axum::routes;

pub fn feature() -> Feature {
    use axum::routing::get;
    Feature::default()
        .api(routes!(api::list_failures))
        .route("/r/{owner}/{repo}/search", get(shortcuts::search))
        .route("/r/{owner}/{repo}/failures", get(page::failures))
}
