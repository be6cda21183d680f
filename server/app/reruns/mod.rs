//! Running failed jobs again, when a person or the config asks for it.

pub mod api;
pub mod auto_retry;
pub mod request_rerun;
pub mod send_rerun;
mod store;

pub use auto_retry::AutoRetry;
pub use request_rerun::RequestRerun;
pub use send_rerun::SendRerun;
pub use store::*;

use crate::Feature;
use utoipa_axum::routes;

pub fn feature() -> Feature {
    Feature::default()
        .task::<AutoRetry>()
        .task::<RequestRerun>()
        .task::<SendRerun>()
        .api(routes!(api::rerun))
}
