//! How a branch stands, and the repository's overview that shows it.

pub mod cache;
pub mod health;
pub mod page;
pub mod state;
mod store;

pub use store::*;

use crate::{Feature, Routes};

pub const FEATURE: Feature = Feature { tasks: &[], routes };

fn routes() -> Routes {
    use axum::routing::get;
    Routes::new().route("/r/{owner}/{repo}", get(page::overview))
}
