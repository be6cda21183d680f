//! How a branch stands, and the repository's overview that shows it.

pub mod cache;
pub mod health;
pub mod page;
pub mod state;
mod store;

pub use store::*;

use crate::Feature;

pub fn feature() -> Feature {
    use axum::routing::get;
    Feature::default().route("/r/{owner}/{repo}", get(page::overview))
}
