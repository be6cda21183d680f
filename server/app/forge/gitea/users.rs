//! What Gitea lets a signed-in user see and do.

use super::client::{Gitea, Page};
use super::payloads::{Repository, number_of};
use crate::forge::rest::payloads::User;
use crate::forge::{Result, unless_refused};
use crate::repos::Repo;
use matrixlens_core::model::ForgeRepoId;
use serde::Deserialize;
use std::collections::HashSet;
use std::ops::ControlFlow;

#[derive(Deserialize)]
struct SearchPage {
    data: Vec<Repository>,
}

impl Page for SearchPage {
    type Item = Repository;

    fn into_items(self) -> Vec<Repository> {
        self.data
    }
}

impl Gitea {
    pub async fn login_of_user(&self, token: &str) -> Result<String> {
        Ok(self.get(Some(token), "/user").await?.json::<User>()?.login)
    }

    /// The repositories whose code the user may read. A member of a team for issues sees more.
    pub async fn repos_of_user(&self, token: &str) -> Result<HashSet<ForgeRepoId>> {
        let mut readable = HashSet::new();
        self.walk::<SearchPage>(Some(token), "/repos/search?sort=id", |repo| {
            readable.extend(repo.permissions.pull.then(|| ForgeRepoId::from(repo.id)));
            ControlFlow::Continue(())
        })
        .await?;
        Ok(readable)
    }

    /// Only a repository's administrator may ask about other users, so the user's own token asks.
    pub async fn user_may_write(&self, token: &str, repo: &Repo) -> Result<bool> {
        let Some(id) = repo.forge_id else {
            return Ok(false);
        };
        let reply = self
            .get(Some(token), &format!("/repositories/{}", number_of(id)))
            .await;
        match unless_refused(reply)? {
            Some(reply) => Ok(reply.json::<Repository>()?.permissions.push),
            None => Ok(false),
        }
    }
}
