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

use crate::{Feature, Routes, queue::TaskKind};
use utoipa_axum::routes;

pub const FEATURE: Feature = Feature {
    tasks: &[TaskKind::of::<ApplyDeliveries>()],
    routes,
};

fn routes() -> Routes {
    Routes::new().routes(routes!(api::upload))
}
