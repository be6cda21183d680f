//! `matrixlens serve`: settings, wiring and shutdown.

use super::{given, print};
use crate::{
    demo,
    github::{Credentials, GitHub, oauth::OAuth},
    render::web_url,
    service::{self, Service},
    store::{
        self,
        access::{self, Role, SecretHash, Session},
    },
    tasks, web,
};
use anyhow::{Context, Result, bail};
use clap::ValueEnum;
use sqlx::postgres::PgConnectOptions;
use std::{any::Any, io::IsTerminal, path::PathBuf, sync::Arc, time::Duration};
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;
use tracing_subscriber::EnvFilter;

const LINK_HOURS: i32 = 24;

/// The database and GitHub.
#[derive(clap::Args)]
pub struct Backend {
    /// The Postgres to use. Without it, a private cluster runs under the data directory
    #[arg(long, env = "DATABASE_URL", hide_env_values = true, global = true)]
    database_url: Option<String>,
    /// [default: ~/.local/share/matrixlens, or /var/lib/matrixlens for root]
    #[arg(long, env = "MATRIXLENS_DATA_DIR", global = true)]
    data_dir: Option<String>,
    /// Connections to Postgres for requests and tasks. The queue, live pages and the health watch take up to six more
    #[arg(long, env = "MATRIXLENS_POOL_SIZE", default_value_t = 16, value_parser = clap::value_parser!(u32).range(2..))]
    pool_size: u32,
    #[arg(long, env = "MATRIXLENS_GITHUB_TOKEN", hide_env_values = true)]
    github_token: Option<String>,
    #[arg(long, env = "MATRIXLENS_GITHUB_APP_ID")]
    github_app_id: Option<String>,
    #[arg(long, env = "MATRIXLENS_GITHUB_PRIVATE_KEY_FILE")]
    github_private_key_file: Option<String>,
    /// On Enterprise Server, https://HOST/api/v3
    #[arg(long, env = "MATRIXLENS_GITHUB_API_URL", default_value = "https://api.github.com")]
    github_api_url: url::Url,
    /// Ignore events for other owners than these
    #[arg(long, env = "MATRIXLENS_ALLOWED_OWNERS", value_delimiter = ',')]
    allowed_owners: Vec<String>,
    /// Ask GitHub about a run after this much silence
    #[arg(long, env = "MATRIXLENS_RECONCILE_SECONDS", default_value_t = 90, value_parser = clap::value_parser!(u32).range(1..))]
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

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Part {
    All,
    Web,
    Worker,
}

#[derive(clap::Args)]
pub struct Args {
    /// Load public example runs under the owner _demo
    #[arg(long, env = "MATRIXLENS_DEMO")]
    demo: bool,
    #[arg(long, env = "MATRIXLENS_LISTEN", default_value = "127.0.0.1:8080")]
    listen: String,
    /// The base of links in comments, and the audience of OIDC tokens [default: the address that we listen on]
    #[arg(long, env = "MATRIXLENS_PUBLIC_URL")]
    public_url: Option<String>,
    /// A bearer token that may do everything. Without it, the first start makes one and prints it once
    #[arg(long, env = "MATRIXLENS_ADMIN_TOKEN", hide_env_values = true)]
    admin_token: Option<String>,
    /// What this process does. A worker answers only health checks and metrics
    #[arg(long, env = "MATRIXLENS_ROLE", default_value = "all")]
    role: Part,
    #[arg(long, env = "MATRIXLENS_GITHUB_WEBHOOK_SECRET", hide_env_values = true)]
    github_webhook_secret: Option<String>,
    /// The App's client id, for signing in with GitHub
    #[arg(long, env = "MATRIXLENS_GITHUB_CLIENT_ID")]
    github_client_id: Option<String>,
    #[arg(long, env = "MATRIXLENS_GITHUB_CLIENT_SECRET", hide_env_values = true)]
    github_client_secret: Option<String>,
    /// GitHub's web address [default: derived from its API's]
    #[arg(long, env = "MATRIXLENS_GITHUB_WEB_URL")]
    github_web_url: Option<String>,
    /// Who signs the OIDC tokens of jobs [default: derived from GitHub's API address]
    #[arg(long, env = "MATRIXLENS_GITHUB_OIDC_ISSUER")]
    github_oidc_issuer: Option<String>,
    /// For each token, on each replica
    #[arg(long, env = "MATRIXLENS_REQUESTS_PER_MINUTE", default_value_t = 600_000)]
    requests_per_minute: u32,
    /// The most pages that are updated live at once
    #[arg(long, env = "MATRIXLENS_EVENT_STREAMS", default_value_t = 500)]
    event_streams: u16,
    #[command(flatten)]
    backend: Backend,
}

impl Backend {
    pub fn has_database(&self) -> bool {
        given(self.database_url.clone()).or(given(self.data_dir.clone())).is_some()
    }

