//! Retention. Each call removes one small batch and says whether it found anything. An old run is
//! kept if it changed within the period and is unfinished, was run again, or has a job that ended
//! within the period.

use crate::database::{Result, locks};
use matrixlens_core::model::{ANALYSIS_VERSION, RepoId, RunNumber};
use sqlx::{PgConnection, PgExecutor, PgPool, Postgres, QueryBuilder};
use std::collections::BTreeSet;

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
pub async fn plans(db: impl PgExecutor<'_>, repos: &[RepoId]) -> Result<()> {
    sqlx::query!(
        "delete from plans where repo_id = any($1)
             and made_at between now() - interval '3 days' and now() - interval '2 days'
             and not exists (select from runs where repo_id = plans.repo_id and external_id = run)",
        repos as _
    )
    .execute(db)
    .await?;
    Ok(())
}

/// What is deleted of an old run.
#[derive(Clone, Copy)]
pub enum Part {
    /// Steps, targets, tests and errors. Statuses, times, tags and cache counts stay.
    Details,
    /// All of it, once the roll-ups of its day are made.
    Whole,
}

pub async fn runs(pool: &PgPool, repos: &[RepoId], part: Part, days: i32) -> Result<bool> {
    if repos.is_empty() {
        return Ok(false);
    }
    let candidates = due(repos, part, days)
        .build_query_as()
        .fetch_all(pool)
        .await?;
    let repos: BTreeSet<RepoId> = candidates
        .into_iter()
        .map(|(_, repo): (RunNumber, _)| repo)
        .collect();
    let mut found = false;
    // Citus locks rows only in a statement about one repository, so each is asked again.
    for repo in repos {
        let mut tx = pool.begin().await?;
        // A digest locks the repository's state before its run, and we lock them the other way round.
        locks::digests(&mut tx, repo).await?;
        let mut locking = due(&[repo], part, days);
        let locking = locking.push(" for update skip locked").build_query_scalar();
        let runs: Vec<RunNumber> = locking.fetch_all(&mut *tx).await?;
        if runs.is_empty() {
            continue;
        }
        found = true;
        match part {
            Part::Details => delete_details(&mut tx, repo, &runs).await?,
            Part::Whole => delete_runs(&mut tx, repo, &runs).await?,
        }
        tx.commit().await?;
    }
    Ok(found)
}

/// Selects the numbers and the repositories of the next runs that lose this part.
fn due(repos: &[RepoId], part: Part, days: i32) -> QueryBuilder<Postgres> {
    let mut query =
        QueryBuilder::new("select id, repo_id from runs candidate where repo_id = any(");
    query
        .push_bind(repos)
        .push(") and not (changed_at > now() - make_interval(days => ")
        .push_bind(days);
    query.push(
        ") and (not finished or attempt > 1 or exists (
             select from jobs where repo_id = any($1) and repo_id = candidate.repo_id and run_id = candidate.id
                 and (attempt > 1 or completed_at > now() - make_interval(days => $2)))))",
    );
    match part {
        Part::Details => query
            .push(" and created_at < now() - make_interval(days => $2)")
            .push(" and not details_pruned and not stale and analysis_version >= ")
            .push_bind(ANALYSIS_VERSION),
        Part::Whole => query.push(
            " and created_at < ((now() at time zone 'UTC')::date - $2)::timestamp at time zone 'UTC'
              and not exists (select from runs where repo_id = any($1) and repo_id = candidate.repo_id
                                  and stale and created_at < candidate.created_at + interval '1 day')
              and not exists (select from stale_days where repo_id = any($1) and repo_id = candidate.repo_id
                                  and day <= digested_day)
              order by created_at",
        ),
    };
    query.push(" limit 10");
    query
}

/// The current digest is saved too, so that a later analysis still knows the failures.
async fn delete_details(tx: &mut PgConnection, repo: RepoId, runs: &[RunNumber]) -> Result<()> {
    let statements = [
        "update runs set details_pruned = true where repo_id = $1 and id = any($2)",
        "insert into remains select repo_id, run_id, body from digests where repo_id = $1 and run_id = any($2)
         on conflict (repo_id, run_id) do update set body = excluded.body",
        "delete from failures where repo_id = $1 and run_id = any($2)",
        "update jobs set details = null where repo_id = $1 and run_id = any($2) and details is not null",
    ];
    execute_each(tx, &statements, repo, runs).await
}

/// The counts of an open pull request's latest head are kept, so that its failures still hold the
/// merge.
async fn delete_runs(tx: &mut PgConnection, repo: RepoId, runs: &[RunNumber]) -> Result<()> {
    let statements = [
        "delete from deleted_runs earlier using runs old
         where old.repo_id = $1 and old.id = any($2) and earlier.repo_id = $1 and earlier.pr = old.pr
             and earlier.sha <> old.sha and old.event is distinct from 'merge_group' and not exists (
                 select from pulls where repo_id = $1 and number = old.pr
                     and heads[cardinality(heads)] = earlier.sha)",
        "insert into deleted_runs
         select repo_id, pull, id, sha, workflow, event, created_at, finished, totals
         from runs, unnest(other_prs || pr) pull
         where repo_id = $1 and id = any($2) and pull is not null and not ignored and not exists (
             select from pulls where repo_id = $1 and number = pull and open_until < now())",
        "delete from check_runs where repo_id = $1 and (sha, run_id) in (
             select sha, id from runs where repo_id = $1 and id = any($2))",
        "delete from plans where repo_id = $1 and run in (
             select external_id from runs where repo_id = $1 and id = any($2))",
        "delete from probes where repo_id = $1 and incident is null and run in (
             select external_id from runs where repo_id = $1 and id = any($2))",
        "delete from jobs where repo_id = $1 and run_id = any($2)",
        "delete from failures where repo_id = $1 and run_id = any($2)",
        "delete from reruns where repo_id = $1 and run_id = any($2)",
        "delete from remains where repo_id = $1 and run_id = any($2)",
        "delete from examinations where repo_id = $1 and run_id = any($2)",
        "update repo_states set digests_version = digests_version + 1, history_version = history_version + 1,
             pruned_before = greatest(pruned_before,
                 (select max(digested_day) + 1 from runs where repo_id = $1 and id = any($2)))
         where repo_id = $1",
        "delete from runs where repo_id = $1 and id = any($2)",
    ];
    execute_each(tx, &statements, repo, runs).await
}

async fn execute_each(
    tx: &mut PgConnection,
    statements: &[&'static str],
    repo: RepoId,
    runs: &[RunNumber],
) -> Result<()> {
    for &statement in statements {
        sqlx::query(statement)
            .bind(repo)
            .bind(runs)
            .execute(&mut *tx)
            .await?;
    }
    Ok(())
}
