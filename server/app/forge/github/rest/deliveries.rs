//! The App's record of the webhooks that it sent us.

use super::client::GitHub;
use crate::forge::Result;
use matrixlens_core::model::{ForgeRepoId, Time};
use reqwest::Method;
use serde::Deserialize;

/// One attempt to send an event. All attempts for one event have the same `guid`.
#[derive(Deserialize)]
pub struct SentDelivery {
    pub id: i64,
    pub guid: String,
    pub event: String,
    pub repository_id: Option<ForgeRepoId>,
    #[serde(default)]
    pub redelivery: bool,
    delivered_at: Time,
    status_code: Option<u16>,
}

impl GitHub {
    /// Newest first.
    pub async fn failed_deliveries(&self, since: Time) -> Result<Vec<SentDelivery>> {
        let recent = |mut page: Vec<SentDelivery>| {
            page.retain(|sent| sent.delivered_at >= since);
            (!page.is_empty()).then_some(page)
        };
        let path = "/app/hook/deliveries?per_page=100&status=failure";
        let mut listed = self.pages(&self.own_bearer()?, path, recent).await?;
        // Enterprise Server may not know the filter.
        listed.retain(|sent| !matches!(sent.status_code, Some(200..300)));
        Ok(listed)
    }

    pub async fn redeliver(&self, delivery: &SentDelivery) -> Result<()> {
        let url = self.url(&format!("/app/hook/deliveries/{}/attempts", delivery.id))?;
        self.call(&self.own_bearer()?, Method::POST, url, None)
            .await
            .map(drop)
    }
}
