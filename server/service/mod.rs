//! What the web server and the worker share: their connections, and the steps from stored rows to a report.

pub mod findings;
mod reports;

use crate::{
    github::{GitHub, RepoApi},
    model::{Config, RepoName, text::fingerprint},
    store::{self, Database, RepoId, repos, repos::Repo},
};
use indexmap::IndexMap;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use sqlx::PgPool;
use std::{
    sync::{Arc, Mutex},
    time::Duration,
};
use tokio::sync::Semaphore;

const CONFIGS_CACHED: usize = 64;
const DIGESTS_AT_ONCE: usize = 2;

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
    pub database: Database,
    pub pool: PgPool,
    pub github: GitHub,
    pub settings: Settings,
    /// Compiled configs, by a hash of their text.
    configs: Mutex<IndexMap<i64, Arc<Config>>>,
    /// A finding reads up to 250,000 jobs, so one is worked out at a time, and those who wait for it share it.
    finding_turn: tokio::sync::Mutex<()>,
    /// A repository's digests are saved one by one, and a backlog must not wait for that on every connection.
    pub digest_turns: Semaphore,
}

impl Service {
    pub fn new(database: Database, pool: PgPool, github: GitHub, settings: Settings) -> Arc<Self> {
        let (configs, finding_turn) = Default::default();
        Arc::new(Self {
            database,
            pool,
            github,
            settings,
            configs,
            finding_turn,
            digest_turns: Semaphore::new(DIGESTS_AT_ONCE),
        })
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
