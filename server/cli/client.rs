//! Calls to a matrixlens server, with retries.

use super::given;
use anyhow::{Context, Result, anyhow, bail};
use reqwest::{Method, StatusCode};
use serde::de::DeserializeOwned;
use serde_json::Value;
use std::time::Duration;

const DEFAULT_SERVER: &str = "http://127.0.0.1:8080";
const TRIES: u32 = 4;

#[derive(Clone, clap::Args)]
pub struct Connection {
    /// The server's address [default: http://127.0.0.1:8080]
    #[arg(long, env = "MATRIXLENS_URL", value_name = "URL", global = true, visible_alias = "server-url")]
    pub server: Option<String>,
    /// The token to sign in with
    #[arg(long, env = "MATRIXLENS_TOKEN", hide_env_values = true, global = true)]
    pub token: Option<String>,
}

pub struct Client {
    http: reqwest::Client,
    server: String,
    token: String,
    /// A request's time limit, and the longest wait that a rate limit may ask of us.
    patience: Duration,
}

impl Client {
    /// Without a token, a job of GitHub Actions signs in with its OIDC token.
    pub async fn connect(connection: Connection, patience: Duration) -> Result<Self> {
        let server =
            given(connection.server).unwrap_or_else(|| DEFAULT_SERVER.to_owned()).trim_end_matches('/').to_owned();
        anyhow::ensure!(crate::render::web_url(&server).is_some(), "MATRIXLENS_URL takes an http or https address");
        let http = reqwest::Client::builder().connect_timeout(Duration::from_secs(5)).timeout(patience).build()?;
        let variable = |name| given(std::env::var(name).ok());
        let mut client = Self { http, server, token: given(connection.token).unwrap_or_default(), patience };
        if client.token.is_empty() {
            let issuer = variable("ACTIONS_ID_TOKEN_REQUEST_URL").zip(variable("ACTIONS_ID_TOKEN_REQUEST_TOKEN"));
            let (url, token) =
                issuer.context("no credentials: set MATRIXLENS_TOKEN, or in GitHub Actions grant `id-token: write`")?;
            let request = client.http.get(url).query(&[("audience", &client.server)]).bearer_auth(token);
            let reply: Value = client.send(request, true).await.context("cannot get the job's OIDC token")?;
            client.token = reply["value"].as_str().context("GitHub sent no OIDC token")?.to_owned();
        }
        Ok(client)
    }

    /// `path` is below `/api/v1`.
    pub async fn call<T: DeserializeOwned>(&self, method: Method, path: &str, json: Option<Vec<u8>>) -> Result<T> {
        // Sending anything else twice is harmless, but this would make a second token.
        let may_repeat = !(method == Method::POST && path == "/tokens");
        let mut request = self.http.request(method, format!("{}/api/v1{path}", self.server)).bearer_auth(&self.token);
        if let Some(json) = json {
            request = request.header("content-type", "application/json").body(json);
        }
        self.send(request, may_repeat).await
    }

    async fn send<T: DeserializeOwned>(&self, request: reqwest::RequestBuilder, may_repeat: bool) -> Result<T> {
        let mut tries = 0;
        loop {
            tries += 1;
            // Spread out, so that hundreds of runners don't come back at once.
            let mut wait = Duration::from_millis(250 << tries).mul_f64(rand::random_range(0.75..1.25));
            let error = match request.try_clone().context("the address or the token is not valid")?.send().await {
                Err(error) => anyhow::Error::from(error.without_url()).context(format!("cannot reach {}", self.server)),
                Ok(response) => {
                    let status = response.status();
                    let asked =
                        response.headers().get("retry-after").and_then(|value| value.to_str().ok()?.parse().ok());
                    let body = response.bytes().await.unwrap_or_default();
                    if status.is_success() {
                        let json = if body.is_empty() { &b"null"[..] } else { &body };
                        return serde_json::from_slice(json)
                            .with_context(|| format!("{} is not a matrixlens server", self.server));
                    }
                    let problem: Value = serde_json::from_slice(&body).unwrap_or_default();
                    let error =
                        anyhow!("the server answered {status}: {}", problem["detail"].as_str().unwrap_or_default());
                    if !status.is_server_error() && status != StatusCode::TOO_MANY_REQUESTS {
                        return Err(error);
                    }
                    wait = wait.max(Duration::from_secs(asked.unwrap_or_default()));
                    error
                }
            };
            if tries == TRIES || !may_repeat || wait > self.patience {
                bail!(error);
            }
            if wait > Duration::from_secs(5) {
                eprintln!("{error:#}; trying again in {} s", wait.as_secs());
            }
            tokio::time::sleep(wait).await;
        }
    }

    /// Sends a run document, and gives the address of the run's page.
    pub async fn upload(&self, document: Vec<u8>) -> Result<String> {
        let reply: Value = self.call(Method::POST, "/runs", Some(document)).await?;
        let warnings = reply["warnings"].as_array().into_iter().flatten().filter_map(Value::as_str);
        warnings.for_each(|warning| eprintln!("warning: {warning}"));
        Ok(reply["url"].as_str().unwrap_or_default().to_owned())
    }
}
