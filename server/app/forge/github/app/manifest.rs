//! GitHub's manifest flow, which makes an App.

use super::owner::Owner;
use crate::forge::Result;
use crate::forge::github::rest::client::GitHub;
use crate::forge::github::rest::credentials::Bearer;
use matrixlens_core::model::AppId;
use matrixlens_core::wire::encoded;
use reqwest::Method;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// GitHub's limit for the name of an App.
const NAME_CHARACTERS: usize = 34;

/// The App's credentials, which are stored encrypted.
#[derive(Clone, Serialize, Deserialize)]
pub struct CreatedApp {
    pub id: AppId,
    pub html_url: String,
    pub client_id: String,
    pub client_secret: String,
    pub pem: String,
    pub webhook_secret: Option<String>,
    /// `None` for an App that release 0.2.0 made, which is private.
    pub owner: Option<Owner>,
}

/// Describes an App with the permissions and events that the server at this address needs.
/// Only members of its owner can sign in through a private App.
pub fn manifest(public_url: &str, is_public: bool) -> Value {
    let host = url::Url::parse(public_url).ok();
    let host = host
        .as_ref()
        .and_then(url::Url::host_str)
        .unwrap_or_default();
    // Names are unique across GitHub.
    let name = format!("matrixlens-{}", host.replace('.', "-"));
    let name: String = name.chars().take(NAME_CHARACTERS).collect();
    json!({
        "name": name.trim_end_matches('-'),
        "description": "Says what broke in a CI matrix, whose fault it is, and why CI was slow.",
        "url": public_url,
        "hook_attributes": {"url": format!("{public_url}/webhooks/github"), "active": true},
        "redirect_url": format!("{public_url}/setup/callback"),
        "callback_urls": [format!("{public_url}/login/github/callback")],
        "setup_url": format!("{public_url}/setup"),
        "public": is_public,
        "default_permissions": {
            "actions": "write", "checks": "write", "contents": "read", "issues": "write",
            "metadata": "read", "pull_requests": "write",
        },
        "default_events": [
            "check_run", "check_suite", "issue_comment", "pull_request", "repository",
            "workflow_job", "workflow_run",
        ],
    })
}

impl GitHub {
    /// Exchanges the manifest flow's code for the App. A code works only once.
    pub async fn app_for_code(&self, code: &str) -> Result<CreatedApp> {
        let url = self.url(&format!("/app-manifests/{}/conversions", encoded(code)))?;
        let nobody = Bearer {
            token: String::new(),
            meter: None,
        };
        self.call(&nobody, Method::POST, url, None).await?.json()
    }

    pub async fn set_webhook_secret(&self, secret: &str) -> Result<()> {
        let (url, body) = (self.url("/app/hook/config")?, json!({"secret": secret}));
        self.call(&self.own_bearer()?, Method::PATCH, url, Some(&body))
            .await
            .map(drop)
    }

    /// Whether a matrixlens answers at this address, as far as this machine can see.
    pub async fn can_reach(&self, public_url: &str) -> bool {
        let request = self.http.get(format!("{public_url}/healthz"));
        let reply = request
            .timeout(std::time::Duration::from_secs(3))
            .send()
            .await;
        reply.is_ok_and(|reply| reply.status().is_success())
    }
}
