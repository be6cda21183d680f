//! The settings for GitHub.

use super::app::stored::StoredApp;
use super::oidc::Verifier;
use super::rest::client::GitHub;
use super::rest::credentials::Credentials;
use anyhow::{Context, Result, anyhow, bail};
use base64::prelude::*;
use matrixlens_client::given;
use matrixlens_core::model::text;

#[derive(clap::Args)]
pub struct GitHubApiArgs {
    /// A personal access token, as an alternative to an App
    #[arg(long, env = "MATRIXLENS_GITHUB_TOKEN", hide_env_values = true)]
    github_token: Option<String>,
    /// The id of a GitHub App that /setup did not make
    #[arg(long, env = "MATRIXLENS_GITHUB_APP_ID")]
    github_app_id: Option<String>,
    /// The file that holds the App's private key
    #[arg(long, env = "MATRIXLENS_GITHUB_PRIVATE_KEY_FILE")]
    github_private_key_file: Option<String>,
    /// The key itself, as PEM or as that in Base64
    #[arg(
        long,
        env = "MATRIXLENS_GITHUB_PRIVATE_KEY",
        hide_env_values = true,
        allow_hyphen_values = true
    )]
    github_private_key: Option<String>,
    /// On Enterprise Server, https://HOST/api/v3
    #[arg(
        long,
        env = "MATRIXLENS_GITHUB_API_URL",
        default_value = "https://api.github.com"
    )]
    github_api_url: url::Url,
}

#[derive(Default, clap::Args)]
pub struct GitHubSiteArgs {
    /// The secret with which GitHub signs its webhooks
    #[arg(long, env = "MATRIXLENS_GITHUB_WEBHOOK_SECRET", hide_env_values = true)]
    github_webhook_secret: Option<String>,
    /// The App's client id, for signing in with GitHub
    #[arg(long, env = "MATRIXLENS_GITHUB_CLIENT_ID")]
    github_client_id: Option<String>,
    /// The App's client secret
    #[arg(long, env = "MATRIXLENS_GITHUB_CLIENT_SECRET", hide_env_values = true)]
    github_client_secret: Option<String>,
    /// GitHub's web address [default: derived from its API's]
    #[arg(long, env = "MATRIXLENS_GITHUB_WEB_URL")]
    github_web_url: Option<String>,
    /// Who signs the OIDC tokens of jobs [default: derived from GitHub's API address]
    #[arg(long, env = "MATRIXLENS_GITHUB_OIDC_ISSUER")]
    github_oidc_issuer: Option<String>,
}

/// What webhooks, signing in and `/setup` need.
pub struct Site {
    /// Without a final slash.
    pub web_url: String,
    /// The settings give a token or an App, so an App that `/setup` has made is not used.
    pub has_own_credentials: bool,
    pub webhook_secret: Option<String>,
    /// The App's client id and secret.
    pub oauth_client: Option<(String, String)>,
    pub oidc: Verifier,
    pub stored_app: tokio::sync::watch::Sender<StoredApp>,
}

impl GitHubApiArgs {
    pub fn client(&self, args: GitHubSiteArgs, public_url: &str) -> Result<GitHub> {
        let credentials = self.credentials()?;
        let (web_url, issuer) = self.usual_web_url_and_issuer();
        let web_url = given(args.github_web_url).unwrap_or(web_url);
        let issuer = given(args.github_oidc_issuer).unwrap_or(issuer);
        let site = Site {
            web_url: web_url.trim_end_matches('/').to_owned(),
            has_own_credentials: credentials.is_some(),
            webhook_secret: args
                .github_webhook_secret
                .filter(|secret| !secret.is_empty()),
            oauth_client: given(args.github_client_id).zip(given(args.github_client_secret)),
            oidc: Verifier::new(&issuer, public_url),
            stored_app: Default::default(),
        };
        GitHub::new(self.github_api_url.clone(), credentials, site)
    }

    fn usual_web_url_and_issuer(&self) -> (String, String) {
        let origin = self.github_api_url.origin().ascii_serialization();
        let issuer_at = |host| format!("https://token.actions.{host}");
        match origin.strip_prefix("https://api.") {
            Some("github.com") => (
                "https://github.com".into(),
                issuer_at("githubusercontent.com"),
            ),
            Some(host) if host.ends_with(".ghe.com") => {
                (format!("https://{host}"), issuer_at(host))
            }
            _ => (origin.clone(), format!("{origin}/_services/token")),
        }
    }

    /// The App's key, and the setting that gave it.
    fn private_key(&self) -> Result<Option<(String, String)>> {
        if let Some(key) = given(self.github_private_key.clone()) {
            // An environment file needs the key on one line.
            let decoded = BASE64_STANDARD.decode(&key).ok();
            let pem = decoded.map_or(key.replace("\\n", "\n"), |pem| {
                text::decode(&pem).into_owned()
            });
            return Ok(Some((pem, "MATRIXLENS_GITHUB_PRIVATE_KEY".to_owned())));
        }
        let Some(path) = given(self.github_private_key_file.clone()) else {
            return Ok(None);
        };
        let pem = std::fs::read(&path).with_context(|| format!("cannot read {path}"))?;
        Ok(Some((text::decode(&pem).into_owned(), path)))
    }

    fn credentials(&self) -> Result<Option<Credentials>> {
        match (given(self.github_app_id.clone()), self.private_key()?) {
            (Some(id), Some((pem, source))) => Credentials::app(id, &pem)
                .map(Some)
                .map_err(|why| anyhow!("{source} {why}")),
            (None, None) => Ok(given(self.github_token.clone()).map(Credentials::Token)),
            _ => bail!(
                "an App takes both MATRIXLENS_GITHUB_APP_ID and \
                 MATRIXLENS_GITHUB_PRIVATE_KEY_FILE, or MATRIXLENS_GITHUB_PRIVATE_KEY for the latter"
            ),
        }
    }
}
