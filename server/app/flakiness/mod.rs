//! Flaky jobs and tests, and machines that fail too often.

pub mod api;
pub mod flakes;
pub mod flaky_page;
pub mod lists;
pub mod machines_page;

use crate::{Feature, Routes};
use utoipa_axum::routes;

pub const FEATURE: Feature = Feature { tasks: &[], routes };

fn routes() -> Routes {
    use axum::routing::get;
    Routes::new()
        .routes(routes!(api::flaky))
        .routes(routes!(api::machines))
        .route("/r/{owner}/{repo}/flaky", get(flaky_page::flaky))
        .route("/r/{owner}/{repo}/machines", get(machines_page::machines))
}
