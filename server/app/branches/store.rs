//! What a repository's runs tell of its branches.

use crate::database::Result;
use crate::runs::Position;
use matrixlens_core::model::default_branch::BranchUse;
use matrixlens_core::model::{
    ANALYSIS_VERSION, CommitSha, RepoId, RunId, RunKey, RunNumber, Status, Time, TimeSpan, Totals,
};
use sqlx::types::Json;
use sqlx::{PgConnection, PgExecutor, PgPool};

/// A run of a branch in which something passed or failed.
pub struct BranchRun {
    pub number: RunNumber,
    pub id: RunId,
    pub workflow: String,
    pub sha: Option<CommitSha>,
    pub created_at: Time,
    pub finished: bool,
    pub was_cancelled: bool,
    pub totals: Json<Totals>,
    /// The run's `run-name:` was stored as its workflow, so no later run can replace it.
    pub is_one_off: bool,
}

/// Each workflow's latest `limit` runs, newest first, within `days` of the branch's last run.
pub async fn runs_with_results(
    db: impl PgExecutor<'_>,
    repo: RepoId,
    branch: &str,
    only_workflow: Option<&str>,
    days: i32,
    limit: i64,
) -> Result<Vec<BranchRun>> {
    // The recursion steps through the index from one workflow to the next.
    let query = sqlx::query_as!(
        BranchRun,
        r#"with recursive keys (key) as (
            select min(workflow) from runs where repo_id = $1 and branch = $2 and is_baseline
            union all
            select (select min(workflow) from runs
                    where repo_id = $1 and branch = $2 and is_baseline and workflow > key)
            from keys where key is not null
        )
        select id as "number!: _", external_id as "id!: _", workflow as "workflow!", sha as "sha: _",
            created_at as "created_at!", finished as "finished!", totals as "totals!: _",
            coalesce(info->>'conclusion' = 'cancelled', false) as "was_cancelled!",
            coalesce(known.key is null and origin = 2 and event = 'push' and info->>'title' = workflow,
                false) as "is_one_off!"
        from keys
        left join workflows known on known.repo_id = $1 and known.key = keys.key,
        lateral (
            select * from runs
            where repo_id = $1 and branch = $2 and is_baseline and workflow = keys.key and not ignored
                and (totals->'passed' > '0' or totals->'failed' > '0' or totals ? 'failed_runs')
                and ($3::text is not null or created_at > (
                    select max(created_at) - make_interval(days => $4) from runs
                    where repo_id = $1 and branch = $2 and created_at < now() + interval '7 days'))
            order by created_at desc, id desc limit $5
        ) latest
        where $3 is null or $3 in (keys.key, known.name)
        order by created_at desc, id desc"#,
        repo.0,
        branch,
        only_workflow,
        days,
        limit
    );
    Ok(query.fetch_all(db).await?)
}

/// The branch's latest run of this commit. Either hash may be shortened.
pub async fn run_of_commit(
    db: impl PgExecutor<'_>,
    repo: RepoId,
    branch: &str,
    sha: &CommitSha,
) -> Result<Option<Position>> {
    let query = sqlx::query_as!(
        Position,
        r#"select created_at as "created_at!", id as "run!: _" from (
            select id, created_at, branch, is_fork from runs
            where repo_id = $1 and sha between left($3, 7) and left($3, 7) || 'z'
                and (sha = $3 or ($3 ~ '^[0-9a-f]{7,}$' and (starts_with(sha, $3) or starts_with($3, sha))))
            offset 0
        ) of_commit
        where branch = $2 and not is_fork order by created_at desc, id desc limit 1"#,
        repo.0,
        branch,
        sha.as_str()
    );
    Ok(query.fetch_optional(db).await?)
}

