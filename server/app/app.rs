//! The state that all handlers share.

use crate::{
    Service,
    access::{
        self, Grant, SecretHash, rate_limit::RateLimit, recent_grants::RecentGrants,
        user_checks::AccessChecks,
    },
    http::{Result, batch::Batcher, body::Budget, metrics::Metrics, readers::Readers},
    ingest::deliveries::NewDelivery,
};
use matrixlens_core::{
    model::{Document, ForgeRepoId, RepoId, RunId},
    wire::Role,
};
use sqlx::PgPool;
use std::{num::NonZeroU32, sync::Arc, time::Instant};

pub struct HttpSettings {
    pub admin_token: Option<SecretHash>,
    pub requests_per_minute: NonZeroU32,
    /// Answer only health checks and metrics.
    pub only_operations: bool,
}

pub struct App {
    pub service: Arc<Service>,
    pub pool: PgPool,
    pub settings: HttpSettings,
    pub uploads: Batcher<(RepoId, RunId), Document>,
    pub deliveries: Batcher<ForgeRepoId, NewDelivery>,
    pub upload_memory: Budget,
    pub webhook_memory: Budget,
    pub question_memory: Budget,
    pub rate: RateLimit,
    pub access_checks: AccessChecks,
    pub write_checks: crate::access::write_checks::WriteChecks,
    pub readers: Readers,
    pub metrics: Metrics,
    grants: RecentGrants,
}

pub type State = axum::extract::State<Arc<App>>;

impl App {
    pub fn new(service: Arc<Service>, settings: HttpSettings) -> Self {
        Self {
            uploads: Batcher::new(&service.database),
            deliveries: Batcher::new(&service.database),
            upload_memory: Budget::new(128 << 20),
            webhook_memory: Budget::new(64 << 20),
            question_memory: Budget::new(32 << 20),
            rate: RateLimit::new(settings.requests_per_minute),
            readers: Readers::new(service.pool.options().get_max_connections() as usize),
            access_checks: AccessChecks::default(),
            metrics: Metrics::default(),
            write_checks: Default::default(),
            grants: RecentGrants::new(),
            pool: service.pool.clone(),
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
        let grant = access::grant(&self.pool, hash).await?;
        Ok(grant.inspect(|grant| self.grants.put(hash.clone(), grant.clone(), asked_at)))
    }
}
