//! Signing in with GitHub.

use super::oauth::OAuth;
use crate::access::login::{VISIT, local, open, visit_token};
use crate::access::session::{cookie, seal, with_cookie};
use crate::access::{self, Session};
use crate::http::{HttpError, Result};
use crate::pages::Page;
use crate::{State, forge};
use axum::http::HeaderMap;
use axum::response::{Redirect, Response};

/// As long as GitHub's user token lasts.
const GITHUB_SESSION_HOURS: i32 = 8;

pub async fn to_github(app: State, page: Page) -> Result<Response> {
    let oauth = app.service.oauth().ok_or_else(HttpError::not_found)?;
    let visit = access::new_secret();
    let state = format!(
        "{}{}",
        visit_token(&visit),
        local(page.params.get("next").unwrap_or_default())
    );
    Ok(with_cookie(
        &app,
        VISIT,
        &visit,
        1,
        Redirect::to(&oauth.authorize_url(&state, &visit)),
    ))
}

pub async fn from_github(app: State, page: Page, headers: HeaderMap) -> Result<Response> {
    let oauth = app.service.oauth().ok_or_else(HttpError::not_found)?;
    if let Some(error) = page.params.get("error") {
        return Err(HttpError::forbidden(&OAuth::explain(error)));
    }
    let visit = cookie(&headers, VISIT).ok_or_else(|| {
        HttpError::forbidden(
            "This sign-in has expired, or the browser did not keep its cookie. Start it again.",
        )
    })?;
    let next = page
        .params
        .get("state")
        .and_then(|state| state.strip_prefix(&visit_token(&visit)))
        .ok_or_else(|| {
            HttpError::forbidden(
                "This sign-in was started in another browser, or a later one has replaced it. \
                 Start it again.",
            )
        })?;
    let code = page.params.get("code").unwrap_or_default();
    let token = match oauth
        .exchange(&app.service.forges.github, code, &visit)
        .await
    {
        Err(forge::Error::Refused(cause)) => {
            tracing::warn!("a sign-in failed: {cause}");
            return Err(HttpError::forbidden(&cause));
        }
        token => token?,
    };
    let secret = access::new_secret();
    let session = Session {
        sealed_user_token: seal(&secret, token),
        ..Session::default()
    };
    open(&app, &secret, session, GITHUB_SESSION_HOURS, next).await
}
