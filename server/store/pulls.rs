//! Pull requests: their heads and their runs.

use super::{RepoId, Result, RunNumber, repos::Source};
use crate::model::{CommitSha, GitHubRepoId, Origin, PullLink, PullNumber, Time};
use sqlx::PgExecutor;

/// A commit as the tip of a branch, perhaps of a fork's.
pub struct Head<'a> {
    pub repo: Option<GitHubRepoId>,
    pub branch: &'a str,
    pub sha: &'a CommitSha,
}

pub struct SeenPull<'a> {
    pub number: PullNumber,
    pub head: Head<'a>,
    pub base_branch: &'a str,
    pub closed_at: Option<Time>,
}

/// An event may be late, so only the REST API reorders the heads, or opens it again.
pub async fn note(
    db: impl PgExecutor<'_>,
    repo: RepoId,
    pull: SeenPull<'_>,
    source: Source,
) -> Result<()> {
    sqlx::query!(
        "insert into pulls (repo_id, number, head_repo_id, head_branch, base_branch, heads, open_until)
        values ($1, $2, $3, $4, $5, array[$6], coalesce($8::timestamptz, '9999-01-01'))
         on conflict (repo_id, number) do update
            set head_repo_id = coalesce($3, pulls.head_repo_id), head_branch = $4, base_branch = $5,
                heads = case when $7 or $6 <> all(pulls.heads)
                             then array_remove(pulls.heads, $6) || $6::text else pulls.heads end,
            open_until = case when $7 then excluded.open_until
                else least(pulls.open_until, excluded.open_until) end",
        repo.0,
        pull.number.0,
        pull.head.repo as _,
        pull.head.branch,
        pull.base_branch,
        pull.head.sha.as_str(),
        source == Source::RestApi, pull.closed_at,
    )
    .execute(db)
    .await?;
    Ok(())
}

/// The newest pull request that has had this head.
pub async fn with_head(
    db: impl PgExecutor<'_>,
    repo: RepoId,
    head: Head<'_>,
) -> Result<Option<PullLink>> {
    let query = sqlx::query_as!(
        PullLink,
        "select number, base_branch from pulls
         where repo_id = $1 and head_repo_id = $2 and head_branch = $3 and $4 = any(heads)
         order by number desc limit 1",
        repo.0,
        head.repo as _,
        head.branch,
        head.sha.as_str(),
    );
    Ok(query.fetch_optional(db).await?)
}

/// Every head that we saw, oldest first.
pub async fn heads(
    db: impl PgExecutor<'_>,
    repo: RepoId,
    number: PullNumber,
) -> Result<Vec<CommitSha>> {
    let query = sqlx::query_scalar!(
        r#"select heads as "heads: Vec<CommitSha>" from pulls where repo_id = $1 and number = $2"#,
        repo.0,
        number.0,
    );
    Ok(query.fetch_optional(db).await?.unwrap_or_default())
}

#[derive(Clone, Default)]
pub struct PullRun {
    pub run: RunNumber,
    pub workflow: String,
    pub workflow_name: Option<String>,
    pub event: Option<String>,
    pub sha: Option<CommitSha>,
    pub created_at: Time,
    pub attempt: i32,
    pub finished: bool,
    pub has_failures: bool,
    pub wants_comment: bool,
    pub changed_at: Time,
    /// It has only just ended on GitHub, and we are about to fetch its full list of jobs.
    pub awaits_sync: bool,
    /// We have written a check run for its latest attempt.
    pub has_check: bool,
}

/// Newest first.
pub async fn pull_runs(
    db: impl PgExecutor<'_>,
    repo: RepoId,
    number: PullNumber,
) -> Result<Vec<PullRun>> {
    let query = sqlx::query_as!(
        PullRun,
        r#"select id as run, workflow, info->>'workflow' as workflow_name, event, sha as "sha: _", created_at, attempt, finished, wants_comment, changed_at,
                  coalesce(totals->'failed' > '0' or totals ? 'failed_runs', false) as "has_failures!",
                  origin = $3 and finished and synced_attempt < attempt
                      and changed_at > now() - interval '3 seconds' as "awaits_sync!",
                  check_attempt is not distinct from attempt as "has_check!"
           from runs where repo_id = $1 and pr = $2 order by created_at desc, id desc limit 20000"#,
        repo.0,
        number.0,
        Origin::GitHub as i16,
    );
    Ok(query.fetch_all(db).await?)
}

/// Far ahead while it is open. `None` if GitHub has not told us.
pub async fn open_until(
    db: impl PgExecutor<'_>,
    repo: RepoId,
    number: PullNumber,
) -> Result<Option<Time>> {
    let query = sqlx::query_scalar!(
        "select open_until from pulls where repo_id = $1 and number = $2",
        repo.0,
        number.0
    );
    Ok(query.fetch_optional(db).await?.flatten())
}

/// The open pull requests for which we have published verdicts, and which ran in the last `days`.
/// The one that ran last comes first.
pub async fn with_verdicts(
    db: impl PgExecutor<'_>,
    repo: RepoId,
    days: i32,
    limit: i64,
) -> Result<Vec<PullNumber>> {
    let query = sqlx::query_scalar!(
        r#"select number as "number: PullNumber" from pulls,
            lateral (select max(changed_at) as at from runs where repo_id = $1 and pr = number) ran
        where repo_id = $1 and verdicts_hash is not null and open_until > now()
            and ran.at > now() - make_interval(days => $2)
        order by ran.at desc limit $3"#,
        repo.0,
        days,
        limit
    );
    Ok(query.fetch_all(db).await?)
}

/// As its latest run that knows them has them.
pub async fn changed_files(
    db: impl PgExecutor<'_>,
    repo: RepoId,
    number: PullNumber,
) -> Result<Option<Vec<String>>> {
    let query = sqlx::query_scalar!(
        "select changed_files from runs where repo_id = $1 and pr = $2 and changed_files is not null order by created_at desc limit 1",
        repo.0,
        number.0,
    );
    Ok(query.fetch_optional(db).await?.flatten())
}
