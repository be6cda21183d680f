//! Takes a forge's webhook: checks the signature, stores the delivery with its task, and answers.

use super::Forge;
use super::github::app::stored::StoredApp;
use super::setup::refused_deliveries::Cause;
use crate::http::{HttpError, Result};
use crate::ingest::{self, deliveries::NewDelivery};
use crate::platform::logging;
use crate::{App, Service};
use axum::body::Body;
use axum::http::{HeaderMap, StatusCode};
use hmac::{Hmac, KeyInit, Mac};
use matrixlens_core::model::text::{clip, without_nul};
use matrixlens_core::model::{ForgeRepoId, RepoName};
use serde::Serialize;
use serde::de::DeserializeOwned;
use sha2::Sha256;
use sqlx::PgPool;
use std::borrow::Cow;

/// GitHub's own limit for a payload.
const MAX_BYTES: usize = 25 << 20;
const LABEL_BYTES: usize = 400;
pub const OTHER_EVENT: &str = "ignored: not an event that we use";

/// What we keep of a delivery until it is applied.
pub trait Payload: Serialize + Sized {
    const FORGE: Forge;

    /// `kind` is the event's name. The error says why the delivery is of no use to us.
    fn read(kind: &str, json: &[u8]) -> Result<Self, String>;
    fn repository(&self) -> Option<(ForgeRepoId, &RepoName)>;
    /// For the list of deliveries: the action, the repository and the run.
    fn label(&self) -> String;
}

impl Service {
    /// A secret in the settings overrides the stored App's.
    pub(super) fn webhook_secret(&self, forge: Forge) -> Option<String> {
        match (
            forge,
            &self.forges.github.site.webhook_secret,
            self.stored_app(),
        ) {
            (Forge::Gitea, ..) => self.forges.gitea.webhook_secret.clone(),
            (Forge::GitHub, None, StoredApp::Open(app)) => app.webhook_secret.clone(),
            (Forge::GitHub, given, _) => given.clone(),
        }
    }
}

fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

/// The forge that the headers speak of. Gitea sends GitHub's as well as its own.
fn sender(headers: &HeaderMap) -> Option<Forge> {
    let has_headers = |forge: &Forge| headers.contains_key(format!("x-{}-event", forge.slug()));
    [Forge::Gitea, Forge::GitHub].into_iter().find(has_headers)
}

pub async fn receive<P: Payload>(app: &App, headers: &HeaderMap, body: Body) -> Result<StatusCode> {
    let forge = P::FORGE;
    let (secret, signature) = secret_and_signature(app, forge, headers).await?;
    let body = app.webhook_memory.read(body, MAX_BYTES).await?;
    let mac = Hmac::<Sha256>::new_from_slice(secret.as_bytes()).map_err(HttpError::internal)?;
    if mac
        .chain_update(&body.bytes)
        .verify_slice(&signature)
        .is_err()
    {
        app.metrics.bad_signatures.inc();
        app.service
            .note_refused_delivery(forge, Cause::BadlySigned)
            .await?;
        return Err(HttpError::unauthorized(&format!(
            "The signature does not match. {forge} and matrixlens must have the same secret."
        )));
    }

    let own_header = |name: &str| header(headers, &format!("x-{}-{name}", forge.slug()));
    let kind = own_header("event").unwrap_or_default();
    let mut delivery = NewDelivery {
        guid: match own_header("delivery") {
            Some(guid) if !guid.is_empty() => clip(guid, 100),
            _ => hex::encode(&signature),
        },
        label: match forge {
            Forge::GitHub => kind.to_owned(),
            Forge::Gitea => format!("{forge}: {kind}"),
        },
        event: Vec::new(),
        passed_over: None,
    };
    // A delivery that is about no repository still has an id among its forge's.
    let ids = forge.stored_ids();
    let mut repo_id = ForgeRepoId(0.clamp(*ids.start(), *ids.end()));
    match usable_event::<P>(app, kind, &body.bytes) {
        Ok(event) => {
            delivery.label = format!("{} {}", delivery.label, event.label());
            delivery.event = serde_json::to_vec(&event).map_err(HttpError::internal)?;
            if let Some((id, name)) = event.repository() {
                logging::name_repo(name);
                repo_id = id;
            }
        }
        Err(reason) => delivery.passed_over = Some(without_nul(reason)),
    }
    delivery.label = without_nul(clip(delivery.label.trim_end(), LABEL_BYTES));
    let pool = app.pool.clone();
    app.deliveries
        .submit(repo_id, delivery, move |batch| {
            commit(pool.clone(), repo_id, batch)
        })
        .await?;
    Ok(StatusCode::ACCEPTED)
}

/// Refuses what the headers alone rule out, before the body is read.
async fn secret_and_signature(
    app: &App,
    forge: Forge,
    headers: &HeaderMap,
) -> Result<(String, Vec<u8>)> {
    let service = &app.service;
    let sender = sender(headers);
    // The two webhooks may have the same secret, and their ids would then be mixed up.
    if let Some(other) = sender.filter(|sender| *sender != forge) {
        service
            .note_refused_delivery(other, Cause::Misdirected)
            .await?;
        return Err(HttpError::unauthorized(&format!(
            "This target is for {forge}. {other}'s webhooks go to {}.",
            other.webhook_path()
        )));
    }
    if service.webhook_secret(forge).is_none() {
        service.load_credentials().await?;
    }
    let Some(secret) = service.webhook_secret(forge) else {
        if sender.is_some() {
            service
                .note_refused_delivery(forge, Cause::NoSecret)
                .await?;
        }
        return Err(HttpError::forbidden(match forge {
            Forge::GitHub => {
                "Webhooks are refused until /setup has made an App, or MATRIXLENS_GITHUB_WEBHOOK_SECRET is set."
            }
            Forge::Gitea => {
                "Gitea's webhooks are refused until MATRIXLENS_GITEA_WEBHOOK_SECRET is set."
            }
        }));
    };
    let giteas = header(headers, "x-gitea-signature").filter(|_| forge == Forge::Gitea);
    let signature =
        giteas.or_else(|| header(headers, "x-hub-signature-256")?.strip_prefix("sha256="));
    let signature = signature.and_then(|digits| hex::decode(digits).ok());
    let Some(signature) = signature.filter(|bytes| !bytes.is_empty()) else {
        // A stranger's request says nothing about the webhook's settings.
        if sender.is_some() {
            app.metrics.unsigned_deliveries.inc();
            service
                .note_refused_delivery(forge, Cause::Unsigned)
                .await?;
        }
        return Err(HttpError::unauthorized(
            "X-Hub-Signature-256 is missing or malformed. Give the webhook its secret.",
        ));
    };
    Ok((secret, signature))
}

fn usable_event<P: Payload>(app: &App, kind: &str, body: &[u8]) -> Result<P, String> {
    let json = json_in(body);
    let event = P::read(kind, &json)?;
    if event
        .repository()
        .is_some_and(|(_, name)| !app.service.allows_owner(name))
    {
        return Err("ignored: its owner is not allowed".to_owned());
    }
    if P::FORGE == Forge::GitHub && app.service.is_from_a_stranger(&json) {
        return Err("ignored: the App serves only its own owner".to_owned());
    }
    Ok(event)
}

pub fn payload<T: DeserializeOwned>(json: &[u8]) -> Result<T, String> {
    serde_json::from_slice(json)
        .map_err(|error| format!("unusable: {}", clip(&error.to_string(), 200)))
}

/// A webhook sends JSON, or a form that holds it.
fn json_in(body: &[u8]) -> Cow<'_, [u8]> {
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
