//! HTTP to GitHub: credentials, redirects, paging, and what its errors mean. It never repeats a write.

use crate::model::{Time, text};
use axum::body::Bytes;
use chrono::Utc;
use indexmap::IndexMap;
use jsonwebtoken::{Algorithm, EncodingKey, Header};
use reqwest::{Method, Response, StatusCode, header};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};
use std::{
    collections::HashMap,
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};
use url::Url;

const MOST_REPLY_BYTES: usize = 32 << 20;
const CACHE_BYTES: usize = 8 << 20;
const MOST_PAGES: usize = 5000;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("GitHub's rate limit asks us to wait {} s", .0.as_secs())]
    RateLimited(Duration),
    /// Trying again later may work.
    #[error("GitHub is unavailable: {0}")]
    Unavailable(String),
    #[error("GitHub does not have it, or does not show it to us")]
    NotFound,
    /// Trying again will not work.
    #[error("GitHub refused: {0}")]
    Refused(String),
}

impl Error {
    pub fn is_final(&self) -> bool {
        matches!(self, Self::NotFound | Self::Refused(_))
    }
}

impl From<reqwest::Error> for Error {
    fn from(error: reqwest::Error) -> Self {
        // A download's address holds a signature.
        Self::Unavailable(format!("{:#}", anyhow::Error::from(error.without_url())))
    }
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

pub enum Credentials {
    Token(String),
    App { id: String, key: EncodingKey },
}

#[derive(Clone)]
pub(super) struct Reply {
    body: Bytes,
    next: Option<Url>,
}

impl Reply {
    pub fn json<T: DeserializeOwned>(&self) -> Result<T> {
        serde_json::from_slice(&self.body)
            .map_err(|error| Error::Unavailable(text::clip(&format!("unreadable reply: {error}"), 200)))
    }
}

pub struct GitHub {
    pub(super) http: reqwest::Client,
    base: Url,
    pub(super) credentials: Option<Credentials>,
    installation_tokens: Mutex<HashMap<i64, (String, Time)>>,
    /// Tasks that start together wait for one new token, each for its own installation's.
    issuing: Mutex<HashMap<i64, Arc<tokio::sync::Mutex<()>>>>,
    /// Who our comments are by: a login, and the App's id.
    pub(super) identity: tokio::sync::OnceCell<(String, Option<i64>)>,
    /// By address: an ETag and its reply. A 304 costs none of the rate limit.
    replies: Mutex<IndexMap<Url, (header::HeaderValue, Reply)>>,
    /// By installation, or 0 for the token.
    remaining: Mutex<HashMap<i64, i64>>,
}

/// Whose request it is.
#[derive(Clone)]
pub(super) struct Bearer {
    pub token: String,
    /// The budget that it draws on, if it is one of ours.
    pub account: Option<i64>,
}

impl GitHub {
    pub fn new(base: Url, credentials: Option<Credentials>) -> anyhow::Result<Self> {
        let http = reqwest::Client::builder()
            .user_agent(concat!("matrixlens/", env!("CARGO_PKG_VERSION")))
            .redirect(reqwest::redirect::Policy::none())
            .connect_timeout(Duration::from_secs(5))
            // Longer than the ten seconds after which GitHub gives up, so that a lost write is over before we look for it.
            .timeout(Duration::from_secs(15))
            .build()?;
        let (installation_tokens, issuing, identity, replies, remaining) = Default::default();
        Ok(Self { http, base, credentials, installation_tokens, issuing, identity, replies, remaining })
    }

    pub fn has_credentials(&self) -> bool {
        self.credentials.is_some()
    }

    pub fn is_app(&self) -> bool {
        matches!(self.credentials, Some(Credentials::App { .. }))
    }

    /// The least that any of our accounts has left of its rate limit.
    pub fn remaining_budget(&self) -> Option<i64> {
        self.remaining.lock().ok()?.values().copied().min()
    }

    pub(super) fn url(&self, path: &str) -> Result<Url> {
        let address = format!("{}{path}", self.base.as_str().trim_end_matches('/'));
        address.parse().map_err(|_| Error::NotFound)
    }

