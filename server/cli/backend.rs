//! The database and GitHub, as the settings give them.

use super::{client::Connection, io::given};
use crate::{
    github::{Credentials, GitHub},
    service::{Service, Settings},
    store::{
        self,
        access::{self, SecretHash},
    },
    web,
};
use anyhow::{Context, Result, bail};
use sqlx::postgres::PgConnectOptions;
use std::{any::Any, path::PathBuf, sync::Arc, time::Duration};
use tokio_util::sync::CancellationToken;

/// The database and GitHub.
#[derive(clap::Args)]
pub struct Backend {
    /// The Postgres to use. Without it, a private cluster runs under the data directory
    #[arg(long, env = "DATABASE_URL", hide_env_values = true, global = true)]
    database_url: Option<String>,
    /// [default: ~/.local/share/matrixlens, or /var/lib/matrixlens for root]
    #[arg(long, env = "MATRIXLENS_DATA_DIR", global = true)]
    data_dir: Option<String>,
    /// Connections to Postgres for requests and tasks. The queue, live pages and the health watch
    /// take up to six more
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
    #[arg(long, env = "MATRIXLENS_KEEP_DELIVERIES_DAYS", default_value_t = 7)]
    keep_deliveries_days: u16,
    /// Then delete steps, targets, tests and errors [default: never]
    #[arg(long, env = "MATRIXLENS_KEEP_DETAILS_DAYS")]
    keep_details_days: Option<u16>,
    /// Then delete runs and jobs, and keep only the roll-ups [default: never]
    #[arg(long, env = "MATRIXLENS_KEEP_RUNS_DAYS")]
    keep_runs_days: Option<u16>,
}

/// Whether a private cluster that a server already runs may be used.
#[derive(Clone, Copy, PartialEq)]
pub enum ClusterUse {
    Exclusive,
    Shared,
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
        let Opened { service, cluster } = self.open(&server, ClusterUse::Shared).await?;
        let settings = web::Settings {
            admin_token: Some(SecretHash::of(&token)),
            requests_per_minute: u32::MAX,
            ..Default::default()
        };
        let stop = CancellationToken::new();
        tokio::spawn(web::serve(
            listener,
            web::router(service, settings, stop.clone()),
            stop,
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

    fn credentials(&self) -> Result<Option<Credentials>> {
        Ok(
            match (
                given(self.github_app_id.clone()),
                given(self.github_private_key_file.clone()),
            ) {
                (Some(id), Some(path)) => {
                    let pem =
                        std::fs::read(&path).with_context(|| format!("cannot read {path}"))?;
                    let key = jsonwebtoken::EncodingKey::from_rsa_pem(
                        crate::model::text::decode(&pem).as_bytes(),
                    );
                    Some(Credentials::App {
                        id,
                        key: key.with_context(|| {
                            format!("{path} is not an RSA private key in PEM form")
                        })?,
                    })
                }
                (None, None) => given(self.github_token.clone()).map(Credentials::Token),
                _ => bail!(
                    "an App takes both MATRIXLENS_GITHUB_APP_ID and \
                     MATRIXLENS_GITHUB_PRIVATE_KEY_FILE"
                ),
            },
        )
    }

    pub async fn open(self, public_url: &str, cluster_use: ClusterUse) -> Result<Opened> {
        let github = GitHub::new(self.github_api_url.clone(), self.credentials()?)?;
        let (options, cluster): (PgConnectOptions, Box<dyn Any>) = match given(self.database_url) {
            Some(url) => (
                url.parse()
                    .ok()
                    .context("DATABASE_URL is not a Postgres address")?,
                Box::new(()),
            ),
            None => private_cluster(given(self.data_dir).map(PathBuf::from), cluster_use).await?,
        };
        let options = options.application_name("matrixlens");
        let database = store::Database::watch(options.clone());
        let pool = database.pool(self.pool_size);
        store::migrate(&options, &pool).await?;
        let settings = Settings {
            public_url: public_url.to_owned(),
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
        Ok(Opened {
            service: Service::new(database, pool, github, settings),
            cluster,
        })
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

#[cfg(unix)]
async fn private_cluster(
    dir: Option<PathBuf>,
    cluster_use: ClusterUse,
) -> Result<(PgConnectOptions, Box<dyn Any>)> {
    use store::cluster::Cluster;
    let dir = dir.unwrap_or_else(Cluster::default_dir);
    if cluster_use == ClusterUse::Shared
        && let Some(options) = Cluster::running_in(&dir)
    {
        return Ok((options, Box::new(())));
    }
    let cluster = Cluster::start(&dir).await?;
    Ok((cluster.options.clone(), Box::new(cluster)))
}

#[cfg(not(unix))]
async fn private_cluster(
    _: Option<PathBuf>,
    _: ClusterUse,
) -> Result<(PgConnectOptions, Box<dyn Any>)> {
    bail!("this system cannot run a private cluster: set DATABASE_URL")
}
