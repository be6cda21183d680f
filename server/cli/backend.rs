//! The database and GitHub, as the settings give them.

use super::{
    client::Connection,
    io::{given, variable},
};
use crate::{
    github::{Credentials, GitHub},
    model::text,
    service::{SealingKeys, Service, Settings},
    store::{
        self,
        access::{self, SecretHash},
    },
    web,
};
use anyhow::{Context, Result, anyhow, bail};
use base64::prelude::*;
use sqlx::postgres::PgConnectOptions;
use std::{
    any::Any,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};
use tokio_util::sync::CancellationToken;

const SYSTEM_DATA_DIR: &str = "/var/lib/matrixlens";

/// The database and GitHub.
#[derive(clap::Args)]
pub struct Backend {
    /// The Postgres to use. Without it, a private cluster runs under the data directory
    #[arg(long, env = "DATABASE_URL", hide_env_values = true, global = true)]
    database_url: Option<String>,
    /// [default: ~/.local/share/matrixlens, or /var/lib/matrixlens for root]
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
    #[arg(long, env = "MATRIXLENS_GITHUB_TOKEN", hide_env_values = true)]
    github_token: Option<String>,
    #[arg(long, env = "MATRIXLENS_GITHUB_APP_ID")]
    github_app_id: Option<String>,
    #[arg(long, env = "MATRIXLENS_GITHUB_PRIVATE_KEY_FILE")]
    github_private_key_file: Option<String>,
    /// The key itself, as PEM or as that in Base64
    #[arg(
        long,
        env = "MATRIXLENS_GITHUB_PRIVATE_KEY",
        hide_env_values = true,
        allow_hyphen_values = true
    )]
    github_private_key: Option<String>,
    /// Encrypts the App that /setup makes [default: secret.key in the data directory]
    #[arg(long, env = "MATRIXLENS_SECRET_KEY", hide_env_values = true)]
    secret_key: Option<String>,
    /// On Enterprise Server, https://HOST/api/v3
    #[arg(
        long,
        env = "MATRIXLENS_GITHUB_API_URL",
        default_value = "https://api.github.com"
    )]
    github_api_url: url::Url,
    /// Ignore events for other owners than these
    #[arg(long, env = "MATRIXLENS_ALLOWED_OWNERS", value_delimiter = ',')]
    allowed_owners: Vec<String>,
    /// Ask GitHub about a run after this much silence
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
    #[arg(long, env = "MATRIXLENS_KEEP_DELIVERIES_DAYS", default_value_t = 7)]
    keep_deliveries_days: u16,
    /// Then delete steps, targets, tests and errors [default: never]
    #[arg(long, env = "MATRIXLENS_KEEP_DETAILS_DAYS")]
    keep_details_days: Option<u16>,
    /// Then delete runs and jobs, and keep only the roll-ups [default: never]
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
pub struct Front {
    /// Without a final slash.
    pub public_url: String,
    pub github_web_url: String,
    pub admin_token: Option<String>,
    pub webhook_secret: Option<String>,
    pub oauth_client: Option<(String, String)>,
}

/// Who opens the database.
#[derive(Clone, Copy, PartialEq)]
pub enum Opener {
    /// It migrates, and has a private cluster to itself.
    Server,
    /// It changes no schema, and may join a server on its private cluster.
    Command,
}

pub struct Opened {
    pub service: Arc<Service>,
    /// Keeps a private cluster running until it is dropped.
    pub cluster: Box<dyn Any>,
}

pub struct GitHubHosts {
    pub web_url: String,
    pub oidc_issuer: String,
}

/// A server of the command's own, on loopback.
pub struct OwnServer {
    pub connection: Connection,
    _cluster: Box<dyn Any>,
}

