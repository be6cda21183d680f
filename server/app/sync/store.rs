//! How far each run and repository has been compared with the forge's record.

use crate::database::Result;
use matrixlens_core::model::{RepoId, RunId, RunKey, Time};
use sqlx::{PgExecutor, PgPool};
use std::ops::RangeInclusive;
use std::time::Duration;

const LOGS_AWAITED_FOR: Duration = Duration::from_secs(60);
const REPOS_A_QUERY: usize = 100;

#[derive(Default)]
pub struct SyncState {
    /// Every job of the attempts up to this one has been listed.
    pub synced_attempt: i32,

    /// Nothing has been heard of the run for `quiet`.
    pub is_quiet: bool,
}

pub async fn sync_state(
    db: impl PgExecutor<'_>,
    key: RunKey,
    quiet: Duration,
) -> Result<SyncState> {
    let query = sqlx::query_as!(
        SyncState,
        r#"select synced_attempt, changed_at < now() - make_interval(secs => $3) as "is_quiet!"
           from runs where repo_id = $1 and id = $2"#,
        key.repo.0,
        key.run.0,
        quiet.as_secs_f64(),
    );
    Ok(query.fetch_optional(db).await?.unwrap_or_default())
}

/// Whether the run has changed so recently that its jobs and logs may still be on their way.
pub async fn may_still_get_logs(db: impl PgExecutor<'_>, key: RunKey) -> Result<bool> {
    Ok(!sync_state(db, key, LOGS_AWAITED_FOR).await?.is_quiet)
}

pub async fn mark_synced(db: impl PgExecutor<'_>, key: RunKey, attempt: i32) -> Result<()> {
    sqlx::query!(
        "update runs set synced_attempt = greatest(synced_attempt, $3), synced_at = now()
         where repo_id = $1 and id = $2",
        key.repo.0,
        key.run.0,
        attempt,
    )
    .execute(db)
    .await?;
    Ok(())
}

/// The forge's runs that are unfinished or unlisted and have gone quiet. The longer a run has been
/// quiet, the less often it is returned.
pub async fn quiet_runs(
    db: impl PgExecutor<'_>,
    repos: &[RepoId],
    quiet: Duration,
) -> Result<Vec<RunKey>> {
    let query = sqlx::query_as!(
        RunKey,
        "select repo_id as repo, id as run from runs where origin <> 0 and (not finished
         or synced_attempt < attempt)
           and changed_at between now() - interval '36 days' and now() - make_interval(secs => $1)
           and (synced_at is null or now() - synced_at > greatest(make_interval(secs => $1),
               (now() - changed_at) / 4))
           and repo_id = any($2) order by changed_at desc limit 200",
        quiet.as_secs_f64(),
        repos as _,
    );
    Ok(query.fetch_all(db).await?)
}

/// Unfinished uploads that have been silent for so long, and for at most a week more. Closing an
/// older one would bring a comment to a pull request that everyone has forgotten.
pub async fn silent_uploads(
    db: impl PgExecutor<'_>,
    repos: &[RepoId],
    silence: Duration,
) -> Result<Vec<RunKey>> {
    let query = sqlx::query_as!(
        RunKey,
        "select repo_id as repo, id as run from runs where origin = 0 and not finished
           and changed_at + make_interval(secs => $1) between now() - interval '7 days' and now()
           and repo_id = any($2) limit 100",
        silence.as_secs_f64(),
        repos as _,
    );
    Ok(query.fetch_all(db).await?)
}

/// The repositories whose runs are due to be listed, most active first, and less often the longer
/// they have been idle. Repositories that only get uploads are never listed.
pub async fn due_to_catch_up(
    pool: &PgPool,
    repos: &[RepoId],
    every: RangeInclusive<Duration>,
) -> Result<Vec<RepoId>> {
    let (ids, ran_at): (Vec<i64>, Vec<Option<Time>>) =
        latest_runs(pool, repos).await?.into_iter().unzip();
    let query = sqlx::query_scalar!(
        "select id from repos join unnest($1::bigint[], $4::timestamptz[]) latest (id, ran_at) using (id)
         where sends_events and now() - caught_up_to >= least(
             make_interval(secs => $3),
             greatest(make_interval(secs => $2),
                      coalesce((now() - ran_at) / 4, (now() - created_at) * 0.75)))
         order by ran_at desc nulls last",
        &ids,
        every.start().as_secs_f64(),
        every.end().as_secs_f64(),
        ran_at as _,
    );
    Ok(query
        .fetch_all(pool)
        .await?
        .into_iter()
        .map(RepoId)
        .collect())
}

/// Each repository's id, and when its latest run began.
async fn latest_runs(pool: &PgPool, repos: &[RepoId]) -> Result<Vec<(i64, Option<Time>)>> {
    let mut latest = Vec::new();
    // Citus needs the list in the subquery too, where Postgres goes through it for each repository.
    for some in repos.chunks(REPOS_A_QUERY) {
        let query = sqlx::query_as::<_, (i64, Option<Time>)>(
            "select repo_id, (select max(created_at) from runs
                              where repo_id = own.repo_id and repo_id = any($1))
             from repo_states own where repo_id = any($1)",
        );
        // A plan that is kept for any list would read every run.
        let query = query.persistent(false).bind(some);
        latest.extend(query.fetch_all(pool).await?);
    }
    Ok(latest)
}

pub async fn has_run_since(db: impl PgExecutor<'_>, repo: RepoId, time: Time) -> Result<bool> {
    let query = sqlx::query_scalar!(
        r#"select exists (select from runs where repo_id = $1 and created_at > $2) as "found!""#,
        repo.0,
        time
    );
    Ok(query.fetch_one(db).await?)
}

pub struct KnownRun {
    pub id: RunId,
    pub attempt: i32,
    /// Every job of that attempt has been listed.
    pub is_synced: bool,
}

/// Of these runs, the ones that we have.
pub async fn known_runs(
    db: impl PgExecutor<'_>,
    repo: RepoId,
    ids: &[RunId],
) -> Result<Vec<KnownRun>> {
    let query = sqlx::query_as!(
        KnownRun,
        r#"select external_id as id, attempt, synced_attempt >= attempt as "is_synced!"
           from runs where repo_id = $1 and external_id = any($2)"#,
        repo.0,
        ids as _,
    );
    Ok(query.fetch_all(db).await?)
}

pub async fn mark_caught_up(
    db: impl PgExecutor<'_>,
    repo: &crate::repos::Repo,
    to: Time,
    runs_etag: Option<&str>,
) -> Result<()> {
    sqlx::query!(
        "update repos set caught_up_to = $2, runs_etag = $3, missed_since = nullif(missed_since, $4) where id = $1",
        repo.id.0,
        to,
        runs_etag,
        repo.missed_since,
    )
    .execute(db)
    .await?;
    Ok(())
}
