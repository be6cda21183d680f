//! The forges that this server can call, and the calls that concern no single repository.

use super::github::rest::client::GitHub;
use super::{ApiArgs, JobIdentity, Result, SiteArgs, VisibleRepo};

pub struct Forges {
    pub(super) github: GitHub,
}

impl Forges {
    pub fn new(api: &ApiArgs, site: SiteArgs, public_url: &str) -> anyhow::Result<Self> {
        let github = api.client(site, public_url)?;
        Ok(Self { github })
    }

    /// Whether we can publish checks as well as a comment.
    pub fn writes_checks(&self) -> bool {
        self.github.is_app()
    }

    /// The requests that are left this hour to the account that has the fewest.
    pub fn fewest_requests_left(&self) -> Option<i64> {
        self.github.quotas.fewest_remaining()
    }

    /// Checks the token with which a CI job signs in. `None` if it is not valid.
    pub async fn verify_job(&self, token: &str) -> Result<Option<JobIdentity>> {
        self.github.site.oidc.verify(&self.github, token).await
    }

    pub async fn login_of_user(&self, token: &str) -> Result<String> {
        self.github.login_of_user(token).await
    }

    /// The repositories that both the signed-in user and we can see.
    pub async fn repos_of_user(&self, token: &str) -> Result<Vec<VisibleRepo>> {
        self.github.repos_of_user(token).await
    }
}
