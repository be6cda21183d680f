//! The administrator's commands. They go through the API of a server, or of one of their own on the database.

use super::{
    client::{Client, Connection},
    given, print,
    serve::Backend,
};
use crate::{
    model::RepoName,
    store::{
        access::{self, Role, SecretHash, Token},
        repos::Settings,
    },
    web::{
        self,
        admin::{CreatedToken, Diagnosis, NewToken, Paged, RepoSummary},
        backfill::Missing,
    },
};
use anyhow::Result;
use clap::{Args, Subcommand, ValueEnum};
use indicatif::{ProgressBar, ProgressStyle};
use reqwest::Method;
use serde::de::{DeserializeOwned, IgnoredAny};
use std::time::Duration;
use tokio_util::sync::CancellationToken;

/// GitHub's rate limit starts again within the hour.
const PATIENCE: Duration = Duration::from_secs(3700);

#[derive(Args)]
pub struct Admin<T: Args> {
    #[command(flatten)]
    command: T,
    #[command(flatten)]
    connection: Connection,
    /// Stands in for MATRIXLENS_TOKEN
    #[arg(long, env = "MATRIXLENS_ADMIN_TOKEN", hide_env_values = true, global = true)]
    admin_token: Option<String>,
    #[command(flatten, next_help_heading = "Without a server's address and a token, straight on the database")]
    backend: Backend,
}

impl<T: Args> Admin<T> {
    pub async fn run(self, command: impl AsyncFnOnce(T, Client) -> Result<()>) -> Result<()> {
        let server = given(self.connection.server);
        let (token, admin_token) = (given(self.connection.token), given(self.admin_token));
        if token.is_some() || (admin_token.is_some() && (server.is_some() || !self.backend.has_database())) {
            let connection = Connection { server, token: admin_token.or(token) };
            return command(self.command, Client::connect(connection, PATIENCE).await?).await;
        }
        anyhow::ensure!(
            server.is_none() || self.backend.has_database(),
            "set MATRIXLENS_TOKEN to the administrator's token"
        );

        // Whoever can open the database may do everything anyway.
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
        let (server, token, stop) =
            (format!("http://{}", listener.local_addr()?), access::new_secret(), CancellationToken::new());
        let (service, _cluster) = self.backend.open(&server, false).await?;
        let settings = web::Settings {
            admin_token: Some(SecretHash::of(&token)),
            requests_per_minute: u32::MAX,
            ..Default::default()
        };
        tokio::spawn(web::serve(listener, web::router(service, settings, stop.clone()), stop));
        command(self.command, Client::connect(Connection { server: Some(server), token: Some(token) }, PATIENCE).await?)
            .await
    }
}

async fn all<T: DeserializeOwned>(client: &Client, path: &str) -> Result<Vec<T>> {
    let (mut items, mut cursor) = (Vec::new(), Some(String::new()));
    while let Some(at) = cursor {
        let page: Paged<T> = client.call(Method::GET, &format!("{path}?limit=500&cursor={at}"), None).await?;
        items.extend(page.items);
        cursor = page.next;
    }
    Ok(items)
}

#[derive(Args)]
pub struct Tokens {
    #[command(subcommand)]
    action: TokenAction,
}

#[derive(Subcommand)]
enum TokenAction {
    /// Print a new token for a repository, which is created if it is new
    Create {
        #[arg(value_name = "OWNER/REPO", required_unless_present_any = ["repo", "read_only", "admin"])]
        repository: Option<RepoName>,
        /// The same as the argument
        #[arg(long, conflicts_with = "repository")]
        repo: Option<RepoName>,
        /// It may only read; without a repository, it reads all
        #[arg(long)]
        read_only: bool,
        /// It may do everything
        #[arg(long, conflicts_with_all = ["repository", "repo", "read_only"])]
        admin: bool,
        /// A note on what it is for
        #[arg(long, default_value = "")]
        name: String,
    },
    /// Id, role, repository, date and name of each token
    List,
    Revoke {
        /// From `token list`
        id: i64,
    },
}

pub async fn tokens(command: Tokens, client: Client) -> Result<()> {
    match command.action {
        TokenAction::Create { repository, repo, read_only, admin, name } => {
            let role = if admin {
                Role::Admin
            } else if read_only {
                Role::Read
            } else {
                Role::Write
            };
            let new = serde_json::to_vec(&NewToken { repo: repository.or(repo), role, name })?;
            let created: CreatedToken = client.call(Method::POST, "/tokens", Some(new)).await?;
            eprintln!("Token {} is shown only this once:", created.id);
            print(&created.token)
        }
        TokenAction::List => all::<Token>(&client, "/tokens").await?.iter().try_for_each(|token| {
            let role = if token.revoked { "revoked".to_owned() } else { format!("{:?}", token.role).to_lowercase() };
            let repo = token.repo.as_deref().unwrap_or("*");
            print(&format!("{}\t{role}\t{repo}\t{}\t{}", token.id, token.created_at.date_naive(), token.name))
        }),
        TokenAction::Revoke { id } => client.call(Method::DELETE, &format!("/tokens/{id}"), None).await,
    }
}

#[derive(Args)]
pub struct Repos {
    #[command(subcommand)]
    action: RepoAction,
}

