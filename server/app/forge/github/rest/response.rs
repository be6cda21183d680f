//! Reading GitHub's responses.

use super::credentials;
use crate::forge::{Error, Quota, Result};
use axum::body::Bytes;
use chrono::Utc;
use matrixlens_core::model::{Time, text};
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
    pub body: Bytes,
    pub etag: Option<header::HeaderValue>,
    pub next: Option<Url>,
}

impl Reply {
    pub async fn read(response: Response) -> Result<Self> {
        Ok(Self {
            etag: response.headers().get(header::ETAG).cloned(),
            next: next_page(&response),
            body: read_up_to(response, MAX_REPLY_BYTES).await?.into(),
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
            Error::Unavailable(text::clip(&format!("unreadable reply: {error}"), 200))
        })
    }
}

pub async fn read_up_to(mut response: Response, bytes: usize) -> Result<Vec<u8>> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        if body.len() + chunk.len() > bytes {
            return Err(Error::Refused(format!(
                "its reply is larger than {bytes} bytes"
            )));
        }
        body.extend_from_slice(&chunk);
    }
    Ok(body)
}

pub fn quota(response: &Response) -> Option<Quota> {
    let reset = number(response, "x-ratelimit-reset");
    Some(Quota {
        allowed: number(response, "x-ratelimit-limit").unwrap_or_default(),
        remaining: number(response, "x-ratelimit-remaining")?,
        // GitHub rounds the time down to whole seconds.
        resets_at: reset
            .and_then(|seconds| Time::from_timestamp(seconds + 1, 0))
            .unwrap_or_default(),
    })
}

fn number(response: &Response, name: &str) -> Option<i64> {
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
pub fn is_a_page(response: &Response) -> bool {
    let kind = response.headers().get(header::CONTENT_TYPE);
    kind.is_some_and(|kind| kind.as_bytes().starts_with(b"text/html"))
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
pub async fn failure(response: Response) -> Error {
    let status = response.status();
    let wait = seconds_to_wait(&response);
    let permission = permission_for(response.url());
    let body = read_up_to(response, 64 << 10).await.unwrap_or_default();
    let body: Value = serde_json::from_slice(&body).unwrap_or_default();

    let says = body.to_string().to_lowercase();
    let is_limit = wait.is_some()
        || status == StatusCode::TOO_MANY_REQUESTS
        || ["rate limit", "abuse", "too quickly"]
            .iter()
            .any(|words| says.contains(words));
    if is_limit && matches!(status.as_u16(), 403 | 422 | 429) {
        return Error::RateLimited(Duration::from_secs(wait.unwrap_or(60).clamp(1, 3600) as u64));
    }
    if status.is_server_error() || status == StatusCode::REQUEST_TIMEOUT {
        return Error::Unavailable(status.to_string());
    }
    // GitHub's own refusals are JSON with a message.
    let (Some(message), true) = (body["message"].as_str(), status.is_client_error()) else {
        return Error::Unavailable(format!(
            "{status}, from a proxy or the like and not from its API"
        ));
    };
    let message = text::without_nul(text::clip(message, 300));
    match (status, permission) {
        (StatusCode::UNAUTHORIZED, _) => Error::Unauthorized(message),
        (StatusCode::NOT_FOUND | StatusCode::GONE, _) => Error::NotFound,
        (StatusCode::FORBIDDEN, Some(permission)) if says.contains("not accessible by") => {
            Error::Refused(format!(
                "{status}: {message}. Grant the permission \"{permission}\""
            ))
        }
        _ => Error::Refused(format!("{status}: {message}")),
    }
}

/// The permission that our calls below this address need.
fn permission_for(url: &Url) -> Option<&'static str> {
    let mut path = url.path_segments()?;
    // The path names the repository by owner and name, or after a rename by its id.
    let skipped = match path.find(|part| matches!(*part, "repos" | "repositories"))? {
        "repos" => 2,
        _ => 1,
    };
    match path.skip(skipped).collect::<Vec<_>>()[..] {
        ["actions", .., "rerun-failed-jobs"] => Some(credentials::RERUNS),
        ["actions", ..] => Some(credentials::ACTIONS),
        ["issues"] | ["issues", _] => Some(credentials::ISSUES),
        ["pulls" | "issues", ..] => Some(credentials::PULL_REQUESTS),
        ["check-runs", ..] => Some(credentials::CHECKS),
        ["contents" | "compare" | "commits", ..] => Some(credentials::CONTENTS),
        _ => None,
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
