//! What every request gets: a log line, metrics, its turn, and errors in the right form.

use super::reader_group::ReaderGroup;
use super::{HttpError, Result};
use crate::access::viewer::Viewer;
use crate::{App, State, pages};
use axum::body::to_bytes;
use axum::extract::{FromRequestParts, MatchedPath, Request};
use axum::http::request::Parts;
use axum::http::{HeaderName, HeaderValue, StatusCode, Uri, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use std::sync::Arc;
use std::time::Instant;
use tracing::Instrument;

const REQUEST_ID: HeaderName = HeaderName::from_static("x-request-id");

/// An id that the client gives goes into the log, so it must be short and plain.
pub async fn drop_odd_request_id(mut request: Request) -> Request {
    let is_plain = |id: &HeaderValue| {
        let is_allowed = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'-';
        (1..=64).contains(&id.len()) && id.as_bytes().iter().all(is_allowed)
    };
    if !request.headers().get(REQUEST_ID).is_some_and(is_plain) {
        request.headers_mut().remove(REQUEST_ID);
    }
    request
}

pub async fn around(app: State, request: Request, next: Next) -> Response {
    let started = Instant::now();
    let id = request
        .headers()
        .get(REQUEST_ID)
        .and_then(|id| id.to_str().ok());
    let id = id.unwrap_or_default().to_owned();
    let method = request.method().clone();
    let uri = request.uri().clone();
    let route = request.extensions().get::<MatchedPath>().cloned();
    let span = tracing::info_span!("request", request_id = %id, repo = tracing::field::Empty);
    let for_error_page = is_for_a_page(&uri).then(|| head_of(&request));
    let has_nul = uri
        .path_and_query()
        .is_some_and(|target| target.as_str().contains("%00"));
    let mut response = if has_nul {
        HttpError::new(
            StatusCode::BAD_REQUEST,
            "The address holds a NUL character.",
        )
        .into_response()
    } else {
        answer(&app, request, next).instrument(span.clone()).await
    };
    let kind = response.headers().get(header::CONTENT_TYPE);
    let is_a_page_already = kind.is_some_and(|kind| kind.as_bytes().starts_with(b"text/html"));
    if (response.status().is_client_error() || response.status().is_server_error())
        && !is_a_page_already
    {
        response = uniform_error(&app, response, for_error_page).await;
    }

    let status = response.status().as_u16();
    let elapsed = started.elapsed();
    app.metrics.count(
        route.as_ref().map_or("other", MatchedPath::as_str),
        status,
        elapsed,
    );
    // One run causes thousands of these requests. The metrics count them, and `status` lists them.
    let is_frequent = uri.path().starts_with("/webhooks/")
        || uri.path() == "/api/v1/runs"
        || uri.path().ends_with("/version");
    let is_routine = response.status().is_success() && is_frequent;
    if !is_routine || tracing::enabled!(tracing::Level::DEBUG) {
        // Leave out the query, which may hold a sign-in code.
        let path = uri.path();
        let ms = elapsed.as_millis() as u64;
        tracing::info!(parent: &span, request_id = %id, %method, path, status, ms, "request");
    }
    response
}

async fn answer(app: &Arc<App>, request: Request, next: Next) -> Response {
    // The metrics handler reports an unresponsive database itself, and must not get a 503.
    if request.uri().path() == "/metrics" {
        return next.run(request).await;
    }
    let answered = app
        .service
        .database
        .unless_unresponsive(in_turn(app, request, next))
        .await;
    answered
        .unwrap_or_else(|silence| Err(silence.into()))
        .into_response()
}

async fn in_turn(app: &Arc<App>, request: Request, next: Next) -> Result<Response> {
    let Some(group) = ReaderGroup::of(&request) else {
        return Ok(next.run(request).await);
    };
    // Authenticate every request, even one that will share an answer, before it takes a turn.
    let (mut parts, body) = request.into_parts();
    let viewer = Viewer::from_request_parts(&mut parts, app).await?;
    let request = Request::from_parts(parts, body);
    app.readers.answer(group, &viewer, request, next).await
}

fn is_for_a_page(uri: &Uri) -> bool {
    let for_programs = [
        "/api/",
        crate::mcp::PATH,
        "/webhooks/",
        "/readyz",
        "/metrics",
    ];
    !for_programs
        .iter()
        .any(|prefix| uri.path().starts_with(prefix))
}

/// A copy of the request without its body.
fn head_of(request: &Request) -> Parts {
    let (mut parts, ()) = Request::new(()).into_parts();
    parts.uri = request.uri().clone();
    parts.headers = request.headers().clone();
    parts.extensions = request.extensions().clone();
    parts
}

/// Gives the framework's own plain-text refusals our form too: a page if `request` is given, and
/// otherwise JSON.
async fn uniform_error(app: &Arc<App>, response: Response, request: Option<Parts>) -> Response {
    let (mut parts, body) = response.into_parts();
    let error = match parts.extensions.remove::<HttpError>() {
        Some(error) => error,
        None if parts.status == StatusCode::NOT_FOUND => HttpError::not_found(),
        None => {
            let text = to_bytes(body, 4096).await.unwrap_or_default();
            let reason = parts
                .status
                .canonical_reason()
                .unwrap_or_default()
                .as_bytes();
            HttpError::new(
                parts.status,
                String::from_utf8_lossy(if text.is_empty() { reason } else { &text }),
            )
        }
    };
    let (new, body) = match request {
        Some(request) => pages::error_page(app, &error, request).await,
        None => error.into_response(),
    }
    .into_parts();
    parts.headers.remove(header::CONTENT_LENGTH);
    parts.headers.extend(new.headers);
    Response::from_parts(parts, body)
}
