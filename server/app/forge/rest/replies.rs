//! Reading a forge's responses.

use crate::forge::{Error, Forge, Result};
use axum::body::Bytes;
use chrono::Utc;
use matrixlens_core::model::text;
use reqwest::{Response, StatusCode, header};
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::Value;
use std::time::Duration;
use url::Url;

const MAX_REPLY_BYTES: usize = 32 << 20;
/// The page size that we request for every list that comes without a total.
const PAGE_SIZE: usize = 100;

#[derive(Clone)]
pub struct Reply {
    forge: Forge,
    pub body: Bytes,
    pub etag: Option<header::HeaderValue>,
    pub next: Option<Url>,
    /// The length of the whole list, if a header gives it.
    pub total: Option<usize>,
}

impl Reply {
    pub async fn read(forge: Forge, response: Response) -> Result<Self> {
        Ok(Self {
            forge,
            total: number(&response, "x-total-count").map(|total| total as usize),
            etag: response.headers().get(header::ETAG).cloned(),
            next: next_page(&response),
            body: read_up_to(forge, response, MAX_REPLY_BYTES).await?.into(),
        })
    }
    /// A full last page can gain a next page without changing, and a 304 would hide that.
    pub fn may_be_reused(&self) -> bool {
        let is_full = || {
            serde_json::from_slice::<Vec<IgnoredAny>>(&self.body)
                .is_ok_and(|items| items.len() >= PAGE_SIZE)
        };
        self.etag.is_some() && (self.next.is_some() || !is_full())
    }

    pub fn json<T: DeserializeOwned>(&self) -> Result<T> {
        serde_json::from_slice(&self.body).map_err(|error| {
            Error::Unavailable(
                self.forge,
                text::clip(&format!("unreadable reply: {error}"), 200),
            )
        })
    }
}

pub async fn read_up_to(forge: Forge, mut response: Response, bytes: usize) -> Result<Vec<u8>> {
    let mut body = Vec::new();
    while let Some(chunk) = response
        .chunk()
        .await
        .map_err(|error| forge.unreachable(error))?
    {
        if body.len() + chunk.len() > bytes {
            return Err(Error::Refused(
                forge,
                format!("its reply is larger than {bytes} bytes"),
            ));
        }
        body.extend_from_slice(&chunk);
    }
    Ok(body)
}

pub fn number(response: &Response, name: &str) -> Option<i64> {
    response
        .headers()
        .get(name)?
        .to_str()
        .ok()?
        .trim()
        .parse::<u32>()
        .ok()
        .map(i64::from)
}

/// We never request HTML, but a proxy may send its own page, even with status 200.
pub fn is_an_answer(response: &Response) -> bool {
    let kind = response.headers().get(header::CONTENT_TYPE);
    let is_a_page = kind.is_some_and(|kind| kind.as_bytes().starts_with(b"text/html"));
    response.status().is_success() && !is_a_page
}

/// A proxy's sign-in page redirects like this.
pub fn sent_elsewhere(forge: Forge) -> Error {
    Error::Unavailable(
        forge,
        "we were sent to another host, which gets no token".into(),
    )
}

pub fn location(response: &Response) -> Option<Url> {
    if !response.status().is_redirection() {
        return None;
    }
    let target = response.headers().get(header::LOCATION)?;
    response.url().join(target.to_str().ok()?).ok()
}

fn next_page(response: &Response) -> Option<Url> {
    let links = response.headers().get(header::LINK)?.to_str().ok()?;
    let next = links
        .split('<')
        .find(|link| link.contains("rel=\"next\""))?;
    response.url().join(next.split('>').next()?).ok()
}

/// Turns an unsuccessful response into our error.
pub async fn failure(forge: Forge, response: Response) -> Error {
    let status = response.status();
    let wait = seconds_to_wait(&response);
    let body = read_up_to(forge, response, 64 << 10)
        .await
        .unwrap_or_default();
    let body: Value = serde_json::from_slice(&body).unwrap_or_default();

    let says = body.to_string().to_lowercase();
    let is_limit = wait.is_some()
        || status == StatusCode::TOO_MANY_REQUESTS
        || ["rate limit", "abuse", "too quickly"]
            .iter()
            .any(|words| says.contains(words));
    if is_limit && matches!(status.as_u16(), 403 | 422 | 429) {
        return Error::RateLimited(
            forge,
            Duration::from_secs(wait.unwrap_or(60).clamp(1, 3600) as u64),
        );
    }
    if status.is_server_error() || status == StatusCode::REQUEST_TIMEOUT {
        return Error::Unavailable(forge, status.to_string());
    }
    // A forge's own refusals are JSON with a message.
    let (Some(message), true) = (body["message"].as_str(), status.is_client_error()) else {
        return Error::Unavailable(
            forge,
            format!("{status}, from a proxy or the like and not from its API"),
        );
    };
    let message = text::without_nul(text::clip(message, 300));
    match status {
        StatusCode::UNAUTHORIZED => Error::Unauthorized(forge, message),
        StatusCode::NOT_FOUND | StatusCode::GONE => Error::NotFound(forge),
        _ => Error::Refused(forge, format!("{status}: {message}")),
    }
}

fn seconds_to_wait(response: &Response) -> Option<i64> {
    if let Some(seconds) = number(response, "retry-after") {
        return Some(seconds);
    }
    let is_spent = number(response, "x-ratelimit-remaining")? == 0;
    let until_reset = number(response, "x-ratelimit-reset")? - Utc::now().timestamp() + 1;
    is_spent.then_some(until_reset)
}
