//! Trends and costs, from daily and weekly roll-ups.

pub mod api;
pub mod costs_page;
pub mod marks;
pub mod periods;
pub mod rollups;
pub mod trends_page;
pub mod week;
pub mod week_tiles;

use crate::Feature;
use utoipa_axum::routes;

pub fn feature() -> Feature {
    use axum::routing::get;
    Feature::default()
        .api(routes!(api::costs))
        .route("/r/{owner}/{repo}/trends", get(trends_page::trends))
        .route("/r/{owner}/{repo}/costs", get(costs_page::costs))
}