    /// The token, or a JWT that speaks as the App itself.
    pub(super) fn own_bearer(&self) -> Result<Bearer> {
        match &self.credentials {
            None => Err(Error::Refused("matrixlens has no GitHub credentials".into())),
            Some(Credentials::Token(token)) => Ok(Bearer { token: token.clone(), account: Some(0) }),
            Some(Credentials::App { id, key }) => {
                let now = Utc::now().timestamp();
                let claims = json!({"iat": now - 60, "exp": now + 9 * 60, "iss": id});
                let token = jsonwebtoken::encode(&Header::new(Algorithm::RS256), &claims, key);
                Ok(Bearer {
                    token: token.map_err(|_| Error::Refused("the App's key cannot sign".into()))?,
                    account: None,
                })
            }
        }
    }

    pub(super) async fn installation_bearer(&self, installation: i64) -> Result<Bearer> {
        #[derive(Deserialize)]
        struct Issued {
            token: String,
            expires_at: Time,
        }
        let turn = self.issuing.lock().unwrap_or_else(PoisonError::into_inner).entry(installation).or_default().clone();
        let _turn = turn.lock().await;
        let cached = self.installation_tokens.lock().ok().and_then(|tokens| tokens.get(&installation).cloned());
        let token = match cached.filter(|(_, expiry)| *expiry > Utc::now() + Duration::from_secs(300)) {
            Some((token, _)) => token,
            None => {
                let url = self.url(&format!("/app/installations/{installation}/access_tokens"))?;
                let issued: Issued = self.call(&self.own_bearer()?, Method::POST, url, None).await?.json()?;
                if let Ok(mut tokens) = self.installation_tokens.lock() {
                    tokens.insert(installation, (issued.token.clone(), issued.expires_at));
                }
                issued.token
            }
        };
        Ok(Bearer { token, account: Some(installation) })
    }

    pub(super) async fn get<T: DeserializeOwned>(&self, bearer: &Bearer, path: &str) -> Result<T> {
        self.call(bearer, Method::GET, self.url(path)?, None).await?.json()
    }

    /// Every page's items, until `items` gives none for a page.
    pub(super) async fn pages<P: DeserializeOwned, T>(
        &self,
        bearer: &Bearer,
        path: &str,
        mut items: impl FnMut(P) -> Option<Vec<T>>,
    ) -> Result<Vec<T>> {
        let (mut all, mut next) = (Vec::new(), Some(self.url(path)?));
        for _ in 0..MOST_PAGES {
            let Some(url) = next else { break };
            let reply = self.call(bearer, Method::GET, url, None).await?;
            let Some(page) = items(reply.json()?) else { break };
            all.extend(page);
            next = reply.next;
        }
        Ok(all)
    }

    pub(super) async fn call(&self, bearer: &Bearer, method: Method, url: Url, body: Option<&Value>) -> Result<Reply> {
        let is_cached = method == Method::GET && bearer.account.is_some();
        let known = self.replies.lock().ok().and_then(|replies| replies.get(&url).filter(|_| is_cached).cloned());
        let etag = known.as_ref().map(|(etag, _)| etag);
        let mut response = self.send(bearer, &method, url.clone(), body, etag).await?;
        // A renamed repository redirects.
        if let Some(moved) = location(&response) {
            response = self.send(bearer, &method, moved, body, etag).await?;
        }
        if let Some((_, reply)) = known.filter(|_| response.status() == StatusCode::NOT_MODIFIED) {
            return Ok(reply);
        }
        let response = self.accept(bearer, response).await?;
        let (etag, next) = (response.headers().get(header::ETAG).cloned(), next_page(&response));
        let reply = Reply { body: read_up_to(response, MOST_REPLY_BYTES).await?.into(), next };
        if let (Some(etag), Ok(mut replies)) = (etag.filter(|_| is_cached), self.replies.lock()) {
            replies.insert(url, (etag, reply.clone()));
            while replies.values().map(|(_, reply)| reply.body.len() + 1000).sum::<usize>() > CACHE_BYTES {
                replies.shift_remove_index(0);
            }
        }
        Ok(reply)
    }

