//! Requests below one repository's address.

use super::client::GitHub;
use super::credentials::Bearer;
use super::quotas::Meter;
use crate::forge::rest::authorship::Author;
use crate::forge::rest::payloads::{Id, User};
use crate::forge::rest::replies::Reply;
use crate::forge::rest::{Rest, with_query};
use crate::forge::{Forge, Purpose, RepoApi, Result};
use async_trait::async_trait;
use matrixlens_core::model::{Account, AppId, InstallationId, RepoName, Time};
use reqwest::Method;
use serde::de::DeserializeOwned;
use serde_json::Value;
use std::sync::Arc;

#[derive(Clone)]
pub struct GitHubApi<'a> {
    pub github: &'a GitHub,
    pub bearer: Bearer,
    pub name: RepoName,
    account: Account,
    pub prefix: String,
    /// Always empty for a personal token, whose permissions GitHub does not tell.
    missing_permissions: Vec<&'static str>,
}

impl GitHub {
    pub async fn installation_of(&self, repo: &RepoName) -> Result<InstallationId> {
        Ok(self
            .get::<Id<_>>(&self.own_bearer()?, &format!("/repos/{repo}/installation"))
            .await?
            .id)
    }

    pub async fn repo(
        &self,
        name: &RepoName,
        meter: Meter,
        access_changed_at: Option<Time>,
    ) -> Result<GitHubApi<'_>> {
        let account = meter.account;
        let mut missing_permissions = Vec::new();
        let token = match account {
            Account::Installation(installation) => {
                let issued = self
                    .installation_token(installation, access_changed_at)
                    .await?;
                missing_permissions = issued.missing_permissions();
                issued.token
            }
            Account::Token => self.own_bearer()?.token,
        };
        Ok(GitHubApi {
            github: self,
            bearer: Bearer {
                token,
                meter: Some(meter),
            },
            account,
            name: name.clone(),
            prefix: format!("/repos/{name}"),
            missing_permissions,
        })
    }

    async fn who_we_are(&self) -> Result<Author> {
        if self.is_app() {
            let app: Value = self.get(&self.own_bearer()?, "/app").await?;
            let login = format!("{}[bot]", app["slug"].as_str().unwrap_or_default());
            return Ok(Author {
                login,
                app: app["id"].as_i64().map(AppId),
            });
        }
        let user: User = self.get(&self.own_bearer()?, "/user").await?;
        Ok(Author {
            login: user.login,
            app: None,
        })
    }
}

impl GitHubApi<'_> {
    pub async fn pages<P: DeserializeOwned, T>(
        &self,
        path: &str,
        items: impl FnMut(P) -> Option<Vec<T>>,
    ) -> Result<Vec<T>> {
        self.github
            .pages(&self.bearer, &format!("{}{path}", self.prefix), items)
            .await
    }
}

#[async_trait]
impl Rest for GitHubApi<'_> {
    const FORGE: Forge = Forge::GitHub;

    async fn list<T: DeserializeOwned + Send>(
        &self,
        path: &str,
        is_wanted: impl for<'a> Fn(&'a T) -> bool + Send + Sync,
    ) -> Result<Vec<T>> {
        let wanted = |page: Vec<T>| Some(page.into_iter().filter(&is_wanted).collect());
        self.pages(&with_query(path, "per_page=100"), wanted).await
    }

    async fn send(&self, method: Method, path: &str, body: Option<&Value>) -> Result<Reply> {
        self.github
            .call(
                &self.bearer,
                method,
                self.github.url(&format!("{}{path}", self.prefix))?,
                body,
            )
            .await
    }

    async fn us(&self) -> Result<Arc<Author>> {
        let ask = || async { self.github.who_we_are().await.map(Arc::new) };
        self.github
            .identity()?
            .author
            .get_or_try_init(ask)
            .await
            .cloned()
    }
}

#[async_trait]
impl RepoApi for GitHubApi<'_> {
    fn account(&self) -> Option<Account> {
        Some(self.account)
    }

    fn lowered_to(&self, purpose: Purpose) -> Box<dyn RepoApi + '_> {
        let mut lowered = self.clone();
        let meter = self.bearer.meter.as_ref();
        lowered.bearer.meter = meter.map(|meter| meter.lowered_to(purpose));
        Box::new(lowered)
    }

    async fn missing_permissions(&self) -> Result<Option<String>> {
        let missing = self.missing_permissions.join("\" and \"");
        Ok((!missing.is_empty()).then(|| {
            format!(
                "the App lacks the permission \"{missing}\". Grant it in the App's settings, and \
                 accept it for the installation"
            )
        }))
    }
}
