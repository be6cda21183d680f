//! Retention. Each call removes one small batch and says whether it found anything. An old run is
//! kept if it changed within the period and is unfinished, was run again, or has a job that ended
//! within the period.

use crate::database::Result;
use matrixlens_core::model::ANALYSIS_VERSION;
use sqlx::PgExecutor;

pub async fn deliveries(db: impl PgExecutor<'_>, days: i32) -> Result<bool> {
    let query = sqlx::query!(
        "delete from deliveries where id in (select id from deliveries where state <> 'waiting'
         order by id limit 2000)
           and received_at < now() - make_interval(days => $1)",
        days
    );
    Ok(query.execute(db).await?.rows_affected() > 0)
}

pub async fn sessions(db: impl PgExecutor<'_>) -> Result<()> {
    sqlx::query!("delete from sessions where expires_at < now()")
        .execute(db)
        .await?;
    Ok(())
}

/// Deletes the plans that no run has followed.
pub async fn plans(db: impl PgExecutor<'_>) -> Result<()> {
    sqlx::query!(
        "delete from plans where made_at between now() - interval '3 days' and now() - interval '2 days'
             and not exists (select from runs where (repo_id, external_id) = (plans.repo_id, run))"
    )
    .execute(db)
    .await?;
    Ok(())
}

/// Deletes steps, targets, tests and errors, and keeps statuses, times, tags and cache counts. The
/// current digest is saved too, so that a later analysis still knows the failures.
pub async fn details(db: impl PgExecutor<'_>, days: i32) -> Result<bool> {
    let query = sqlx::query_scalar!(
        r#"with old as (
            update runs set details_pruned = true where (repo_id, id) in (
                select repo_id, id from runs candidate
                where not details_pruned and not stale and analysis_version >= $2
                    and created_at < now() - make_interval(days => $1)
                    and not (changed_at > now() - make_interval(days => $1) and (
                        not finished or attempt > 1 or exists (
                            select from jobs where (repo_id, run_id) = (candidate.repo_id, candidate.id)
                            and (attempt > 1 or completed_at > now() - make_interval(days => $1)))))
                limit 10 for update skip locked)
            returning repo_id, id
        ), kept as (
            insert into remains
            select digests.* from digests join old on (digests.repo_id, run_id) = (old.repo_id, old.id)
            on conflict (repo_id, run_id) do update set body = excluded.body
        ), unlisted as (
            delete from failures using old where (failures.repo_id, run_id) = (old.repo_id, old.id)
        ), cleared as (
            update jobs set details = null from old
            where (jobs.repo_id, run_id) = (old.repo_id, old.id) and details is not null
        )
        select count(*) > 0 as "found!" from old"#,
        days,
        ANALYSIS_VERSION,
    );
    Ok(query.fetch_one(db).await?)
}

/// Deletes whole days of runs, once their roll-ups are made. The counts of an open pull request's
/// latest head are kept, so that its failures still hold the merge.
pub async fn runs(db: impl PgExecutor<'_>, days: i32) -> Result<bool> {
    let query = sqlx::query_scalar!(
        r#"with old as (
            delete from runs where (repo_id, id) in (
                select repo_id, id from runs candidate
                where created_at < ((now() at time zone 'UTC')::date - $1::int)::timestamp at time zone 'UTC'
                    and not (changed_at > now() - make_interval(days => $1) and (
                        not finished or attempt > 1 or exists (
                            select from jobs where (repo_id, run_id) = (candidate.repo_id, candidate.id)
                            and (attempt > 1 or completed_at > now() - make_interval(days => $1)))))
                    and not exists (
                        select from runs where repo_id = candidate.repo_id and stale
                        and created_at < candidate.created_at + interval '1 day')
                    and not exists (
                        select from stale_days where repo_id = candidate.repo_id and day <= digested_day)
                order by created_at limit 10 for update skip locked)
            returning *
        ), counted as (
            insert into deleted_runs
            select repo_id, pull, id, sha, workflow, event, created_at, finished, totals
            from old, unnest(other_prs || pr) pull
            where pull is not null and not ignored and not exists (
                select from pulls where (repo_id, number) = (old.repo_id, pull) and open_until < now())
        ), of_earlier_heads as (
            delete from deleted_runs earlier using old
            where (earlier.repo_id, earlier.pr) = (old.repo_id, old.pr) and earlier.sha <> old.sha
                and old.event is distinct from 'merge_group' and not exists (
                    select from pulls where (repo_id, number) = (old.repo_id, old.pr)
                        and heads[cardinality(heads)] = earlier.sha)
        ), no_check_runs as (
            delete from check_runs using old
            where (check_runs.repo_id, check_runs.sha, run_id) = (old.repo_id, old.sha, old.id)
        ), no_plans as (
            delete from plans using old where (plans.repo_id, run) = (old.repo_id, external_id)
        ), no_probes_of_bases as (
            delete from probes using old
            where (probes.repo_id, run) = (old.repo_id, external_id) and incident is null
        ), no_jobs as (
            delete from jobs using old where (jobs.repo_id, run_id) = (old.repo_id, old.id)
        ), no_failures as (
            delete from failures using old where (failures.repo_id, run_id) = (old.repo_id, old.id)
        ), no_reruns as (delete from reruns using old where (reruns.repo_id, run_id) = (old.repo_id, old.id)),
           no_remains as (
            delete from remains using old where (remains.repo_id, run_id) = (old.repo_id, old.id)
        ), no_examinations as (
            delete from examinations using old
            where (examinations.repo_id, run_id) = (old.repo_id, old.id)
        ), final as (
            update repos set digests_version = digests_version + 1,
                history_version = history_version + 1, pruned_before =
                greatest(pruned_before, (select max(digested_day) + 1 from old where repo_id = repos.id))
            where id in (select repo_id from old)
        )
        select count(*) > 0 as "found!" from old"#,
        days
    );
    Ok(query.fetch_one(db).await?)
}
