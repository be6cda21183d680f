//! Anyone can install a public App, so we serve only the account that owns it, unless the settings
//! name the allowed owners.

use super::stored::StoredApp;
use crate::Service;
use matrixlens_core::model::RepoName;
use serde::{Deserialize, Serialize};

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Owner {
    /// Stays the same when the account is renamed.
    id: Option<i64>,
    login: String,
}

/// Whom a delivery is about.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Delivery {
    repository: Option<Repository>,
    installation: Option<Installation>,
}

#[derive(Deserialize)]
struct Repository {
    full_name: RepoName,
    owner: Option<Owner>,
}

#[derive(Deserialize)]
struct Installation {
    account: Option<Owner>,
}

impl Owner {
    fn is(&self, other: &Self) -> bool {
        (self.id.is_some() && self.id == other.id) || self.login.eq_ignore_ascii_case(&other.login)
    }

    fn of(repo: &RepoName, id: Option<i64>) -> Self {
        Self {
            id,
            login: repo.owner().to_owned(),
        }
    }
}

impl Service {
    fn only_owner(&self) -> Option<Owner> {
        match self.stored_app() {
            StoredApp::Open(app) if self.settings.allowed_owners.is_empty() => app.owner.clone(),
            _ => None,
        }
    }

    /// Whether a delivery is about another account than the App's owner.
    pub(in crate::forge) fn is_from_a_stranger(&self, json: &[u8]) -> bool {
        let Some(ours) = self.only_owner() else {
            return false;
        };
        let Delivery {
            repository,
            installation,
        } = serde_json::from_slice(json).unwrap_or_default();
        let of_repository =
            repository.map(|one| Owner::of(&one.full_name, one.owner.and_then(|owner| owner.id)));
        let theirs = of_repository.or(installation.and_then(|one| one.account));
        theirs.is_none_or(|theirs| !ours.is(&theirs))
    }

    pub(in crate::forge) fn is_a_strangers(&self, repo: &RepoName) -> bool {
        self.only_owner()
            .is_some_and(|ours| !ours.is(&Owner::of(repo, None)))
    }
}
