//! What keeps us from doing our work on the forge, and the work that waits for it to end.

use crate::database::{Result, shards};
use crate::repos;
use matrixlens_core::model::{PullNumber, RepoId, RunKey};
use matrixlens_core::wire::Trouble;
use sqlx::{PgConnection, PgExecutor, PgPool};

/// What can be refused for a whole repository.
#[derive(Clone, Copy, sqlx::Type)]
#[sqlx(type_name = "text", rename_all = "snake_case")]
pub enum Subject {
    Runs,
    Pulls,
    /// The App's installation or the token's user lacks a permission.
    Permissions,
    /// The issues of incidents.
    Issues,
    /// Alerts, which the alert address refuses and not the forge.
    Alerts,
    CodeOwners,
    Probes,
    /// Another forge has a repository of the same name.
    Name,
}

/// Records a refusal, or clears it if `refusal` is `None`.
pub async fn note(
    db: impl PgExecutor<'_>,
    repo: RepoId,
    subject: Subject,
    refusal: Option<&str>,
) -> Result<()> {
    let query = match refusal {
        Some(reason) => sqlx::query!(
            "insert into refusals values ($1, $2, $3)
             on conflict (repo_id, subject) do update set reason = $3",
            repo.0,
            subject as _,
            reason,
        ),
        None => sqlx::query!(
            "delete from refusals where repo_id = $1 and subject = $2",
            repo.0,
            subject as _,
        ),
    };
    query.execute(db).await?;
    Ok(())
}

/// Forgets which names are taken. Those that still are will be noted again.
pub async fn forget_taken_names(db: impl PgExecutor<'_>) -> Result<()> {
    sqlx::query!("delete from refusals where subject = 'name'")
        .execute(db)
        .await?;
    Ok(())
}

/// Lists at most 100 troubles of each kind, since one cause may hit thousands of repositories.
pub async fn all(pool: &PgPool) -> Result<Vec<Trouble>> {
    let mut troubles = of_pulls(pool).await?;
    troubles.extend(of_repos(pool).await?);
    Ok(troubles)
}

async fn of_pulls(pool: &PgPool) -> Result<Vec<Trouble>> {
    let mut troubles = Vec::new();
    for pull in refused_pulls(pool).await?.into_iter().take(100) {
        troubles.push(Trouble {
            repo: repos::name(pool, pull.repo).await?.to_string(),
            pr: Some(pull.number),
            reason: pull.reason,
        });
    }
    Ok(troubles)
}

/// A pull request that could not be given its comment.
pub struct RefusedPull {
    pub repo: RepoId,
    pub number: PullNumber,
    pub reason: String,
    pub may_be_open: bool,
}

/// The latest refusal comes first.
pub async fn refused_pulls(pool: &PgPool) -> Result<Vec<RefusedPull>> {
    let repos = shards::reachable_repos(pool).await?;
    if repos.is_empty() {
        return Ok(Vec::new());
    }
    let query = sqlx::query_as!(
        RefusedPull,
        r#"select repo_id as repo, number, trouble as "reason!", coalesce(open_until > now(), true) as "may_be_open!"
           from pulls where trouble is not null and repo_id = any($1) order by trouble_at desc"#,
        repos as _,
    );
    Ok(query.fetch_all(pool).await?)
}

async fn of_repos(db: impl PgExecutor<'_>) -> Result<Vec<Trouble>> {
    let query = sqlx::query_as!(
        Trouble,
        r#"(select name as "repo!", null::int as "pr: PullNumber", case subject when 'runs' then 'its runs cannot be read: '
                          when 'pulls' then 'its pull requests cannot be read: ' when 'probes' then 'probes do not start: '
                       when 'issues' then 'an incident''s issue cannot be written: ' when 'alerts' then 'an alert was not taken: ' else '' end || reason as "reason!"
                      from refusals join repos on repos.id = repo_id order by name limit 100)
           union all (select name, null, 'an alert for ' || owner || ' was not taken: ' || refusal
                      from owner_addresses join repos on repos.id = repo_id where refusal is not null limit 100)
           union all (select name, null, 'its config has an error: ' || github_config_error
                      from repos where github_config_error is not null limit 100)
           union all (select name, null, case when github_id < 0 then 'no commit status: ' else 'no check run: ' end || check_run_trouble
                      from repos where check_run_trouble is not null limit 100)
           union all (select name, null, 'the App is not installed for it'
                      from repos where uninstalled limit 100)
           union all (select name, null, case when github_id < 0 then 'Gitea' else 'GitHub' end || '''s rate limit pauses it until '
                          || date_trunc('second', github_paused_until)
                      from repos where github_paused_until > now() limit 100)
           union all (select split_part(min(name), '/', 1) || '/*', null,
                          format('%s of GitHub''s %s requests an hour are left, so the less urgent wait until %s',
                                 remaining, allowed, resets_at)
                      from github_quotas join repos on coalesce(installation_id, 0) = account
                      where resets_at > now() and use_github and coalesce(github_id, 0) >= 0 group by account limit 100)"#
    );
    Ok(query.fetch_all(db).await?)
}

/// The repositories of which the forge has refused us something.
pub async fn refused_repos(pool: &PgPool) -> Result<Vec<RepoId>> {
    let pulls = refused_pulls(pool).await?;
    let query = sqlx::query_scalar!(
        r#"select id as "id!: RepoId" from repos where check_run_trouble is not null or id = any($1)
           union select repo_id from refusals order by 1"#,
        &pulls.iter().map(|pull| pull.repo.0).collect::<Vec<_>>(),
    );
    Ok(query.fetch_all(pool).await?)
}

/// The latest pull requests whose comment or check was refused. Forgets the refused checks, so that
/// they are written again.
pub async fn take_refused_pulls(
    db: impl PgExecutor<'_>,
    repo: RepoId,
    days: i32,
) -> Result<Vec<PullNumber>> {
    let query = sqlx::query_scalar!(
        r#"with unchecked as (
               delete from check_runs using runs
               where check_runs.repo_id = $1 and github_id is null and not is_creating
                 and (runs.repo_id, runs.id) = ($1, run_id)
                 and created_at > now() - make_interval(days => $2) returning pr)
           select pr as "pr!: PullNumber" from unchecked where pr is not null
           union select number from pulls
                 where repo_id = $1 and trouble is not null and (open_until is null or open_until > now())
           order by 1 desc limit 200"#,
        repo.0,
        days,
    );
    Ok(query.fetch_all(db).await?)
}

/// The latest runs that may lack their jobs or their pull request because of a refusal.
pub async fn unread_runs(db: &mut PgConnection, repo: RepoId, days: i32) -> Result<Vec<RunKey>> {
    let refusal = sqlx::query!(
        "select subject from refusals where repo_id = $1 limit 1",
        repo.0
    );
    if refusal.fetch_optional(&mut *db).await?.is_none() {
        return Ok(Vec::new());
    }
    let query = sqlx::query_as!(
        RunKey,
        "select repo_id as repo, id as run from runs
         where repo_id = $1 and origin <> 0 and wants_comment
           and created_at > now() - make_interval(days => $2)
           and (synced_attempt < attempt or (pr is null and not is_baseline))
         order by created_at desc limit 200",
        repo.0,
        days,
    );
    Ok(query.fetch_all(db).await?)
}