    /// Logs and artifacts lie on another host, which must not see our token.
    pub(super) async fn download(&self, bearer: &Bearer, path: &str) -> Result<Response> {
        let mut response = self.send(bearer, &Method::GET, self.url(path)?, None, None).await?;
        for _ in 0..3 {
            let Some(target) = location(&response) else { break };
            let is_renamed = response.status() == StatusCode::MOVED_PERMANENTLY;
            response = match is_renamed {
                true => self.send(bearer, &Method::GET, target, None, None).await?,
                false => self.http.get(target).timeout(Duration::from_secs(60)).send().await?,
            };
        }
        self.accept(bearer, response).await
    }

    async fn send(
        &self,
        bearer: &Bearer,
        method: &Method,
        url: Url,
        body: Option<&Value>,
        etag: Option<&header::HeaderValue>,
    ) -> Result<Response> {
        if url.origin() != self.base.origin() {
            return Err(Error::Refused("it sent us to another host, which gets no token".into()));
        }
        let mut request = self.http.request(method.clone(), url).bearer_auth(&bearer.token);
        request =
            request.header(header::ACCEPT, "application/vnd.github+json").header("X-GitHub-Api-Version", "2022-11-28");
        if let Some(etag) = etag {
            request = request.header(header::IF_NONE_MATCH, etag);
        }
        if let Some(body) = body {
            request = request.json(body);
        }
        let response = request.send().await?;
        if let (Some(account), Some(left), Ok(mut all)) =
            (bearer.account, number(&response, "x-ratelimit-remaining"), self.remaining.lock())
        {
            all.insert(account, left);
        }
        Ok(response)
    }

    async fn accept(&self, bearer: &Bearer, response: Response) -> Result<Response> {
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        let until_reset = number(&response, "x-ratelimit-reset").map(|reset| reset - Utc::now().timestamp() + 1);
        let is_spent = number(&response, "x-ratelimit-remaining") == Some(0);
        let wait = number(&response, "retry-after").or(until_reset.filter(|_| is_spent));
        let needs = response.headers().get("x-accepted-github-permissions").and_then(|value| value.to_str().ok());
        let needs = needs.map_or(String::new(), |permissions| format!(" (it needs {permissions})"));
        let body: Value =
            serde_json::from_slice(&read_up_to(response, 64 << 10).await.unwrap_or_default()).unwrap_or_default();
        let message = text::without_nul(text::clip(body["message"].as_str().unwrap_or_default(), 300));
        let is_limit =
            ["rate limit", "abuse", "too quickly"].iter().any(|words| body.to_string().to_lowercase().contains(words));
        // An installation token can die before its time.
        let was_stale =
            |account| self.installation_tokens.lock().is_ok_and(|mut tokens| tokens.remove(&account).is_some());
        Err(match status.as_u16() {
            403 | 422 | 429 if wait.is_some() || is_limit || status == StatusCode::TOO_MANY_REQUESTS => {
                Error::RateLimited(Duration::from_secs(wait.unwrap_or(60).clamp(1, 3600) as u64))
            }
            401 if bearer.account.is_some_and(was_stale) => {
                Error::Unavailable("the installation token has expired".into())
            }
            404 | 410 => Error::NotFound,
            400..=499 if status != StatusCode::REQUEST_TIMEOUT => Error::Refused(format!("{status}: {message}{needs}")),
            _ => Error::Unavailable(status.to_string()),
        })
    }
}

pub(super) async fn read_up_to(mut response: Response, bytes: usize) -> Result<Vec<u8>> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        if body.len() + chunk.len() > bytes {
            return Err(Error::Refused(format!("its reply is larger than {bytes} bytes")));
        }
        body.extend_from_slice(&chunk);
    }
    Ok(body)
}

fn number(response: &Response, name: &str) -> Option<i64> {
    response.headers().get(name)?.to_str().ok()?.trim().parse::<u32>().ok().map(i64::from)
}

fn location(response: &Response) -> Option<Url> {
    let target = response.headers().get(header::LOCATION).filter(|_| response.status().is_redirection())?;
    response.url().join(target.to_str().ok()?).ok()
}

fn next_page(response: &Response) -> Option<Url> {
    let links = response.headers().get(header::LINK)?.to_str().ok()?;
    let next = links.split('<').find(|link| link.contains("rel=\"next\""))?;
    response.url().join(next.split('>').next()?).ok()
}
