//! HTTP to GitHub: tokens, redirects, paging and conditional requests. It never repeats a write.

use super::credentials::{Bearer, Credentials, InstallationToken};
use super::quotas::Quotas;
use super::response;
use crate::forge::github::settings::Site;
use crate::forge::rest::authorship::Author;
use crate::forge::rest::replies::{self, Reply, location};
use crate::forge::rest::{calls, http_client};
use crate::forge::{Error, Forge, LatestRuns, Result};
use matrixlens_core::model::{Account, InstallationId, Time};
use quick_cache::Weighter;
use quick_cache::sync::Cache;
use reqwest::{Method, Response, StatusCode, header};
use serde::de::DeserializeOwned;
use serde_json::Value;
use std::sync::Arc;
use tokio::sync::{OnceCell, watch};
use url::Url;

/// Enough for the records of some 2,000 repositories.
const CACHE_BYTES: u64 = 16 << 20;
const USUAL_REPLY_BYTES: u64 = 8 << 10;
const INSTALLATIONS_CACHED: usize = 10_000;
const MAX_PAGES: usize = 5000;

pub struct GitHub {
    pub http: reqwest::Client,
    base: Url,
    /// `/setup` can replace the credentials while the server runs.
    identity: watch::Sender<Option<Arc<Identity>>>,
    installation_tokens: Cache<InstallationId, InstallationToken>,
    /// Replies with an ETag, by address. A 304 costs none of the rate limit.
    replies: Cache<Url, Reply, ByBytes>,
    pub quotas: Quotas,
    pub site: Site,
}

pub struct Identity {
    credentials: Credentials,
    pub author: OnceCell<Arc<Author>>,
}

impl Identity {
    fn of(credentials: Credentials) -> Arc<Self> {
        Arc::new(Self {
            credentials,
            author: OnceCell::new(),
        })
    }
}

#[derive(Clone)]
struct ByBytes;

impl Weighter<Url, Reply> for ByBytes {
    fn weight(&self, _: &Url, reply: &Reply) -> u64 {
        // Allow for the address and the headers.
        reply.body.len() as u64 + 1000
    }
}

impl GitHub {
    pub fn new(base: Url, credentials: Option<Credentials>, site: Site) -> anyhow::Result<Self> {
        Ok(Self {
            http: http_client()?,
            base,
            identity: watch::Sender::new(credentials.map(Identity::of)),
            installation_tokens: Cache::new(INSTALLATIONS_CACHED),
            replies: Cache::with_weighter(
                (CACHE_BYTES / USUAL_REPLY_BYTES) as usize,
                CACHE_BYTES,
                ByBytes,
            ),
            quotas: Quotas::default(),
            site,
        })
    }

    pub fn use_credentials(&self, credentials: Credentials) {
        self.identity.send_replace(Some(Identity::of(credentials)));
        self.installation_tokens.clear();
    }

    pub fn identity(&self) -> Result<Arc<Identity>> {
        let none = || Error::Refused(Forge::GitHub, "matrixlens has no GitHub credentials".into());
        self.identity.borrow().clone().ok_or_else(none)
    }

    pub fn has_credentials(&self) -> bool {
        self.identity.borrow().is_some()
    }

    pub fn is_app(&self) -> bool {
        self.identity()
            .is_ok_and(|us| matches!(us.credentials, Credentials::App { .. }))
    }

    pub fn url(&self, path: &str) -> Result<Url> {
        let address = format!("{}{path}", self.base.as_str().trim_end_matches('/'));
        address.parse().map_err(|_| Error::NotFound(Forge::GitHub))
    }

    pub fn own_bearer(&self) -> Result<Bearer> {
        self.identity()?.credentials.bearer()
    }

    /// Returns a token that was issued after the permissions last changed. Tasks that start
    /// together wait for one new token.
    pub async fn installation_token(
        &self,
        installation: InstallationId,
        access_changed_at: Option<Time>,
    ) -> Result<InstallationToken> {
        let issue = async {
            let url = self.url(&format!("/app/installations/{installation}/access_tokens"))?;
            let reply = self
                .call(&self.own_bearer()?, Method::POST, url, None)
                .await?;
            let mut token: InstallationToken = reply.json()?;
            token.follows = access_changed_at;
            Ok(token)
        };
        self.installation_tokens.remove_if(&installation, |token| {
            token.is_nearly_over() || token.follows < access_changed_at
        });
        self.installation_tokens
            .get_or_insert_async(&installation, issue)
            .await
    }

