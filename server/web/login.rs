//! Signing in to the pages: with a token, a one-time link, or GitHub.

use super::{
    App, State,
    auth::Viewer,
    error::{Problem, Result},
    pages::Page,
};
use crate::store::access::{self, SecretHash, Session};
use askama::Template;
use aws_lc_rs::aead::{AES_256_GCM, Aad, LessSafeKey, Nonce, UnboundKey};
use axum::{
    Form, Router,
    http::{HeaderMap, header},
    response::{AppendHeaders, IntoResponse, Redirect, Response},
    routing::{get, post},
};
use chrono::{TimeDelta, Utc};
use cookie::{Cookie, SameSite};
use serde::Deserialize;
use std::sync::Arc;

const SESSION: &str = "matrixlens_session";
/// Guards the sign-in form and the way through GitHub, before there is a session.
const VISIT: &str = "matrixlens_visit";
const TOKEN_SESSION_HOURS: i32 = 30 * 24;
/// As long as GitHub's user token lasts.
const GITHUB_SESSION_HOURS: i32 = 8;
const RECHECK_AFTER: TimeDelta = TimeDelta::minutes(3);

pub fn routes() -> Router<Arc<App>> {
    Router::new()
        .route("/login", get(form).post(with_token))
        .route("/login/link", get(with_link))
        .route("/login/github", get(to_github))
        .route("/login/github/callback", get(from_github))
        .route("/logout", post(logout))
}

fn cookie(headers: &HeaderMap, name: &str) -> Option<String> {
    let lines = headers.get_all(header::COOKIE).iter().filter_map(|line| line.to_str().ok());
    lines
        .flat_map(Cookie::split_parse)
        .flatten()
        .find(|cookie| cookie.name() == name)
        .map(|cookie| cookie.value().to_owned())
}

fn with_cookie(app: &App, name: &str, value: &str, hours: i32, response: impl IntoResponse) -> Response {
    let cookie = Cookie::build((name, value)).path("/").http_only(true).same_site(SameSite::Lax);
    let cookie = cookie.secure(app.service.settings.public_url.starts_with("https:"));
    (
        AppendHeaders([(header::SET_COOKIE, cookie.max_age(cookie::time::Duration::hours(hours.into())).to_string())]),
        response,
    )
        .into_response()
}

/// A value that only the holder of the cookie can know.
fn derived(purpose: &str, secret: &str) -> Vec<u8> {
    SecretHash::of(&format!("{purpose} {secret}")).0
}

/// For the forms of someone who is signed in.
pub fn form_token(headers: &HeaderMap) -> Option<String> {
    cookie(headers, SESSION).map(|secret| hex::encode(derived("form", &secret)))
}

fn visit_token(visit: &str) -> String {
    hex::encode(derived("visit", visit))
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Fields {
    csrf: String,
    token: String,
    next: String,
}

impl Fields {
    pub fn check(&self, expected: Option<String>) -> Result<()> {
        let matches = expected.is_some_and(|expected| SecretHash::of(&expected) == SecretHash::of(&self.csrf));
        matches
            .then_some(())
            .ok_or_else(|| Problem::forbidden("This form has expired. Load its page again, and resend it."))
    }
}

/// Each key seals one value only, so the nonce can be fixed.
fn sealing(secret: &str) -> Option<(LessSafeKey, Nonce)> {
    let key = UnboundKey::new(&AES_256_GCM, &derived("seal", secret)).ok()?;
    Some((LessSafeKey::new(key), Nonce::assume_unique_for_key([0; 12])))
}

fn seal(secret: &str, token: String) -> Option<Vec<u8>> {
    let ((key, nonce), mut bytes) = (sealing(secret)?, token.into_bytes());
    key.seal_in_place_append_tag(nonce, Aad::empty(), &mut bytes).ok().map(|()| bytes)
}

fn unseal(secret: &str, mut sealed: Vec<u8>) -> Option<String> {
    let (key, nonce) = sealing(secret)?;
    String::from_utf8(key.open_in_place(nonce, Aad::empty(), &mut sealed).ok()?.to_vec()).ok()
}

pub async fn viewer(app: &App, headers: &HeaderMap) -> Result<Viewer> {
    let pool = &app.service.pool;
    let Some(secret) = cookie(headers, SESSION) else { return Ok(Viewer::Anonymous) };
    let Some(session) = access::session(pool, &secret).await? else { return Ok(Viewer::Anonymous) };
    if let Some(hash) = session.token_hash {
        return Ok(app.grant(&SecretHash(hash)).await?.map_or(Viewer::Anonymous, Viewer::Token));
    }
    if session.checked_at.is_some_and(|at| Utc::now() - at < RECHECK_AFTER) {
        return Ok(Viewer::User(session.github_repo_ids));
    }
    let Some(token) = session.sealed_github_token.and_then(|sealed| unseal(&secret, sealed)) else {
        return Ok(Viewer::Anonymous);
    };
    match app.service.github.repos_of_user(&token).await {
        Ok(ids) => {
            access::set_visible_repos(pool, &secret, &ids).await?;
            Ok(Viewer::User(ids))
        }
        Err(error) if error.is_final() => {
            access::take_session(pool, &secret, false).await?;
            Ok(Viewer::Anonymous)
        }
        // While GitHub cannot vouch for them, they see what is public.
        Err(_) => Ok(Viewer::User(Vec::new())),
    }
}

#[derive(Template)]
#[template(path = "login.html")]
struct LoginPage<'a> {
    csrf: String,
    next: &'a str,
    with_github: bool,
}

