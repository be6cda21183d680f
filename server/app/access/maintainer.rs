//! Someone who may act for a repository: a token or a signed-in user with write access.

use super::session;
use super::viewer::Viewer;
use crate::App;
use crate::http::{HttpError, Result};
use crate::repos::Repo;
use axum::http::HeaderMap;

pub struct Maintainer {
    /// The name under which the maintainer's actions are recorded.
    pub name: String,
}

impl Maintainer {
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
