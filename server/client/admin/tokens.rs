//! `matrixlens token`.

use crate::connection::Client;
use crate::output;

use anyhow::Result;
use clap::{Args, Subcommand};
use matrixlens_core::model::RepoName;
use matrixlens_core::wire::{CreatedToken, NewToken, Role, Token, TokenId};
use reqwest::Method;

#[derive(Args)]
pub struct Tokens {
    #[command(subcommand)]
    action: TokenAction,
}

#[derive(Subcommand)]
enum TokenAction {
    /// Print a new token for a repository, which is created if it is new
    Create {
        #[arg(
            value_name = "OWNER/REPO",
            required_unless_present_any = ["repo", "read_only", "admin"]
        )]
        repository: Option<RepoName>,
        /// The same as the argument
        #[arg(long, conflicts_with = "repository", value_parser = RepoName::from_path)]
        repo: Option<RepoName>,
        /// The token may only read. Without a repository, it reads every repository
        #[arg(long)]
        read_only: bool,
        /// The token may do everything
        #[arg(long, conflicts_with_all = ["repository", "repo", "read_only"])]
        admin: bool,
        /// A note on what the token is for
        #[arg(long, default_value = "")]
        name: String,
    },
    /// Id, role, repository, date and name of each token
    List,
    /// Revoke a token
    Revoke {
        /// From `token list`
        id: TokenId,
    },
}

pub async fn tokens(command: Tokens, client: Client) -> Result<()> {
    match command.action {
        TokenAction::Create {
            repository,
            repo,
            read_only,
            admin,
            name,
        } => {
            let role = if admin {
                Role::Admin
            } else if read_only {
                Role::Read
            } else {
                Role::Write
            };
            let repo = repository.or(repo);
            let new = serde_json::to_vec(&NewToken {
                repo: repo.clone(),
                role,
                name,
            })?;
            let created: CreatedToken = client.call(Method::POST, "/tokens", Some(new)).await?;
            if created.repo_is_new
                && let Some(repo) = repo
            {
                super::repos::say_that_it_is_new(&repo);
            }
            output::tell(format!("Token {} is shown only this once:", created.id));
            output::print(&created.token)
        }
        TokenAction::List => client
            .all::<Token>("/tokens")
            .await?
            .iter()
            .try_for_each(|token| {
                let role = if token.revoked {
                    "revoked".to_owned()
                } else {
                    format!("{:?}", token.role).to_lowercase()
                };
                let repo = token.repo.as_deref().unwrap_or("*");
                output::print(&format!(
                    "{}\t{role}\t{repo}\t{}\t{}",
                    token.id,
                    token.created_at.date_naive(),
                    token.name
                ))
            }),
        TokenAction::Revoke { id } => {
            client
                .call(Method::DELETE, &format!("/tokens/{id}"), None)
                .await
        }
    }
}
