//! `matrixlens serve`: settings, wiring and shutdown.

use super::{
    backend::{Backend, Front, Opened, Opener},
    io::{given, print},
};
use crate::{
    demo,
    render::web_url,
    service::Service,
    store::access::{self, SecretHash, Session, SessionKind},
    tasks, web,
    wire::Role,
};
use anyhow::{Context, Result};
use clap::ValueEnum;
use std::io::IsTerminal;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;
use tracing_subscriber::EnvFilter;

const LINK_HOURS: i32 = 24;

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
    /// The base of links in comments, and the audience of OIDC tokens [default: the address that we
    /// listen on]
    #[arg(long, env = "MATRIXLENS_PUBLIC_URL")]
    public_url: Option<String>,
    /// A bearer token that may do everything. Without it, the first start makes one and prints it
    /// once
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
    #[arg(long, env = "MATRIXLENS_REQUESTS_PER_MINUTE", default_value = "600000")]
    requests_per_minute: std::num::NonZeroU32,
    #[command(flatten)]
    backend: Backend,
}

pub async fn run(args: Args) -> Result<()> {
    start_logging();
    let stop = stop_on_signal()?;
    let listener = TcpListener::bind(&args.listen)
        .await
        .with_context(|| format!("cannot listen on {}", args.listen))?;
    let address = format!("http://{}", listener.local_addr()?);
    let public_url = match given(args.public_url.clone()) {
        Some(url) => {
            web_url(&url).context("MATRIXLENS_PUBLIC_URL takes an http or https address")?
        }
        None => address.replace("0.0.0.0", "localhost"),
    };
    let public_url = public_url.trim_end_matches('/');
    let (front, settings) = (front(&args, public_url), web_settings(&args));

    let Opened {
        service,
        cluster: _cluster,
    } = args.backend.open(front, Opener::Server).await?;
    if args.demo {
        demo::load(&service).await?;
    }
    if args.role != Part::Worker {
        welcome(&service, settings.admin_token.clone()).await?;
    }
    print(&format!("matrixlens is listening on {address}"))?;
    let follower = service.clone();
    tokio::spawn(
        stop.clone()
            .run_until_cancelled_owned(async move { follower.follow_stored_app().await }),
    );
    let worker =
        (args.role != Part::Web).then(|| tokio::spawn(tasks::work(service.clone(), stop.clone())));
    web::serve(listener, web::router(service, settings), stop).await;
    if let Some(worker) = worker {
        worker.await?;
    }
    Ok(())
}

fn front(args: &Args, public_url: &str) -> Front {
    let web_url = given(args.github_web_url.clone()).unwrap_or(args.backend.github_hosts().web_url);
    Front {
        public_url: public_url.to_owned(),
        github_web_url: web_url.trim_end_matches('/').to_owned(),
        admin_token: given(args.admin_token.clone()),
        webhook_secret: args
            .github_webhook_secret
            .clone()
            .filter(|secret| !secret.is_empty()),
        oauth_client: given(args.github_client_id.clone())
            .zip(given(args.github_client_secret.clone())),
    }
}

fn web_settings(args: &Args) -> web::Settings {
    let hosts = args.backend.github_hosts();
    web::Settings {
        admin_token: given(args.admin_token.clone()).map(|token| SecretHash::of(&token)),
        oidc_issuer: given(args.github_oidc_issuer.clone()).unwrap_or(hosts.oidc_issuer),
        requests_per_minute: args.requests_per_minute,
        only_operations: args.role == Part::Worker,
    }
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
            let secret = access::create_token(&mut *tx, None, Role::Admin, "made at start")
                .await?
                .token;
            lines.push(format!(
                "The administrator's token, shown only this once: {secret}"
            ));
            SecretHash::of(&secret)
        }
    };
    let code = access::new_secret().replace("mxl_", "");
    let session = Session {
        token_hash: Some(token.0),
        ..Session::default()
    };
    access::open_session(&mut *tx, &code, &session, SessionKind::Link, LINK_HOURS).await?;
    tx.commit().await?;
    lines.push(format!(
        "Sign in as the administrator (works once, within a day): {}/login/link?code={code}",
        service.settings.public_url
    ));
    print(&lines.join("\n"))
}

/// JSON lines on standard error, unless a person is watching.
fn start_logging() {
    let filter = EnvFilter::try_from_env("MATRIXLENS_LOG")
        .unwrap_or_else(|_| EnvFilter::new("warn,matrixlens=info,sqlx=error"));
    let logs = tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_writer(std::io::stderr);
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