impl Backend {
    /// For the administrator's commands. Whoever can open the database may do everything anyway.
    pub async fn serve_on_loopback(self) -> Result<OwnServer> {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
        let server = format!("http://{}", listener.local_addr()?);
        let token = access::new_secret();
        let front = Front {
            public_url: server.clone(),
            admin_token: variable("MATRIXLENS_ADMIN_TOKEN"),
            ..Front::default()
        };
        let Opened { service, cluster } = self.open(front, Opener::Command).await?;
        let settings = web::Settings {
            admin_token: Some(SecretHash::of(&token)),
            requests_per_minute: std::num::NonZeroU32::MAX,
            oidc_issuer: String::new(),
            only_operations: false,
        };

        tokio::spawn(web::serve(
            listener,
            web::router(service, settings),
            CancellationToken::new(),
        ));
        Ok(OwnServer {
            connection: Connection {
                server: Some(server),
                token: Some(token),
            },
            _cluster: cluster,
        })
    }
    pub fn has_database(&self) -> bool {
        given(self.database_url.clone())
            .or(given(self.data_dir.clone()))
            .is_some()
    }

    /// The App's key, and the setting that gave it.
    fn private_key(&self) -> Result<Option<(String, String)>> {
        if let Some(key) = given(self.github_private_key.clone()) {
            // A file of variables has one line for each.
            let decoded = BASE64_STANDARD.decode(&key).ok();
            let pem = decoded.map_or(key.replace("\\n", "\n"), |pem| {
                text::decode(&pem).into_owned()
            });
            return Ok(Some((pem, "MATRIXLENS_GITHUB_PRIVATE_KEY".to_owned())));
        }
        let Some(path) = given(self.github_private_key_file.clone()) else {
            return Ok(None);
        };
        let pem = std::fs::read(&path).with_context(|| format!("cannot read {path}"))?;
        Ok(Some((text::decode(&pem).into_owned(), path)))
    }

    fn credentials(&self) -> Result<Option<Credentials>> {
        match (given(self.github_app_id.clone()), self.private_key()?) {
            (Some(id), Some((pem, source))) => Credentials::app(id, &pem)
                .map(Some)
                .map_err(|why| anyhow!("{source} {why}")),
            (None, None) => Ok(given(self.github_token.clone()).map(Credentials::Token)),
            _ => bail!(
                "an App takes both MATRIXLENS_GITHUB_APP_ID and \
                 MATRIXLENS_GITHUB_PRIVATE_KEY_FILE, or MATRIXLENS_GITHUB_PRIVATE_KEY for the latter"
            ),
        }
    }

    pub async fn open(self, front: Front, opener: Opener) -> Result<Opened> {
        let github = GitHub::new(self.github_api_url.clone(), self.credentials()?)?;
        let data_dir = given(self.data_dir).map_or_else(default_data_dir, PathBuf::from);
        let (options, cluster): (PgConnectOptions, Box<dyn Any>) = match given(self.database_url) {
            Some(url) => (
                url.parse()
                    .ok()
                    .context("DATABASE_URL is not a Postgres address")?,
                Box::new(()),
            ),
            None => private_cluster(&data_dir, opener).await?,
        };
        let options = options.application_name("matrixlens");
        let database = store::Database::watch(options.clone());
        let pool = database.pool(self.pool_size);
        match opener {
            Opener::Server => store::migrate(&options, &pool).await?,
            Opener::Command => store::require_current_schema(&options).await?,
        }
        let settings = Settings {
            public_url: front.public_url,
            github_web_url: front.github_web_url,
            has_own_credentials: github.has_credentials(),
            webhook_secret: front.webhook_secret,
            oauth_client: front.oauth_client,
            sealing_keys: SealingKeys {
                given: given(self.secret_key),
                file: data_dir.join("secret.key"),
                admin_token: front.admin_token,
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
        let service = Service::new(database, pool, github, settings);
        service.read_stored_app().await?;
        Ok(Opened { service, cluster })
    }

    /// As they usually go with the address of GitHub's API.
    pub fn github_hosts(&self) -> GitHubHosts {
        let origin = self.github_api_url.origin().ascii_serialization();
        match origin.strip_prefix("https://api.") {
            Some("github.com") => GitHubHosts {
                web_url: "https://github.com".into(),
                oidc_issuer: "https://token.actions.githubusercontent.com".into(),
            },
            Some(host) if host.ends_with(".ghe.com") => GitHubHosts {
                web_url: format!("https://{host}"),
                oidc_issuer: format!("https://token.actions.{host}"),
            },
            _ => GitHubHosts {
                oidc_issuer: format!("{origin}/_services/token"),
                web_url: origin,
            },
        }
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
    use store::cluster::Cluster;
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
    bail!("this system cannot run a private cluster: set DATABASE_URL")
}
