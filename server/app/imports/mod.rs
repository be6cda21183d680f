//! Fetching a repository's past runs from its forge, which never leads to a comment.

pub mod api;
pub mod backfill;
pub mod import_history;
mod store;

pub use import_history::ImportHistory;
pub use store::*;

use crate::{Feature, queue};
use matrixlens_core::model::RepoId;
use utoipa_axum::routes;

pub fn feature() -> Feature {
    Feature::default()
        .task::<ImportHistory>()
        .api(routes!(api::missing_runs))
        .api(routes!(api::import_run))
}

/// Goes on with an import that the forge has refused, if there is one.
pub async fn resume(db: &mut sqlx::PgConnection, repo: RepoId) -> crate::database::Result<()> {
    if get(&mut *db, repo)
        .await?
        .is_some_and(|import| !import.is_finished())
    {
        queue::add_unless_waiting(db, &ImportHistory { repo }).await?;
    }
    Ok(())
}
