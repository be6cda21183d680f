//! What every request gets: an id, a log line, metrics, security headers, and errors in the right form.

use super::{App, State, error::Problem, pages};
use axum::{
    body::to_bytes,
    extract::{MatchedPath, Request},
    http::{HeaderName, HeaderValue, StatusCode, header},
    middleware::Next,
    response::{IntoResponse, Response},
};
use std::time::Instant;
use tracing::Instrument;

const REQUEST_ID: HeaderName = HeaderName::from_static("x-request-id");
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
                      form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

pub async fn around(app: State, request: Request, next: Next) -> Response {
    let started = Instant::now();
    let is_an_id =
        |id: &&str| (1..=64).contains(&id.len()) && id.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
    let given = request.headers().get(REQUEST_ID).and_then(|id| id.to_str().ok()).filter(is_an_id);
    let id = given.map_or_else(|| format!("{:016x}", rand::random::<u64>()), str::to_owned);
    let (method, uri) = (request.method().clone(), request.uri().clone());
    let route = request.extensions().get::<MatchedPath>().cloned();

    let span = tracing::info_span!("request", request_id = %id);
    let has_nul = uri.path_and_query().is_some_and(|target| target.as_str().contains("%00"));
    let mut response = match has_nul {
        true => Problem::new(StatusCode::BAD_REQUEST, "The address holds a NUL character.").into_response(),
        false => answer(&app, request, next).instrument(span).await,
    };
    if response.status().is_client_error() || response.status().is_server_error() {
        let is_page =
            !["/api/", "/webhooks/", "/readyz", "/metrics"].iter().any(|prefix| uri.path().starts_with(prefix));
        response = uniform_error(response, is_page).await;
    }

    let headers = response.headers_mut();
    headers.insert(header::CONTENT_SECURITY_POLICY, HeaderValue::from_static(POLICY));
    headers.insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    headers.insert(header::REFERRER_POLICY, HeaderValue::from_static("same-origin"));
    headers.entry(header::CACHE_CONTROL).or_insert(HeaderValue::from_static("private, no-cache"));
    headers.extend(HeaderValue::from_str(&id).map(|id| (REQUEST_ID, id)));

    let (status, elapsed) = (response.status().as_u16(), started.elapsed());
    app.metrics.count(route.as_ref().map_or("other", MatchedPath::as_str), status, elapsed);
    // A run is thousands of these, which the metrics count and `status` lists.
    let is_routine = response.status().is_success() && matches!(uri.path(), "/webhooks/github" | "/api/v1/runs");
    if !is_routine || tracing::enabled!(tracing::Level::DEBUG) {
        // Without the query, which may hold a sign-in code.
        tracing::info!(request_id = %id, %method, path = uri.path(), status, ms = elapsed.as_millis() as u64, "request");
    }
    response
}

async fn answer(app: &App, request: Request, next: Next) -> Response {
    let path = request.uri().path();
    let is_reading = request.method().is_safe() && (path.starts_with("/r/") || path.starts_with("/api/v1/repos/"));
    let in_turn = async {
        let _turn = if is_reading { app.readers.acquire().await.ok() } else { None };
        next.run(request).await
    };
    let answered = app.service.database.unless_silent(in_turn).await;
    answered.unwrap_or_else(|silence| Problem::from(silence).into_response())
}

/// Gives the framework's own plain-text refusals our form too.
async fn uniform_error(response: Response, is_page: bool) -> Response {
    let (mut parts, body) = response.into_parts();
    let problem = match parts.extensions.remove::<Problem>() {
        Some(problem) => problem,
        None if parts.status == StatusCode::NOT_FOUND => Problem::not_found(),
        None => {
            let text = to_bytes(body, 4096).await.unwrap_or_default();
            let reason = parts.status.canonical_reason().unwrap_or_default().as_bytes();
            Problem::new(parts.status, String::from_utf8_lossy(if text.is_empty() { reason } else { &text }))
        }
    };
    let (new, body) = if is_page { pages::error(&problem) } else { problem.into_response() }.into_parts();
    parts.headers.remove(header::CONTENT_LENGTH);
    parts.headers.extend(new.headers);
    Response::from_parts(parts, body)
}
