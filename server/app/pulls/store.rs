//! Pull requests: their heads and their runs.

use crate::database::Result;
use crate::forge::{ForgePull, Source};
use crate::repos::Repo;
use matrixlens_core::model::limits;
use matrixlens_core::model::text::{clip, without_nul};
use matrixlens_core::model::{
    CommitSha, ForgeRepoId, Origin, PullLink, PullNumber, RepoId, RunId, RunNumber, Time, Totals,
};
use sqlx::PgExecutor;
use sqlx::types::Json;

/// A commit as the tip of a branch, perhaps of a fork's.
pub struct Head<'a> {
    pub repo: Option<ForgeRepoId>,
    pub branch: &'a str,
    pub sha: &'a CommitSha,
}

/// Records a pull request. An event may be late, so only the API reorders heads or reopens it.
pub async fn note(
    db: impl PgExecutor<'_>,
    repo: RepoId,
    pull: &ForgePull,
    source: Source,
    retargeted_at: Option<Time>,
) -> Result<()> {
    let storable = |text: &str| without_nul(clip(text, limits::ID_BYTES));
    sqlx::query!(
        "insert into pulls (repo_id, number, head_repo_id, head_branch, base_branch, heads, open_until, retargeted_at,
                            title, author, updated_at)
        values ($1, $2, $3, $4, $5, array[$6], coalesce($8::timestamptz, '9999-01-01'), $9, $10, $11, $12)
         on conflict (repo_id, number) do update
            set head_repo_id = coalesce($3, pulls.head_repo_id), head_branch = $4, base_branch = $5,
                retargeted_at = greatest(pulls.retargeted_at, $9), author = coalesce($11, pulls.author),
                title = case when $12 < pulls.updated_at then pulls.title else coalesce($10, pulls.title) end,
                updated_at = greatest(pulls.updated_at, $12),
                heads = case when $7 or $6 <> all(pulls.heads)
                             then array_remove(pulls.heads, $6) || $6::text else pulls.heads end,
            open_until = case when $7 then excluded.open_until
                else least(pulls.open_until, excluded.open_until) end",
        repo.0,
        pull.number.0,
        pull.head.repo as _,
        pull.head.branch.as_deref().unwrap_or_default(),
        pull.base.branch.as_deref().unwrap_or_default(),
        pull.head.sha.as_deref().unwrap_or_default(),
        source == Source::Api,
        pull.closed_at,
        retargeted_at,
        pull.title.as_deref().map(storable),
        pull.author.as_deref().map(storable),
        pull.updated_at,
    )
    .execute(db)
    .await?;
    Ok(())
}

/// The open pull requests that have had this head, newest first, or else the newest closed one.
pub async fn with_head(
    db: impl PgExecutor<'_>,
    repo: RepoId,
    head: Head<'_>,
) -> Result<Vec<PullLink>> {
    let query = sqlx::query!(
        r#"select number as "number: PullNumber", base_branch, coalesce(open_until > now(), true) as "is_open!"
           from pulls where repo_id = $1 and head_repo_id = $2 and head_branch = $3 and $4 = any(heads)
           order by 3 desc, number desc"#,
        repo.0,
        head.repo as _,
        head.branch,
        head.sha.as_str(),
    );
    let mut rows = query.fetch_all(db).await?;
    rows.truncate(rows.iter().filter(|row| row.is_open).count().max(1));
    let links = rows.into_iter().map(|row| PullLink {
        number: row.number,
        base_branch: row.base_branch,
    });
    Ok(links.collect())
}

/// What the forge has told us of a pull request. The default if it has told us nothing.
#[derive(Default)]
pub struct StoredPull {
    /// Every head that we saw, oldest first.
    pub heads: Vec<CommitSha>,
    pub head_repo: Option<ForgeRepoId>,
    pub head_branch: Option<String>,
    pub base_branch: Option<String>,
    pub retargeted_at: Option<Time>,
    /// When the pull request was closed, or a far future date while it is open.
    pub open_until: Option<Time>,
    pub title: Option<String>,
    pub author: Option<String>,
}

