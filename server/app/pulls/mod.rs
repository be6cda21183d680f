//! Pull requests: their heads, their runs and their reports.

pub mod api;
pub mod commit_runs;
pub mod page;
pub mod reports;
mod store;

pub use store::*;

use crate::{Feature, Routes};
use utoipa_axum::routes;

pub const FEATURE: Feature = Feature { tasks: &[], routes };

fn routes() -> Routes {
    use axum::routing::get;
    Routes::new()
        .routes(routes!(api::get_pull_report))
        .route("/r/{owner}/{repo}/pulls/{number}", get(page::pull))
}
