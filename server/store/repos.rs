//! Repositories: their names, visibility and config.

use super::{RepoId, Result, queue, queue::Task};
use crate::model::{RepoName, Run, Time};
use serde::{Deserialize, Serialize};
use sqlx::{PgConnection, PgExecutor};

#[derive(Clone, Debug, sqlx::FromRow)]
pub struct Repo {
    pub id: RepoId,
    pub name: RepoName,
    pub github_id: Option<i64>,
    pub public: bool,
    pub default_branch: String,
    pub use_github: bool,
    pub installation_id: Option<i64>,
    pub uninstalled: bool,
    pub github_checked_at: Option<Time>,
    pub github_paused_until: Option<Time>,
    pub caught_up_to: Time,

    pub created_at: Time,
}

impl Repo {
    pub fn base_branch_of<'a>(&'a self, run: &'a Run) -> &'a str {
        run.base_branch.as_ref().unwrap_or(&self.default_branch)
    }
}

macro_rules! select {
    ($rest:literal) => {
        sqlx::query_as::<_, Repo>(concat!(
            "select id, name, github_id, public, default_branch, use_github, installation_id, uninstalled,
                    github_checked_at, github_paused_until, caught_up_to, created_at from repos ",
            $rest
        ))
    };
}

pub async fn get(db: impl PgExecutor<'_>, id: RepoId) -> Result<Option<Repo>> {
    Ok(select!("where id = $1").bind(id).fetch_optional(db).await?)
}

pub async fn by_name(db: impl PgExecutor<'_>, name: &RepoName) -> Result<Option<Repo>> {
    Ok(select!("where lower(name) = lower($1)").bind(name).fetch_optional(db).await?)
}

pub async fn by_github_id(db: impl PgExecutor<'_>, id: i64) -> Result<Option<Repo>> {
    Ok(select!("where github_id = $1").bind(id).fetch_optional(db).await?)
}

pub async fn all(db: impl PgExecutor<'_>) -> Result<Vec<Repo>> {
    Ok(select!("order by lower(name)").fetch_all(db).await?)
}

pub async fn find_or_create(db: &mut PgConnection, name: &RepoName) -> Result<Repo> {
    if let Some(repo) = by_name(&mut *db, name).await? {
        return Ok(repo);
    }
    sqlx::query!("insert into repos (name) values ($1) on conflict do nothing", name.as_str())
        .execute(&mut *db)
        .await?;
    Ok(by_name(db, name).await?.ok_or(sqlx::Error::RowNotFound)?)
}

/// What an event or the REST API says of a repository.
pub struct GitHubRepo<'a> {
    pub id: i64,
    pub name: &'a RepoName,
    pub private: Option<bool>,
    pub default_branch: Option<&'a str>,
    pub installation_id: Option<i64>,
    /// Only the REST API is believed when it says "public": an event may be old.
    pub confirmed: bool,
}

/// A transaction that will `observe` takes this before any other lock, or it can deadlock with one that did.
pub async fn lock_names(tx: &mut PgConnection) -> Result<()> {
    super::lock(tx, "names", RepoId(0)).await
}

/// Finds the repository by GitHub's id, follows a rename, and creates it if it is new.
pub async fn observe(tx: &mut PgConnection, seen: GitHubRepo<'_>) -> Result<Repo> {
    lock_names(tx).await?;
    // A name that has passed to another repository takes no results and no tokens along.
    sqlx::query!(
        "update repos set name = split_part(name, '/', 1) || '/' || left(split_part(name, '/', 2), 100) || '.former-' || id,
                          github_public = false, github_checked_at = null
         where lower(name) = lower($2) and github_id is distinct from $1
           and (github_id is not null or exists (select from repos where github_id = $1))",
        seen.id,
        seen.name.as_str(),
    )
    .execute(&mut *tx)
    .await?;
    sqlx::query!(
        "insert into repos (name, github_id, from_event) select $2, $1, true
         where not exists (select from repos where github_id = $1 or lower(name) = lower($2))",
        seen.id,
        seen.name.as_str(),
    )
    .execute(&mut *tx)
    .await?;
    let before = by_github_id(&mut *tx, seen.id).await?;
    sqlx::query!(
        "update repos set github_id = $1, name = $2, sends_events = sends_events or not $6,
             github_public = case when $3 then false when $6 then not coalesce($3, true) else github_public end,
             admin_public = case when $3 and github_public then null else admin_public end,
             github_default_branch = coalesce($4, github_default_branch),
             uninstalled = uninstalled and installation_id is not distinct from coalesce($5, installation_id),
             installation_id = coalesce($5, installation_id),
             github_checked_at = case when $6 then now() when name = $2 and $3 is distinct from github_public then github_checked_at end
         where github_id = $1 or lower(name) = lower($2)",
        seen.id,
        seen.name.as_str(),
        seen.private,
        seen.default_branch,
        seen.installation_id,
        seen.confirmed,
    )
    .execute(&mut *tx)
    .await?;
    let repo = by_github_id(&mut *tx, seen.id).await?.ok_or(sqlx::Error::RowNotFound)?;
    if before.is_some_and(|before| before.default_branch != repo.default_branch) {
        digest_again(tx, repo.id).await?;
    }
    Ok(repo)
}

