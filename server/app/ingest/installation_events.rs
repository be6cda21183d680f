//! What follows when our access to an owner's repositories changes.

use crate::database::Result;
use crate::forge::InstallationChange::{OwnerRenamed, PermissionsGranted, Restored, Withdrawn};
use crate::forge::{InstallationEvent, Source};
use crate::operations::retrying;
use crate::repos::{self, AppAccess, Repo, SyncRepo, changes};
use crate::sync::CatchUp;
use crate::{Service, imports, queue};
use matrixlens_core::model::RepoId;
use sqlx::{PgConnection, PgTransaction};

/// Applies the event in a transaction, which is left for the caller to commit.
pub async fn apply(service: &Service, event: &InstallationEvent) -> Result<PgTransaction<'static>> {
    if event.change == PermissionsGranted {
        let repos = installed(&mut *service.pool.acquire().await?, event).await?;
        let ids: Vec<RepoId> = repos.iter().map(|repo| repo.id).collect();
        retrying::retry_refused(&service.pool, &ids).await?;
    }
    let mut tx = service.pool.begin().await?;
    match event.change {
        Withdrawn => repos::set_app_access(&mut *tx, event.id, None, AppAccess::Withdrawn).await?,
        // The forge's API then tells us each repository's new name.
        OwnerRenamed => {
            for repo in installed(&mut tx, event).await? {
                queue::add(&mut *tx, &SyncRepo { repo: repo.id }).await?;
            }
        }
        _ => change_repos(service, &mut tx, event).await?,
    }
    Ok(tx)
}

async fn change_repos(
    service: &Service,
    tx: &mut PgConnection,
    event: &InstallationEvent,
) -> Result<()> {
    let mut added = Vec::new();
    for seen in &event.added {
        if service.allows_owner(&seen.name) {
            changes::observe(tx, seen, Source::Event).await?;
            added.push(seen.id);
        }
    }
    repos::set_app_access(
        &mut *tx,
        event.id,
        Some(&event.removed),
        AppAccess::Withdrawn,
    )
    .await?;
    let granted = (event.change != Restored).then_some(&added[..]);
    repos::set_app_access(&mut *tx, event.id, granted, AppAccess::Granted).await?;
    // There may be thousands of repositories, so they get only tasks of the lowest priority.
    for repo in installed(tx, event).await? {
        if repo.forge_checked_at.is_none() {
            queue::add(&mut *tx, &CatchUp { repo: repo.id }).await?;
        }
        let is_new = repo.forge_id.is_some_and(|id| added.contains(&id));
        // An import that the forge refused may go on now.
        let may_go_on = matches!(event.change, PermissionsGranted | Restored)
            && imports::get(&mut *tx, repo.id).await?.is_some();
        if service.settings.import_days > 0 && (is_new || may_go_on) {
            changes::import_history(tx, repo.id).await?;
        }
    }
    Ok(())
}

async fn installed(db: &mut PgConnection, event: &InstallationEvent) -> Result<Vec<Repo>> {
    let mut all = repos::all(db).await?;
    all.retain(|repo| repo.installation_id == Some(event.id));
    Ok(all)
}
