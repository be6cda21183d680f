//! Each page's address.

use super::{
    advice, assets, badge, compare, costs, failures, flaky, home, incidents, job, known, login,
    machines, pull, repo, run, settings, setup, slow, status, trends,
};
use crate::web::app::App;
use axum::{
    Router,
    routing::{get, post},
};
use std::sync::Arc;

pub fn routes() -> Router<Arc<App>> {
    let repo = Router::new()
        .route("/", get(repo::overview))
        .route("/badge.svg", get(badge::badge))
        .route("/badge", get(badge::how_to))
        .route("/badge/share", post(badge::share))
        .route("/badge/revoke", post(badge::revoke))
        .route("/trends", get(trends::trends))
        .route("/incidents", get(incidents::incidents))
        .route("/incidents/{incident}", get(incidents::incident))
        .route("/failures", get(failures::failures))
        .route("/known", get(known::known).post(known::mark))
        .route("/known/{known}/remove", post(known::remove))
        .route("/machines", get(machines::machines))
        .route("/flaky", get(flaky::flaky))
        .route("/slow", get(slow::slow))
        .route("/costs", get(costs::costs))
        .route("/advice", get(advice::advice))
        .route("/settings", get(settings::settings).post(settings::change))
        .route("/compare", get(compare::compare))
        .route("/pulls/{number}", get(pull::pull))
        .route("/runs/{id}", get(run::run))
        .route("/runs/{id}/rerun", post(run::rerun))
        .route("/runs/{id}/version", get(run::version))
        .route("/runs/{id}/jobs/{job}", get(job::job));
    Router::new()
        .route("/", get(home::home))
        .route("/setup", get(setup::setup))
        .route("/setup/steps", get(setup::steps))
        .route("/setup/callback", get(setup::callback))
        .route("/status", get(status::status))
        .route("/status/retry", post(status::retry))
        .route("/login", get(login::form).post(login::with_token))
        .route("/login/link", get(login::with_link))
        .route("/login/github", get(login::to_github))
        .route("/login/github/callback", get(login::from_github))
        .route("/logout", post(login::logout))
        .route("/static/{file}", get(assets::file))
        .nest("/r/{owner}/{repo}", repo)
}
