//! The known issues, with the tests that are in quarantine.

use crate::database::Result;
use matrixlens_core::model::failures::signature::Signature;
use matrixlens_core::model::{Automatic, KnownIssue, KnownIssueId, MarkKind, RepoId};
use sqlx::types::Json;
use sqlx::{PgConnection, PgExecutor};
use std::collections::HashMap;

/// All known issues, newest first, including those that have ended.
pub async fn all(db: impl PgExecutor<'_>, repo: RepoId) -> Result<Vec<KnownIssue>> {
    let query = sqlx::query!(
        r#"select id, kind as "kind: MarkKind", text, jobs, issue, automatic as "automatic: Json<Automatic>",
                  until, created_by, created_at
           from known_issues where repo_id = $1 order by id desc"#,
        repo.0,
    );
    let known = query.map(|row| KnownIssue {
        id: KnownIssueId(row.id),
        kind: row.kind,
        text: row.text,
        jobs: row.jobs,
        issue: row.issue,
        automatic: row.automatic.map(|json| json.0),
        until: row.until,
        created_by: row.created_by,
        created_at: row.created_at,
    });
    Ok(known.fetch_all(db).await?)
}

/// Stores a known issue in place of the test's automatic entry, and returns its id.
pub async fn add(tx: &mut PgConnection, repo: RepoId, new: &KnownIssue) -> Result<KnownIssueId> {
    if new.jobs.is_none() {
        sqlx::query!(
            "delete from known_issues where repo_id = $1 and automatic is not null and kind = $2 and text = $3",
            repo.0,
            new.kind as MarkKind,
            new.text,
        )
        .execute(&mut *tx)
        .await?;
    }
    let query = sqlx::query_scalar!(
        "insert into known_issues (repo_id, kind, text, jobs, issue, automatic, until, created_by, created_at)
         values ($1, $2, $3, $4, $5, $6, $7, $8, $9) returning id",
        repo.0,
        new.kind as MarkKind,
        new.text,
        new.jobs,
        new.issue,
        new.automatic.as_ref().map(Json) as _,
        new.until,
        new.created_by,
        new.created_at,
    );
    Ok(KnownIssueId(query.fetch_one(tx).await?))
}

/// Ends a test's automatic entry. It stays, to tell when the test may enter again.
pub async fn end_automatic(
    db: impl PgExecutor<'_>,
    repo: RepoId,
    test: &str,
    record: &Automatic,
) -> Result<()> {
    sqlx::query!(
        "update known_issues set automatic = $3, until = now()
         where repo_id = $1 and text = $2 and automatic is not null",
        repo.0,
        test,
        Json(record) as _,
    )
    .execute(db)
    .await?;
    Ok(())
}

pub async fn delete(db: impl PgExecutor<'_>, repo: RepoId, id: KnownIssueId) -> Result<()> {
    sqlx::query!(
        "delete from known_issues where repo_id = $1 and id = $2",
        repo.0,
        id.0
    )
    .execute(db)
    .await?;
    Ok(())
}

/// Deletes the automatic entries that ended this long ago.
pub async fn delete_ended_automatic(
    db: impl PgExecutor<'_>,
    repo: RepoId,
    days: i32,
) -> Result<()> {
    sqlx::query!(
        "delete from known_issues where repo_id = $1 and automatic is not null
             and until < now() - make_interval(days => $2)",
        repo.0,
        days,
    )
    .execute(db)
    .await?;
    Ok(())
}

/// The builds that passed in spite of a test.
#[derive(Clone, Copy, Default, serde::Serialize, utoipa::ToSchema)]
pub struct Saved {
    /// The runs in which quarantine let a job pass.
    pub runs: i64,
    /// The runner time of those jobs, which a re-run would have taken again.
    pub hours: f64,
}

pub async fn saved_by(
    db: impl PgExecutor<'_>,
    repo: RepoId,
    tests: &[i64],
) -> Result<HashMap<Signature, Saved>> {
    let query = sqlx::query!(
        r#"select signature as "signature!", count(distinct run_id) as "runs!", sum(let_pass_s)::float8 / 3600 as "hours!"
           from failures where repo_id = $1 and signature = any($2) and let_pass_s is not null group by signature"#,
        repo.0,
        tests,
    );
    let saved = query.map(|row| {
        (
            Signature(row.signature),
            Saved {
                runs: row.runs,
                hours: row.hours,
            },
        )
    });
    Ok(saved.fetch_all(db).await?.into_iter().collect())
}
