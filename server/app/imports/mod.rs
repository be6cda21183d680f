//! Fetching a repository's past runs from its forge, which never leads to a comment.

pub mod api;
pub mod backfill;
pub mod import_history;
mod store;

pub use import_history::ImportHistory;
pub use store::*;

use crate::{Feature, Routes, queue::TaskKind};
use utoipa_axum::routes;

pub const FEATURE: Feature = Feature {
    tasks: &[TaskKind::of::<ImportHistory>()],
    routes,
};

fn routes() -> Routes {
    Routes::new()
        .routes(routes!(api::missing_runs))
        .routes(routes!(api::import_run))
}
