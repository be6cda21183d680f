//! Health checks and Prometheus metrics. No metric names a repository.

use crate::http::{HttpError, Result};
use crate::ingest::deliveries;
use crate::{State, database, queue};
use axum::http::header;
use axum::response::IntoResponse;
use prometheus_client::metrics::gauge::ConstGauge;
use prometheus_client::registry::Registry;

/// The process is alive.
#[utoipa::path(get, path = "/healthz", tag = "operations", security(()),
    responses((status = 200, body = String)))]
pub async fn healthz() -> &'static str {
    "ok\n"
}

/// The database is reachable.
#[utoipa::path(get, path = "/readyz", tag = "operations", security(()),
    responses((status = 200, body = String)))]
pub async fn readyz(app: State) -> Result<&'static str> {
    database::ping(&app.pool).await?;
    Ok("ok\n")
}

/// Prometheus metrics.
#[utoipa::path(get, path = "/metrics", tag = "operations", security(()),
    responses((status = 200, body = String, content_type = "application/openmetrics-text")))]
pub async fn metrics(app: State) -> Result<impl IntoResponse> {
    let mut registry = Registry::with_prefix("matrixlens");
    app.metrics.register_in(&mut registry);
    let mut gauge =
        |name: &str, help: &str, value: f64| registry.register(name, help, ConstGauge::new(value));
    let read =
        async { tokio::try_join!(queue::depth(&app.pool), deliveries::lag_seconds(&app.pool)) };
    let stored = app
        .service
        .database
        .unless_unresponsive(read)
        .await
        .ok()
        .and_then(Result::ok);
    gauge(
        "database_up",
        "Whether Postgres answers",
        stored.is_some().into(),
    );
    if let Some((depth, lag)) = stored {
        gauge(
            "queue_depth",
            "Tasks that are due or running",
            depth.due as f64,
        );
        gauge(
            "queue_age_seconds",
            "How long the oldest of them has been due",
            depth.oldest_due_s,
        );
        gauge(
            "queue_set_aside",
            "Tasks that have used up their tries",
            depth.set_aside as f64,
        );
        gauge(
            "delivery_lag_seconds",
            "How long the oldest delivery has waited to be applied",
            lag,
        );
    }
    let remaining = app
        .service
        .forges
        .fewest_requests_left()
        .map_or(f64::NAN, |requests| requests as f64);
    gauge(
        "github_rate_limit_remaining",
        "Requests left to the account that has the fewest",
        remaining,
    );

    let mut text = String::new();
    prometheus_client::encoding::text::encode(&mut text, &registry).map_err(HttpError::internal)?;
    Ok((
        [(
            header::CONTENT_TYPE,
            "application/openmetrics-text; version=1.0.0; charset=utf-8",
        )],
        text,
    ))
}
