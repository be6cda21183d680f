//! The cookie of someone who is signed in, and what is derived from it.

use super::SecretHash;
use super::viewer::{Viewer, Visible};
use crate::http::{HttpError, Result};
use crate::{App, access};
use aws_lc_rs::aead::{AES_256_GCM, Aad, LessSafeKey, Nonce, UnboundKey};
use axum::http::{HeaderMap, header};
use axum::response::{AppendHeaders, IntoResponse, Response};
use chrono::{TimeDelta, Utc};
use cookie::{Cookie, SameSite};
use serde::Deserialize;
use std::sync::Arc;

pub const SESSION: &str = "matrixlens_session";
/// How long we trust the forge's answer on what a user may see. We ask again before it expires, so
/// that an active reader never waits for the forge.
const ACCESS_VALID_FOR: TimeDelta = TimeDelta::minutes(3);
const RECHECK_AFTER: TimeDelta = TimeDelta::minutes(2);

pub fn cookie(headers: &HeaderMap, name: &str) -> Option<String> {
    let lines = headers
        .get_all(header::COOKIE)
        .iter()
        .filter_map(|line| line.to_str().ok());
    lines
        .flat_map(Cookie::split_parse)
        .flatten()
        .find(|cookie| cookie.name() == name)
        .map(|cookie| cookie.value().to_owned())
}

pub fn with_cookie(
    app: &App,
    name: &str,
    value: &str,
    hours: i32,
    response: impl IntoResponse,
) -> Response {
    let cookie = Cookie::build((name, value))
        .path("/")
        .http_only(true)
        .same_site(SameSite::Lax);
    let cookie = cookie.secure(app.service.settings.public_url.starts_with("https:"));
    let cookie = cookie.max_age(cookie::time::Duration::hours(hours.into()));
    (
        AppendHeaders([(header::SET_COOKIE, cookie.to_string())]),
        response,
    )
        .into_response()
}

/// A value that only the holder of the cookie can know.
pub fn derived(purpose: &str, secret: &str) -> Vec<u8> {
    SecretHash::of(&format!("{purpose} {secret}")).0
}

/// The CSRF token of the current session.
pub fn form_token(headers: &HeaderMap) -> Option<String> {
    cookie(headers, SESSION).map(|secret| hex::encode(derived("form", &secret)))
}

/// A form that carries nothing but the session's CSRF token.
#[derive(Deserialize)]
pub struct GuardedForm {
    #[serde(default)]
    csrf: String,
}

impl GuardedForm {
    pub fn check(&self, headers: &HeaderMap) -> Result<()> {
        check_form(&self.csrf, form_token(headers))
    }
}

pub fn check_form(given: &str, expected: Option<String>) -> Result<()> {
    // Compare hashes, so that timing reveals nothing about the token.
    if expected.is_some_and(|expected| SecretHash::of(&expected) == SecretHash::of(given)) {
        return Ok(());
    }
    Err(HttpError::forbidden(
        "This form has expired. Load its page again, and resend it.",
    ))
}

fn sealing_key(secret: &str) -> Option<LessSafeKey> {
    UnboundKey::new(&AES_256_GCM, &derived("seal", secret))
        .ok()
        .map(LessSafeKey::new)
}

/// Each key seals one value only, so the nonce can be fixed.
fn nonce() -> Nonce {
    Nonce::assume_unique_for_key([0; 12])
}

pub fn seal(secret: &str, token: String) -> Option<Vec<u8>> {
    let mut bytes = token.into_bytes();
    sealing_key(secret)?
        .seal_in_place_append_tag(nonce(), Aad::empty(), &mut bytes)
        .ok()?;
    Some(bytes)
}

fn unseal(secret: &str, mut sealed: Vec<u8>) -> Option<String> {
    let token = sealing_key(secret)?
        .open_in_place(nonce(), Aad::empty(), &mut sealed)
        .ok()?;
    String::from_utf8(token.to_vec()).ok()
}

/// The forge's token of the signed-in user.
pub async fn user_token(app: &App, headers: &HeaderMap) -> Result<Option<String>> {
    let secret = cookie(headers, SESSION).unwrap_or_default();
    let session = access::session(&app.pool, &secret).await?;
    Ok(session.and_then(|session| unseal(&secret, session.sealed_user_token?)))
}

pub async fn viewer(app: &App, headers: &HeaderMap) -> Result<Viewer> {
    let pool = &app.pool;
    let Some(secret) = cookie(headers, SESSION) else {
        return Ok(Viewer::Anonymous);
    };
    let Some(session) = access::session(pool, &secret).await? else {
        return Ok(Viewer::Anonymous);
    };
    if let Some(hash) = session.token_hash {
        return Ok(app
            .grant(&SecretHash(hash))
            .await?
            .map_or(Viewer::Anonymous, Viewer::Token));
    }
    let age = session
        .checked_at
        .map_or(TimeDelta::MAX, |at| Utc::now() - at);
    let as_last_checked = Viewer::User(Arc::new(Visible {
        ids: session.repo_ids,
        names: session.repo_names,
    }));
    if age < RECHECK_AFTER {
        return Ok(as_last_checked);
    }
    let Some(token) = session
        .sealed_user_token
        .and_then(|sealed| unseal(&secret, sealed))
    else {
        return Ok(Viewer::Anonymous);
    };
    let check = app.access_checks.start(&app.service, secret, token);
    if age < ACCESS_VALID_FOR {
        return Ok(as_last_checked);
    }
    Ok(check.viewer().await)
}