/// How the repository's latest runs use each branch.
pub async fn uses(db: impl PgExecutor<'_>, repo: RepoId) -> Result<Vec<BranchUse>> {
    let query = sqlx::query_as!(
        BranchUse,
        r#"with latest as (
            select branch, info->>'base_branch' as base_branch, is_baseline, is_fork, pr, event,
                coalesce(sha, external_id) as commit
            from runs where repo_id = $1 order by created_at desc limit 500
        )
        select name as "name!",
            count(distinct commit) filter (where branch = name and is_baseline) as "own_commits!",
            count(distinct pr) filter (where base_branch = name) as "pulls_into!",
            count(distinct pr) filter (where branch = name and not is_fork) as "pulls_from!",
            count(*) filter (where branch = name and event = 'schedule') as "scheduled_runs!"
        from latest, unnest(array[branch, base_branch]) name
        where name is not null group by name order by name"#,
        repo.0
    );
    Ok(query.fetch_all(db).await?)
}

/// Our guess at the default branch of a repository for which nobody has named one.
pub struct Guess {
    pub branch: Option<String>,
    /// A run of `main` itself is stored.
    pub has_main: bool,
}

/// `None` if the forge or the administrator has named the default branch.
pub async fn guess(pool: &PgPool, repo: RepoId) -> Result<Option<Guess>> {
    let guessed = sqlx::query_scalar!(
        "select guessed_default_branch from repos
         where id = $1 and admin_default_branch is null and github_default_branch is null",
        repo.0
    );
    let Some(branch) = guessed.fetch_optional(pool).await? else {
        return Ok(None);
    };
    let has_main = has_own_run(pool, repo, "main").await?;
    Ok(Some(Guess { branch, has_main }))
}

/// Whether a run of the branch itself is stored.
pub async fn has_own_run(db: impl PgExecutor<'_>, repo: RepoId, branch: &str) -> Result<bool> {
    let query = sqlx::query_scalar!(
        r#"select exists (select from runs where repo_id = $1 and branch = $2 and is_baseline) as "found!""#,
        repo.0,
        branch,
    );
    Ok(query.fetch_one(db).await?)
}

pub async fn set_guess(db: impl PgExecutor<'_>, repo: RepoId, branch: Option<&str>) -> Result<()> {
    sqlx::query!(
        "update repos set guessed_default_branch = $2 where id = $1",
        repo.0,
        branch
    )
    .execute(db)
    .await?;
    Ok(())
}

/// Every workflow that has run on the branch.
pub async fn workflows(
    db: impl PgExecutor<'_>,
    repo: RepoId,
    branch: &str,
) -> Result<Vec<BranchWorkflow>> {
    let query = sqlx::query_as!(
        BranchWorkflow,
        r#"with recursive keys (key) as (
               select min(workflow) from runs where repo_id = $1 and branch = $2 and is_baseline
               union all
               select (select min(workflow) from runs where repo_id = $1 and branch = $2 and is_baseline and workflow > key)
               from keys where key is not null)
           select key as "key!",
                  (select max(created_at) from runs where repo_id = $1 and branch = $2 and is_baseline and workflow = key) as "last_ran_at!"
           from keys where key is not null"#,
        repo.0,
        branch,
    );
    Ok(query.fetch_all(db).await?)
}

pub struct BranchWorkflow {
    pub key: String,
    pub last_ran_at: Time,
}

/// Whether some of the branch's digests have yet to follow a new config or analysis version.
pub async fn is_being_analysed_again(
    db: impl PgExecutor<'_>,
    repo: RepoId,
    branch: &str,
) -> Result<bool> {
    let query = sqlx::query_scalar!(
        r#"select exists (select from runs where repo_id = $1 and stale and branch = $2 and is_baseline
                          and digested_version >= changed_version)
               or exists (select from runs where analysis_version < $3 and not stale and repo_id = $1 and branch = $2 and is_baseline)
           as "found!""#,
        repo.0,
        branch,
        ANALYSIS_VERSION,
    );
    Ok(query.fetch_one(db).await?)
}

pub struct TestedCommit {
    pub sha: CommitSha,
    pub title: Option<String>,
    pub author: Option<String>,
    pub changed_files: Option<Vec<String>>,
}

