//! The OIDC tokens with which Actions jobs sign in.

use super::rest::client::GitHub;
use crate::Result;
use crate::forge::{Error, Forge, JobIdentity};
use jsonwebtoken::jwk::JwkSet;
use jsonwebtoken::{Algorithm, DecodingKey, Validation};
use matrixlens_core::model::{ForgeJobId, ForgeRepoId, ForgeRunId, limits};
use serde_json::Value;
use std::time::{Duration, Instant};
use tokio::sync::Mutex;

const KEYS_LAST: Duration = Duration::from_secs(3600);
/// A token with a made-up key id must not make us call the issuer every time.
const MIN_BETWEEN_FETCHES: Duration = Duration::from_secs(10);

pub struct Verifier {
    issuer: String,
    audience: String,
    keys: Mutex<Option<Keys>>,
}

struct Keys {
    fetched_at: Instant,
    set: JwkSet,
}

impl Verifier {
    pub fn new(issuer: &str, audience: &str) -> Self {
        Self {
            issuer: issuer.trim_end_matches('/').to_owned(),
            audience: audience.to_owned(),
            keys: Mutex::default(),
        }
    }

    /// `None` for a token that is not valid.
    pub async fn verify(&self, github: &GitHub, token: &str) -> Result<Option<JobIdentity>, Error> {
        let Ok(unchecked) = jsonwebtoken::dangerous::insecure_decode::<Value>(token) else {
            return Ok(None);
        };
        let has_our_issuer = unchecked.claims["iss"] == *self.issuer;
        let (Some(key_id), true) = (unchecked.header.kid, has_our_issuer) else {
            return Ok(None);
        };
        let Some(key) = self.key(github, &key_id).await? else {
            return Ok(None);
        };
        let mut validation = Validation::new(Algorithm::RS256);
        validation.set_required_spec_claims(&["exp", "iss", "aud"]);
        validation.set_issuer(&[&self.issuer]);
        validation.set_audience(&[self.audience.clone(), format!("{}/", self.audience)]);
        validation.validate_nbf = true;
        Ok(jsonwebtoken::decode::<Value>(token, &key, &validation)
            .ok()
            .and_then(|token| identity(&token.claims)))
    }

    async fn fetch_keys(&self, http: &reqwest::Client) -> reqwest::Result<JwkSet> {
        let fetch = async |url: &str| http.get(url).send().await?.error_for_status();
        let about = format!("{}/.well-known/openid-configuration", self.issuer);
        let about: Value = fetch(&about).await?.json().await?;
        fetch(about["jwks_uri"].as_str().unwrap_or_default())
            .await?
            .json()
            .await
    }

    async fn key(&self, github: &GitHub, id: &str) -> Result<Option<DecodingKey>, Error> {
        let mut keys = self.keys.lock().await;
        let lasts = |set: &JwkSet| {
            if set.find(id).is_some() {
                KEYS_LAST
            } else {
                MIN_BETWEEN_FETCHES
            }
        };
        if keys
            .as_ref()
            .is_none_or(|keys| keys.fetched_at.elapsed() > lasts(&keys.set))
        {
            let fetched = self.fetch_keys(&github.http).await;
            let set = fetched.map_err(|error| Forge::GitHub.unreachable(error))?;
            *keys = Some(Keys {
                fetched_at: Instant::now(),
                set,
            });
        }
        Ok(keys
            .as_ref()
            .and_then(|keys| DecodingKey::from_jwk(keys.set.find(id)?).ok()))
    }
}

fn identity(claims: &Value) -> Option<JobIdentity> {
    let id = |name: &str| {
        claims[name]
            .as_i64()
            .or_else(|| claims[name].as_str()?.parse().ok())
    };
    Some(JobIdentity {
        repository_id: ForgeRepoId(
            id("repository_id").filter(|id| Forge::GitHub.stored_ids().contains(id))?,
        ),
        run_id: ForgeRunId(id("run_id")?).into(),
        attempt: id("run_attempt").map(|attempt| attempt.clamp(1, limits::ATTEMPT as i64) as i32),
        job_id: id("check_run_id").map(|id| ForgeJobId(id).into()),
    })
}
