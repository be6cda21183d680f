//! Tokens, sessions, and who may read and change what.

pub mod api;
pub mod extractors;
pub mod login;
pub mod maintainer;
pub mod rate_limit;
pub mod recent_grants;
pub mod session;
mod store;
pub mod user_checks;
pub mod viewer;
pub mod write_checks;

pub use store::*;

use crate::Feature;
use utoipa_axum::routes;

pub fn feature() -> Feature {
    use axum::routing::{get, post};
    Feature::default()
        .api(routes!(api::list_tokens, api::create_token))
        .api(routes!(api::revoke_token))
        .route("/login", get(login::form).post(login::with_token))
        .route("/login/link", get(login::with_link))
        .route("/logout", post(login::logout))
}
