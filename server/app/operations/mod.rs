//! Health checks, metrics, retention, and what the administrator needs to find a fault.

pub mod api;
pub mod health;
pub mod retention;
pub mod retrying;
pub mod status_page;
pub mod sweep;

pub use sweep::Sweep;

use crate::Feature;
use utoipa_axum::routes;

pub fn feature() -> Feature {
    use axum::routing::{get, post};
    Feature::default()
        .task::<Sweep>()
        .api(routes!(api::status))
        .api(routes!(api::retry_tasks))
        .api(routes!(health::healthz))
        .api(routes!(health::readyz))
        .api(routes!(health::metrics))
        .route("/status", get(status_page::status))
        .route("/status/retry", post(status_page::retry))
}
