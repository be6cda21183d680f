//! The state that all handlers share.

use super::{
    access_checks::AccessChecks,
    batch::Batcher,
    body::Budget,
    error::Result,
    metrics::Metrics,
    reading::Readers,
    tokens::{RateLimit, RecentGrants},
};
use crate::{
    github::Verifier,
    model::{Document, GitHubRepoId, RunId},
    service::Service,
    store::{
        RepoId,
        access::{self, Grant, SecretHash},
        deliveries::NewDelivery,
    },
    wire::Role,
};
use std::{num::NonZeroU32, sync::Arc, time::Instant};

pub struct Settings {
    pub admin_token: Option<SecretHash>,
    pub oidc_issuer: String,
    pub requests_per_minute: NonZeroU32,
    /// Answer only health checks and metrics.
    pub only_operations: bool,
}

pub struct App {
    pub service: Arc<Service>,
    pub settings: Settings,
    pub oidc: Verifier,
    pub uploads: Batcher<(RepoId, RunId), Document>,
    pub deliveries: Batcher<GitHubRepoId, NewDelivery>,
    pub upload_memory: Budget,
    pub webhook_memory: Budget,
    pub plan_memory: Budget,
    pub rate: RateLimit,
    pub access_checks: AccessChecks,
    pub readers: Readers,
    pub metrics: Metrics,
    grants: RecentGrants,
}

pub type State = axum::extract::State<Arc<App>>;

impl App {
    pub fn new(service: Arc<Service>, settings: Settings) -> Self {
        Self {
            oidc: Verifier::new(&settings.oidc_issuer, &service.settings.public_url),
            uploads: Batcher::new(&service.database),
            deliveries: Batcher::new(&service.database),
            upload_memory: Budget::new(128 << 20),
            webhook_memory: Budget::new(64 << 20),
            plan_memory: Budget::new(32 << 20),
            rate: RateLimit::new(settings.requests_per_minute),
            readers: Readers::new(service.pool.options().get_max_connections() as usize),
            access_checks: AccessChecks::default(),
            metrics: Metrics::default(),
            grants: RecentGrants::new(),
            service,
            settings,
        }
    }

    /// What the token with this hash allows.
    pub async fn grant(&self, hash: &SecretHash) -> Result<Option<Grant>> {
        if self.settings.admin_token.as_ref() == Some(hash) {
            return Ok(Some(Grant {
                id: None,
                role: Role::Admin,
                repo_id: None,
                repo_name: None,
            }));
        }
        if let Some(grant) = self.grants.get(hash) {
            return Ok(Some(grant));
        }
        let asked_at = Instant::now();
        let grant = access::grant(&self.service.pool, hash).await?;
        Ok(grant.inspect(|grant| self.grants.put(hash.clone(), grant.clone(), asked_at)))
    }
}
