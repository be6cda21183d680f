//! Who is asking, and what they may do.

use super::Grant;
use crate::forge::JobIdentity;
use crate::http::{HttpError, Result};
use crate::repos::Repo;
use axum::http::StatusCode;
use matrixlens_core::model::ForgeRepoId;
use matrixlens_core::wire::Role;
use std::sync::Arc;

#[derive(Clone, Default)]
pub enum Viewer {
    #[default]
    Anonymous,
    Token(Grant),
    /// Someone signed in with the forge.
    User(Arc<Visible>),
    /// A signed-in user whose access we cannot confirm, because the forge is unreachable.
    Unconfirmed,
    Job(JobIdentity),
}

/// The repositories that the forge lets a user see.
pub struct Visible {
    pub ids: Vec<ForgeRepoId>,
    /// In lower case.
    pub names: Vec<String>,
}

impl Visible {
    fn includes(&self, repo: &Repo) -> bool {
        match repo.forge_id {
            Some(id) => self.ids.contains(&id),
            // A repository known only from uploads goes by name, unless it is not on the forge.
            None => repo.uses_forge && self.names.contains(&repo.name.as_str().to_lowercase()),
        }
    }
}

impl Viewer {
    pub fn is_unconfirmed(&self) -> bool {
        matches!(self, Self::Unconfirmed)
    }

    /// The same error for a repository that is hidden from the viewer and for a missing one.
    pub fn refusal(&self) -> HttpError {
        if self.is_unconfirmed() {
            let detail = "The site that you signed in with can't be reached to say what you may see. Try again shortly.";
            return HttpError::try_again(StatusCode::SERVICE_UNAVAILABLE, detail, 10);
        }
        HttpError::not_found()
    }
    pub fn is_admin(&self) -> bool {
        matches!(self, Self::Token(grant) if grant.role == Role::Admin)
    }

    pub fn may_read(&self, repo: &Repo) -> bool {
        repo.is_public() || self.may_read_in_private(repo)
    }

    /// Whether the viewer could still read the repository if it were private.
    pub fn may_read_in_private(&self, repo: &Repo) -> bool {
        match self {
            Self::Token(grant) => grant.repo_id.is_none_or(|id| id == repo.id),
            Self::User(visible) => visible.includes(repo),
            Self::Anonymous | Self::Unconfirmed | Self::Job(_) => false,
        }
    }

    pub fn is_a_job_of(&self, repo: &Repo) -> bool {
        matches!(self, Self::Job(job) if Some(job.repository_id) == repo.forge_id)
    }

    pub fn require_write(&self, repo: &Repo) -> Result<()> {
        match self {
            Self::Token(grant)
                if grant.role >= Role::Write && grant.repo_id.is_none_or(|id| id == repo.id) =>
            {
                Ok(())
            }
            Self::Anonymous => Err(needs_token()),
            _ => Err(HttpError::forbidden(
                "This takes a token that may write to this repository.",
            )),
        }
    }

    pub fn require_admin(&self) -> Result<()> {
        match self {
            _ if self.is_admin() => Ok(()),
            Self::Anonymous => Err(needs_token()),
            _ => Err(HttpError::forbidden(
                "This takes the administrator's token.",
            )),
        }
    }
}

pub fn needs_token() -> HttpError {
    HttpError::unauthorized("This takes a token, as in `Authorization: Bearer …`.")
}
