//! GitHub. No code outside this folder knows its payloads, its events or its addresses.

pub mod accounts;
pub mod app;
pub mod delivery;
pub mod diagnosis;
pub mod login;
pub mod oauth;
pub mod oidc;
pub mod payloads;
pub mod rest;
pub mod settings;
pub mod translate;
pub mod webhook;

pub use app::redeliver::Redeliver;

use crate::Feature;
use utoipa_axum::routes;

pub fn feature() -> Feature {
    use axum::routing::get;
    Feature::default()
        .task::<Redeliver>()
        .api(routes!(webhook::receive))
        .route("/login/github", get(login::to_github))
        .route("/login/github/callback", get(login::from_github))
        .route("/setup", get(app::setup::setup))
        .route("/setup/steps", get(app::setup::steps))
        .route("/setup/callback", get(app::setup::callback))
}
