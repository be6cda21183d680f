//! GitHub's webhook target: check the signature, store the delivery with its task, answer.

use super::{
    State,
    error::{Problem, Result},
};
use crate::{
    github::event::Event,
    model::text::{clip, without_nul},
    store::deliveries::{self, NewDelivery},
};
use axum::{
    body::Body,
    http::{HeaderMap, StatusCode},
};
use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;
use sqlx::PgPool;
use std::borrow::Cow;

/// GitHub sends nothing larger.
const MOST_BYTES: usize = 25 << 20;

/// GitHub's webhook target.
#[utoipa::path(post, path = "/webhooks/github", tag = "github", security(()),
    params(("X-Hub-Signature-256" = String, Header), ("X-GitHub-Event" = String, Header), ("X-GitHub-Delivery" = Option<String>, Header)),
    request_body(content = Object, description = "The event, as JSON or as the form field `payload`"),
    responses((status = 202, description = "Stored")))]
pub async fn receive(app: State, headers: HeaderMap, body: Body) -> Result<StatusCode> {
    let secret = app.settings.webhook_secret.as_deref();
    let secret = secret
        .ok_or_else(|| Problem::forbidden("Webhooks are refused until MATRIXLENS_GITHUB_WEBHOOK_SECRET is set."))?;
    let header = |name: &str| headers.get(name).and_then(|value| value.to_str().ok());
    let signature = header("x-hub-signature-256").and_then(|value| hex::decode(value.strip_prefix("sha256=")?).ok());
    let signature = signature.ok_or_else(|| {
        Problem::unauthorized("X-Hub-Signature-256 is missing or malformed. Give the webhook its secret.")
    })?;
    let body = app.webhook_memory.read(body, MOST_BYTES).await?;
    let mac = Hmac::<Sha256>::new_from_slice(secret.as_bytes()).map_err(Problem::internal)?;
    if mac.chain_update(&body.bytes).verify_slice(&signature).is_err() {
        app.metrics.note_bad_signature();
        return Err(Problem::unauthorized(
            "The signature does not match. GitHub and matrixlens must have the same secret.",
        ));
    }

    let kind = header("x-github-event").unwrap_or_default();
    let event = Event::parse(kind, &payload(&body.bytes)).and_then(|event| match &event.repository {
        Some(repo) if !app.service.allows_owner(&repo.full_name) => Err("ignored: its owner is not allowed".to_owned()),
        _ => Ok(event),
    });
    let repo_id = event.as_ref().ok().and_then(|event| event.repository.as_ref()).map_or(0, |repo| repo.id);
    let delivery = NewDelivery {
        guid: header("x-github-delivery")
            .filter(|guid| !guid.is_empty())
            .map_or_else(|| hex::encode(&signature), |guid| clip(guid, 100)),
        label: without_nul(clip(&event.as_ref().map_or(kind.to_owned(), Event::label), 400)),
        event: event.as_ref().map_or(Ok(Vec::new()), serde_json::to_vec).map_err(Problem::internal)?,
        outcome: event.err().map(without_nul),
    };
    let pool = app.service.pool.clone();
    app.deliveries.submit(repo_id, delivery, move |batch| commit(pool.clone(), repo_id, batch)).await?;
    Ok(StatusCode::ACCEPTED)
}

fn payload(body: &[u8]) -> Cow<'_, [u8]> {
    let field = || url::form_urlencoded::parse(body).find(|(name, _)| name == "payload");
    match body.trim_ascii_start().starts_with(b"{") {
        true => body.into(),
        false => field().map_or(body.into(), |(_, json)| json.into_owned().into_bytes().into()),
    }
}

async fn commit(pool: PgPool, repo_id: i64, batch: Vec<NewDelivery>) -> Vec<Result<()>> {
    vec![deliveries::add(&pool, repo_id, &batch).await.map_err(Problem::from); batch.len()]
}
