//! A repository, who may see it, and how the forge's news changes that.

use crate::forge::{ForgeRepo, Source};
use matrixlens_core::model::{ForgeRepoId, InstallationId, RepoId, RepoName, Run, Time};

#[derive(Clone, Debug, Default, PartialEq, sqlx::FromRow)]
pub struct Repo {
    pub id: RepoId,
    pub name: RepoName,
    pub forge_id: Option<ForgeRepoId>,
    /// The forge told us of the repository before any upload or administrator did.
    pub is_from_forge: bool,
    pub forge_public: bool,
    /// The administrator's choice, which overrules the forge's.
    pub admin_public: Option<bool>,
    pub forge_default_branch: Option<String>,
    /// The administrator has named the default branch, which overrules the forge and the runs.
    pub has_own_default_branch: bool,
    pub default_branch: String,
    /// Nobody has named the default branch, and the runs suggest no other than `main`.
    pub default_branch_is_assumed: bool,
    /// The values of these tags never recur, so history leaves them out.
    pub one_off_tags: Vec<String>,
    pub uses_forge: bool,
    pub has_alert_url: bool,
    /// The owners that have an alert address of their own.
    pub alerted_owners: Vec<String>,
    pub sends_events: bool,
    pub installation_id: Option<InstallationId>,
    pub uninstalled: bool,
    /// When the forge's API last confirmed these fields. `None` if it must be asked.
    pub forge_checked_at: Option<Time>,
    pub forge_paused_until: Option<Time>,
    pub access_changed_at: Option<Time>,
    pub caught_up_to: Time,
    /// Deliveries about runs from this time on may have been refused.
    pub missed_since: Option<Time>,
    pub runs_etag: Option<String>,
    pub created_at: Time,
}

impl Repo {
    pub fn base_branch_of<'a>(&'a self, run: &'a Run) -> &'a str {
        run.base_branch.as_ref().unwrap_or(&self.default_branch)
    }

    /// Uploads may hold private results, so a public namesake at the forge does not expose them.
    pub fn is_public(&self) -> bool {
        self.admin_public
            .unwrap_or(self.is_from_forge && self.forge_public)
    }

    /// The repository once we have heard `seen`. Any source can make it private, but only the API
    /// can make it public, since an event may be old.
    pub fn after_hearing(mut self, seen: &ForgeRepo, source: Source) -> Self {
        let has_other_visibility = seen.private == Some(self.forge_public);
        if has_other_visibility || seen.name != self.name {
            self.forge_checked_at = None;
        }
        let has_turned_private = self.forge_public && seen.private == Some(true);
        if has_turned_private {
            // The administrator's "public" ends here. Their "private" never does.
            self.admin_public.take_if(|is_public| *is_public);
            self.forge_public = false;
        }
        match source {
            Source::Api => self.forge_public = seen.private == Some(false),
            Source::Event => self.sends_events = true,
        }
        if seen.installation.is_some() && seen.installation != self.installation_id {
            self.installation_id = seen.installation;
            self.uninstalled = false;
        }
        self.forge_default_branch = seen.default_branch.clone().or(self.forge_default_branch);
        self.forge_id = Some(seen.id);
        self.name = seen.name.clone();
        self
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hear(repo: Repo, private: Option<bool>, source: Source) -> Repo {
        let seen = ForgeRepo {
            private,
            ..ForgeRepo::default()
        };
        repo.after_hearing(&seen, source)
    }

    fn from_forge(admin_public: Option<bool>) -> Repo {
        Repo {
            is_from_forge: true,
            admin_public,
            ..Repo::default()
        }
    }

    #[test]
    fn only_the_api_makes_a_repository_public_and_any_source_makes_it_private() {
        assert!(!hear(from_forge(None), Some(false), Source::Event).is_public());
        let public = hear(from_forge(None), Some(false), Source::Api);
        assert!(hear(public.clone(), None, Source::Event).is_public());
        assert!(!hear(public.clone(), None, Source::Api).is_public());
        assert!(!hear(public, Some(true), Source::Event).is_public());
    }

    #[test]
    fn a_public_namesake_does_not_expose_uploads() {
        assert!(!hear(Repo::default(), Some(false), Source::Api).is_public());
    }

    #[test]
    fn turning_private_ends_the_administrators_public_but_nothing_ends_their_private() {
        let after = |admin, news: [bool; 2]| {
            let hear = |repo, private| hear(repo, Some(private), Source::Api);
            news.into_iter()
                .fold(from_forge(Some(admin)), hear)
                .is_public()
        };
        assert!(after(true, [true, true]));
        assert!(!after(true, [false, true]));
        assert!(!after(false, [true, false]));
    }
}
