//! Taking in uploads and webhook deliveries.

pub mod abandoned_runs;
pub mod api;
pub mod apply_deliveries;
pub mod deliveries;
pub mod installation_events;
pub mod intake;
pub mod merging;
pub mod repo_events;

pub use apply_deliveries::ApplyDeliveries;
pub use intake::*;

use crate::Feature;
use utoipa_axum::routes;

pub fn feature() -> Feature {
    Feature::default()
        .task::<ApplyDeliveries>()
        .api(routes!(api::upload))
}
