//! Events are hints. This asks the REST API what is so of a repository.

use super::perform::{GitHubTask, Outcome};
use crate::{
    github::{self, RepoApi, payloads::Repository, unless_missing},
    model::{Config, Purpose},
    service::{Result, Service, compute, repo_changes, task_kinds::SyncRepo},
    store::{
        RepoId,
        configs::ConfigChange,
        locks,
        repos::{self, GitHubRepo, Repo, Source},
        troubles::{self, Subject},
    },
};
use chrono::{TimeDelta, Utc};

/// Asking for a config that is not there costs a request each time.
const UNPUSHED_CONFIG_LASTS: TimeDelta = TimeDelta::days(1);

impl GitHubTask for SyncRepo {
    fn repo(&self) -> RepoId {
        self.repo
    }

    async fn run(&self, service: &Service, repo: Repo) -> Result<Outcome> {
        refresh(service, &repo, Purpose::Run).await?;
        Ok(Outcome::Done)
    }
}

/// As `refresh`, for polling: it reads no config while the repository's own record shows no change.
pub async fn refresh_if_changed(service: &Service, repo: &Repo, purpose: Purpose) -> Result<Repo> {
    if let Some(checked_at) = repo.github_checked_at
        && Utc::now() - checked_at < UNPUSHED_CONFIG_LASTS
        && repo.access_changed_at < Some(checked_at)
    {
        let api = service.api(repo, purpose).await?;
        let is_as_we_have_it = |found: Repository| {
            Some(found.id) == repo.github_id
                && found.full_name == repo.name
                && found.private == Some(!repo.github_public)
                && found.default_branch == repo.github_default_branch
                && found.pushed_at < Some(checked_at - TimeDelta::minutes(1))
        };
        if unless_missing(api.repository().await)?.is_some_and(is_as_we_have_it) {
            return Ok(repo.clone());
        }
    }
    refresh(service, repo, purpose).await
}

/// Refreshes the name, the visibility, the default branch and the config. Gives the repository as
/// it is then.
pub async fn refresh(service: &Service, repo: &Repo, purpose: Purpose) -> Result<Repo> {
    let api = service.api(repo, purpose).await?;
    note_permissions(service, &api, repo.id).await?;
    let found = unless_missing(api.repository().await)?;
    // The name may have passed to another repository, or lead to one that we know under its new
    // name.
    let is_ours = |found: &Repository| {
        repo.github_id
            .map_or(found.full_name.same_as(&repo.name), |id| id == found.id)
    };
    if repo.github_id.is_some() && found.as_ref().is_some_and(|found| !is_ours(found)) {
        repos::lose_sight(&service.pool, repo.id).await?;
        return Err(
            github::Error::Refused(format!("{} is now another repository", repo.name)).into(),
        );
    }
    let file = api.config().await.map(checked);
    let change = match &file {
        Ok(Ok(source)) => Some(ConfigChange::OnGitHub(Some(source))),
        Ok(Err(error)) => Some(ConfigChange::BrokenOnGitHub(error)),
        Err(github::Error::NotFound) => Some(ConfigChange::OnGitHub(None)),
        // We lack the optional permission to read files, which does not say that there is none.
        Err(github::Error::Refused(_)) => None,
        Err(error) => return Err(error.clone().into()),
    };

    let mut tx = service.pool.begin().await?;
    locks::names(&mut tx).await?;
    if let Some(found) = found.filter(is_ours) {
        if let Some(change) = change {
            repo_changes::change_config(&mut tx, repo.id, change).await?;
        }
        let seen = GitHubRepo {
            id: found.id,
            name: &found.full_name,
            private: found.private,
            default_branch: found.default_branch.as_deref(),
            installation_id: None,
            source: Source::RestApi,
        };
        repo_changes::observe(&mut tx, seen).await?;
    } else {
        repos::lose_sight(&mut *tx, repo.id).await?;
    }
    tx.commit().await?;
    Ok(service.repo(repo.id).await?)
}

/// Without one of them GitHub sends no events, so nothing would ever be refused.
async fn note_permissions(service: &Service, api: &RepoApi<'_>, repo: RepoId) -> Result<()> {
    if !service.github.is_app() {
        return Ok(());
    }
    let reason = (!api.missing_permissions.is_empty()).then(|| {
        format!(
            "the App lacks the permission \"{}\". Grant it in the App's settings, and accept it \
             for the installation",
            api.missing_permissions.join("\" and \"")
        )
    });
    Ok(troubles::note(&service.pool, repo, Subject::Permissions, reason.as_deref()).await?)
}

/// The config's text, or why it cannot be used.
fn checked(file: Result<String, String>) -> Result<String, String> {
    let source = file?;
    compute(|| Config::parse(&source)).map_err(|error| error.to_string())?;
    Ok(source)
}