async fn form(app: State, page: Page, headers: HeaderMap) -> Result<Response> {
    let visit = cookie(&headers, VISIT).unwrap_or_else(access::new_secret);
    let next = page.params.get("next").unwrap_or("/");
    let body = LoginPage { csrf: visit_token(&visit), next, with_github: app.settings.oauth.is_some() };
    Ok(with_cookie(&app, VISIT, &visit, 1, page.show("Sign in", None, body, &[])?))
}

/// Only a path on this site, so that a link cannot lead elsewhere through us.
fn local(next: &str) -> &str {
    let is_local = (next.starts_with("/r/") || next == "/status") && next.bytes().all(|byte| byte.is_ascii_graphic());
    if is_local { next } else { "/" }
}

async fn open(app: &App, secret: &str, session: Session, hours: i32, next: &str) -> Result<Response> {
    access::open_session(&app.service.pool, secret, &session, hours).await?;
    Ok(with_cookie(app, SESSION, secret, hours, Redirect::to(local(next))))
}

async fn with_token(app: State, headers: HeaderMap, Form(fields): Form<Fields>) -> Result<Response> {
    fields.check(cookie(&headers, VISIT).map(|visit| visit_token(&visit)))?;
    let hash = SecretHash::of(fields.token.trim());
    app.grant(&hash).await?.ok_or_else(|| Problem::unauthorized("That token is unknown or revoked."))?;
    let session = Session { token_hash: Some(hash.0), ..Session::default() };
    open(&app, &access::new_secret(), session, TOKEN_SESSION_HOURS, &fields.next).await
}

async fn with_link(app: State, page: Page) -> Result<Response> {
    let link = access::take_session(&app.service.pool, page.params.get("code").unwrap_or_default(), true).await?;
    let link = link.ok_or_else(|| {
        Problem::unauthorized("This link is used up or expired. Sign in with the administrator's token.")
    })?;
    open(&app, &access::new_secret(), Session { is_link: false, ..link }, TOKEN_SESSION_HOURS, "/").await
}

async fn to_github(app: State, page: Page) -> Result<Response> {
    let oauth = app.settings.oauth.as_ref().ok_or_else(Problem::not_found)?;
    let visit = access::new_secret();
    let state = format!("{}{}", visit_token(&visit), local(page.params.get("next").unwrap_or_default()));
    Ok(with_cookie(&app, VISIT, &visit, 1, Redirect::to(&oauth.authorize_url(&state, &visit))))
}

async fn from_github(app: State, page: Page, headers: HeaderMap) -> Result<Response> {
    let oauth = app.settings.oauth.as_ref().ok_or_else(Problem::not_found)?;
    let expired = || Problem::forbidden("This sign-in was not started here, or has expired.");
    let visit = cookie(&headers, VISIT).ok_or_else(expired)?;
    let next =
        page.params.get("state").and_then(|state| state.strip_prefix(&visit_token(&visit))).ok_or_else(expired)?;
    let token = oauth.exchange(&app.service.github, page.params.get("code").unwrap_or_default(), &visit).await?;
    let secret = access::new_secret();
    let session = Session { sealed_github_token: seal(&secret, token), ..Session::default() };
    open(&app, &secret, session, GITHUB_SESSION_HOURS, next).await
}

async fn logout(app: State, headers: HeaderMap, Form(fields): Form<Fields>) -> Result<Response> {
    fields.check(form_token(&headers))?;
    access::take_session(&app.service.pool, &cookie(&headers, SESSION).unwrap_or_default(), false).await?;
    Ok(with_cookie(&app, SESSION, "", 0, Redirect::to("/")))
}
