//! `matrixlens repo`.

use crate::connection::Client;
use crate::output;

use anyhow::Result;
use clap::{Args, Subcommand, ValueEnum};
use matrixlens_core::model::RepoName;
use matrixlens_core::wire::{RepoSettings, RepoSummary};
use reqwest::Method;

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
    /// Name, visibility, default branch and use of the forge of each repository
    List,
    /// Change a repository's settings, creating it if it is new
    Set {
        #[arg(value_name = "OWNER/REPO", value_parser = RepoName::from_path)]
        repo: RepoName,
        #[arg(long, group = "seen")]
        visibility: Option<Visibility>,
        /// Short for `--visibility public`
        #[arg(long, group = "seen")]
        public: bool,
        /// Short for `--visibility private`
        #[arg(long, group = "seen")]
        private: bool,
        /// [default: the forge's, else main]
        #[arg(long)]
        default_branch: Option<String>,
        /// Undo `--default-branch`, so that the forge's counts again
        #[arg(long, conflicts_with = "default_branch")]
        follow_default_branch: bool,
        /// `none`: never call its forge, be that GitHub or Gitea
        #[arg(long)]
        github: Option<GitHubUse>,
        /// Where alerts are posted: an incoming webhook of Slack's or Mattermost's. `-` reads it from
        /// standard input, and an empty one ends the alerts
        #[arg(long, value_name = "URL")]
        alert_url: Option<String>,
        /// Makes `--alert-url` this owner's, for the incidents that it owns
        #[arg(long, value_name = "NAME", requires = "alert_url")]
        owner: Option<String>,
    },
    /// Delete a repository with all its runs and tokens
    Delete {
        #[arg(value_name = "OWNER/REPO", value_parser = RepoName::from_path)]
        repo: RepoName,
    },
}

/// Changes the settings, and creates the repository if it is new.
pub(super) async fn set(
    client: &Client,
    repo: &RepoName,
    settings: &RepoSettings,
) -> Result<RepoSummary> {
    let body = serde_json::to_vec(settings)?;
    let summary: RepoSummary = client
        .call(Method::PATCH, &format!("/repos/{repo}"), Some(body))
        .await?;
    if summary.is_new {
        say_that_it_is_new(repo);
    }
    Ok(summary)
}

pub(super) fn say_that_it_is_new(repo: &RepoName) {
    output::tell(format!(
        "Created the new repository {repo}. If you meant another, `matrixlens repo delete {repo}` \
         removes it."
    ));
}

/// Reading a secret from standard input keeps it out of the shell's history.
fn secret(given: String) -> Result<String> {
    let text = if given == "-" {
        std::io::read_to_string(std::io::stdin())?
    } else {
        given
    };
    Ok(text.trim().to_owned())
}

pub async fn repos(command: Repos, client: Client) -> Result<()> {
    let show = |repo: &RepoSummary| {
        let seen = if repo.public { "public" } else { "private" };
        let github = if repo.github { "auto" } else { "none" };
        let alerts = if repo.alerts { "\talerts=on" } else { "" };
        let owners: String = repo
            .alerted_owners
            .iter()
            .map(|owner| format!("\talerts:{owner}=on"))
            .collect();
        output::print(&format!(
            "{}\t{seen}\t{}\tgithub={github}{alerts}{owners}",
            repo.name, repo.default_branch
        ))
    };
    match command.action {
        RepoAction::List => client.all("/repos").await?.iter().try_for_each(show),
        RepoAction::Set {
            repo,
            visibility,
            public,
            private,
            default_branch,
            follow_default_branch,
            github,
            alert_url,
            owner,
        } => {
            let public = visibility
                .map(|seen| seen == Visibility::Public)
                .or((public || private).then_some(public));
            let settings = RepoSettings {
                public,
                default_branch,
                follow_default_branch,
                github: github.map(|github| github == GitHubUse::Auto),
                alert_url: alert_url.map(secret).transpose()?,
                owner,
            };
            show(&set(&client, &repo, &settings).await?)
        }
        RepoAction::Delete { repo } => {
            client
                .call(Method::DELETE, &format!("/repos/{repo}"), None)
                .await
        }
    }
}
