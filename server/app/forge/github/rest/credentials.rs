//! Who we are to GitHub.

use super::quotas::Meter;
use crate::forge::{Error, Forge, Result};
use chrono::Utc;
use jsonwebtoken::{Algorithm, EncodingKey, Header};
use matrixlens_core::model::Time;
use serde::Deserialize;
use serde_json::json;
use std::collections::HashMap;
use std::time::Duration;

/// Permissions, as GitHub's settings name them.
pub const ACTIONS: &str = "Actions: read";
pub const PULL_REQUESTS: &str = "Pull requests: write";
pub const CHECKS: &str = "Checks: write";
pub const RERUNS: &str = "Actions: write";
pub const ISSUES: &str = "Issues: write";
pub const CONTENTS: &str = "Contents: read";

pub enum Credentials {
    Token(String),
    App { id: String, key: EncodingKey },
}

/// The token for a request.
#[derive(Clone)]
pub struct Bearer {
    pub token: String,
    /// Set for requests about a repository, which count against a quota.
    pub meter: Option<Meter>,
}

impl Credentials {
    pub fn app(id: String, pem: &str) -> Result<Self, &'static str> {
        let key = EncodingKey::from_rsa_pem(pem.as_bytes());
        let key = key.map_err(|_| "is not an RSA private key in PEM form")?;
        Ok(Self::App { id, key })
    }

    /// The token, or a JWT that speaks as the App itself.
    pub fn bearer(&self) -> Result<Bearer> {
        match self {
            Self::Token(token) => Ok(Bearer {
                token: token.clone(),
                meter: None,
            }),
            Self::App { id, key } => {
                let now = Utc::now().timestamp();
                let claims = json!({"iat": now - 60, "exp": now + 9 * 60, "iss": id});
                let token = jsonwebtoken::encode(&Header::new(Algorithm::RS256), &claims, key)
                    .map_err(|_| {
                        Error::Refused(Forge::GitHub, "the App's key cannot sign".into())
                    })?;
                Ok(Bearer { token, meter: None })
            }
        }
    }
}

#[derive(Clone, Deserialize)]
pub struct InstallationToken {
    pub token: String,
    expires_at: Time,
    permissions: Option<HashMap<String, String>>,
    /// The latest change of permissions that we knew of when we asked for the token.
    #[serde(skip)]
    pub follows: Option<Time>,
}

impl InstallationToken {
    /// The missing permissions without which there can be no comment.
    pub fn missing_permissions(&self) -> Vec<&'static str> {
        let Some(granted) = &self.permissions else {
            return Vec::new();
        };
        let mut missing = Vec::new();
        if !granted.contains_key("actions") {
            missing.push(ACTIONS);
        }
        if granted
            .get("pull_requests")
            .is_none_or(|level| level != "write")
        {
            missing.push(PULL_REQUESTS);
        }
        missing
    }
    /// Leaves a margin, since a task may use the token for some minutes.
    pub fn is_nearly_over(&self) -> bool {
        self.expires_at < Utc::now() + Duration::from_secs(300)
    }
}