/// The commits of the branch that first ran after the period's start, and by its end. Newest first.
pub async fn commits(
    db: impl PgExecutor<'_>,
    repo: RepoId,
    branch: &str,
    period: TimeSpan,
    limit: usize,
) -> Result<Vec<TestedCommit>> {
    let query = sqlx::query_as!(
        TestedCommit,
        r#"select sha as "sha!: _", title, author, changed_files
           from (select distinct on (sha) sha, info->>'title' as title, info->>'commit_author' as author, changed_files, created_at, id from runs this
                 where repo_id = $1 and branch = $2 and is_baseline and created_at between $3 and $4 and sha is not null
                   and not exists (select from runs where repo_id = $1 and sha = this.sha and branch = $2 and is_baseline and created_at < $3)
                 order by sha, event = 'push' desc nulls last, created_at) commits
           order by created_at desc, id desc limit $5"#,
        repo.0,
        branch,
        period.start,
        period.end,
        limit as i64,
    );
    Ok(query.fetch_all(db).await?)
}

/// Whether another commit of the branch has begun to run after this run.
pub async fn has_moved_on(db: impl PgExecutor<'_>, key: RunKey) -> Result<bool> {
    let query = sqlx::query_scalar!(
        r#"select exists (select from runs this join runs later using (repo_id, branch, is_fork)
                          where repo_id = $1 and this.id = $2 and later.sha <> this.sha
                            and (later.created_at, later.id) > (this.created_at, this.id)) as "found!""#,
        key.repo.0,
        key.run.0,
    );
    Ok(query.fetch_one(db).await?)
}

/// Gives a branch's history to its new name, unless a branch of that name ran beside it. The runs'
/// own fields keep the name that they were sent with.
pub async fn rename(db: &mut PgConnection, repo: RepoId, old: &str, new: &str) -> Result<()> {
    sqlx::query!(
        "with renamed as (
             update runs set branch = $3
             where repo_id = $1 and branch = $2 and is_baseline and not exists (
                 select from runs where repo_id = $1 and branch = $3 and is_baseline and created_at < (
                     select max(created_at) from runs where repo_id = $1 and branch = $2 and is_baseline))
             returning id)
         update incidents set body = jsonb_set(body, '{branch}', to_jsonb($3::text))
         where repo_id = $1 and body->>'branch' = $2 and exists (select from renamed)",
        repo.0,
        old,
        new,
    )
    .execute(db)
    .await?;
    Ok(())
}

/// Where the failures of a job that is red now began.
pub struct StreakStart {
    pub first_bad: RunNumber,
    pub last_good: Option<RunNumber>,
}

/// Looks a job up by its key in every earlier run of the branch, without reading their digests.
pub async fn start_of_streak(
    db: impl PgExecutor<'_>,
    repo: RepoId,
    branch: &str,
    workflow: &str,
    key_hash: i32,
) -> Result<Option<StreakStart>> {
    let query = sqlx::query_as!(
        StreakStart,
        r#"with results as not materialized (
               select runs.id, created_at, status from runs, lateral (
                   select status from jobs where repo_id = $1 and run_id = runs.id and key_hash = $4
                   order by attempt desc limit 1) latest
               where repo_id = $1 and branch = $2 and workflow = $3 and is_baseline and not ignored
           ), good as (
               select id, created_at from results where status = $5 order by created_at desc, id desc limit 1)
           select id as "first_bad!: _", (select id from good) as "last_good: _" from results
           where status = any($6) and created_at >= coalesce((select created_at from good), '-infinity')
               and not exists (select from good where (created_at, id) > (results.created_at, results.id))
           order by created_at, id limit 1"#,
        repo.0,
        branch,
        workflow,
        key_hash,
        Status::Passed as i16,
        &[Status::Failed as i16, Status::TimedOut as i16],
    );
    Ok(query.fetch_optional(db).await?)
}
