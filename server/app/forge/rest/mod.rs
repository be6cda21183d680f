//! What the REST APIs of GitHub and Gitea have in common. Gitea copies many of GitHub's routes.

pub mod authorship;
pub mod calls;
mod discussions;
pub mod payloads;
pub mod replies;

use super::{Forge, Result};
use async_trait::async_trait;
use authorship::Author;
use replies::Reply;
use reqwest::Method;
use serde::de::DeserializeOwned;
use serde_json::Value;
use std::sync::Arc;
use std::time::Duration;

/// Requests below one repository's address.
#[async_trait]
pub trait Rest: Send + Sync {
    const FORGE: Forge;

    async fn send(&self, method: Method, path: &str, body: Option<&Value>) -> Result<Reply>;

    /// The wanted items of every page of a list.
    async fn list<T: DeserializeOwned + Send>(
        &self,
        path: &str,
        is_wanted: impl for<'a> Fn(&'a T) -> bool + Send + Sync,
    ) -> Result<Vec<T>>;

    /// Who we are to the forge.
    async fn us(&self) -> Result<Arc<Author>>;

    async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        self.send(Method::GET, path, None).await?.json()
    }
}

/// A client that follows no redirect, so that a token goes only where we send it.
pub fn http_client() -> reqwest::Result<reqwest::Client> {
    reqwest::Client::builder()
        .user_agent(concat!("matrixlens/", env!("CARGO_PKG_VERSION")))
        .redirect(reqwest::redirect::Policy::none())
        .connect_timeout(Duration::from_secs(5))
        // Longer than the ten seconds after which GitHub gives up, so that a lost write is over
        // before we look for it.
        .timeout(Duration::from_secs(15))
        .build()
}

/// A branch's or a commit's name as part of an address.
pub fn in_path(name: &str) -> String {
    let parts = name
        .split('/')
        .map(|part| url::form_urlencoded::byte_serialize(part.as_bytes()).collect::<String>());
    parts.collect::<Vec<_>>().join("/")
}

/// Adds parameters to a path that may already have some.
pub fn with_query(path: &str, query: &str) -> String {
    let separator = if path.contains('?') { '&' } else { '?' };
    format!("{path}{separator}{query}")
}
