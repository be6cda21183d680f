//! Repositories: their names, visibility and settings.

use super::Repo;
use crate::database::{Error, Result, locks, shards};
use crate::forge::{ForgeRepo, Source};
use matrixlens_core::model::{ForgeRepoId, InstallationId, RepoId, RepoName};
use matrixlens_core::wire::RepoSettings;
use sqlx::{AssertSqlSafe, Connection, PgConnection, PgExecutor};

macro_rules! select {
    ($rest:literal) => {
        sqlx::query_as::<_, Repo>(concat!(
            "select id, name, github_id as forge_id, from_event as is_from_forge,
                 github_public as forge_public, admin_public, default_branch, one_off_tags,
                 github_default_branch as forge_default_branch, use_github as uses_forge,
                 installation_id, sends_events, uninstalled, github_checked_at as forge_checked_at,
                 github_paused_until as forge_paused_until, access_changed_at, caught_up_to, missed_since, runs_etag, created_at,
                 admin_default_branch is not null as has_own_default_branch, alert_url is not null as has_alert_url,
                 array(select owner from owner_addresses where repo_id = repos.id order by owner) as alerted_owners,
                num_nonnulls(admin_default_branch, github_default_branch, guessed_default_branch) = 0
                    as default_branch_is_assumed
            from repos ",
            $rest
        ))
    };
}

pub async fn get(db: impl PgExecutor<'_>, id: RepoId) -> Result<Option<Repo>> {
    Ok(select!("where id = $1").bind(id).fetch_optional(db).await?)
}

pub async fn by_name(db: impl PgExecutor<'_>, name: &RepoName) -> Result<Option<Repo>> {
    Ok(select!("where lower(name) = lower($1)")
        .bind(name)
        .fetch_optional(db)
        .await?)
}

pub async fn by_forge_id(db: impl PgExecutor<'_>, id: ForgeRepoId) -> Result<Option<Repo>> {
    Ok(select!("where github_id = $1")
        .bind(id)
        .fetch_optional(db)
        .await?)
}

pub async fn all(db: impl PgExecutor<'_>) -> Result<Vec<Repo>> {
    Ok(select!("order by lower(name)").fetch_all(db).await?)
}

pub async fn find_or_create(db: &mut PgConnection, name: &RepoName) -> Result<Repo> {
    if let Some(repo) = by_name(&mut *db, name).await? {
        return Ok(repo);
    }
    let mut tx = db.begin().await?;
    let created = sqlx::query_scalar!(
        "insert into repos (name, admin_public)
         values ($1, (select false from kept_private where name = lower($1) limit 1))
         on conflict do nothing returning id",
        name.as_str()
    );
    if let Some(id) = created.fetch_optional(&mut *tx).await? {
        add_state(&mut tx, RepoId(id)).await?;
    }
    tx.commit().await?;
    by_name(db, name).await?.ok_or(Error::Gone)
}

/// Adds the row that a new repository's results refer to.
async fn add_state(tx: &mut PgConnection, id: RepoId) -> Result<()> {
    let query = sqlx::query!("insert into repo_states (repo_id) values ($1)", id.0);
    query.execute(tx).await?;
    Ok(())
}

/// Finds the repository by the forge's id, follows a rename, and creates it if it is new.
pub async fn observe(tx: &mut PgConnection, seen: &ForgeRepo, source: Source) -> Result<Repo> {
    locks::names(tx).await?;
    // When a name passes to another repository, the results and tokens stay with the old one.
    sqlx::query!(
        "update repos set name = split_part(name, '/', 1) || '/' || left(split_part(name, '/',
         2), 100) || '.former-' || id,
                          github_public = false, github_checked_at = null
         where lower(name) = lower($2) and github_id is distinct from $1
           and (github_id is not null or exists (select from repos where github_id = $1))",
        seen.id.0,
        seen.name.as_str(),
    )
    .execute(&mut *tx)
    .await?;
    let created = sqlx::query_scalar!(
        "insert into repos (name, github_id, from_event, admin_public)
         select $2, $1, true,
                (select false from kept_private where github_id = $1 or name = lower($2) limit 1)
         where not exists (select from repos where github_id = $1 or lower(name) = lower($2))
         returning id",
        seen.id.0,
        seen.name.as_str(),
    );
    if let Some(id) = created.fetch_optional(&mut *tx).await? {
        add_state(tx, RepoId(id)).await?;
    }

    let stored = select!("where github_id = $1 or lower(name) = lower($2) for no key update");
    let stored = stored.bind(seen.id).bind(&seen.name).fetch_one(&mut *tx);
    let repo = stored.await?.after_hearing(seen, source);
    sqlx::query!(
        "update repos set github_id = $2, name = $3, sends_events = $4, github_public = $5,
             admin_public = $6, github_default_branch = $7, uninstalled = $8, installation_id = $9,
             github_checked_at = case when $10 then now() else $11 end
         where id = $1",
        repo.id.0,
        repo.forge_id as _,
        repo.name.as_str(),
        repo.sends_events,
        repo.forge_public,
        repo.admin_public,
        repo.forge_default_branch,
        repo.uninstalled,
        repo.installation_id as _,
        source == Source::Api,
        repo.forge_checked_at,
    )
    .execute(&mut *tx)
    .await?;
    by_forge_id(tx, seen.id).await?.ok_or(Error::Gone)
}

