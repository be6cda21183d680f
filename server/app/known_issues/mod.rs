//! Failures that a maintainer has marked as nobody's fault.

pub mod api;
pub mod marking;
pub mod page;
pub mod recheck_known_issues;
mod store;

pub use recheck_known_issues::RecheckKnownIssues;
pub use store::*;

use crate::{Feature, Routes, queue::TaskKind};
use utoipa_axum::routes;

pub const FEATURE: Feature = Feature {
    tasks: &[TaskKind::of::<RecheckKnownIssues>()],
    routes,
};

fn routes() -> Routes {
    use axum::routing::{get, post};
    Routes::new()
        .routes(routes!(api::list_known, api::mark_known))
        .routes(routes!(api::forget_known))
        .route("/r/{owner}/{repo}/known", get(page::known).post(page::mark))
        .route("/r/{owner}/{repo}/known/{known}/remove", post(page::remove))
}
