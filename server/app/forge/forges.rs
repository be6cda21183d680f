//! The forges that this server can call.

use super::gitea::{self, client::Gitea};
use super::github::{self, rest::client::GitHub};
use super::setup::refused_deliveries::Unstored;
use super::{Forge, JobIdentity, Result};

/// How to call the forges. The administrator's commands need these too.
#[derive(clap::Args)]
pub struct ApiArgs {
    #[command(flatten)]
    github: github::settings::GitHubApiArgs,
    #[command(flatten)]
    gitea: gitea::settings::GiteaApiArgs,
}

/// How the forges and their users reach a server.
#[derive(Default, clap::Args)]
pub struct SiteArgs {
    #[command(flatten)]
    github: github::settings::GitHubSiteArgs,
    #[command(flatten)]
    gitea: gitea::settings::GiteaSiteArgs,
}

pub struct Forges {
    pub(super) github: GitHub,
    pub(super) gitea: Gitea,
    pub(super) unstored: Unstored,
}

impl Forges {
    pub fn new(api: &ApiArgs, site: SiteArgs, public_url: &str) -> anyhow::Result<Self> {
        let github = api.github.client(site.github, public_url)?;
        Ok(Self {
            // Making an HTTP client reads the system's certificates, so both forges use one.
            gitea: api.gitea.client(site.gitea, github.http.clone())?,
            github,
            unstored: Unstored::default(),
        })
    }

    pub(super) fn has_credentials(&self, forge: Forge) -> bool {
        match forge {
            Forge::GitHub => self.github.has_credentials(),
            Forge::Gitea => self.gitea.token.is_some(),
        }
    }

    /// The requests that are left this hour to the account that has the fewest.
    pub fn fewest_requests_left(&self) -> Option<i64> {
        self.github.quotas.fewest_remaining()
    }

    /// Checks the token with which a CI job signs in. `None` if it is not valid.
    pub async fn verify_job(&self, token: &str) -> Result<Option<JobIdentity>> {
        self.github.site.oidc.verify(&self.github, token).await
    }
}
