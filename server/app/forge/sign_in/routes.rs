//! The browser's way to the forge and back.

use super::users::UserToken;
use crate::access::login::{VISIT, local, open, visit_token};
use crate::access::session::{cookie, seal, with_cookie};
use crate::access::{self, Session};
use crate::forge::Forge;
use crate::http::{HttpError, Result};
use crate::pages::Page;
use crate::{State, forge};
use axum::extract::Path;
use axum::http::HeaderMap;
use axum::response::{Redirect, Response};

/// As long as GitHub's user token lasts.
const SESSION_HOURS: i32 = 8;

fn named(slug: &str) -> Result<Forge> {
    let found = Forge::ALL.into_iter().find(|forge| forge.slug() == slug);
    found.ok_or_else(HttpError::not_found)
}

pub async fn to_forge(app: State, page: Page, Path(slug): Path<String>) -> Result<Response> {
    let oauth = app
        .service
        .oauth(named(&slug)?)
        .ok_or_else(HttpError::not_found)?;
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

pub async fn from_forge(
    app: State,
    page: Page,
    Path(slug): Path<String>,
    headers: HeaderMap,
) -> Result<Response> {
    let forge = named(&slug)?;
    let oauth = app.service.oauth(forge).ok_or_else(HttpError::not_found)?;
    if let Some(error) = page.params.get("error") {
        return Err(HttpError::forbidden(&oauth.explain(error)));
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
    let tokens = match oauth.exchange(code, &visit).await {
        Err(forge::Error::Refused(_, cause)) => {
            tracing::warn!("a sign-in failed: {cause}");
            return Err(HttpError::forbidden(&cause));
        }
        tokens => tokens?,
    };
    let secret = access::new_secret();
    let session = Session {
        sealed_user_token: seal(&secret, UserToken::write(forge, tokens)),
        ..Session::default()
    };
    open(&app, &secret, session, SESSION_HOURS, next).await
}
