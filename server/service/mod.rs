//! What the web server and the worker share: their connections, and the steps from stored rows to a report.

pub mod findings;
mod reports;

use crate::{
    github::{GitHub, RepoApi},
    model::{Config, RepoName, text::fingerprint},
    store::{self, RepoId, repos, repos::Repo},
};
use indexmap::IndexMap;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use sqlx::PgPool;
use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

const CONFIGS_CACHED: usize = 64;

pub struct Settings {
    /// Without a final slash.
    pub public_url: String,
    /// In lower case. Empty allows all.
    pub allowed_owners: Vec<String>,
    /// After this much silence we ask GitHub.
    pub reconcile_after: Duration,
    pub keep_deliveries_days: i32,
    pub keep_details_days: Option<i32>,
    pub keep_runs_days: Option<i32>,
}

pub struct Service {
    pub pool: PgPool,
    pub github: GitHub,
    pub settings: Settings,
    /// Compiled configs, by a hash of their text.
    configs: Mutex<IndexMap<i64, Arc<Config>>>,
}

impl Service {
    pub fn new(pool: PgPool, github: GitHub, settings: Settings) -> Arc<Self> {
        Arc::new(Self { pool, github, settings, configs: Mutex::default() })
    }

    pub async fn config(&self, repo: RepoId) -> store::Result<Arc<Config>> {
        let source = repos::config(&self.pool, repo).await?.source;
        let key = fingerprint([&*source]);
        if let Some(config) = self.configs.lock().ok().and_then(|configs| configs.get(&key).cloned()) {
            return Ok(config);
        }
        let config = Arc::new(compute(|| Config::parse(&source))?);
        if let Ok(mut configs) = self.configs.lock() {
            configs.insert(key, config.clone());
            if configs.len() > CONFIGS_CACHED {
                configs.shift_remove_index(0);
            }
        }
        Ok(config)
    }

    pub fn allows_owner(&self, name: &RepoName) -> bool {
        let allowed = &self.settings.allowed_owners;
        !name.is_demo() && (allowed.is_empty() || allowed.contains(&name.owner().to_lowercase()))
    }

    pub fn calls_github_for(&self, repo: &Repo) -> bool {
        self.github.has_credentials() && repo.use_github && !repo.uninstalled && !repo.name.is_demo()
    }

    /// As an App, finds the repository's installation if we don't know it or it has changed.
    pub async fn api(&self, repo: &Repo) -> anyhow::Result<RepoApi<'_>> {
        if !self.github.is_app() {
            return Ok(self.github.repo(&repo.name, None).await?);
        }
        if let Some(known) = repo.installation_id {
            match self.github.repo(&repo.name, Some(known)).await {
                Err(error) if error.is_final() => {}
                api => return Ok(api?),
            }
        }
        let installation = self.github.installation_of(&repo.name).await?;
        repos::set_installation(&self.pool, repo.id, installation).await?;
        Ok(self.github.repo(&repo.name, Some(installation)).await?)
    }

    pub fn run_url(&self, repo: &RepoName, id: &str) -> String {
        format!("{}{}", self.settings.public_url, run_path(repo, id))
    }
}

/// Text as one segment of a path or one value of a query.
pub fn encoded(text: &str) -> String {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');
    utf8_percent_encode(text, RESERVED).to_string()
}

pub fn run_path(repo: &RepoName, id: &str) -> String {
    format!("/r/{repo}/runs/{}", encoded(id))
}

/// For work that may take many milliseconds, so that other requests go on meanwhile.
pub fn compute<T>(work: impl FnOnce() -> T) -> T {
    tokio::task::block_in_place(work)
}
