//! The GitHub App that `/setup` has made. Every replica takes it from the database.

use super::manifest::CreatedApp;
use super::store;
use crate::forge::github::rest::credentials::Credentials;
use crate::platform::sealing;
use crate::{Service, database};
use matrixlens_core::model::InputError;
use std::sync::Arc;
use std::time::Duration;

const LOOK_EVERY: Duration = Duration::from_secs(2);

#[derive(Clone, Default)]
pub enum StoredApp {
    #[default]
    None,
    /// None of this process's keys decrypts the App.
    Sealed,
    Open(Arc<CreatedApp>),
}

impl Service {
    pub fn stored_app(&self) -> StoredApp {
        self.forges.github.site.stored_app.borrow().clone()
    }

    /// Stores the App, replacing any earlier one.
    pub async fn store_app(&self, app: &CreatedApp, keys: &[String]) -> database::Result<()> {
        let json = serde_json::to_vec(app)?;
        let copies: Option<Vec<_>> = keys.iter().map(|key| sealing::seal(key, &json)).collect();
        let copies = copies.ok_or_else(|| InputError::new("the App", "cannot be encrypted"))?;
        store::save_app(&self.pool, &copies).await?;
        self.load_credentials().await
    }

    pub async fn load_credentials(&self) -> database::Result<()> {
        if self.forges.github.site.has_own_credentials {
            return Ok(());
        }
        let Some(copies) = store::app(&self.pool).await? else {
            return Ok(());
        };
        let json = self.settings.sealing_keys.unseal(&copies);
        let Some(app) = json.and_then(|json| serde_json::from_slice::<CreatedApp>(&json).ok())
        else {
            if !matches!(
                self.forges
                    .github
                    .site
                    .stored_app
                    .send_replace(StoredApp::Sealed),
                StoredApp::Sealed
            ) {
                tracing::warn!("{SEALED}");
            }
            return Ok(());
        };
        let is_known = matches!(self.stored_app(), StoredApp::Open(known) if (known.id, &known.pem) == (app.id, &app.pem));
        if !is_known {
            let credentials = Credentials::app(app.id.to_string(), &app.pem);
            self.forges
                .github
                .use_credentials(credentials.map_err(|why| InputError::new("the App's key", why))?);
        }
        self.forges
            .github
            .site
            .stored_app
            .send_replace(StoredApp::Open(Arc::new(app)));
        Ok(())
    }

    /// Called before work that would be dropped if another replica had only just made the App.
    pub async fn load_credentials_if_none(&self) -> database::Result<()> {
        if self.forges.github.has_credentials() {
            return Ok(());
        }
        self.load_credentials().await
    }

    pub async fn follow_credentials(&self) {
        loop {
            tokio::time::sleep(LOOK_EVERY).await;
            // An outage is reported elsewhere, and the next poll tries again.
            let _ = self
                .database
                .unless_unresponsive(self.load_credentials())
                .await;
        }
    }
}

pub const SEALED: &str = "This server cannot decrypt the GitHub App's secrets. Give it the file \
    secret.key of the server that made the App, or that file's content as MATRIXLENS_SECRET_KEY.";
