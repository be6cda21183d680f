//! Signing in with GitHub, and what GitHub lets a user see.

use super::{
    Error, GitHub,
    client::{Bearer, Result},
    payloads::Id,
};
use base64::prelude::*;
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
            .extend_pairs([("client_id", &*self.client_id), ("redirect_uri", &self.callback_url), ("state", state)])
            .extend_pairs([("code_challenge", &*challenge), ("code_challenge_method", "S256")])
            .finish();
        format!("{}/login/oauth/authorize?{query}", self.web_url)
    }

    /// Gives the user's token.
    pub async fn exchange(&self, github: &GitHub, code: &str, verifier: &str) -> Result<String> {
        let form = [
            ("client_id", &*self.client_id),
            ("client_secret", &self.client_secret),
            ("redirect_uri", &self.callback_url),
            ("code", code),
            ("code_verifier", verifier),
        ];
        let request = github.http.post(format!("{}/login/oauth/access_token", self.web_url)).form(&form);
        let reply: serde_json::Value = request.header("accept", "application/json").send().await?.json().await?;
        reply["access_token"]
            .as_str()
            .map(str::to_owned)
            .ok_or_else(|| Error::Refused("the sign-in code is not valid".into()))
    }
}

impl GitHub {
    /// The ids of the repositories that both the user and the App can see.
    pub async fn repos_of_user(&self, token: &str) -> Result<Vec<i64>> {
        #[derive(Deserialize)]
        struct Page {
            #[serde(alias = "installations")]
            repositories: Vec<Id>,
        }
        let bearer = Bearer { token: token.to_owned(), account: None };
        let ids = |page: Page| Some(page.repositories.iter().map(|item| item.id).collect());
        let mut repos = Vec::new();
        for installation in self.pages(&bearer, "/user/installations?per_page=100", ids).await? {
            repos.extend(
                self.pages(&bearer, &format!("/user/installations/{installation}/repositories?per_page=100"), ids)
                    .await?,
            );
        }
        Ok(repos)
    }
}
