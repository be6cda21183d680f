//! All routes, and the layers around them.

use super::{content_policy, middleware, openapi};
use crate::app::HttpSettings;
use crate::operations::health;
use crate::pages::assets;
use crate::{App, Service};
use axum::Router;
use axum::http::{HeaderValue, header};
use axum::middleware::{from_fn_with_state, map_request};
use axum::routing::get;
use std::sync::Arc;
use tower_http::CompressionLevel;
use tower_http::catch_panic::CatchPanicLayer;
use tower_http::compression::CompressionLayer;
use tower_http::request_id::{MakeRequestUuid, PropagateRequestIdLayer, SetRequestIdLayer};
use tower_http::set_header::SetResponseHeaderLayer;

pub fn router(service: Arc<Service>, settings: HttpSettings) -> Router {
    let app = Arc::new(App::new(service, settings));
    let routes = if app.settings.only_operations {
        Router::new()
            .route("/healthz", get(health::healthz))
            .route("/readyz", get(health::readyz))
            .route("/metrics", get(health::metrics))
    } else {
        openapi::routes().route("/static/{file}", get(assets::file))
    };
    let unless_set =
        |name, value| SetResponseHeaderLayer::if_not_present(name, HeaderValue::from_static(value));
    // The outermost layer comes first. Each call of `layer` would add a box that every request clones.
    let layers = (
        CompressionLayer::new().quality(CompressionLevel::Precise(3)),
        map_request(middleware::drop_odd_request_id),
        SetRequestIdLayer::x_request_id(MakeRequestUuid),
        PropagateRequestIdLayer::x_request_id(),
        unless_set(header::CACHE_CONTROL, "private, no-store"),
        unless_set(header::REFERRER_POLICY, "same-origin"),
        unless_set(header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        unless_set(header::CONTENT_SECURITY_POLICY, content_policy::USUAL),
        from_fn_with_state(app.clone(), middleware::around),
        CatchPanicLayer::new(),
    );
    routes.layer(layers).with_state(app)
}
