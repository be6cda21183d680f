//! OAuth's authorization code flow, as both forges offer it.

use crate::Service;
use crate::forge::github::app::stored::StoredApp;
use crate::forge::{Error, Forge, Result};
use base64::prelude::*;
use reqwest::StatusCode;
use sha2::{Digest, Sha256};

/// Without a scope, Gitea gives a token that can write.
const GITEA_SCOPE: &str = "read:user read:repository";

pub struct OAuth<'a> {
    forge: Forge,
    http: &'a reqwest::Client,
    /// The forge's web address, without a final slash.
    web_url: &'a str,
    client_id: String,
    client_secret: String,
    callback_url: String,
}

pub struct Tokens {
    pub access: String,
    pub refresh: Option<String>,
}

impl Service {
    /// `None` if nobody can sign in with this forge.
    pub(in crate::forge) fn oauth(&self, forge: Forge) -> Option<OAuth<'_>> {
        let (github, gitea) = (&self.forges.github, &self.forges.gitea);
        let (client_id, client_secret) = match (forge, &github.site.oauth_client, self.stored_app())
        {
            (Forge::Gitea, ..) => gitea.oauth_client.clone()?,
            (Forge::GitHub, None, StoredApp::Open(app)) => {
                (app.client_id.clone(), app.client_secret.clone())
            }
            (Forge::GitHub, given, _) => given.clone()?,
        };
        let (http, web_url) = match forge {
            Forge::GitHub => (&github.http, &github.site.web_url),
            Forge::Gitea => (&gitea.http, gitea.web_url.as_ref()?),
        };
        Some(OAuth {
            forge,
            http,
            web_url,
            client_id,
            client_secret,
            callback_url: self.url(&format!("{}/callback", forge.login_path())),
        })
    }

    pub fn forges_for_signing_in(&self) -> Vec<Forge> {
        let forges = Forge::ALL.into_iter();
        forges
            .filter(|forge| self.oauth(*forge).is_some())
            .collect()
    }
}

impl OAuth<'_> {
    /// `verifier` is a secret of the browser's, which ties the code to it.
    pub fn authorize_url(&self, state: &str, verifier: &str) -> String {
        let challenge = BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(verifier));
        let mut query = url::form_urlencoded::Serializer::new(String::new());
        query.extend_pairs([
            ("client_id", &*self.client_id),
            ("redirect_uri", &self.callback_url),
            ("state", state),
            ("code_challenge", &challenge),
            ("code_challenge_method", "S256"),
        ]);
        if self.forge == Forge::Gitea {
            query.extend_pairs([("response_type", "code"), ("scope", GITEA_SCOPE)]);
        }
        format!("{}/login/oauth/authorize?{}", self.web_url, query.finish())
    }

    /// Exchanges the sign-in code for the user's tokens.
    pub async fn exchange(&self, code: &str, verifier: &str) -> Result<Tokens> {
        self.ask_for_tokens(&[
            ("grant_type", "authorization_code"),
            ("redirect_uri", &self.callback_url),
            ("code", code),
            ("code_verifier", verifier),
        ])
        .await
    }

    pub async fn refresh(&self, token: &str) -> Result<Tokens> {
        self.ask_for_tokens(&[("grant_type", "refresh_token"), ("refresh_token", token)])
            .await
    }

    async fn ask_for_tokens(&self, grant: &[(&str, &str)]) -> Result<Tokens> {
        let client = [
            ("client_id", &*self.client_id),
            ("client_secret", &self.client_secret),
        ];
        let request = self
            .http
            .post(format!("{}/login/oauth/access_token", self.web_url))
            .form(&[&client, grant].concat());
        let sent = request.header("accept", "application/json").send().await;
        let response = sent.map_err(|error| self.forge.unreachable(error))?;
        let status = response.status();
        let reply: serde_json::Value = response.json().await.unwrap_or_default();
        if let Some(access) = reply["access_token"].as_str() {
            return Ok(Tokens {
                access: access.to_owned(),
                refresh: reply["refresh_token"].as_str().map(str::to_owned),
            });
        }
        // Gitea has one code for a wrong secret and for a used code.
        let blames_our_secret = reply["error_description"] == "invalid client secret";
        let error = match reply["error"].as_str() {
            Some(error) if !blames_our_secret => error,
            // GitHub answers 404 to an unknown client id.
            None if status != StatusCode::NOT_FOUND => {
                return Err(Error::Unavailable(self.forge, status.to_string()));
            }
            _ => "invalid_client",
        };
        Err(Error::Refused(self.forge, self.explain(error)))
    }

    /// The cause behind one of the forge's codes for a failed sign-in.
    pub fn explain(&self, error: &str) -> String {
        let forge = self.forge;
        match error {
            "access_denied" => format!("You declined to sign in at {forge}."),
            "bad_verification_code" | "unauthorized_client" | "invalid_grant" => {
                "This sign-in has expired, or was used already. Start it again.".to_owned()
            }
            "incorrect_client_credentials" | "invalid_client" | "Not Found" => format!(
                "{forge} does not accept this server's client id or client secret. The administrator \
                 must check {} and {}.",
                forge.setting("CLIENT_ID"),
                forge.setting("CLIENT_SECRET")
            ),
            "redirect_uri_mismatch" => format!(
                "The App's callback address is not this server's. The administrator must set it to \
                 MATRIXLENS_PUBLIC_URL{}/callback.",
                forge.login_path()
            ),
            "unverified_user_email" => {
                format!("{forge} wants you to verify your e-mail address first.")
            }
            "application_suspended" => format!("{forge} has suspended this server's App."),
            // Anyone can put a code in a link, so it must not be able to spell a sentence.
            _ => {
                let code = error
                    .chars()
                    .take_while(|c| c.is_ascii_lowercase() || *c == '_');
                format!(
                    "{forge} refused the sign-in ({}).",
                    code.take(40).collect::<String>()
                )
            }
        }
    }
}
