//! Retention. Each call removes one small batch and says whether it found anything.

use super::Result;
use sqlx::PgExecutor;

pub async fn deliveries(db: impl PgExecutor<'_>, days: i32) -> Result<bool> {
    let query = sqlx::query!(
        "delete from deliveries where id in (select id from deliveries where outcome is not null order by id limit 2000)
           and received_at < now() - make_interval(days => $1)",
        days
    );
    Ok(query.execute(db).await?.rows_affected() > 0)
}

pub async fn sessions(db: impl PgExecutor<'_>) -> Result<()> {
    sqlx::query!("delete from sessions where expires_at < now()").execute(db).await?;
    Ok(())
}

/// Steps, targets, tests and errors. Statuses, times, tags and cache counts stay.
pub async fn details(db: impl PgExecutor<'_>, days: i32) -> Result<bool> {
    let query = sqlx::query_scalar!(
        r#"with old as (update runs set details_pruned = true where (repo_id, id) in
                            (select repo_id, id from runs where not details_pruned and not stale
                             and created_at < now() - make_interval(days => $1) limit 10 for update skip locked)
                        returning repo_id, id),
                cleared as (update jobs set details = null from old
                            where (jobs.repo_id, jobs.run_id) = (old.repo_id, old.id) and details is not null)
           select count(*) > 0 as "found!" from old"#,
        days
    );
    Ok(query.fetch_one(db).await?)
}

/// Whole days only, and only once their roll-ups are made, which are then final.
pub async fn runs(db: impl PgExecutor<'_>, days: i32) -> Result<bool> {
    let query = sqlx::query_scalar!(
        r#"with old as (delete from runs where (repo_id, id) in
                            (select repo_id, id from runs candidate
                             where created_at < ((now() at time zone 'UTC')::date - $1::int)::timestamp at time zone 'UTC'
                               and not exists (select from runs where repo_id = candidate.repo_id and stale
                                               and created_at < candidate.created_at + interval '1 day')
                               and not exists (select from stale_days where repo_id = candidate.repo_id and day <= digested_day)
                             order by created_at limit 10 for update skip locked)
                        returning repo_id, id, digested_day),
                gone as (delete from jobs using old where (jobs.repo_id, jobs.run_id) = (old.repo_id, old.id)),
                final as (update repos set history_version = history_version + 1,
                              pruned_before = greatest(pruned_before, (select max(digested_day) + 1 from old where repo_id = repos.id))
                          where id in (select repo_id from old))
           select count(*) > 0 as "found!" from old"#,
        days
    );
    Ok(query.fetch_one(db).await?)
}
