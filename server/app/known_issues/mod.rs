//! Failures that are marked as nobody's fault, and the tests in quarantine.

pub mod api;
pub mod mark_page;
pub mod marking;
pub mod matches;
pub mod page;
pub mod quarantine;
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
        .api(routes!(api::ask_quarantine))
        .route(
            "/r/{owner}/{repo}/known",
            get(page::known).post(mark_page::mark),
        )
        .route("/r/{owner}/{repo}/known/new", get(mark_page::preview))
        .route("/r/{owner}/{repo}/known/{known}/remove", post(page::remove))
}
