//! The administrator's routes for tokens.

use super::recent_grants::RecentGrants;
use super::viewer::Viewer;
use crate::http::{HttpError, Paging, Result};
use crate::repos::validation::check_text;
use crate::repos::{self};
use crate::{App, State, access};
use axum::Json;
use axum::extract::{Path, Query};
use axum::http::StatusCode;
use matrixlens_core::wire::{CreatedToken, NewToken, Paged, Role, Token, TokenId};

/// Create a token.
#[utoipa::path(post, path = "/api/v1/tokens", tag = "administration", security(("bearer" = [])),
    request_body = NewToken, responses((status = 200, body = CreatedToken)))]
pub async fn create_token(
    app: State,
    viewer: Viewer,
    Json(new): Json<NewToken>,
) -> Result<Json<CreatedToken>> {
    viewer.require_admin()?;
    check_text("name", &new.name)?;
    let mut db = app.pool.acquire().await?;
    let mut repo_is_new = false;
    let repo = match (&new.repo, new.role) {
        (None, Role::Write) => {
            return Err(HttpError::invalid(
                "repo",
                "is required for a token that writes",
            ));
        }
        (Some(_), Role::Admin) => {
            return Err(HttpError::invalid(
                "repo",
                "must be left out of an administrator's token",
            ));
        }
        (Some(name), _) => {
            repo_is_new = repos::by_name(&mut *db, name).await?.is_none();
            Some(repos::find_or_create(&mut db, name).await?.id)
        }
        (None, _) => None,
    };
    let created = access::create_token(&mut *db, repo, new.role, &new.name).await?;
    Ok(Json(CreatedToken {
        repo_is_new,
        ..created
    }))
}

/// The tokens, without their secrets.
#[utoipa::path(get, path = "/api/v1/tokens", tag = "administration", security(("bearer" = [])),
    params(Paging), responses((status = 200, body = Paged<Token>)))]
pub async fn list_tokens(
    app: State,
    viewer: Viewer,
    Query(paging): Query<Paging>,
) -> Result<Json<Paged<Token>>> {
    viewer.require_admin()?;
    paging.slice(access::tokens(&app.pool).await?)
}

/// Revoke a token, and end the sessions that were opened with it.
#[utoipa::path(delete, path = "/api/v1/tokens/{id}", tag = "administration",
    security(("bearer" = [])), params(("id" = i64, Path)),
    responses((status = 204, description = "Revoked")))]
pub async fn revoke_token(
    app: State,
    viewer: Viewer,
    Path(id): Path<TokenId>,
) -> Result<StatusCode> {
    viewer.require_admin()?;
    revoke(&app, id).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Returns once no replica takes the token any more.
pub async fn revoke(app: &App, token: TokenId) -> Result<()> {
    let found = access::revoke_token(&app.pool, token).await?;
    RecentGrants::expired().await;
    found
        .then_some(())
        .ok_or_else(|| HttpError::new(StatusCode::NOT_FOUND, "No token has that id."))
}
