//! The status badge for a repository's README.

pub mod api;
pub mod page;
mod store;

pub use store::*;

use crate::Feature;
use utoipa_axum::routes;

pub fn feature() -> Feature {
    use axum::routing::{get, post};
    Feature::default()
        .api(routes!(api::share_badge, api::revoke_badge))
        .route("/r/{owner}/{repo}/badge.svg", get(page::badge))
        .route("/r/{owner}/{repo}/badge", get(page::how_to))
        .route("/r/{owner}/{repo}/badge/share", post(page::share))
        .route("/r/{owner}/{repo}/badge/revoke", post(page::revoke))
}
