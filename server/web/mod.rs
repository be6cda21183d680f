//! The router, and the state that its handlers share.

mod api;
mod assets;
mod auth;
mod batch;
mod body;
mod error;
mod live;
mod login;
mod middleware;
mod operations;
mod pages;
mod server;
mod tokens;
mod webhook;

pub use api::{admin, backfill};
pub use server::serve;

use crate::{
    github::{oauth::OAuth, oidc},
    model::Document,
    service::Service,
    store::{RepoId, access::SecretHash, deliveries::NewDelivery},
};
use axum::{Router, routing::get};
use batch::Batcher;
use std::sync::Arc;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;
use tower_http::{CompressionLevel, catch_panic::CatchPanicLayer, compression::CompressionLayer};

#[derive(Default)]
pub struct Settings {
    pub admin_token: Option<SecretHash>,
    pub webhook_secret: Option<String>,
    pub oidc_issuer: String,
    pub oauth: Option<OAuth>,
    pub requests_per_minute: u32,
    pub event_streams: usize,
    /// Answer only health checks and metrics.
    pub only_operations: bool,
}

pub struct App {
    service: Arc<Service>,
    settings: Settings,
    oidc: oidc::Verifier,
    uploads: Batcher<(RepoId, String), Document>,
    deliveries: Batcher<i64, NewDelivery>,
    grants: tokens::RecentGrants,
    upload_memory: body::Budget,
    webhook_memory: body::Budget,
    rate: tokens::RateLimit,
    /// Pages and reports take turns, which bounds their memory and leaves connections to uploads.
    readers: Semaphore,
    live: live::Changes,
    metrics: operations::Metrics,
}

type State = axum::extract::State<Arc<App>>;

/// `stop` ends the event streams, which would otherwise outlast a graceful shutdown.
pub fn router(service: Arc<Service>, settings: Settings, stop: CancellationToken) -> Router {
    let app = Arc::new(App {
        oidc: oidc::Verifier::new(&settings.oidc_issuer, &service.settings.public_url),
        uploads: Batcher::new(&service.database),
        deliveries: Batcher::new(&service.database),
        grants: tokens::RecentGrants::default(),
        upload_memory: body::Budget::new(128 << 20),
        webhook_memory: body::Budget::new(64 << 20),
        readers: Semaphore::new(service.pool.options().get_max_connections() as usize / 2),
        rate: tokens::RateLimit::new(settings.requests_per_minute),
        live: live::Changes::listen(service.database.clone(), settings.event_streams, stop),
        metrics: operations::Metrics::default(),
        service,
        settings,
    });
    let pages = pages::routes().merge(login::routes()).route("/static/{file}", get(assets::file));
    let operations = Router::new()
        .route("/healthz", get(operations::healthz))
        .route("/readyz", get(operations::readyz))
        .route("/metrics", get(operations::metrics));
    let routes = if app.settings.only_operations { operations } else { api::routes().merge(pages) };
    routes
        .layer(CatchPanicLayer::new())
        .layer(axum::middleware::from_fn_with_state(app.clone(), middleware::around))
        .layer(CompressionLayer::new().quality(CompressionLevel::Precise(3)))
        .with_state(app)
}
