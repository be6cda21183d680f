//! GitHub's webhook target: check the signature, store the delivery with its task, answer.

use super::delivery::Delivery;
use crate::http::{HttpError, Result};
use crate::ingest::deliveries::NewDelivery;
use crate::ingest::{self};
use crate::platform::logging;
use crate::{App, State};
use axum::body::Body;
use axum::http::{HeaderMap, StatusCode};
use hmac::{Hmac, KeyInit, Mac};
use matrixlens_core::model::ForgeRepoId;
use matrixlens_core::model::text::{clip, without_nul};
use sha2::Sha256;
use sqlx::PgPool;
use std::borrow::Cow;

/// GitHub's own limit for a payload.
const MAX_BYTES: usize = 25 << 20;
const LABEL_BYTES: usize = 400;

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
    if app.service.webhook_secret().is_none() {
        app.service.load_credentials().await?;
    }
    let secret = app.service.webhook_secret().ok_or_else(|| {
        HttpError::forbidden("Webhooks are refused until /setup has made an App, or MATRIXLENS_GITHUB_WEBHOOK_SECRET is set.")
    })?;
    let header = |name: &str| headers.get(name).and_then(|value| value.to_str().ok());
    let signature = header("x-hub-signature-256")
        .and_then(|value| hex::decode(value.strip_prefix("sha256=")?).ok());
    let signature = signature.ok_or_else(|| {
        // Count only GitHub's requests. A stranger's says nothing about the webhook's settings.
        if header("x-github-event").is_some() {
            app.metrics.unsigned_deliveries.inc();
        }
        HttpError::unauthorized(
            "X-Hub-Signature-256 is missing or malformed. Give the webhook its secret.",
        )
    })?;
    let body = app.webhook_memory.read(body, MAX_BYTES).await?;
    let mac = Hmac::<Sha256>::new_from_slice(secret.as_bytes()).map_err(HttpError::internal)?;
    if mac
        .chain_update(&body.bytes)
        .verify_slice(&signature)
        .is_err()
    {
        app.metrics.bad_signatures.inc();
        return Err(HttpError::unauthorized(
            "The signature does not match. GitHub and matrixlens must have the same secret.",
        ));
    }

    let kind = header("x-github-event").unwrap_or_default();
    let mut delivery = NewDelivery {
        guid: match header("x-github-delivery") {
            Some(guid) if !guid.is_empty() => clip(guid, 100),
            _ => hex::encode(&signature),
        },
        label: clip(kind, LABEL_BYTES),
        event: Vec::new(),
        passed_over: None,
    };
    let mut repo_id = ForgeRepoId::default();
    match usable_event(&app, kind, &body.bytes) {
        Ok(event) => {
            let label = format!("{kind} {}", event.summary());
            delivery.label = without_nul(clip(label.trim_end(), LABEL_BYTES));
            delivery.event = serde_json::to_vec(&event).map_err(HttpError::internal)?;
            if let (_, Some(repo)) = event.subject() {
                logging::name_repo(&repo.full_name);
                repo_id = repo.id;
            }
        }
        Err(reason) => delivery.passed_over = Some(without_nul(reason)),
    }
    let pool = app.pool.clone();
    app.deliveries
        .submit(repo_id, delivery, move |batch| {
            commit(pool.clone(), repo_id, batch)
        })
        .await?;
    Ok(StatusCode::ACCEPTED)
}

fn usable_event(app: &App, kind: &str, body: &[u8]) -> Result<Delivery, String> {
    let event = Delivery::parse(kind, &payload(body))?;
    let (_, repository) = event.subject();
    if repository.is_some_and(|repo| !app.service.allows_owner(&repo.full_name)) {
        return Err("ignored: its owner is not allowed".to_owned());
    }
    Ok(event)
}

/// A webhook sends JSON, or a form that holds it.
fn payload(body: &[u8]) -> Cow<'_, [u8]> {
    if body.trim_ascii_start().starts_with(b"{") {
        return body.into();
    }
    let field = url::form_urlencoded::parse(body).find(|(name, _)| name == "payload");
    field.map_or(body.into(), |(_, json)| {
        json.into_owned().into_bytes().into()
    })
}

async fn commit(pool: PgPool, repo_id: ForgeRepoId, batch: Vec<NewDelivery>) -> Vec<Result<()>> {
    vec![
        ingest::add_deliveries(&pool, repo_id, &batch)
            .await
            .map_err(HttpError::from);
        batch.len()
    ]
}
