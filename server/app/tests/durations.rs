//! Tests' durations: each job's as they arrive, and then summed by day.

use crate::database::{Result, locks};
use crate::history::packed;
use crate::repos;
use chrono::NaiveDate;
use matrixlens_core::model::RepoId;
use matrixlens_core::report::test_results::durations::{DatedDurations, DayDurations, JobTimings};
use sqlx::{PgConnection, PgExecutor, PgPool};
use std::collections::HashMap;

const JOBS_SUMMED_AT_A_TIME: i64 = 200;

/// One job's offer of its durations. An id is taken once on the default branch, and once elsewhere.
pub struct Sample {
    pub id: i64,
    pub day: NaiveDate,
    /// `None` unless the run shows the state of its branch.
    pub branch: Option<String>,
}

/// Where a sample's durations are to be stored.
#[derive(Clone, Copy)]
pub struct Slot {
    id: i64,
    day: NaiveDate,
    on_default_branch: bool,
}

/// The slots of the samples that have not been taken yet, by the samples' ids.
pub async fn wanted(
    db: &mut PgConnection,
    repo: RepoId,
    samples: &[&Sample],
) -> Result<HashMap<i64, Slot>> {
    if samples.is_empty() {
        return Ok(HashMap::new());
    }
    let default_branch = repos::default_branch(&mut *db, repo).await?;
    let query = sqlx::query!(
        r#"select sample as "sample!", slot as "slot!", day as "day!", is_default as "is_default!"
           from unnest($2::bigint[], $3::date[], $4::text[]) given (sample, day, branch),
               lateral (select branch is not distinct from $5::text as is_default) place,
               lateral (select sample # is_default::int as slot) hashed
           where not exists (select from test_timings where repo_id = $1 and id = slot offset 0)"#,
        repo.0,
        &samples.iter().map(|one| one.id).collect::<Vec<_>>(),
        &samples.iter().map(|one| one.day).collect::<Vec<_>>(),
        samples
            .iter()
            .map(|one| one.branch.as_deref())
            .collect::<Vec<_>>() as _,
        default_branch,
    );
    let rows = query.fetch_all(db).await?.into_iter();
    let slots = rows.map(|row| {
        let slot = Slot {
            id: row.slot,
            day: row.day,
            on_default_branch: row.is_default,
        };
        (row.sample, slot)
    });
    Ok(slots.collect())
}

pub async fn insert(
    tx: &mut PgConnection,
    repo: RepoId,
    all: Vec<(Slot, JobTimings)>,
) -> Result<()> {
    if all.is_empty() {
        return Ok(());
    }
    let slots = || all.iter().map(|(slot, _)| slot);
    sqlx::query!(
        "insert into test_timings (repo_id, id, day, on_default_branch, body)
         select $1, * from unnest($2::bigint[], $3::date[], $4::boolean[], $5::bytea[])
         on conflict do nothing",
        repo.0,
        &slots().map(|slot| slot.id).collect::<Vec<_>>(),
        &slots().map(|slot| slot.day).collect::<Vec<_>>(),
        &slots()
            .map(|slot| slot.on_default_branch)
            .collect::<Vec<_>>(),
        &all.iter()
            .map(|(_, timings)| packed::pack(timings))
            .collect::<Result<Vec<_>>>()?,
    )
    .execute(tx)
    .await?;
    Ok(())
}

/// Adds the waiting timings to their days' sums.
pub async fn sum_up(pool: &PgPool, repo: RepoId) -> Result<()> {
    loop {
        let waiting = sqlx::query!(
            "select day, on_default_branch from test_timings
             where repo_id = $1 and body is not null limit 1",
            repo.0
        );
        let Some(waiting) = waiting.fetch_optional(pool).await? else {
            return Ok(());
        };
        let mut tx = pool.begin().await?;
        sum_up_day(&mut tx, repo, waiting.day, waiting.on_default_branch).await?;
        tx.commit().await?;
    }
}

async fn sum_up_day(
    tx: &mut PgConnection,
    repo: RepoId,
    day: NaiveDate,
    on_default_branch: bool,
) -> Result<()> {
    locks::rollups(tx, repo).await?;
    let taken = sqlx::query_scalar!(
        r#"with taken as (
               select id, body from test_timings
               where repo_id = $1 and day = $2 and on_default_branch = $3 and body is not null limit $4
           ), emptied as (
               update test_timings set body = null where repo_id = $1 and id in (select id from taken))
           select body as "body!" from taken"#,
        repo.0,
        day,
        on_default_branch,
        JOBS_SUMMED_AT_A_TIME,
    );
    let taken = taken.fetch_all(&mut *tx).await?;
    if taken.is_empty() {
        return Ok(());
    }
    let before = sqlx::query_scalar!(
        "select body from test_durations where repo_id = $1 and day = $2 and on_default_branch = $3",
        repo.0,
        day,
        on_default_branch,
    );
    let before = before.fetch_optional(&mut *tx).await?;
    let mut sums: DayDurations = before
        .map(|body| packed::unpack(&body))
        .transpose()?
        .unwrap_or_default();
    let timings: Result<Vec<JobTimings>> = taken.iter().map(|body| packed::unpack(body)).collect();
    let timings = timings?;
    crate::compute(|| sums.add(timings));
    sqlx::query!(
        "insert into test_durations values ($1, $2, $3, $4)
         on conflict (repo_id, day, on_default_branch) do update set body = excluded.body",
        repo.0,
        day,
        on_default_branch,
        packed::pack(&sums)?,
    )
    .execute(tx)
    .await?;
    Ok(())
}

/// The sums from this day on, oldest first.
pub async fn since(
    db: impl PgExecutor<'_>,
    repo: RepoId,
    first: NaiveDate,
) -> Result<Vec<DatedDurations>> {
    let query = sqlx::query!(
        "select day, on_default_branch, body from test_durations
         where repo_id = $1 and day >= $2 order by day",
        repo.0,
        first,
    );
    let rows = query.fetch_all(db).await?.into_iter();
    rows.map(|row| {
        Ok(DatedDurations {
            day: row.day,
            on_default_branch: row.on_default_branch,
            durations: packed::unpack(&row.body)?,
        })
    })
    .collect()
}
