//! What the forms of a repository's settings page do.

use super::configs::{self, ConfigChange, StoredConfig};
use super::validation::{check_settings, check_text};
use super::{Repo, changes};
use crate::access::api::revoke;
use crate::access::recent_grants::RecentGrants;
use crate::http::{HttpError, Result};
use crate::{State, access, compute, imports, repos};
use matrixlens_core::model::{Config, InputError, text};
use matrixlens_core::wire::{RepoSettings, Role, TokenId};
use serde::Deserialize;

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    #[default]
    SaveSettings,
    /// These three also save what else was typed into their form.
    RemoveAlertUrl,
    FollowDefaultBranch,
    Import,
    CreateToken,
    RevokeToken,
    PreviewConfig,
    SaveConfig,
    RemoveConfig,
    /// Only asks whether to delete it.
    AskToDelete,
    Delete,
}

/// The fields of all the page's forms.
#[derive(Default, Deserialize)]
pub struct Fields {
    #[serde(default)]
    pub csrf: String,
    pub action: Action,
    pub public: Option<bool>,
    pub default_branch: Option<String>,
    pub alert_url: Option<String>,
    pub owner: Option<String>,
    pub name: Option<String>,
    pub role: Option<Role>,
    token: Option<TokenId>,
    /// Tells a form that is sent again, as by a reload, from a new one.
    form_id: Option<String>,
    config: Option<String>,
    /// The repository's name, typed to confirm its deletion.
    confirmation: Option<String>,
    /// What the page showed when it was loaded, which may be long ago. A field counts as changed
    /// only if it differs from this.
    shown_public: Option<bool>,
    shown_default_branch: Option<String>,
    pub shown_config: Option<i64>,
}

pub enum Outcome {
    /// The template has a sentence for each of these words.
    Done(&'static str),
    NewToken(String),
    /// Nothing has changed: the page shows a preview or a question.
    Shown,
    Deleted,
}

fn typed(text: Option<&String>) -> Option<String> {
    Some(text?.trim().to_owned()).filter(|text| !text.is_empty())
}

pub fn fingerprint_of(config: &StoredConfig) -> i64 {
    text::fingerprint([config.source.as_str()])
}

impl Fields {
    pub fn is_for_the_administrator(&self) -> bool {
        !matches!(
            self.action,
            Action::PreviewConfig | Action::SaveConfig | Action::RemoveConfig
        )
    }

    /// The config in the editor. A browser sends its lines with CRLF.
    pub fn draft(&self) -> Option<String> {
        Some(text::without_nul(
            self.config.as_ref()?.replace("\r\n", "\n"),
        ))
    }

    pub async fn act(&self, app: &State, repo: &Repo) -> Result<Outcome> {
        match self.action {
            Action::SaveSettings
            | Action::RemoveAlertUrl
            | Action::FollowDefaultBranch
            | Action::Import => self.save_settings(app, repo).await,
            Action::PreviewConfig | Action::SaveConfig | Action::RemoveConfig => {
                self.change_config(app, repo).await
            }
            Action::CreateToken => self.create_token(app, repo).await,
            Action::RevokeToken => {
                revoke(app, self.token.ok_or_else(HttpError::not_found)?).await?;
                Ok(Outcome::Done("revoked"))
            }
            Action::AskToDelete => Ok(Outcome::Shown),
            Action::Delete => self.delete(app, repo).await,
        }
    }

    /// A setting that the user did not change keeps following the forge.
    fn changed_settings(&self, repo: &Repo) -> RepoSettings {
        let shown_public = self.shown_public.unwrap_or(repo.is_public());
        let shown_branch = self
            .shown_default_branch
            .as_ref()
            .unwrap_or(&repo.default_branch);
        let branch = self
            .default_branch
            .as_ref()
            .map(|name| name.trim().to_owned());
        let follows = self.action == Action::FollowDefaultBranch;
        let no_address = (self.action == Action::RemoveAlertUrl).then(String::new);
        RepoSettings {
            public: self.public.filter(|public| *public != shown_public),
            default_branch: branch.filter(|name| name != shown_branch && !follows),
            follow_default_branch: follows,
            alert_url: no_address.or(typed(self.alert_url.as_ref())),
            owner: typed(self.owner.as_ref()),
            github: None,
        }
    }

    async fn save_settings(&self, app: &State, repo: &Repo) -> Result<Outcome> {
        let settings = self.changed_settings(repo);
        check_settings(&settings)?;
        let mut tx = app.pool.begin().await?;
        changes::set(&mut tx, repo.id, &settings).await?;
        if self.action == Action::Import {
            imports::forget(&mut *tx, repo.id).await?;
            changes::import_history(&mut tx, repo.id).await?;
        }
        tx.commit().await?;
        let has_changes = settings.public.is_some()
            || settings.default_branch.is_some()
            || settings.follow_default_branch
            || settings.alert_url.is_some();
        Ok(Outcome::Done(
            match (self.action == Action::Import, has_changes) {
                (true, true) => "saved-and-importing",
                (true, false) => "importing",
                (false, true) => "saved",
                (false, false) => "unchanged",
            },
        ))
    }

    async fn change_config(&self, app: &State, repo: &Repo) -> Result<Outcome> {
        let draft = self.draft().unwrap_or_default();
        let source = (self.action != Action::RemoveConfig).then_some(draft.as_str());
        compute(|| source.map(Config::parse).transpose())?;
        if self.action == Action::PreviewConfig {
            return Ok(Outcome::Shown);
        }
        let mut tx = app.pool.begin().await?;
        let in_force = configs::in_force(&mut *tx, repo.id).await?;
        if self
            .shown_config
            .is_some_and(|shown| shown != fingerprint_of(&in_force))
        {
            let reason = "has changed since this page was loaded. Look at it in another tab, or press \
                          the button again to replace it";
            return Err(InputError::new("config", reason).into());
        }
        changes::change_config(&mut tx, repo.id, ConfigChange::Put(source)).await?;
        tx.commit().await?;
        Ok(Outcome::Done(
            source.map_or("config-removed", |_| "config-saved"),
        ))
    }

    async fn create_token(&self, app: &State, repo: &Repo) -> Result<Outcome> {
        let name = typed(self.name.as_ref()).unwrap_or_default();
        check_text("name", &name)?;
        check_text("form_id", self.form_id.as_deref().unwrap_or_default())?;
        let role = self.role.unwrap_or_default();
        if role == Role::Admin {
            return Err(InputError::new("role", "takes read or write").into());
        }
        let created =
            access::create_token_once(&app.pool, repo.id, role, &name, self.form_id.as_deref());
        Ok(created
            .await?
            .map_or(Outcome::Done("token-made-before"), Outcome::NewToken))
    }

    async fn delete(&self, app: &State, repo: &Repo) -> Result<Outcome> {
        if !typed(self.confirmation.as_ref())
            .is_some_and(|name| name.eq_ignore_ascii_case(repo.name.as_str()))
        {
            return Err(
                InputError::new("confirmation", format!("takes the name {}", repo.name)).into(),
            );
        }
        let mut tx = app.pool.begin().await?;
        repos::delete(&mut tx, repo.id).await?;
        tx.commit().await?;
        RecentGrants::expired().await;
        Ok(Outcome::Deleted)
    }
}
