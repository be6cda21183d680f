//! The settings for Gitea.

use super::client::Gitea;
use anyhow::{Result, bail};
use matrixlens_client::given;
use url::Url;

#[derive(clap::Args)]
pub struct GiteaApiArgs {
    /// Gitea's web address, such as https://git.example.com
    #[arg(long, env = "MATRIXLENS_GITEA_URL")]
    gitea_url: Option<String>,
    /// The access token of the Gitea user who writes our comments
    #[arg(long, env = "MATRIXLENS_GITEA_TOKEN", hide_env_values = true)]
    gitea_token: Option<String>,
}

#[derive(Default, clap::Args)]
pub struct GiteaSiteArgs {
    /// The secret with which Gitea signs its webhooks
    #[arg(long, env = "MATRIXLENS_GITEA_WEBHOOK_SECRET", hide_env_values = true)]
    gitea_webhook_secret: Option<String>,
    /// The client id of an OAuth2 application, for signing in with Gitea
    #[arg(long, env = "MATRIXLENS_GITEA_CLIENT_ID")]
    gitea_client_id: Option<String>,
    /// That application's client secret
    #[arg(long, env = "MATRIXLENS_GITEA_CLIENT_SECRET", hide_env_values = true)]
    gitea_client_secret: Option<String>,
}

impl GiteaApiArgs {
    pub fn client(&self, site: GiteaSiteArgs, http: reqwest::Client) -> Result<Gitea> {
        let web_url = given(self.gitea_url.clone())
            .as_deref()
            .map(web_url)
            .transpose()?;
        let token = given(self.gitea_token.clone());
        let oauth_client = match (given(site.gitea_client_id), given(site.gitea_client_secret)) {
            (Some(id), Some(secret)) => Some((id, secret)),
            (None, None) => None,
            _ => bail!(
                "signing in with Gitea takes both MATRIXLENS_GITEA_CLIENT_ID and MATRIXLENS_GITEA_CLIENT_SECRET"
            ),
        };
        if web_url.is_none() && (token.is_some() || oauth_client.is_some()) {
            bail!("Gitea's token and client id need MATRIXLENS_GITEA_URL, the site's address");
        }
        Ok(Gitea {
            http,
            web_url,
            token,
            webhook_secret: site
                .gitea_webhook_secret
                .filter(|secret| !secret.is_empty()),
            oauth_client,
            version: Default::default(),
        })
    }
}

/// The site's address without a final slash. People also give the API's.
fn web_url(given: &str) -> Result<String> {
    let is_plain = |url: &Url| {
        matches!(url.scheme(), "http" | "https")
            && url.authority().find('@').is_none()
            && url.query().or(url.fragment()).is_none()
    };
    let Some(url) = given.parse().ok().filter(is_plain) else {
        bail!("MATRIXLENS_GITEA_URL must be the site's address, such as https://git.example.com");
    };
    let address = url.as_str().trim_end_matches('/');
    Ok(address.trim_end_matches("/api/v1").to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_address_may_be_the_apis_but_may_hold_no_password() {
        for given in [
            "https://example.com/git",
            "HTTPS://Example.com/git/",
            "https://example.com/git/api/v1/",
        ] {
            assert_eq!(web_url(given).unwrap(), "https://example.com/git");
        }
        for given in [
            "example.com",
            "localhost:3000",
            "https://me:secret@example.com",
        ] {
            assert!(web_url(given).is_err(), "{given}");
        }
    }
}
