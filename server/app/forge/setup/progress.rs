//! What the database shows of a forge's setting up.

use crate::database::Result;
use crate::forge::Forge;
use sqlx::PgExecutor;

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

pub async fn of(db: impl PgExecutor<'_>, forge: Forge) -> Result<Progress> {
    let ids = forge.stored_ids();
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
                    union all select repo_id, trouble from pulls where trouble is not null and coalesce(open_until > now(), true)
                    union all select id, check_run_trouble from repos where check_run_trouble is not null
                ) refused join repos on id = repo_id
                where coalesce(github_id between $1 and $2, true) limit 1) as refusal,
               exists (select from ours join runs on repo_id = ours.id
                       where is_baseline and branch = default_branch) as "has_history!",
               (select count(*) from imports join ours on id = repo_id
                where waiting is distinct from '{}') as "imports_going!",
               exists (select from imports join ours on id = repo_id join refusals using (repo_id)
                       where waiting is distinct from '{}' and subject = 'runs') as "is_import_refused!",
               (select coalesce(sum(cardinality(waiting)), 0)
                from imports join ours on id = repo_id) as "runs_to_import!",
               (select '/r/' || name || '/pulls/' || number from pulls join repos on id = repo_id
                where comment_id is not null and github_id between $1 and $2 limit 1) as commented"#,
        ids.start(),
        ids.end()
    );
    Ok(query.fetch_one(db).await?)
}
