//! GitHub's webhook target.

use super::delivery::Delivery;
use crate::State;
use crate::forge::Forge;
use crate::forge::webhooks::{self, Payload};
use crate::http::Result;
use axum::body::Body;
use axum::http::{HeaderMap, StatusCode};
use matrixlens_core::model::{ForgeRepoId, RepoName};

/// GitHub's webhook target.
#[utoipa::path(
    post,
    path = "/webhooks/github",
    tag = "github",
    security(()),
    params(("X-Hub-Signature-256" = String, Header), ("X-GitHub-Event" = String, Header), ("X-GitHub-Delivery" = Option<String>, Header)),
    request_body(content = Object, description = "The event, as JSON or as the form field \
        `payload`"),
    responses((status = 202, description = "Stored"))
)]
pub async fn receive(app: State, headers: HeaderMap, body: Body) -> Result<StatusCode> {
    webhooks::receive::<Delivery>(&app, &headers, body).await
}

impl Payload for Delivery {
    const FORGE: Forge = Forge::GitHub;

    fn read(kind: &str, json: &[u8]) -> Result<Self, String> {
        Self::parse(kind, json)
    }

    fn repository(&self) -> Option<(ForgeRepoId, &RepoName)> {
        self.subject().1.map(|repo| (repo.id, &repo.full_name))
    }

    fn label(&self) -> String {
        self.summary()
    }
}
