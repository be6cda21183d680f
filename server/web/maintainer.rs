//! Someone who may act for a repository: a token that may write to it, or a person whom GitHub lets.

use super::{
    app::App,
    error::{HttpError, Result},
    session,
    viewer::Viewer,
};
use crate::{
    model::{Asker, Purpose, Rerun, RerunState, Via},
    store::{RunKey, repos::Repo},
    tasks::rerun,
};
use axum::http::{HeaderMap, StatusCode};

pub struct Maintainer {
    /// As the record gives it.
    pub name: String,
}

impl Maintainer {
    /// Whether to show them a button. GitHub is asked only when they press it.
    pub fn may_be(app: &App, viewer: &Viewer, repo: &Repo) -> bool {
        viewer.require_write(repo).is_ok()
            || (matches!(viewer, Viewer::User(_)) && app.service.calls_github_for(repo))
    }

    pub async fn require(
        app: &App,
        viewer: &Viewer,
        headers: &HeaderMap,
        repo: &Repo,
    ) -> Result<Self> {
        if let Viewer::User(_) = viewer
            && app.service.calls_github_for(repo)
            && let Some(token) = session::github_token(app, headers).await?
        {
            let name = app.service.github.login_of_user(&token).await?;
            if !app
                .service
                .api(repo, Purpose::Run)
                .await?
                .may_write(&name)
                .await?
            {
                return Err(HttpError::forbidden(
                    "This is for those whom GitHub lets write to the repository.",
                ));
            }
            return Ok(Self { name });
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

    /// Asking again for one attempt gives the first request. A refusal is an error.
    pub async fn rerun(self, app: &App, repo: &Repo, key: RunKey, via: Via) -> Result<Rerun> {
        let service = &app.service;
        let conflict =
            |why: &str| HttpError::new(StatusCode::CONFLICT, format!("No re-run: {why}."));
        if !service.calls_github_for(repo) {
            return Err(conflict(
                "only GitHub Actions can be asked, and this server does not call GitHub for this repository",
            ));
        }
        let totals = service
            .matrix(key, &*service.config(repo.id).await?)
            .await?
            .totals();
        if !totals.has_jobs_to_run_again() {
            return Err(conflict("no job of this run has failed or was cancelled"));
        }
        let asked = rerun::ask(
            service,
            repo,
            key,
            Asker {
                who: Some(self.name),
                via,
            },
            None,
        )
        .await?;
        match asked.state {
            RerunState::Refused => Err(conflict(&asked.refusal.unwrap_or_default())),
            RerunState::Asked | RerunState::Started => Ok(asked),
        }
    }
}