pub async fn get(db: impl PgExecutor<'_>, repo: RepoId, number: PullNumber) -> Result<StoredPull> {
    let query = sqlx::query_as!(
        StoredPull,
        r#"select heads as "heads: Vec<CommitSha>", head_repo_id as "head_repo: _", nullif(head_branch, '') as head_branch,
                  nullif(base_branch, '') as base_branch, retargeted_at, open_until, title, author
           from pulls where repo_id = $1 and number = $2"#,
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
    pub base_branch: Option<String>,
    pub totals: Json<Totals>,
    pub wants_comment: bool,
    pub changed_at: Time,
    /// The run has ended at the forge, and we have yet to fetch its full list of jobs.
    pub lacks_job_list: bool,
}

/// A pull request's runs, newest first. They include runs that it shares with another pull request,
/// and pushes of its heads from before it was opened.
pub async fn pull_runs(
    db: impl PgExecutor<'_>,
    repo: &Repo,
    number: PullNumber,
) -> Result<Vec<PullRun>> {
    let query = sqlx::query_as!(
        PullRun,
        r#"select id as "run!: _", workflow as "workflow!", info->>'workflow' as workflow_name, event,
                  sha as "sha: _", created_at as "created_at!", attempt as "attempt!", finished as "finished!",
                  wants_comment as "wants_comment!", changed_at as "changed_at!",
                  info->>'base_branch' as base_branch, totals as "totals!: _",
                  origin = $3 and finished and synced_attempt < attempt as "lacks_job_list!"
           from (
               select * from runs where repo_id = $1 and pr = $2
               union all
               select * from runs where repo_id = $1 and other_prs <> '{}' and $2 = any(other_prs)
               union all
               select pushed.* from pulls, unnest(heads) head, lateral (
                   select * from runs where repo_id = $1 and sha = head offset 0) pushed
               where pulls.repo_id = $1 and number = $2 and head_repo_id = $4
                 and pr is null and event = 'push' and branch = head_branch and branch <> $5
           ) runs order by created_at desc, id desc limit 20000"#,
        repo.id.0,
        number.0,
        Origin::Forge as i16,
        repo.forge_id as _,
        repo.default_branch,
    );
    Ok(query.fetch_all(db).await?)
}

/// The pull requests from this branch of the repository itself that have had this head.
pub async fn of_pushed_head(
    db: impl PgExecutor<'_>,
    repo: &Repo,
    branch: &str,
    sha: &CommitSha,
) -> Result<Vec<PullNumber>> {
    let query = sqlx::query_scalar!(
        r#"select number as "number: PullNumber" from pulls
           where repo_id = $1 and head_repo_id = $4 and head_branch = $2 and head_branch <> $5
             and $3 = any(heads)"#,
        repo.id.0,
        branch,
        sha.as_str(),
        repo.forge_id as _,
        repo.default_branch,
    );
    Ok(query.fetch_all(db).await?)
}

/// The other pull requests that have runs of this commit, unless we know them to be closed.
pub async fn sharing_commit(
    db: impl PgExecutor<'_>,
    repo: RepoId,
    number: PullNumber,
    sha: &CommitSha,
) -> Result<Vec<PullNumber>> {
    let query = sqlx::query_scalar!(
        r#"select distinct other as "other!: PullNumber" from runs, unnest(other_prs || pr) other
           where repo_id = $1 and sha = $3 and other <> $2 and not exists (
               select from pulls where repo_id = $1 and number = other and open_until < now())
           order by 1 limit 20"#,
        repo.0,
        number.0,
        sha.as_str(),
    );
    Ok(query.fetch_all(db).await?)
}

/// The saved counts of the pull request's runs that retention has deleted.
pub async fn deleted_runs(
    db: impl PgExecutor<'_>,
    repo: RepoId,
    number: PullNumber,
) -> Result<Vec<PullRun>> {
    let query = sqlx::query!(
        r#"select sha as "sha: CommitSha", workflow, event, created_at, finished, totals as "totals: Json<Totals>"
           from deleted_runs where repo_id = $1 and pr = $2"#,
        repo.0,
        number.0,
    );
    let runs = query.map(|row| PullRun {
        sha: row.sha,
        workflow: row.workflow,
        event: row.event,
        created_at: row.created_at,
        finished: row.finished,
        totals: row.totals,
        ..PullRun::default()
    });
    Ok(runs.fetch_all(db).await?)
}

/// The pull request's runs that changed a file which is not among `files`.
pub async fn runs_that_changed_more(
    db: impl PgExecutor<'_>,
    repo: RepoId,
    number: PullNumber,
    files: &[String],
) -> Result<Vec<RunId>> {
    let query = sqlx::query_scalar!(
        r#"select external_id as "id: RunId" from runs where repo_id = $1 and pr = $2
               and exists (select unnest(changed_files) except select unnest($3::text[]))"#,
        repo.0,
        number.0,
        files,
    );
    Ok(query.fetch_all(db).await?)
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

/// The pull request's changed files, from the latest run that lists them.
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
