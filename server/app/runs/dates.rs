//! The date of a run that gives none of its own.

use crate::database::{Error, Result};
use matrixlens_core::model::runs::dating::Predecessor;
use matrixlens_core::model::{RunKey, Time};
use sqlx::PgExecutor;

/// When we first and last heard of a run, by our own clock.
pub struct ArrivalTimes {
    pub first: Time,
    pub last: Time,
    /// The run came with a plausible date of its own.
    pub is_dated: bool,
}

pub async fn heard(db: impl PgExecutor<'_>, key: RunKey) -> Result<ArrivalTimes> {
    let query = sqlx::query_as!(
        ArrivalTimes,
        r#"select received_at as first, changed_at as last,
            coalesce((info->>'created_at')::timestamptz = created_at, false) as "is_dated!"
        from runs where repo_id = $1 and id = $2"#,
        key.repo.0,
        key.run.0
    );
    query.fetch_optional(db).await?.ok_or(Error::Gone)
}

/// Of the workflow's runs that reached us before this one, the latest that began after `date`.
pub async fn predecessor(
    db: impl PgExecutor<'_>,
    key: RunKey,
    workflow: &str,
    date: Time,
) -> Result<Option<Predecessor>> {
    let query = sqlx::query_as!(
        Predecessor,
        "select external_id as id, created_at from runs
        where repo_id = $1 and id < $2 and workflow = $3 and created_at > $4
        order by created_at desc, runs.id desc limit 1",
        key.repo.0,
        key.run.0,
        workflow,
        date
    );
    Ok(query.fetch_optional(db).await?)
}
