//! Stores the results of analyses until the history, the analysis or the release changes.

use crate::database::{Error, Result};
use matrixlens_core::model::{ANALYSIS_VERSION, RepoId};
use sqlx::PgExecutor;
use std::time::Duration;

const RELEASE: &str = env!("CARGO_PKG_VERSION");

#[derive(Clone, Copy, sqlx::Type)]
#[sqlx(type_name = "text", rename_all = "snake_case")]
pub enum CacheKind {
    Regressions,
    Flaky,
    Advice,
    Machines,
    Tests,
    /// Whether a pull request can merge.
    Pull,
    /// What plans are made from.
    Statistics,
}

#[derive(Clone, Copy)]
pub struct CacheKey<'a> {
    pub kind: CacheKind,
    /// Tells entries of one kind apart, for example by workflow.
    pub subject: &'a str,
}

impl From<CacheKind> for CacheKey<'_> {
    fn from(kind: CacheKind) -> Self {
        Self { kind, subject: "" }
    }
}

pub struct CacheEntry {
    pub history_version: i64,
    /// The result as JSON, if this release has stored one.
    pub json: Option<String>,
    /// How often the history has changed since the result was stored.
    pub changes_behind: i64,
}

pub async fn read(db: impl PgExecutor<'_>, repo: RepoId, key: CacheKey<'_>) -> Result<CacheEntry> {
    read_all(db, repo, key.kind, &[key.subject.to_owned()])
        .await?
        .pop()
        .ok_or(Error::Gone)
}

/// An entry for each subject, in their order.
pub async fn read_all(
    db: impl PgExecutor<'_>,
    repo: RepoId,
    kind: CacheKind,
    subjects: &[String],
) -> Result<Vec<CacheEntry>> {
    let query = sqlx::query_as!(
        CacheEntry,
        r#"select repo_states.history_version, body as "json?",
                  coalesce(repo_states.history_version - findings.history_version, 0) as "changes_behind!"
           from repo_states cross join unnest($5::text[]) with ordinality wanted (subject, position)
           left join findings
             on (findings.repo_id, kind, analysis_version, release, findings.subject) = ($1, $2, $3, $4, wanted.subject)
           where repo_states.repo_id = $1 order by position"#,
        repo.0,
        kind as _,
        ANALYSIS_VERSION,
        RELEASE,
        subjects,
    );
    Ok(query.fetch_all(db).await?)
}

/// Deletes the entries of this kind for all other subjects.
pub async fn keep_only(
    db: impl PgExecutor<'_>,
    repo: RepoId,
    kind: CacheKind,
    subjects: &[String],
) -> Result<()> {
    sqlx::query!(
        "delete from findings where repo_id = $1 and kind = $2 and subject <> all($3)",
        repo.0,
        kind as _,
        subjects,
    )
    .execute(db)
    .await?;
    Ok(())
}

/// Goes up whenever the cached analyses are out of date.
pub async fn history_version(db: impl PgExecutor<'_>, repo: RepoId) -> Result<i64> {
    let query = sqlx::query_scalar!(
        "select history_version from repo_states where repo_id = $1",
        repo.0
    );
    query.fetch_optional(db).await?.ok_or(Error::Gone)
}

pub async fn save(
    db: impl PgExecutor<'_>,
    repo: RepoId,
    key: CacheKey<'_>,
    history_version: i64,
    json: &str,
) -> Result<()> {
    sqlx::query!(
        "insert into findings (repo_id, kind, history_version, body, analysis_version, release, subject)
         values ($1, $2, $3, $4, $5, $6, $7)
         on conflict (repo_id, kind, subject) do update
            set history_version = $3, body = $4, analysis_version = $5, release = $6,
                made_at = excluded.made_at
         where findings.history_version <= $3",
        repo.0,
        key.kind as _,
        history_version,
        json,
        ANALYSIS_VERSION,
        RELEASE,
        key.subject,
    )
    .execute(db)
    .await?;
    Ok(())
}

/// Marks all of a repository's cached analyses as out of date.
pub async fn invalidate(db: impl PgExecutor<'_>, repo: RepoId) -> Result<()> {
    sqlx::query!(
        "update repo_states set history_version = history_version + 1 where repo_id = $1",
        repo.0
    )
    .execute(db)
    .await?;
    Ok(())
}

pub async fn invalidate_if_older_than(
    db: impl PgExecutor<'_>,
    repo: RepoId,
    age: Duration,
) -> Result<()> {
    sqlx::query!(
        "update repo_states set history_version = history_version + 1
         where repo_id = $1 and exists (
             select from findings where repo_id = $1 and history_version = repo_states.history_version
                                    and made_at < now() - make_interval(secs => $2))",
        repo.0,
        age.as_secs_f64(),
    )
    .execute(db)
    .await?;
    Ok(())
}
