//! `matrixlens serve`: settings, wiring and shutdown.

use crate::access::{self, SecretHash, Session, SessionKind};
use crate::app::HttpSettings;
use crate::http::{router, server};
use crate::platform::logging;
use crate::queue::worker;
use crate::settings::{Backend, Opened, Opener, ServerSettings};
use crate::{Service, demo, forge};
use anyhow::{Context, Result};
use clap::ValueEnum;
use matrixlens_client::{given, print};
use matrixlens_core::render::web_url;
use matrixlens_core::wire::Role;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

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
    /// The address and port to listen on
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
    #[command(flatten)]
    forges: forge::SiteArgs,
    /// The most requests that one token may make in a minute, on each replica
    #[arg(long, env = "MATRIXLENS_REQUESTS_PER_MINUTE", default_value = "600000")]
    requests_per_minute: std::num::NonZeroU32,
    #[command(flatten)]
    backend: Backend,
}

pub async fn run(args: Args) -> Result<()> {
    logging::start();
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
    let admin_token = given(args.admin_token);
    let settings = HttpSettings {
        admin_token: admin_token.as_deref().map(SecretHash::of),
        requests_per_minute: args.requests_per_minute,
        only_operations: args.role == Part::Worker,
    };
    let server_settings = ServerSettings {
        public_url: public_url.to_owned(),
        admin_token,
        forges: args.forges,
    };

    let Opened {
        service,
        cluster: _cluster,
    } = args.backend.open(server_settings, Opener::Server).await?;
    if args.demo {
        demo::load(&service).await?;
    }
    if args.role != Part::Worker {
        welcome(&service, settings.admin_token.clone()).await?;
    }
    print(&format!("matrixlens is listening on {address}"))?;
    let updater = service.clone();
    tokio::spawn(
        stop.clone()
            .run_until_cancelled_owned(async move { updater.follow_credentials().await }),
    );
    let worker =
        (args.role != Part::Web).then(|| tokio::spawn(worker::work(service.clone(), stop.clone())));
    server::serve(listener, router::router(service, settings), stop).await;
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
