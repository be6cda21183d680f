//! Someone who may act for a repository: a token or a signed-in user with write access.

use super::session;
use super::viewer::Viewer;
use crate::App;
use crate::http::{HttpError, Result};
use crate::pages::Page;
use crate::repos::Repo;
use axum::http::HeaderMap;

pub struct Maintainer {
    /// The name under which the maintainer's actions are recorded.
    pub name: String,
}

impl Maintainer {
    /// Whether to show the viewer a button. The forge is asked only when the button is pressed.
    pub fn may_be(app: &App, viewer: &Viewer, repo: &Repo) -> bool {
        viewer.require_write(repo).is_ok()
            || (matches!(viewer, Viewer::User(_)) && app.service.calls_forge_for(repo))
    }

    /// The token for the page's forms, if the viewer is to be shown a maintainer's.
    pub fn form_token<'a>(app: &App, page: &'a Page, repo: &Repo) -> Option<&'a str> {
        Self::may_be(app, &page.viewer, repo).then_some(page.csrf.as_deref()?)
    }

    pub async fn require(
        app: &App,
        viewer: &Viewer,
        headers: &HeaderMap,
        repo: &Repo,
    ) -> Result<Self> {
        if let Viewer::User(_) = viewer
            && app.service.calls_forge_for(repo)
            && let Some(token) = session::user_token(app, headers).await?
        {
            let name = app.service.login_if_writer(repo, &token).await?;
            return name.map(|name| Self { name }).ok_or_else(|| {
                let forge = app.service.forge_of(repo);
                HttpError::forbidden(&format!(
                    "This is for those whom {forge} lets write to the repository."
                ))
            });
        }
        viewer.require_write(repo)?;
        let id = if let Viewer::Token(grant) = viewer {
            grant.id
        } else {
            None
        };
        Ok(Self {
            name: id.map_or("the administrator".to_owned(), |id| format!("token {id}")),
        })
    }
}
