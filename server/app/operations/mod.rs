//! Health checks, metrics, retention, and what the administrator needs to find a fault.

pub mod api;
pub mod health;
pub mod retention;
pub mod retrying;
pub mod status_page;
pub mod sweep;

pub use sweep::Sweep;

use crate::{Feature, Routes, queue::TaskKind};
use utoipa_axum::routes;

pub const FEATURE: Feature = Feature {
    tasks: &[TaskKind::of::<Sweep>()],
    routes,
};

fn routes() -> Routes {
    use axum::routing::{get, post};
    Routes::new()
        .routes(routes!(api::status))
        .routes(routes!(api::retry_tasks))
        .routes(routes!(health::healthz))
        .routes(routes!(health::readyz))
        .routes(routes!(health::metrics))
        .route("/status", get(status_page::status))
        .route("/status/retry", post(status_page::retry))
}
