//! Calls to a matrixlens server, with retries.

use crate::io::{given, variable};
use crate::output;
use anyhow::{Context, Result, anyhow, bail};
use matrixlens_core::wire::{Paged, Stored};
use reqwest::{Method, StatusCode};
use serde::de::DeserializeOwned;
use serde_json::Value;
use std::time::Duration;

const DEFAULT_SERVER: &str = "http://127.0.0.1:8080";
const TRIES: u32 = 4;

#[derive(Clone, clap::Args)]
pub struct Connection {
    /// The server's address [default: http://127.0.0.1:8080]
    #[arg(
        long,
        env = "MATRIXLENS_URL",
        value_name = "URL",
        global = true,
        visible_alias = "server-url"
    )]
    pub server: Option<String>,
    /// The token to sign in with
    #[arg(long, env = "MATRIXLENS_TOKEN", hide_env_values = true, global = true)]
    pub token: Option<String>,
}

/// Whether a request may be sent again when no answer came.
#[derive(Clone, Copy, PartialEq)]
enum Repeat {
    Harmless,
    Never,
}

#[derive(Debug, thiserror::Error)]
#[error("the server answered {status}: {detail}")]
pub struct Refusal {
    pub status: StatusCode,
    detail: String,
}

struct Reply {
    status: StatusCode,
    retry_after: Duration,
    body: Vec<u8>,
}

impl Reply {
    async fn to(request: reqwest::RequestBuilder) -> reqwest::Result<Self> {
        let response = request.send().await?;
        let seconds = response.headers().get("retry-after");
        let seconds = seconds.and_then(|value| value.to_str().ok()?.parse().ok());
        Ok(Self {
            status: response.status(),
            retry_after: Duration::from_secs(seconds.unwrap_or_default()),
            body: response.bytes().await?.into(),
        })
    }
}

pub struct Client {
    http: reqwest::Client,
    server: String,
    token: String,
    /// A request's time limit, and the longest wait that a rate limit may ask of us.
    timeout: Duration,
}

impl Client {
    /// Without a token, a job of GitHub Actions signs in with its OIDC token.
    pub async fn connect(connection: Connection, timeout: Duration) -> Result<Self> {
        let mut client = Self::new(connection, timeout)?;
        if client.token.is_empty() {
            client.token = client.oidc_token().await?;
        }
        Ok(client)
    }

    /// Like `connect`, but without credentials the client still reads what is public.
    pub async fn connect_if_able(connection: Connection, timeout: Duration) -> Result<Self> {
        match variable("ACTIONS_ID_TOKEN_REQUEST_URL") {
            Some(_) => Self::connect(connection, timeout).await,
            None => Self::new(connection, timeout),
        }
    }

    /// Without a token, the client can read only what is public.
    pub fn new(connection: Connection, timeout: Duration) -> Result<Self> {
        let server = given(connection.server)
            .unwrap_or_else(|| DEFAULT_SERVER.to_owned())
            .trim_end_matches('/')
            .to_owned();
        anyhow::ensure!(
            matrixlens_core::render::web_url(&server).is_some(),
            "MATRIXLENS_URL takes an http or https address"
        );
        let http = reqwest::Client::builder()
            .connect_timeout(Duration::from_secs(5))
            .timeout(timeout)
            .build()?;
        Ok(Self {
            http,
            server,
            token: given(connection.token).unwrap_or_default(),
            timeout,
        })
    }

    pub fn server(&self) -> &str {
        &self.server
    }

    async fn oidc_token(&self) -> Result<String> {
        let issuer = variable("ACTIONS_ID_TOKEN_REQUEST_URL")
            .zip(variable("ACTIONS_ID_TOKEN_REQUEST_TOKEN"));
        let (url, token) = issuer.context(
            "no credentials: set MATRIXLENS_TOKEN, or in GitHub Actions grant `id-token: write`",
        )?;
        let request = self
            .http
            .get(url)
            .query(&[("audience", &self.server)])
            .bearer_auth(token);
        let reply = self
            .send(request, Repeat::Harmless)
            .await
            .context("cannot get the job's OIDC token")?;
        let reply: Value = serde_json::from_slice(&reply).unwrap_or_default();
        Ok(reply["value"]
            .as_str()
            .context("GitHub sent no OIDC token")?
            .to_owned())
    }

