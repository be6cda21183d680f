//! The settings for the database and the forges, and opening them.

use crate::access::{self, SecretHash};
use crate::forge::{self, Forges};
use crate::http::{router, server};
use crate::platform::sealing::SealingKeys;
use crate::service::Settings;
use crate::{Service, app, database};
use anyhow::Result;
use matrixlens_client::{Connection, DirectAccess, LocalServer, given, variable};
use sqlx::postgres::PgConnectOptions;
use std::any::Any;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;
use tokio_util::sync::CancellationToken;

const SYSTEM_DATA_DIR: &str = "/var/lib/matrixlens";

#[derive(clap::Args)]
pub struct Backend {
    /// The Postgres to use. Without it, a private cluster runs under the data directory
    #[arg(long, env = "DATABASE_URL", hide_env_values = true, global = true)]
    database_url: Option<String>,
    /// Holds the private cluster and the secret key [default: ~/.local/share/matrixlens, or /var/lib/matrixlens for root]
    #[arg(long, env = "MATRIXLENS_DATA_DIR", global = true)]
    data_dir: Option<String>,
    /// Connections to Postgres for requests and tasks. The queue and the health watch take up to
    /// seven more
    #[arg(
        long,
        env = "MATRIXLENS_POOL_SIZE",
        default_value_t = 16,
        value_parser = clap::value_parser!(u32).range(2..)
    )]
    pool_size: u32,
    #[command(flatten)]
    forges: forge::ApiArgs,
    /// Encrypts the App that /setup makes [default: secret.key in the data directory]
    #[arg(long, env = "MATRIXLENS_SECRET_KEY", hide_env_values = true)]
    secret_key: Option<String>,
    /// Ignore events for other owners than these
    #[arg(long, env = "MATRIXLENS_ALLOWED_OWNERS", value_delimiter = ',')]
    allowed_owners: Vec<String>,
    /// Ask the forge about a run after this much silence
    #[arg(
        long,
        env = "MATRIXLENS_RECONCILE_SECONDS",
        default_value_t = 90,
        value_parser = clap::value_parser!(u32).range(1..)
    )]
    reconcile_seconds: u32,
    /// How far back a newly installed repository's runs are imported. 0 turns that off
    #[arg(long, env = "MATRIXLENS_IMPORT_DAYS", default_value_t = 30)]
    import_days: u16,
    /// Close an uploaded run as incomplete after this much silence
    #[arg(long, env = "MATRIXLENS_CLOSE_AFTER_HOURS", default_value = "24", value_parser = hours)]
    close_after_hours: Duration,
    /// After this many days, delete the record of a webhook delivery
    #[arg(long, env = "MATRIXLENS_KEEP_DELIVERIES_DAYS", default_value_t = 7)]
    keep_deliveries_days: u16,
    /// After this many days, delete steps, targets, tests and errors [default: never]
    #[arg(long, env = "MATRIXLENS_KEEP_DETAILS_DAYS")]
    keep_details_days: Option<u16>,
    /// After this many days, delete runs and jobs, and keep only the roll-ups [default: never]
    #[arg(long, env = "MATRIXLENS_KEEP_RUNS_DAYS")]
    keep_runs_days: Option<u16>,
}

fn hours(text: &str) -> Result<Duration, &'static str> {
    let hours = text
        .trim()
        .parse::<f64>()
        .ok()
        .filter(|hours| *hours > 0.0 && *hours <= 100_000.0);
    let hours = hours.ok_or("takes a number of hours above 0, up to 100000")?;
    Ok(Duration::from_secs_f64(3600.0 * hours))
}

/// The settings that only a server has.
#[derive(Default)]
pub struct ServerSettings {
    /// Without a final slash.
    pub public_url: String,
    pub admin_token: Option<String>,
    pub forges: forge::SiteArgs,
}

/// Who opens the database.
#[derive(Clone, Copy, PartialEq)]
pub enum Opener {
    /// A server migrates the schema, and has a private cluster to itself.
    Server,
    /// A command changes no schema, and may share a server's private cluster.
    Command,
}

pub struct Opened {
    pub service: Arc<Service>,
    /// Keeps a private cluster running until it is dropped.
    pub cluster: Box<dyn Any>,
}

