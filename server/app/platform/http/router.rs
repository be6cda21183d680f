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
    // The innermost layer comes first.
    routes
        .layer(CatchPanicLayer::new())
        .layer(from_fn_with_state(app.clone(), middleware::around))
        .layer(unless_set(
            header::CONTENT_SECURITY_POLICY,
            content_policy::USUAL,
        ))
        .layer(unless_set(header::X_CONTENT_TYPE_OPTIONS, "nosniff"))
        .layer(unless_set(header::REFERRER_POLICY, "same-origin"))
        .layer(unless_set(header::CACHE_CONTROL, "private, no-store"))
        .layer(PropagateRequestIdLayer::x_request_id())
        .layer(SetRequestIdLayer::x_request_id(MakeRequestUuid))
        .layer(map_request(middleware::drop_odd_request_id))
        .layer(CompressionLayer::new().quality(CompressionLevel::Precise(3)))
        .with_state(app)
}