    fn request(&self, method: Method, path: &str) -> reqwest::RequestBuilder {
        let request = self
            .http
            .request(method, format!("{}/api/v1{path}", self.server));
        if self.token.is_empty() {
            request
        } else {
            request.bearer_auth(&self.token)
        }
    }

    pub async fn text(&self, path: &str) -> Result<String> {
        let body = self
            .send(self.request(Method::GET, path), Repeat::Harmless)
            .await?;
        Ok(String::from_utf8_lossy(&body).into_owned())
    }

    /// `path` is below `/api/v1`.
    pub async fn call<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &str,
        json: Option<Vec<u8>>,
    ) -> Result<T> {
        // Every other request is idempotent, but this one would make a second token.
        let repeat = if method == Method::POST && path == "/tokens" {
            Repeat::Never
        } else {
            Repeat::Harmless
        };
        let mut request = self.request(method, path);
        if let Some(json) = json {
            request = request
                .header("content-type", "application/json")
                .body(json);
        }
        let body = self.send(request, repeat).await?;
        let json = if body.is_empty() { &b"null"[..] } else { &body };
        serde_json::from_slice(json)
            .with_context(|| format!("{} is not a matrixlens server", self.server))
    }

    /// `None` if the server has nothing there, or does not show it to us.
    pub async fn get_if_there<T: DeserializeOwned>(&self, path: &str) -> Result<Option<T>> {
        let is_missing = |refusal: &Refusal| refusal.status == StatusCode::NOT_FOUND;
        match self.call(Method::GET, path, None).await {
            Err(error) if error.downcast_ref().is_some_and(is_missing) => Ok(None),
            answer => answer.map(Some),
        }
    }

    /// Every page of a list.
    pub async fn all<T: DeserializeOwned>(&self, path: &str) -> Result<Vec<T>> {
        let mut items = Vec::new();
        let mut next = Some(String::new());
        while let Some(cursor) = next {
            let page: Paged<T> = self
                .call(
                    Method::GET,
                    &format!("{path}?limit=500&cursor={cursor}"),
                    None,
                )
                .await?;
            items.extend(page.items);
            next = page.next;
        }
        Ok(items)
    }

    async fn send(&self, request: reqwest::RequestBuilder, repeat: Repeat) -> Result<Vec<u8>> {
        let mut tries = 0;
        loop {
            tries += 1;
            // Add jitter, so that hundreds of runners don't come back at once.
            let mut wait =
                Duration::from_millis(250 << tries).mul_f64(rand::random_range(0.75..1.25));
            let again = request
                .try_clone()
                .context("the address or the token is not valid")?;
            let error = match Reply::to(again).await {
                Err(error) => {
                    let trouble = if error.is_decode() || error.is_body() {
                        format!("the reply of {} broke off", self.server)
                    } else {
                        format!("cannot reach {}", self.server)
                    };
                    anyhow::Error::from(error.without_url()).context(trouble)
                }
                Ok(Reply { status, body, .. }) if status.is_success() => return Ok(body),
                Ok(Reply {
                    status,
                    retry_after,
                    body,
                }) => {
                    let problem: Value = serde_json::from_slice(&body).unwrap_or_default();
                    let detail = problem["detail"].as_str().unwrap_or_default().to_owned();
                    let error = anyhow!(Refusal { status, detail });
                    if !status.is_server_error() && status != StatusCode::TOO_MANY_REQUESTS {
                        return Err(error);
                    }
                    wait = wait.max(retry_after);
                    error
                }
            };
            if tries == TRIES || repeat == Repeat::Never || wait > self.timeout {
                bail!(error);
            }
            if wait > Duration::from_secs(5) {
                output::tell(format!("{error:#}; trying again in {} s", wait.as_secs()));
            }
            tokio::time::sleep(wait).await;
        }
    }

    /// Sends a run document, and gives the address of the run's page.
    pub async fn upload(&self, document: Vec<u8>) -> Result<String> {
        let stored: Stored = self.call(Method::POST, "/runs", Some(document)).await?;
        for warning in &stored.warnings {
            output::warn(warning);
        }
        Ok(stored.url)
    }
}
