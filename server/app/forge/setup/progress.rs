//! What the database shows of a forge's setting up.

use crate::branches;
use crate::database::{Result, shards};
use crate::forge::{Forge, troubles};
use matrixlens_core::model::RepoId;
use sqlx::PgPool;

pub struct Progress {
    pub has_delivery: bool,
    /// The repositories that the forge sends events for.
    pub repos: i64,
    /// The repositories that we have read over the API.
    pub repos_read: i64,
    /// One of its refusals for these repositories.
    pub refusal: Option<String>,
    pub has_history: bool,
    pub imports_going: i64,
    pub is_import_refused: bool,
    pub runs_to_import: i64,
    /// The page of a pull request that has our comment.
    pub commented: Option<String>,
}

pub async fn of(pool: &PgPool, forge: Forge) -> Result<Progress> {
    let ids = forge.stored_ids();
    let results = Results::of(pool, forge).await?;
    let refused = troubles::refused_pulls(pool)
        .await?
        .into_iter()
        .filter(|pull| pull.may_be_open);
    let (refused_repos, reasons): (Vec<i64>, Vec<String>) =
        refused.map(|pull| (pull.repo.0, pull.reason)).unzip();
    let query = sqlx::query_as!(
        Progress,
        r#"with ours as (select * from repos
                        where sends_events and not uninstalled and github_id between $1 and $2)
           select exists (select from deliveries where github_repo_id between $1 and $2)
                   or exists (select from ours) as "has_delivery!",
               (select count(*) from ours) as "repos!",
               (select count(github_checked_at) from ours) as "repos_read!",
               (select name || ': ' || reason from (
                    select repo_id, reason from refusals where subject in ('permissions', 'runs', 'pulls', 'issues', 'probes')
                    union all select * from unnest($3::bigint[], $4::text[])
                    union all select id, check_run_trouble from repos where check_run_trouble is not null
                ) refused join repos on id = repo_id
                where coalesce(github_id between $1 and $2, true) limit 1) as refusal,
               $5::boolean as "has_history!",
               (select count(*) from imports join ours on id = repo_id
                where waiting is distinct from '{}') as "imports_going!",
               exists (select from imports join ours on id = repo_id join refusals using (repo_id)
                       where waiting is distinct from '{}' and subject = 'runs') as "is_import_refused!",
               (select coalesce(sum(cardinality(waiting)), 0)
                from imports join ours on id = repo_id) as "runs_to_import!",
               (select '/r/' || name || '/pulls/' || $7::int from repos where id = $6) as commented"#,
        ids.start(),
        ids.end(),
        &refused_repos,
        &reasons,
        results.has_history,
        results.commented.map(|(repo, _)| repo),
        results.commented.map(|(_, number)| number),
    );
    Ok(query.fetch_one(pool).await?)
}

/// What the tables of results show. On Citus they cannot be joined with `repos`.
#[derive(Default)]
struct Results {
    has_history: bool,
    /// A repository's id, and one of its pull requests that has our comment.
    commented: Option<(i64, i32)>,
}

impl Results {
    async fn of(pool: &PgPool, forge: Forge) -> Result<Self> {
        let forge_ids = forge.stored_ids();
        let repos = sqlx::query!(
            r#"select id, case when sends_events and not uninstalled then default_branch end as branch
               from repos where id = any($3) and github_id between $1 and $2"#,
            forge_ids.start(),
            forge_ids.end(),
            shards::reachable_repos(pool).await? as _,
        );
        let repos = repos.fetch_all(pool).await?;
        if repos.is_empty() {
            return Ok(Self::default());
        }
        let mut has_history = false;
        for repo in &repos {
            if !has_history && let Some(branch) = &repo.branch {
                has_history = branches::has_own_run(pool, RepoId(repo.id), branch).await?;
            }
        }
        let commented = sqlx::query!(
            "select repo_id, number from pulls where repo_id = any($1) and comment_id is not null limit 1",
            &repos.iter().map(|repo| repo.id).collect::<Vec<_>>(),
        );
        Ok(Self {
            has_history,
            commented: commented
                .map(|row| (row.repo_id, row.number))
                .fetch_optional(pool)
                .await?,
        })
    }
}