#[derive(Clone, PartialEq, ValueEnum)]
enum Visibility {
    Public,
    Private,
}

#[derive(Clone, PartialEq, ValueEnum)]
enum GitHubUse {
    Auto,
    None,
}

#[derive(Subcommand)]
enum RepoAction {
    /// Name, visibility, default branch and use of GitHub of each repository
    List,
    /// Change a repository's settings, creating it if it is new
    Set {
        #[arg(value_name = "OWNER/REPO")]
        repo: RepoName,
        #[arg(long, group = "seen")]
        visibility: Option<Visibility>,
        /// Short for `--visibility public`
        #[arg(long, group = "seen")]
        public: bool,
        /// Short for `--visibility private`
        #[arg(long, group = "seen")]
        private: bool,
        /// [default: GitHub's, else main]
        #[arg(long)]
        default_branch: Option<String>,
        /// `none`: never call GitHub for it
        #[arg(long)]
        github: Option<GitHubUse>,
    },
    /// Delete a repository with all its runs and tokens
    Delete {
        #[arg(value_name = "OWNER/REPO")]
        repo: RepoName,
    },
}

pub async fn repos(command: Repos, client: Client) -> Result<()> {
    let show = |repo: &RepoSummary| {
        let (seen, github) =
            (if repo.public { "public" } else { "private" }, if repo.github { "auto" } else { "none" });
        print(&format!("{}\t{seen}\t{}\tgithub={github}", repo.name, repo.default_branch))
    };
    match command.action {
        RepoAction::List => all(&client, "/repos").await?.iter().try_for_each(show),
        RepoAction::Set { repo, visibility, public, private, default_branch, github } => {
            let public = visibility.map(|seen| seen == Visibility::Public).or((public || private).then_some(public));
            let settings = Settings { public, default_branch, github: github.map(|github| github == GitHubUse::Auto) };
            show(&client.call(Method::PATCH, &format!("/repos/{repo}"), Some(serde_json::to_vec(&settings)?)).await?)
        }
        RepoAction::Delete { repo } => client.call(Method::DELETE, &format!("/repos/{repo}"), None).await,
    }
}

#[derive(Args)]
pub struct Backfill {
    #[arg(value_name = "OWNER/REPO")]
    repo: RepoName,
    /// How far back to go. Runs that are already here are passed over, so a second call resumes
    #[arg(long, value_parser = clap::value_parser!(u16).range(1..=3650))]
    days: u16,
}

pub async fn backfill(Backfill { repo, days }: Backfill, client: Client) -> Result<()> {
    client.call::<IgnoredAny>(Method::PATCH, &format!("/repos/{repo}"), Some(b"{}".to_vec())).await?;
    let missing: Missing = client.call(Method::GET, &format!("/repos/{repo}/backfill?days={days}"), None).await?;
    let bar = ProgressBar::new(missing.runs.len() as u64)
        .with_style(ProgressStyle::with_template("{wide_bar} {pos}/{len} runs, {eta} left")?);
    let (mut failed, mut in_a_row) = (0, 0);
    for run in bar.wrap_iter(missing.runs.iter()) {
        match client.call(Method::PUT, &format!("/repos/{repo}/backfill/{run}"), None).await {
            Ok(()) => in_a_row = 0,
            Err(error) if in_a_row == 2 => return Err(error.context("stopped; the same command resumes")),
            Err(error) => {
                bar.suspend(|| eprintln!("run {run}: {error:#}"));
                (failed, in_a_row) = (failed + 1, in_a_row + 1);
            }
        }
    }
    bar.finish_and_clear();
    print(&format!("Imported {} of {repo}.", crate::render::words::count(missing.runs.len() - failed, "run")))?;
    anyhow::ensure!(failed == 0, "{failed} could not be imported; the same command tries them again");
    Ok(())
}

#[derive(Args)]
pub struct Status {
    /// First try all failed tasks again
    #[arg(long)]
    retry: bool,
}

pub async fn status(command: Status, client: Client) -> Result<()> {
    if command.retry {
        client.call::<()>(Method::POST, "/tasks/retry", None).await?;
    }
    let found: Diagnosis = client.call(Method::GET, "/status", None).await?;
    let troubles = found
        .troubles
        .iter()
        .map(|t| format!("{}{}: {}", t.repo, t.pr.map_or(String::new(), |pr| format!(" #{pr}")), t.reason));
    let tasks = found.failed_tasks.iter().map(|task| {
        let state = if task.set_aside { "set aside" } else { "will be tried again" };
        format!(
            "{} {} ({} tries, {state}): {}",
            task.repo.as_deref().unwrap_or_default(),
            task.task,
            task.tries,
            task.error
        )
    });
    let deliveries = found
        .deliveries
        .iter()
        .take(20)
        .map(|d| format!("{} {}: {}", d.received_at.format("%F %T"), d.label, d.outcome));
    let sections = [
        ("Problems", found.setup.iter().cloned().chain(troubles).collect::<Vec<_>>()),
        ("Failed tasks", tasks.collect()),
        ("Recent deliveries", deliveries.collect()),
    ];
    sections.iter().try_for_each(|(title, lines)| {
        print(&format!("{title}:\n  {}", if lines.is_empty() { "none".to_owned() } else { lines.join("\n  ") }))
    })
}
