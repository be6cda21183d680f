//! Requests to Gitea's REST API.

use crate::forge::rest::replies::{self, Reply};
use crate::forge::rest::with_query;
use crate::forge::{Error, Forge, Result};
use axum::body::Bytes;
use reqwest::{Method, RequestBuilder, Response, header};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use std::ops::ControlFlow;
use std::time::{Duration, Instant};

/// The most that Gitea lists on a page by default. A site may be set to list fewer.
pub const PAGE_SIZE: usize = 50;
const MAX_PAGES: usize = 400;
const FIRST_VERSION_WITH_RERUNS: (u32, u32) = (1, 26);
const VERSION_TRUSTED_FOR: Duration = Duration::from_secs(600);
const VERSION_ASKED_AGAIN_AFTER: Duration = Duration::from_secs(30);

pub struct Gitea {
    pub http: reqwest::Client,
    /// Without a final slash.
    pub web_url: Option<String>,
    pub token: Option<String>,
    pub webhook_secret: Option<String>,
    /// The OAuth2 application's client id and secret.
    pub oauth_client: Option<(String, String)>,
    pub version: tokio::sync::Mutex<Option<KnownVersion>>,
}

pub struct KnownVersion {
    answer: Result<String>,
    until: Instant,
}

/// One page of a list, which is an array or an object that holds one.
pub trait Page: DeserializeOwned {
    type Item;

    fn into_items(self) -> Vec<Self::Item>;
}

impl<T: DeserializeOwned> Page for Vec<T> {
    type Item = T;

    fn into_items(self) -> Vec<T> {
        self
    }
}

impl Gitea {
    /// Without a token, the request is a visitor's.
    pub fn request(
        &self,
        token: Option<&str>,
        method: Method,
        path: &str,
    ) -> Result<RequestBuilder> {
        let Some(site) = &self.web_url else {
            return Err(Error::Unavailable(
                Forge::Gitea,
                "MATRIXLENS_GITEA_URL is not set".into(),
            ));
        };
        let request = self.http.request(method, format!("{site}/api/v1{path}"));
        let request = request.header(header::ACCEPT, "application/json");
        Ok(match token {
            Some(token) => request.bearer_auth(token),
            None => request,
        })
    }

    pub async fn get(&self, token: Option<&str>, path: &str) -> Result<Reply> {
        read(send(self.request(token, Method::GET, path)?).await?).await
    }

    pub async fn page(&self, token: Option<&str>, path: &str, number: usize) -> Result<Reply> {
        self.get(
            token,
            &with_query(path, &format!("page={number}&limit={PAGE_SIZE}")),
        )
        .await
    }

    /// Passes each item of a list to `visit`, until that breaks off.
    pub async fn walk<P: Page>(
        &self,
        token: Option<&str>,
        path: &str,
        mut visit: impl FnMut(P::Item) -> ControlFlow<()>,
    ) -> Result<()> {
        let mut seen = 0;
        let mut page_before = Bytes::new();
        for number in 1..=MAX_PAGES {
            let reply = self.page(token, path, number).await?;
            // Some lists have no pages, and give everything for any page number.
            if reply.body == page_before {
                break;
            }
            let items = reply.json::<P>()?.into_items();
            seen += items.len();
            let is_last = items.is_empty() || reply.total.is_some_and(|total| seen >= total);
            if items.into_iter().try_for_each(&mut visit).is_break() || is_last {
                break;
            }
            page_before = reply.body;
        }
        Ok(())
    }

    /// Why this Gitea cannot be asked for re-runs. `None` if it can.
    pub async fn obstacle_to_reruns(&self) -> Option<String> {
        match self.version().await {
            Ok(version) if numbers_of(&version) >= Some(FIRST_VERSION_WITH_RERUNS) => None,
            Ok(_) => Some(
                "Gitea takes requests for re-runs from version 1.26 on. Use the button on the run's page at Gitea"
                    .to_owned(),
            ),
            Err(error) => Some(format!("we cannot tell whether Gitea takes such requests. {error}")),
        }
    }

    async fn version(&self) -> Result<String> {
        #[derive(Deserialize)]
        struct Version {
            version: String,
        }
        let mut known = self.version.lock().await;
        if let Some(known) = known.as_ref().filter(|known| known.until > Instant::now()) {
            return known.answer.clone();
        }
        let reply = self.get(self.token.as_deref(), "/version").await;
        let answer = reply.and_then(|reply| Ok(reply.json::<Version>()?.version));
        let lasts = if answer.is_ok() {
            VERSION_TRUSTED_FOR
        } else {
            VERSION_ASKED_AGAIN_AFTER
        };
        *known = Some(KnownVersion {
            answer: answer.clone(),
            until: Instant::now() + lasts,
        });
        answer
    }
}

pub async fn send(request: RequestBuilder) -> Result<Response> {
    request
        .send()
        .await
        .map_err(|error| Forge::Gitea.unreachable(error))
}

pub async fn accept(response: Response) -> Result<Response> {
    if replies::is_an_answer(&response) {
        return Ok(response);
    }
    Err(replies::failure(Forge::Gitea, response).await)
}

pub async fn read(response: Response) -> Result<Reply> {
    Reply::read(Forge::Gitea, accept(response).await?).await
}

/// The major and the minor number. A fork of Gitea gives its own version first, as in
/// `11.0.1+gitea-1.22.0`.
fn numbers_of(version: &str) -> Option<(u32, u32)> {
    let giteas = version.rsplit("+gitea-").next()?.trim_start_matches('v');
    let mut numbers = giteas.split(|c: char| !c.is_ascii_digit()).map(str::parse);
    Some((numbers.next()?.ok()?, numbers.next()?.ok()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_version_is_read_as_numbers_and_a_forks_own_does_not_count() {
        assert_eq!(numbers_of("1.25.5"), Some((1, 25)));
        assert_eq!(numbers_of("v1.100.0+dev-12-gabc"), Some((1, 100)));
        assert_eq!(numbers_of("11.0.1+gitea-1.22.0"), Some((1, 22)));
        assert_eq!(numbers_of("development"), None);
    }
}
