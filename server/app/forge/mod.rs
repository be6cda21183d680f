//! What any forge tells us and does for us, in our own types. No code outside this folder knows a
//! forge's payloads, events or addresses, or asks which forge it has.

pub mod access;
pub mod api;
pub mod error;
pub mod event;
pub mod forges;
mod gitea;
pub mod github;
mod kind;
pub mod quota;
pub mod rate_limits;
pub mod records;
mod rest;
pub mod run;
mod setup;
mod sign_in;
pub mod task;
pub mod troubles;
mod webhooks;
pub mod writer;

pub use error::{Error, Result, unless_missing, unless_refused};
pub use quota::{Purpose, Quota};
pub use task::ForgeTask;

pub use api::{CLOCKS_DIFFER_BY, ChecksApi, CodeApi, DiscussionApi, RepoApi, RunsApi};
pub use event::{
    Event, InstallationChange, InstallationEvent, PullChange, PullEvent, RepoEvent, RerunButton,
};
pub use forges::{ApiArgs, Forges, SiteArgs};
pub use github::app::redeliver::queue_if_due as recover_lost_deliveries;
pub use github::rest::runs::explain_rerun_refusal;
pub use kind::Forge;
pub use records::*;
pub use rest::calls::explain_dispatch_refusal;
pub use run::ForgeRun;
pub use setup::diagnosis::diagnose_setup;

use crate::Feature;
use utoipa_axum::routes;

pub fn feature() -> Feature {
    use axum::routing::get;
    Feature::default()
        .task::<github::app::redeliver::Redeliver>()
        .api(routes!(github::webhook::receive))
        .api(routes!(gitea::webhook::receive_from_gitea))
        .route("/login/{forge}", get(sign_in::routes::to_forge))
        .route("/login/{forge}/callback", get(sign_in::routes::from_forge))
        .route("/setup", get(github::app::setup::setup))
        .route("/setup/callback", get(github::app::setup::callback))
        .route("/setup/steps", get(setup::steps::of_github))
        .route("/setup/gitea", get(gitea::setup::setup))
        .route("/setup/gitea/steps", get(setup::steps::of_gitea))
}
