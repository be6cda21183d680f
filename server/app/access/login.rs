//! Signing in to the pages: with a token, a one-time link, or the forge.

use super::session::{GuardedForm, SESSION, check_form, cookie, derived, with_cookie};
use super::{SecretHash, Session, SessionKind};
use crate::forge::Forge;
use crate::http::{HttpError, Result};
use crate::pages::{Frame, Page};
use crate::{App, State, access};
use askama::Template;
use axum::Form;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Redirect, Response};
use matrixlens_core::model::RepoName;
use serde::Deserialize;

/// A cookie that protects the sign-in form and the forge's redirect from forgery, before there is a
/// session.
pub const VISIT: &str = "matrixlens_visit";
const TOKEN_SESSION_HOURS: i32 = 30 * 24;

pub fn visit_token(visit: &str) -> String {
    hex::encode(derived("visit", visit))
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Credentials {
    csrf: String,
    token: String,
    next: String,
}

#[derive(Template)]
#[template(path = "access/login.html")]
struct LoginPage<'a> {
    frame: Frame<'a>,
    csrf: String,
    next: &'a str,
    forges: Vec<Forge>,
    is_refused: bool,
}

impl LoginPage<'_> {
    /// The repository that the reader was going to.
    fn wanted_repo(&self) -> String {
        let path = self.next.strip_prefix("/r/").unwrap_or_default();
        let parts: Vec<&str> = path.split(['/', '?']).take(2).collect();
        let name = parts.join("/").parse::<RepoName>();
        name.map_or("OWNER/REPO".to_owned(), |name| name.to_string())
    }
}

pub async fn form(app: State, page: Page, headers: HeaderMap) -> Result<Response> {
    let visit = cookie(&headers, VISIT).unwrap_or_else(access::new_secret);
    let next = page.params.get("next").unwrap_or("/");
    let body = LoginPage {
        frame: page.frame(None),
        csrf: visit_token(&visit),
        next,
        forges: app.service.forges_for_signing_in(),
        is_refused: false,
    };
    Ok(with_cookie(&app, VISIT, &visit, 1, page.show(body, [])?))
}

/// Accepts only a path on this site, so that a link cannot use us as an open redirect.
pub fn local(next: &str) -> &str {
    let is_local = ["/r/", "/status", "/setup", "/?"]
        .iter()
        .any(|start| next.starts_with(start))
        && next.bytes().all(|byte| byte.is_ascii_graphic());
    if is_local { next } else { "/" }
}

pub async fn open(
    app: &App,
    secret: &str,
    session: Session,
    hours: i32,
    next: &str,
) -> Result<Response> {
    access::open_session(&app.pool, secret, &session, SessionKind::Cookie, hours).await?;
    Ok(with_cookie(
        app,
        SESSION,
        secret,
        hours,
        Redirect::to(local(next)),
    ))
}

pub async fn with_token(
    app: State,
    page: Page,
    headers: HeaderMap,
    Form(fields): Form<Credentials>,
) -> Result<Response> {
    check_form(
        &fields.csrf,
        cookie(&headers, VISIT).map(|visit| visit_token(&visit)),
    )?;
    let hash = SecretHash::of(fields.token.trim());
    if app.grant(&hash).await?.is_none() {
        // Show the form again, so that a typing error does not lose the page that the user wanted.
        let body = LoginPage {
            frame: page.frame(None),
            csrf: fields.csrf,
            next: &fields.next,
            forges: app.service.forges_for_signing_in(),
            is_refused: true,
        };
        return Ok((StatusCode::UNAUTHORIZED, page.show(body, [])?).into_response());
    }
    let session = Session {
        token_hash: Some(hash.0),
        ..Session::default()
    };
    open(
        &app,
        &access::new_secret(),
        session,
        TOKEN_SESSION_HOURS,
        &fields.next,
    )
    .await
}

pub async fn with_link(app: State, page: Page) -> Result<Response> {
    let code = page.params.get("code").unwrap_or_default();
    let link = access::take_session(&app.pool, code, SessionKind::Link).await?;
    let link = link.ok_or_else(|| {
        HttpError::unauthorized(
            "This link is used up or expired. Sign in with the administrator's token.",
        )
    })?;
    open(&app, &access::new_secret(), link, TOKEN_SESSION_HOURS, "/").await
}

pub async fn logout(
    app: State,
    headers: HeaderMap,
    Form(form): Form<GuardedForm>,
) -> Result<Response> {
    form.check(&headers)?;
    let secret = cookie(&headers, SESSION).unwrap_or_default();
    access::take_session(&app.pool, &secret, SessionKind::Cookie).await?;
    Ok(with_cookie(&app, SESSION, "", 0, Redirect::to("/")))
}
