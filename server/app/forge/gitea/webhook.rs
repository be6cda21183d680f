//! Gitea's webhook target.

use super::delivery::Delivery;
use crate::State;
use crate::forge::webhooks;
use crate::http::Result;
use axum::body::Body;
use axum::http::{HeaderMap, StatusCode};

/// Gitea's webhook target.
#[utoipa::path(
    post,
    path = "/webhooks/gitea",
    tag = "gitea",
    security(()),
    params(("X-Gitea-Signature" = String, Header), ("X-Gitea-Event" = String, Header), ("X-Gitea-Delivery" = Option<String>, Header)),
    request_body(content = Object, description = "The event, as JSON or as the form field \
        `payload`"),
    responses((status = 202, description = "Stored"))
)]
pub async fn receive_from_gitea(app: State, headers: HeaderMap, body: Body) -> Result<StatusCode> {
    webhooks::receive::<Delivery>(&app, &headers, body).await
}
