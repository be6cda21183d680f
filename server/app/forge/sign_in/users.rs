//! What a signed-in user may see and do. A user of one forge has no rights at the other.

use super::oauth::Tokens;
use crate::Service;
use crate::forge::{Error, Forge, Purpose, Result, VisibleRepo};
use crate::repos::{self, Repo};
use std::collections::HashSet;

/// The tokens that a session keeps. GitHub's access token lasts as long as the session.
pub enum UserToken<'a> {
    GitHub(&'a str),
    Gitea { access: &'a str, refresh: &'a str },
}

impl<'a> UserToken<'a> {
    pub fn write(forge: Forge, Tokens { access, refresh }: Tokens) -> String {
        match forge {
            Forge::GitHub => access,
            Forge::Gitea => format!("gitea {access} {}", refresh.unwrap_or_default()),
        }
    }

    fn read(written: &'a str) -> Self {
        let giteas = written
            .strip_prefix("gitea ")
            .and_then(|both| both.split_once(' '));
        giteas.map_or(Self::GitHub(written), |(access, refresh)| Self::Gitea {
            access,
            refresh,
        })
    }
}

impl Service {
    /// The repositories that both the signed-in user and we can see.
    pub async fn repos_of_user(&self, token: &str) -> crate::Result<Vec<VisibleRepo>> {
        match UserToken::read(token) {
            UserToken::GitHub(token) => {
                let mut visible = self.forges.github.repos_of_user(token).await?;
                // A repository that is known only by its name may be Gitea's.
                let may_be_giteas = self.forges_in_use().contains(&Forge::Gitea);
                // A stranger could take the name, and install a public App on it.
                let is_a_strangers =
                    |name: &str| name.parse().is_ok_and(|name| self.is_a_strangers(&name));
                for repo in &mut visible {
                    repo.full_name
                        .take_if(|name| may_be_giteas || is_a_strangers(name));
                }
                Ok(visible)
            }
            UserToken::Gitea { access, refresh } => {
                let token = self.working_gitea_token(access, refresh).await?.0;
                let readable: HashSet<_> = self.forges.gitea.repos_of_user(&token).await?;
                // Anyone may register a name at Gitea. Only a webhook with our secret shows that
                // its repository is the one whose results we hold.
                let mut ours = repos::all(&self.pool).await?;
                ours.retain(|repo| repo.sends_events);
                let ids = ours.iter().filter_map(|repo| repo.forge_id);
                let visible = ids.filter(|id| readable.contains(id));
                Ok(visible
                    .map(|id| VisibleRepo {
                        id,
                        full_name: None,
                    })
                    .collect())
            }
        }
    }

    /// The user's login, if the repository's own forge lets them write to it.
    pub async fn login_if_writer(&self, repo: &Repo, token: &str) -> crate::Result<Option<String>> {
        let is_surely_at = |forge| match repo.forge_id {
            Some(id) => Forge::of(id) == forge,
            None => self.forges_in_use() == [forge],
        };
        match UserToken::read(token) {
            UserToken::GitHub(token) if is_surely_at(Forge::GitHub) => {
                let login = self.forges.github.login_of_user(token).await?;
                let api = self.api(repo, Purpose::Run).await?;
                Ok(api.may_write(&login).await?.then_some(login))
            }
            UserToken::Gitea { access, refresh }
                if is_surely_at(Forge::Gitea) && repo.sends_events =>
            {
                let (token, login) = self.working_gitea_token(access, refresh).await?;
                Ok(self
                    .forges
                    .gitea
                    .user_may_write(&token, repo)
                    .await?
                    .then_some(login))
            }
            _ => Ok(None),
        }
    }

    /// A token that Gitea takes, and its user's login. An access token lasts an hour.
    async fn working_gitea_token(&self, access: &str, refresh: &str) -> Result<(String, String)> {
        let gitea = &self.forges.gitea;
        let expired = match gitea.login_of_user(access).await {
            Err(expired @ Error::Unauthorized(..)) => expired,
            login => return Ok((access.to_owned(), login?)),
        };
        let Some(oauth) = self.oauth(Forge::Gitea) else {
            return Err(expired);
        };
        let access = match oauth.refresh(refresh).await {
            Err(refusal) if refusal.is_final() => return Err(expired),
            tokens => tokens?.access,
        };
        let login = gitea.login_of_user(&access).await?;
        Ok((access, login))
    }
}
