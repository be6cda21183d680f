//! Fetching a repository's past runs from its forge, which never leads to a comment.

pub mod api;
pub mod backfill;
pub mod import_history;
mod store;

pub use import_history::ImportHistory;
pub use store::*;

use crate::Feature;
use utoipa_axum::routes;

pub fn feature() -> Feature {
    Feature::default()
        .task::<ImportHistory>()
        .api(routes!(api::missing_runs))
        .api(routes!(api::import_run))
}