    fn credentials(&self) -> Result<Option<Credentials>> {
        Ok(match (given(self.github_app_id.clone()), given(self.github_private_key_file.clone())) {
            (Some(id), Some(path)) => {
                let pem = std::fs::read(&path).with_context(|| format!("cannot read {path}"))?;
                let key = jsonwebtoken::EncodingKey::from_rsa_pem(crate::model::text::decode(&pem).as_bytes());
                Some(Credentials::App {
                    id,
                    key: key.with_context(|| format!("{path} is not an RSA private key in PEM form"))?,
                })
            }
            (None, None) => given(self.github_token.clone()).map(Credentials::Token),
            _ => bail!("an App takes both MATRIXLENS_GITHUB_APP_ID and MATRIXLENS_GITHUB_PRIVATE_KEY_FILE"),
        })
    }

    /// The second value keeps the private cluster running. Only a server insists on having it to itself.
    pub async fn open(self, public_url: &str, is_server: bool) -> Result<(Arc<Service>, Box<dyn Any>)> {
        let github = GitHub::new(self.github_api_url.clone(), self.credentials()?)?;
        let (options, cluster): (PgConnectOptions, Box<dyn Any>) = match given(self.database_url) {
            Some(url) => (url.parse().ok().context("DATABASE_URL is not a Postgres address")?, Box::new(())),
            None => private_cluster(given(self.data_dir).map(PathBuf::from), is_server).await?,
        };
        let options = options.application_name("matrixlens");
        let database = store::Database::watch(options.clone());
        let pool = database.pool(self.pool_size);
        store::migrate(&options, &pool).await?;
        let settings = service::Settings {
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
        Ok((Service::new(database, pool, github, settings), cluster))
    }

    /// GitHub's web address and its OIDC issuer, as they usually go with its API's address.
    fn github_hosts(&self) -> (String, String) {
        let origin = self.github_api_url.origin().ascii_serialization();
        match origin.strip_prefix("https://api.") {
            Some("github.com") => ("https://github.com".into(), "https://token.actions.githubusercontent.com".into()),
            Some(host) if host.ends_with(".ghe.com") => {
                (format!("https://{host}"), format!("https://token.actions.{host}"))
            }
            _ => (origin.clone(), format!("{origin}/_services/token")),
        }
    }
}

#[cfg(unix)]
async fn private_cluster(dir: Option<PathBuf>, is_server: bool) -> Result<(PgConnectOptions, Box<dyn Any>)> {
    use store::cluster::Cluster;
    let dir = dir.unwrap_or_else(Cluster::default_dir);
    if let Some(options) = Cluster::running_in(&dir).filter(|_| !is_server) {
        return Ok((options, Box::new(())));
    }
    let cluster = Cluster::start(&dir).await?;
    Ok((cluster.options.clone(), Box::new(cluster)))
}

#[cfg(not(unix))]
async fn private_cluster(_: Option<PathBuf>, _: bool) -> Result<(PgConnectOptions, Box<dyn Any>)> {
    bail!("this system cannot run a private cluster: set DATABASE_URL")
}

pub async fn run(args: Args) -> Result<()> {
    start_logging();
    let stop = stop_on_signal()?;
    let listener =
        TcpListener::bind(&args.listen).await.with_context(|| format!("cannot listen on {}", args.listen))?;
    let address = format!("http://{}", listener.local_addr()?);
    let public_url = given(args.public_url).map_or(Some(address.replace("0.0.0.0", "localhost")), |url| web_url(&url));
    let public_url =
        public_url.context("MATRIXLENS_PUBLIC_URL takes an http or https address")?.trim_end_matches('/').to_owned();

    let (web_url, oidc_issuer) = args.backend.github_hosts();
    let oauth =
        given(args.github_client_id).zip(given(args.github_client_secret)).map(|(client_id, client_secret)| OAuth {
            web_url: given(args.github_web_url).unwrap_or(web_url).trim_end_matches('/').to_owned(),
            callback_url: format!("{public_url}/login/github/callback"),
            client_id,
            client_secret,
        });
    let settings = web::Settings {
        admin_token: given(args.admin_token).map(|token| SecretHash::of(&token)),
        webhook_secret: args.github_webhook_secret.filter(|secret| !secret.is_empty()),
        oidc_issuer: given(args.github_oidc_issuer).unwrap_or(oidc_issuer),
        requests_per_minute: args.requests_per_minute,
        event_streams: args.event_streams.into(),
        only_operations: args.role == Part::Worker,
        oauth,
    };

    let (service, _cluster) = args.backend.open(&public_url, true).await?;
    if args.demo {
        demo::load(&service).await?;
    }
    if args.role != Part::Worker {
        welcome(&service, settings.admin_token.clone()).await?;
    }
    print(&format!("matrixlens is listening on {address}"))?;
    let worker = (args.role != Part::Web).then(|| tokio::spawn(tasks::work(service.clone(), stop.clone())));
    web::serve(listener, web::router(service, settings, stop.clone()), stop).await;
    if let Some(worker) = worker {
        worker.await?;
    }
    Ok(())
}

/// Prints, once, how the administrator gets in. This goes to standard output, and not to the log.
async fn welcome(service: &Service, admin_token: Option<SecretHash>) -> Result<()> {
    let mut tx = service.pool.begin().await?;
    let is_first = access::claim_first_start(&mut *tx).await?;
    let mut lines = Vec::new();
    let token = match admin_token {
        Some(_) if !is_first => return Ok(()),
        Some(token) => token,
        None if access::has_admin_token(&mut *tx).await? => return Ok(()),
        None => {
            let (_, secret) = access::create_token(&mut *tx, None, Role::Admin, "made at start").await?;
            lines.push(format!("The administrator's token, shown only this once: {secret}"));
            SecretHash::of(&secret)
        }
    };
    let code = access::new_secret().replace("mxl_", "");
    access::open_session(
        &mut *tx,
        &code,
        &Session { token_hash: Some(token.0), is_link: true, ..Session::default() },
        LINK_HOURS,
    )
    .await?;
    tx.commit().await?;
    lines.push(format!(
        "Sign in as the administrator (works once, within a day): {}/login/link?code={code}",
        service.settings.public_url
    ));
    print(&lines.join("\n"))
}

/// JSON lines on standard error, unless a person is watching.
fn start_logging() {
    let filter =
        EnvFilter::try_from_env("MATRIXLENS_LOG").unwrap_or_else(|_| EnvFilter::new("warn,matrixlens=info,sqlx=error"));
    let logs = tracing_subscriber::fmt().with_env_filter(filter).with_writer(std::io::stderr);
    if std::io::stderr().is_terminal() {
        logs.init()
    } else {
        logs.json().flatten_event(true).with_span_list(false).init()
    }
}

fn stop_on_signal() -> Result<CancellationToken> {
    #[cfg(unix)]
    let mut terminate = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::terminate())?;
    #[cfg(windows)]
    let mut terminate = tokio::signal::windows::ctrl_shutdown()?;
    let stop = CancellationToken::new();
    let guard = stop.clone().drop_guard();
    tokio::spawn(async move {
        tokio::select! { _ = terminate.recv() => {}, _ = tokio::signal::ctrl_c() => {} }
        drop(guard);
    });
    Ok(stop)
}