    /// Asks whether the reply still has the ETag `known`, and reads no body.
    pub async fn look(
        &self,
        bearer: &Bearer,
        path: &str,
        known: Option<&str>,
    ) -> Result<LatestRuns> {
        let known = known.and_then(|etag| etag.parse().ok());
        let response = self
            .send_following(bearer, &Method::GET, self.url(path)?, None, known.as_ref())
            .await?;
        if response.status() == StatusCode::NOT_MODIFIED {
            return Ok(LatestRuns::Unchanged);
        }
        let response = self.accept(bearer, response).await?;
        let etag = response.headers().get(header::ETAG);
        Ok(LatestRuns::Changed {
            etag: etag.and_then(|etag| Some(etag.to_str().ok()?.to_owned())),
        })
    }

    pub async fn get<T: DeserializeOwned>(&self, bearer: &Bearer, path: &str) -> Result<T> {
        self.call(bearer, Method::GET, self.url(path)?, None)
            .await?
            .json()
    }

    /// Collects the items of every page, and stops early when `items` returns `None`.
    pub async fn pages<P: DeserializeOwned, T>(
        &self,
        bearer: &Bearer,
        path: &str,
        mut items: impl FnMut(P) -> Option<Vec<T>>,
    ) -> Result<Vec<T>> {
        let mut all = Vec::new();
        let mut next = Some(self.url(path)?);
        for _ in 0..MAX_PAGES {
            let Some(url) = next else { break };
            let reply = self.call(bearer, Method::GET, url, None).await?;
            let Some(page) = items(reply.json()?) else {
                break;
            };
            all.extend(page);
            next = reply.next;
        }
        Ok(all)
    }

    pub async fn call(
        &self,
        bearer: &Bearer,
        method: Method,
        url: Url,
        body: Option<&Value>,
    ) -> Result<Reply> {
        let is_cached = method == Method::GET && bearer.meter.is_some();
        let known = if is_cached {
            self.replies.get(&url)
        } else {
            None
        };
        let etag = known.as_ref().and_then(|reply| reply.etag.as_ref());
        let response = self
            .send_following(bearer, &method, url.clone(), body, etag)
            .await?;
        if let Some(reply) = known
            && response.status() == StatusCode::NOT_MODIFIED
        {
            return Ok(reply);
        }
        let reply = Reply::read(Forge::GitHub, self.accept(bearer, response).await?).await?;
        if is_cached && reply.may_be_reused() {
            self.replies.insert(url, reply.clone());
        }
        Ok(reply)
    }

    async fn accept(&self, bearer: &Bearer, response: Response) -> Result<Response> {
        if replies::is_an_answer(&response) {
            return Ok(response);
        }
        // An installation token can be revoked before it expires.
        if response.status() == StatusCode::UNAUTHORIZED
            && let Some(meter) = &bearer.meter
            && let Account::Installation(installation) = meter.account
        {
            self.installation_tokens.remove(&installation);
        }
        Err(response::failure(response).await)
    }

    /// Logs and artifacts lie on another host, which must not see our token.
    pub async fn download(&self, bearer: &Bearer, path: &str) -> Result<Response> {
        let mut response = self
            .send(bearer, &Method::GET, self.url(path)?, None, None)
            .await?;
        for _ in 0..3 {
            let Some(target) = location(&response) else {
                break;
            };
            if response.status() == StatusCode::MOVED_PERMANENTLY {
                response = self.send(bearer, &Method::GET, target, None, None).await?;
                continue;
            }
            response = calls::download_signed(Forge::GitHub, &self.http, target).await?;
        }
        self.accept(bearer, response).await
    }

    /// A renamed repository redirects.
    async fn send_following(
        &self,
        bearer: &Bearer,
        method: &Method,
        url: Url,
        body: Option<&Value>,
        etag: Option<&header::HeaderValue>,
    ) -> Result<Response> {
        let response = self.send(bearer, method, url, body, etag).await?;
        match location(&response) {
            Some(moved) => self.send(bearer, method, moved, body, etag).await,
            None => Ok(response),
        }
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
            return Err(replies::sent_elsewhere(Forge::GitHub));
        }
        if let Some(meter) = &bearer.meter {
            meter.admit()?;
        }
        let mut request = self.http.request(method.clone(), url);
        if !bearer.token.is_empty() {
            request = request.bearer_auth(&bearer.token);
        }
        request = request
            .header(header::ACCEPT, "application/vnd.github+json")
            .header("X-GitHub-Api-Version", "2022-11-28");
        if let Some(etag) = etag {
            request = request.header(header::IF_NONE_MATCH, etag);
        }
        if let Some(body) = body {
            request = request.json(body);
        }
        let response = request
            .send()
            .await
            .map_err(|error| Forge::GitHub.unreachable(error))?;
        if let Some(meter) = &bearer.meter
            && let Some(quota) = response::quota(&response)
        {
            meter.note(quota);
            self.quotas.note(meter.account, quota);
        }
        Ok(response)
    }
}
