//! The page for a request that has failed. It knows who is signed in, and leads back.

use super::{Frame, Page};
use crate::App;
use crate::access::extractors::Readable;
use crate::http::HttpError;
use askama::Template;
use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use axum::http::{StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use std::sync::Arc;

#[derive(Template)]
#[template(path = "error.html")]
struct ErrorPage<'a> {
    frame: Frame<'a>,
    error: &'a HttpError,
    /// The page of ours that the reader came from.
    back: Option<String>,
}

pub async fn error_page(app: &Arc<App>, error: &HttpError, mut request: Parts) -> Response {
    let (mut page, mut repo) = (Page::anonymous(request.uri.clone()), None);
    // Asking who the reader is would add to an outage or to a flood of requests.
    if error.status < 500 && error.status != StatusCode::TOO_MANY_REQUESTS {
        page = Page::from_request_parts(&mut request, app)
            .await
            .unwrap_or(page);
        repo = Readable::from_request_parts(&mut request, app).await.ok();
    }
    let body = ErrorPage {
        frame: page.frame(repo.as_ref().map(|Readable(repo)| repo)),
        error,
        back: came_from(&request),
    };
    body.render()
        .map(axum::response::Html)
        .map_err(HttpError::from)
        .into_response()
}

fn came_from(request: &Parts) -> Option<String> {
    let header = |name| request.headers.get(name)?.to_str().ok();
    let referrer: Uri = header(header::REFERER)?.parse().ok()?;
    let is_ours = referrer.authority()?.as_str() == header(header::HOST)?;
    let target = referrer.path_and_query()?.as_str();
    // A browser takes these for the address of another host.
    let leaves_the_site = target.starts_with("//") || target.starts_with("/\\");
    (is_ours && !leaves_the_site).then(|| target.to_owned())
}
