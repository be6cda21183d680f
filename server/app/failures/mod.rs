//! The search for errors and failed tests across runs.

pub mod api;
pub mod filter;
pub mod page;
pub mod search;
mod store;

pub use store::*;

use crate::{Feature, Routes};
use utoipa_axum::routes;

pub const FEATURE: Feature = Feature { tasks: &[], routes };

fn routes() -> Routes {
    use axum::routing::get;
    Routes::new()
        .routes(routes!(api::list_failures))
        .route("/r/{owner}/{repo}/failures", get(page::failures))
}