/// For a repository that GitHub no longer shows us. Its results stay, in private.
pub async fn lose_sight(db: impl PgExecutor<'_>, id: RepoId) -> Result<()> {
    sqlx::query!("update repos set github_public = false, github_checked_at = now() where id = $1", id.0)
        .execute(db)
        .await?;
    Ok(())
}

/// `github_ids` of `None` means all the repositories of the installation.
pub async fn set_installed(
    db: impl PgExecutor<'_>,
    installation: i64,
    github_ids: Option<&[i64]>,
    installed: bool,
) -> Result<()> {
    sqlx::query!(
        "update repos set uninstalled = not $3, github_public = github_public and $3, github_checked_at = null
         where installation_id = $1 and ($2::bigint[] is null or github_id = any($2))",
        installation,
        github_ids,
        installed,
    )
    .execute(db)
    .await?;
    Ok(())
}

pub async fn set_installation(db: impl PgExecutor<'_>, id: RepoId, installation: i64) -> Result<()> {
    sqlx::query!("update repos set installation_id = $2 where id = $1", id.0, installation).execute(db).await?;
    Ok(())
}

/// What the administrator may set. A field that is left out stays as it is.
#[derive(Debug, Default, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    pub public: Option<bool>,
    pub default_branch: Option<String>,
    /// False: never call GitHub for it.
    pub github: Option<bool>,
}

pub async fn set(tx: &mut PgConnection, id: RepoId, settings: &Settings) -> Result<()> {
    super::lock(tx, "digests", id).await?;
    sqlx::query!(
        "update repos set admin_public = coalesce($2, admin_public), use_github = coalesce($4, use_github),
                          admin_default_branch = coalesce($3, admin_default_branch) where id = $1",
        id.0,
        settings.public,
        settings.default_branch,
        settings.github,
    )
    .execute(&mut *tx)
    .await?;
    if settings.default_branch.is_some() {
        digest_again(tx, id).await?;
    }
    Ok(())
}

pub async fn delete(tx: &mut PgConnection, id: RepoId) -> Result<()> {
    super::lock(tx, "digests", id).await?;
    sqlx::query!("delete from repos where id = $1", id.0).execute(&mut *tx).await?;
    sqlx::query!("delete from jobs where repo_id = $1", id.0).execute(tx).await?;
    Ok(())
}

#[derive(Default)]
pub struct StoredConfig {
    pub source: String,
    /// Why the version on GitHub is not the one in force.
    pub error: Option<String>,
}

pub async fn config(db: impl PgExecutor<'_>, id: RepoId) -> Result<StoredConfig> {
    let query = sqlx::query_as!(
        StoredConfig,
        r#"select coalesce(put_config, github_config, '') as "source!",
                  case when put_config is null then github_config_error end as error from repos where id = $1"#,
        id.0
    );
    Ok(query.fetch_optional(db).await?.unwrap_or_default())
}

pub enum ConfigChange<'a> {
    /// `None` gives way to GitHub's copy again.
    Put(Option<&'a str>),
    OnGitHub(Option<&'a str>),
    BrokenOnGitHub(&'a str),
}

pub async fn change_config(tx: &mut PgConnection, id: RepoId, change: ConfigChange<'_>) -> Result<()> {
    super::lock(tx, "digests", id).await?;
    let before = config(&mut *tx, id).await?;
    let query = match change {
        ConfigChange::Put(source) => sqlx::query!("update repos set put_config = $2 where id = $1", id.0, source),
        ConfigChange::OnGitHub(source) => {
            sqlx::query!("update repos set github_config = $2, github_config_error = null where id = $1", id.0, source)
        }
        ConfigChange::BrokenOnGitHub(error) => {
            sqlx::query!("update repos set github_config_error = $2 where id = $1", id.0, error)
        }
    };
    query.execute(&mut *tx).await?;
    if config(&mut *tx, id).await?.source != before.source {
        digest_again(tx, id).await?;
    }
    Ok(())
}

/// History depends on the config and on the default branch, so a change of either reaches every stored run.
async fn digest_again(tx: &mut PgConnection, repo: RepoId) -> Result<()> {
    sqlx::query!("update runs set version = version + 1, stale = true where repo_id = $1", repo.0)
        .execute(&mut *tx)
        .await?;
    queue::add(tx, &Task::DigestAll { repo }).await
}
