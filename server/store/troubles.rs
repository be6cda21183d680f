//! What keeps us from doing our work on GitHub, for the administrator.

use super::Result;
use serde::{Deserialize, Serialize};
use sqlx::PgExecutor;

/// Why a pull request has no comment or check run, or a repository not the config that it should have.
#[derive(Debug, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Trouble {
    pub repo: String,
    pub pr: Option<i32>,
    pub reason: String,
}

pub async fn all(db: impl PgExecutor<'_>) -> Result<Vec<Trouble>> {
    let query = sqlx::query_as!(
        Trouble,
        r#"(select name as "repo!", number as pr, trouble as "reason!" from pulls join repos on repos.id = repo_id
            where trouble is not null order by trouble_at desc limit 100)
           union all select name, null, 'its config has an error: ' || github_config_error from repos where github_config_error is not null
           union all select name, null, 'no check run: ' || check_run_trouble from repos where check_run_trouble is not null
           union all select name, null, 'the App is not installed for it' from repos where uninstalled
           union all select name, null, 'GitHub''s rate limit pauses it until ' || date_trunc('second', github_paused_until)
                     from repos where github_paused_until > now()"#
    );
    Ok(query.fetch_all(db).await?)
}
