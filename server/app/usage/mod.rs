//! Trends and costs, from daily and weekly roll-ups.

pub mod api;
pub mod costs_page;
pub mod periods;
pub mod rollups;
pub mod trends_page;

use crate::{Feature, Routes};
use utoipa_axum::routes;

pub const FEATURE: Feature = Feature { tasks: &[], routes };

fn routes() -> Routes {
    use axum::routing::get;
    Routes::new()
        .routes(routes!(api::costs))
        .route("/r/{owner}/{repo}/trends", get(trends_page::trends))
        .route("/r/{owner}/{repo}/costs", get(costs_page::costs))
}
