//! Failures that a maintainer has marked as nobody's fault.

pub mod api;
pub mod marking;
pub mod page;
pub mod recheck_known_issues;
mod store;

pub use recheck_known_issues::RecheckKnownIssues;
pub use store::*;

use crate::Feature;
use utoipa_axum::routes;

pub fn feature() -> Feature {
    use axum::routing::{get, post};
    Feature::default()
        .task::<RecheckKnownIssues>()
        .api(routes!(api::list_known, api::mark_known))
        .api(routes!(api::forget_known))
        .route("/r/{owner}/{repo}/known", get(page::known).post(page::mark))
        .route("/r/{owner}/{repo}/known/{known}/remove", post(page::remove))
}
