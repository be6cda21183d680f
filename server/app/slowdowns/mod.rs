//! Lasting slowdowns of the default branch, and the commits that may have caused them.

pub mod api;
pub mod commit_ranges;
pub mod find_slow_commits;
pub mod page;
pub mod regressions;

pub use find_slow_commits::FindSlowCommits;

use crate::{Feature, Routes, queue::TaskKind};
use utoipa_axum::routes;

pub const FEATURE: Feature = Feature {
    tasks: &[TaskKind::of::<FindSlowCommits>()],
    routes,
};

fn routes() -> Routes {
    use axum::routing::get;
    Routes::new()
        .routes(routes!(api::regressions))
        .route("/r/{owner}/{repo}/slow", get(page::slow))
}
