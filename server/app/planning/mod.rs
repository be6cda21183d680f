//! Plans for one push, and advice on which jobs to drop for good.

pub mod api;
pub mod page;
pub mod planner;
pub mod plans;

use crate::{Feature, Routes};
use utoipa_axum::routes;

pub const FEATURE: Feature = Feature { tasks: &[], routes };

fn routes() -> Routes {
    use axum::routing::get;
    Routes::new()
        .routes(routes!(api::plan))
        .routes(routes!(api::advice))
        .route("/r/{owner}/{repo}/advice", get(page::advice))
}
