//! Signing in with GitHub, and what GitHub lets a user see.

use super::payloads::{Id, User};
use super::rest::client::GitHub;
use super::rest::credentials::Bearer;
use crate::forge::{Error, Result, VisibleRepo};
use base64::prelude::*;
use matrixlens_core::model::InstallationId;
use reqwest::StatusCode;
use serde::Deserialize;
use sha2::{Digest, Sha256};

pub struct OAuth {
    /// GitHub's web address, without a final slash.
    pub web_url: String,
    pub client_id: String,
    pub client_secret: String,
    pub callback_url: String,
}

impl OAuth {
    /// `verifier` is a secret of the browser's, which ties the code to it.
    pub fn authorize_url(&self, state: &str, verifier: &str) -> String {
        let challenge = BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(verifier));
        let query = url::form_urlencoded::Serializer::new(String::new())
            .extend_pairs([
                ("client_id", &*self.client_id),
                ("redirect_uri", &self.callback_url),
                ("state", state),
            ])
            .extend_pairs([
                ("code_challenge", &*challenge),
                ("code_challenge_method", "S256"),
            ])
            .finish();
        format!("{}/login/oauth/authorize?{query}", self.web_url)
    }

    /// Exchanges the sign-in code for the user's token.
    pub async fn exchange(&self, github: &GitHub, code: &str, verifier: &str) -> Result<String> {
        let form = [
            ("client_id", &*self.client_id),
            ("client_secret", &self.client_secret),
            ("redirect_uri", &self.callback_url),
            ("code", code),
            ("code_verifier", verifier),
        ];
        let request = github
            .http
            .post(format!("{}/login/oauth/access_token", self.web_url))
            .form(&form);
        let response = request.header("accept", "application/json").send().await?;
        let status = response.status();
        let reply: serde_json::Value = response.json().await.unwrap_or_default();
        if let Some(token) = reply["access_token"].as_str() {
            return Ok(token.to_owned());
        }
        Err(match reply["error"].as_str() {
            Some(error) => Error::Refused(Self::explain(error)),
            // GitHub answers 404 to an unknown client id.
            None if status == StatusCode::NOT_FOUND => {
                Error::Refused(Self::explain("incorrect_client_credentials"))
            }
            None => Error::Unavailable(status.to_string()),
        })
    }

    /// The cause behind one of GitHub's codes for a failed sign-in.
    pub fn explain(error: &str) -> String {
        let cause = match error {
            "access_denied" => "You declined to sign in at GitHub.",
            "bad_verification_code" => {
                "This sign-in has expired, or was used already. Start it again."
            }
            "incorrect_client_credentials" | "Not Found" => {
                "GitHub does not accept this server's client id or client secret. The administrator \
                 must check MATRIXLENS_GITHUB_CLIENT_ID and MATRIXLENS_GITHUB_CLIENT_SECRET."
            }
            "redirect_uri_mismatch" => {
                "The App's callback address is not this server's. The administrator must set it to \
                 MATRIXLENS_PUBLIC_URL/login/github/callback."
            }
            "unverified_user_email" => "GitHub wants you to verify your e-mail address first.",
            "application_suspended" => "GitHub has suspended this server's App.",
            // Anyone can put a code in a link, so it must not be able to spell a sentence.
            _ => {
                let code = error
                    .chars()
                    .take_while(|c| c.is_ascii_lowercase() || *c == '_');
                return format!(
                    "GitHub refused the sign-in ({}).",
                    code.take(40).collect::<String>()
                );
            }
        };
        cause.to_owned()
    }
}

impl GitHub {
    pub async fn login_of_user(&self, token: &str) -> Result<String> {
        let bearer = Bearer {
            token: token.to_owned(),
            meter: None,
        };
        Ok(self.get::<User>(&bearer, "/user").await?.login)
    }

    /// The repositories that both the user and the App can see.
    pub async fn repos_of_user(&self, token: &str) -> Result<Vec<VisibleRepo>> {
        #[derive(Deserialize)]
        struct Installations {
            installations: Vec<Id<InstallationId>>,
        }
        #[derive(Deserialize)]
        struct Repositories {
            repositories: Vec<VisibleRepo>,
        }
        let bearer = Bearer {
            token: token.to_owned(),
            meter: None,
        };
        let installations = self.pages(
            &bearer,
            "/user/installations?per_page=100",
            |page: Installations| Some(page.installations),
        );
        let mut visible = Vec::new();
        for Id { id } in installations.await? {
            let path = format!("/user/installations/{id}/repositories?per_page=100");
            let repos = self
                .pages(&bearer, &path, |page: Repositories| Some(page.repositories))
                .await?;
            visible.extend(repos);
        }
        Ok(visible)
    }
}