impl DirectAccess for Backend {
    /// Whoever can open the database may do everything anyway, so this server needs no real token.
    async fn serve(self, has_admin_token: bool) -> Result<Option<LocalServer>> {
        let names_a_database = given(self.database_url.clone()).or(given(self.data_dir.clone()));
        if has_admin_token && names_a_database.is_none() {
            return Ok(None);
        }
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
        let server = format!("http://{}", listener.local_addr()?);
        let token = access::new_secret();
        let server_settings = ServerSettings {
            public_url: server.clone(),
            admin_token: variable("MATRIXLENS_ADMIN_TOKEN"),
            ..ServerSettings::default()
        };
        let Opened { service, cluster } = self.open(server_settings, Opener::Command).await?;
        let settings = app::HttpSettings {
            admin_token: Some(SecretHash::of(&token)),
            requests_per_minute: std::num::NonZeroU32::MAX,

            only_operations: false,
        };

        tokio::spawn(server::serve(
            listener,
            router::router(service, settings),
            CancellationToken::new(),
        ));
        let connection = Connection {
            server: Some(server),
            token: Some(token),
        };
        Ok(Some(LocalServer {
            connection,
            cluster,
        }))
    }
}

impl Backend {
    pub async fn open(self, server_settings: ServerSettings, opener: Opener) -> Result<Opened> {
        let forges = Forges::new(
            &self.forges,
            server_settings.forges,
            &server_settings.public_url,
        )?;
        let data_dir = given(self.data_dir).map_or_else(default_data_dir, PathBuf::from);
        let (options, cluster): (PgConnectOptions, Box<dyn Any>) = match given(self.database_url) {
            Some(url) => (database::options_for(&url).await?, Box::new(())),
            None => private_cluster(&data_dir, opener).await?,
        };
        let options = options.application_name("matrixlens");
        let database = database::Database::watch(options.clone());
        let pool = database.pool(self.pool_size);
        match opener {
            Opener::Server => {
                database::migrate(&options, &pool, database::Layout::Unchanged).await?;
            }
            Opener::Command => database::require_current_schema(&options).await?,
        }
        let settings = Settings {
            public_url: server_settings.public_url,
            sealing_keys: SealingKeys {
                given: given(self.secret_key),
                file: data_dir.join("secret.key"),
                admin_token: server_settings.admin_token,
            },
            import_days: self.import_days,
            close_after: self.close_after_hours,
            allowed_owners: self
                .allowed_owners
                .iter()
                .flat_map(|owners| owners.split_whitespace())
                .map(str::to_lowercase)
                .collect(),
            reconcile_after: Duration::from_secs(self.reconcile_seconds.into()),
            keep_deliveries_days: self.keep_deliveries_days.into(),
            keep_details_days: self.keep_details_days.map(i32::from),
            keep_runs_days: self.keep_runs_days.map(i32::from),
        };
        let service = Service::new(database, pool, forges, settings);
        service.load_credentials().await?;
        Ok(Opened { service, cluster })
    }
}

fn default_data_dir() -> PathBuf {
    // Postgres does not run as root, and no other user can enter root's home.
    #[cfg(unix)]
    if nix::unistd::Uid::effective().is_root() {
        return SYSTEM_DATA_DIR.into();
    }
    let Some(home) = std::env::home_dir() else {
        return SYSTEM_DATA_DIR.into();
    };
    let shared = std::env::var_os("XDG_DATA_HOME");
    shared
        .map_or(home.join(".local/share"), PathBuf::from)
        .join("matrixlens")
}

#[cfg(unix)]
async fn private_cluster(dir: &Path, opener: Opener) -> Result<(PgConnectOptions, Box<dyn Any>)> {
    use database::cluster::Cluster;
    if opener == Opener::Command
        && let Some(options) = Cluster::running_in(dir)
    {
        return Ok((options, Box::new(())));
    }
    let cluster = Cluster::start(dir).await?;
    Ok((cluster.options.clone(), Box::new(cluster)))
}

#[cfg(not(unix))]
async fn private_cluster(_: &Path, _: Opener) -> Result<(PgConnectOptions, Box<dyn Any>)> {
    anyhow::bail!("this system cannot run a private cluster: set DATABASE_URL")
}

impl Settings {
    /// The names of tests are details of their runs, and go with whichever is deleted first.
    pub fn keep_tests_days(&self) -> Option<i32> {
        self.keep_details_days
            .into_iter()
            .chain(self.keep_runs_days)
            .min()
    }
}