/// Makes a repository private that the forge no longer shows us. Its results are kept.
pub async fn mark_inaccessible(db: impl PgExecutor<'_>, id: RepoId) -> Result<()> {
    sqlx::query!(
        "update repos set github_public = false, github_checked_at = now() where id = $1",
        id.0
    )
    .execute(db)
    .await?;
    Ok(())
}

#[derive(Clone, Copy, PartialEq)]
pub enum AppAccess {
    Granted,
    Withdrawn,
}

/// `forge_ids` of `None` means all the repositories of the installation.
pub async fn set_app_access(
    db: impl PgExecutor<'_>,
    installation: InstallationId,
    forge_ids: Option<&[ForgeRepoId]>,
    access: AppAccess,
) -> Result<()> {
    sqlx::query!(
        "update repos set uninstalled = not $3, github_public = github_public and $3,
         github_checked_at = null
         where installation_id = $1 and ($2::bigint[] is null or github_id = any($2))",
        installation.0,
        forge_ids as _,
        access == AppAccess::Granted,
    )
    .execute(db)
    .await?;
    Ok(())
}

pub async fn set_installation(
    db: impl PgExecutor<'_>,
    id: RepoId,
    installation: InstallationId,
) -> Result<()> {
    sqlx::query!(
        "update repos set installation_id = $2 where id = $1",
        id.0,
        installation.0
    )
    .execute(db)
    .await?;
    Ok(())
}

/// Makes every replica take a new installation token for these repositories.
pub async fn note_access_changed(db: impl PgExecutor<'_>, ids: &[RepoId]) -> Result<()> {
    sqlx::query!(
        "update repos set access_changed_at = now() where id = any($1)",
        ids as _
    )
    .execute(db)
    .await?;
    Ok(())
}

pub async fn set(tx: &mut PgConnection, id: RepoId, settings: &RepoSettings) -> Result<()> {
    sqlx::query!(
        "update repos set admin_public = coalesce($2, admin_public), use_github = coalesce($4,
         use_github),
                          admin_default_branch = case when not $6 then coalesce($3, admin_default_branch) end,
                          alert_url = nullif(coalesce($5, alert_url), '') where id = $1",
        id.0,
        settings.public,
        settings.default_branch,
        settings.github,
        if settings.owner.is_none() {
            settings.alert_url.as_ref()
        } else {
            None
        },
        settings.follow_default_branch,
    )
    .execute(&mut *tx)
    .await?;

    Ok(())
}

pub async fn delete(tx: &mut PgConnection, id: RepoId) -> Result<()> {
    // Other writers lock the repository's rows last, so take their locks first to avoid deadlock.
    locks::names(tx).await?;
    locks::merges(tx, id).await?;
    locks::digests(tx, id).await?;
    locks::rollups(tx, id).await?;
    locks::tests(tx, id).await?;
    sqlx::query!(
        "with gone as (delete from repos where id = $1 returning name, github_id, admin_public),
              outdated as (delete from kept_private kept using gone
                           where kept.name = lower(gone.name) or kept.github_id = gone.github_id)
         insert into kept_private select lower(name), github_id from gone where not admin_public",
        id.0
    )
    .execute(&mut *tx)
    .await?;
    // Most of these tables have no foreign key.
    for table in ["owner_addresses", "imports", "refusals"]
        .iter()
        .chain(shards::TABLES)
    {
        let sql = format!("delete from {table} where repo_id = $1");
        let query = sqlx::query(AssertSqlSafe(sql)).persistent(false).bind(id);
        query.execute(&mut *tx).await?;
    }
    Ok(())
}

pub async fn name(db: impl PgExecutor<'_>, repo: RepoId) -> Result<RepoName> {
    let query = sqlx::query_scalar!(
        r#"select name as "name: RepoName" from repos where id = $1"#,
        repo.0
    );
    query.fetch_optional(db).await?.ok_or(Error::Gone)
}

pub async fn default_branch(db: impl PgExecutor<'_>, repo: RepoId) -> Result<String> {
    let query = sqlx::query_scalar!("select default_branch from repos where id = $1", repo.0);
    query.fetch_optional(db).await?.ok_or(Error::Gone)
}
