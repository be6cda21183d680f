//! Requests below one repository's address.

use super::client::{self, Gitea, Page};
use super::payloads::{Repository, number_of};
use super::runs::ListedJobs;
use crate::forge::rest::Rest;
use crate::forge::rest::authorship::Author;
use crate::forge::rest::replies::{self, Reply};
use crate::forge::{Error, Forge, Purpose, RepoApi, Result, unless_missing};
use crate::repos::Repo;
use async_trait::async_trait;
use matrixlens_core::model::{Account, ForgeRepoId, RepoId, RepoName};
use reqwest::{Method, RequestBuilder};
use serde::de::DeserializeOwned;
use serde_json::Value;
use sqlx::PgPool;
use std::ops::ControlFlow;
use std::sync::Arc;
use tokio::sync::{Mutex, OnceCell};

pub const LISTING_NEEDS_MORE: &str = "the token's user may not list its runs, so we search for missed and \
    past runs one id at a time, and may not find them all. Make the user a member of a team with \
    administrator access to it, or use its owner's token";

#[derive(Clone)]
pub struct GiteaApi<'a> {
    pub gitea: &'a Gitea,
    pub pool: &'a PgPool,
    pub repo: RepoId,
    pub name: RepoName,
    forge_id: Option<ForgeRepoId>,
    record: OnceCell<Repository>,
    /// The jobs of the run that was read last, so that they agree with its state.
    pub latest_jobs: Arc<Mutex<Option<Arc<ListedJobs>>>>,
}

impl Gitea {
    pub fn repo<'a>(&'a self, pool: &'a PgPool, repo: &Repo) -> GiteaApi<'a> {
        GiteaApi {
            gitea: self,
            pool,
            repo: repo.id,
            name: repo.name.clone(),
            forge_id: repo.forge_id,
            record: OnceCell::new(),
            latest_jobs: Arc::default(),
        }
    }
}

impl GiteaApi<'_> {
    fn token(&self) -> Option<&str> {
        self.gitea.token.as_deref()
    }

    /// Gitea sends no event when a repository is renamed, and its old name may pass to another. So
    /// every task first asks for the repository by its id.
    pub async fn record(&self) -> Result<&Repository> {
        let ask = || async {
            let path = match self.forge_id {
                Some(id) => format!("/repositories/{}", number_of(id)),
                None => format!("/repos/{}", self.name),
            };
            let response =
                client::send(self.gitea.request(self.token(), Method::GET, &path)?).await?;
            let has_moved =
                |to: url::Url| to.path().contains("/api/v1/repos/") && !to.path().ends_with(&path);
            if replies::location(&response).is_some_and(has_moved) {
                return Err(Error::NotFound(Forge::Gitea));
            }
            client::read(response).await?.json()
        };
        self.record.get_or_try_init(ask).await
    }

    pub async fn address(&self, path: &str) -> Result<String> {
        Ok(format!("/repos/{}{path}", self.record().await?.full_name))
    }

    pub async fn request(&self, method: Method, path: &str) -> Result<RequestBuilder> {
        self.gitea
            .request(self.token(), method, &self.address(path).await?)
    }

    pub async fn page(&self, path: &str, number: usize) -> Result<Reply> {
        self.gitea
            .page(self.token(), &self.address(path).await?, number)
            .await
    }

    pub async fn all<P: Page>(&self, path: &str) -> Result<Vec<P::Item>> {
        let mut all = Vec::new();
        self.walk::<P>(path, |item| {
            all.push(item);
            ControlFlow::Continue(())
        })
        .await?;
        Ok(all)
    }

    /// Passes each item of a list to `visit`, until that breaks off.
    pub async fn walk<P: Page>(
        &self,
        path: &str,
        visit: impl FnMut(P::Item) -> ControlFlow<()>,
    ) -> Result<()> {
        self.gitea
            .walk::<P>(self.token(), &self.address(path).await?, visit)
            .await
    }
}

#[async_trait]
impl Rest for GiteaApi<'_> {
    const FORGE: Forge = Forge::Gitea;

    async fn send(&self, method: Method, path: &str, body: Option<&Value>) -> Result<Reply> {
        let mut request = self.request(method, path).await?;
        if let Some(body) = body {
            request = request.json(body);
        }
        client::read(client::send(request).await?).await
    }

    async fn list<T: DeserializeOwned + Send>(
        &self,
        path: &str,
        is_wanted: impl for<'a> Fn(&'a T) -> bool + Send + Sync,
    ) -> Result<Vec<T>> {
        let mut wanted = Vec::new();
        self.walk::<Vec<T>>(path, |item| {
            wanted.extend(is_wanted(&item).then_some(item));
            ControlFlow::Continue(())
        })
        .await?;
        Ok(wanted)
    }

    async fn us(&self) -> Result<Arc<Author>> {
        let login = self
            .gitea
            .login_of_user(self.token().unwrap_or_default())
            .await?;
        Ok(Arc::new(Author { login, app: None }))
    }
}

#[async_trait]
impl RepoApi for GiteaApi<'_> {
    fn account(&self) -> Option<Account> {
        None
    }

    fn lowered_to(&self, _: Purpose) -> Box<dyn RepoApi + '_> {
        Box::new(self.clone())
    }

    async fn missing_permissions(&self) -> Result<Option<String>> {
        let record = match self.record().await {
            Err(refusal @ Error::Refused(..)) => return Ok(Some(refusal.to_string())),
            record => unless_missing(record)?,
        };
        let missing = match record {
            // An upload may be for a repository that is not at Gitea at all.
            None => self.forge_id.map(
                |_| "Gitea does not show it to the token's user. Give the user write access to it",
            ),
            Some(record) if !record.permissions.push => Some(
                "the token's user may not write to it, so no commit status is set. Give the user write access",
            ),
            Some(record)
                if record.has_actions != Some(false) && self.count_runs().await?.is_none() =>
            {
                Some(LISTING_NEEDS_MORE)
            }
            Some(_) => None,
        };
        Ok(missing.map(str::to_owned))
    }
}
