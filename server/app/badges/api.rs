//! The address at which anyone can see a repository's badge.

use crate::access::extractors::Readable;
use crate::access::viewer::Viewer;
use crate::http::{RepoPath, Result};
use crate::{State, badges};
use axum::Json;
use axum::http::StatusCode;
use matrixlens_core::wire::badge_path;

#[derive(serde::Serialize, utoipa::ToSchema)]
pub struct BadgeAddress {
    url: String,
}

/// Make an address that shows the badge and nothing else. An earlier one stops working.
#[utoipa::path(post, path = "/api/v1/repos/{owner}/{repo}/badge", tag = "config", security(("bearer" = [])),
    params(RepoPath), responses((status = 200, body = BadgeAddress)))]
pub async fn share_badge(
    app: State,
    viewer: Viewer,
    Readable(repo): Readable,
) -> Result<Json<BadgeAddress>> {
    viewer.require_write(&repo)?;
    let key = badges::renew_key(&app.pool, repo.id).await?;
    Ok(Json(BadgeAddress {
        url: app.service.url(&badge_path(&repo.name, Some(&key))),
    }))
}

/// Revoke that address.
#[utoipa::path(delete, path = "/api/v1/repos/{owner}/{repo}/badge", tag = "config", security(("bearer" = [])),
    params(RepoPath), responses((status = 204, description = "Revoked")))]
pub async fn revoke_badge(
    app: State,
    viewer: Viewer,
    Readable(repo): Readable,
) -> Result<StatusCode> {
    viewer.require_write(&repo)?;
    badges::revoke_key(&app.pool, repo.id).await?;
    Ok(StatusCode::NO_CONTENT)
}
