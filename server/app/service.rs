//! The connections, settings and caches of one process.

use crate::branches::cache::BranchCache;
use crate::database::{self, Database};
use crate::forge::Forges;
use crate::incidents::update_incidents::UpdateProgress;
use crate::platform::sealing::SealingKeys;
use crate::platform::sharing::{FairTurns, SharedWork};
use crate::repos::visibility_checks::VisibilityChecks;
use crate::repos::{self, Repo, configs};
use crate::runs::{self, watched::WatchedRun};
use crate::usage::week::WeekCache;
use matrixlens_core::model::text::fingerprint;
use matrixlens_core::model::{Config, RepoId, RepoName, Run, RunId, RunKey};
use matrixlens_core::render::Links;
use matrixlens_core::wire::run_path;
use sqlx::PgPool;
use std::sync::Arc;
use std::time::Duration;

const CONFIGS_CACHED: usize = 256;
const DIGESTS_AT_ONCE: usize = 3;
const ANALYSES_AT_ONCE: usize = 3;
const PLANS_AT_ONCE: usize = 3;

pub struct Settings {
    /// Without a final slash.
    pub public_url: String,
    pub sealing_keys: SealingKeys,
    /// 0 if no history is imported.
    pub import_days: u16,
    /// After this much silence an uploaded run is closed.
    pub close_after: Duration,
    /// In lower case. An empty list allows every owner.
    pub allowed_owners: Vec<String>,
    /// After this much silence we ask the forge about a run.
    pub reconcile_after: Duration,
    pub keep_deliveries_days: i32,
    pub keep_details_days: Option<i32>,
    pub keep_runs_days: Option<i32>,
}

pub struct Service {
    pub database: Database,
    pub pool: PgPool,
    pub forges: Forges,
    pub settings: Settings,
    /// Compiled configs, by a hash of their text and of the one-off tags.
    configs: quick_cache::sync::Cache<i64, Arc<Config>>,
    /// An analysis reads up to 250,000 jobs, so each repository runs one at a time.
    pub analysis_turns: FairTurns<RepoId>,
    /// A repository's digests are saved one by one, so its backlog must not hold every connection.
    pub digest_turns: FairTurns<RepoId>,
    /// For plans and for questions to the quarantine, which any reader may send.
    pub plan_turns: FairTurns<RepoId>,
    pub digesting: SharedWork<RunKey, ()>,
    pub branches: BranchCache,
    pub weeks: WeekCache,
    pub watched_run: WatchedRun,
    pub following: SharedWork<RepoId, UpdateProgress>,
    pub visibility_checks: VisibilityChecks,
}

impl Service {
    pub fn new(database: Database, pool: PgPool, forges: Forges, settings: Settings) -> Arc<Self> {
        Arc::new(Self {
            database,
            pool,
            forges,
            settings,
            configs: quick_cache::sync::Cache::new(CONFIGS_CACHED),
            analysis_turns: FairTurns::new(ANALYSES_AT_ONCE, 1),
            digest_turns: FairTurns::new(DIGESTS_AT_ONCE, 1),
            plan_turns: FairTurns::new(PLANS_AT_ONCE, 1),
            digesting: SharedWork::default(),
            branches: BranchCache::default(),
            weeks: WeekCache::default(),
            watched_run: WatchedRun::default(),
            following: SharedWork::default(),
            visibility_checks: VisibilityChecks::default(),
        })
    }

    pub async fn repo(&self, id: RepoId) -> database::Result<Repo> {
        repos::get(&self.pool, id)
            .await?
            .ok_or(database::Error::Gone)
    }

    /// The run's own fields, without its jobs.
    pub async fn stored_run(&self, key: RunKey) -> database::Result<Run> {
        Ok(runs::get(&mut *self.pool.acquire().await?, key).await?.run)
    }

    pub async fn config(&self, repo: RepoId) -> database::Result<Arc<Config>> {
        let stored = configs::in_force(&self.pool, repo).await?;
        let words = [&stored.source].into_iter().chain(&stored.one_off_tags);
        let key = fingerprint(words.map(String::as_str));
        let compile = async {
            let mut config = compute(|| Config::parse(&stored.source))?;
            config.one_off_tags = stored.one_off_tags.clone();
            database::Result::Ok(Arc::new(config))
        };
        self.configs.get_or_insert_async(&key, compile).await
    }

    pub fn allows_owner(&self, name: &RepoName) -> bool {
        let allowed = &self.settings.allowed_owners;
        !name.is_demo() && (allowed.is_empty() || allowed.contains(&name.owner().to_lowercase()))
    }

    /// The whole address of one of our pages.
    pub fn url(&self, path: &str) -> String {
        format!("{}{path}", self.settings.public_url)
    }

    /// For text that is read elsewhere, and links to this repository's pages.
    pub fn links<'a>(&'a self, repo: &'a RepoName) -> Links<'a> {
        Links {
            server: Some(&self.settings.public_url),
            repo,
            page: None,
        }
    }

    pub fn run_url(&self, repo: &RepoName, id: &RunId) -> String {
        self.url(&run_path(repo, id))
    }
}

/// Runs work that may take many milliseconds, without blocking other requests.
pub fn compute<T>(work: impl FnOnce() -> T) -> T {
    tokio::task::block_in_place(work)
}
