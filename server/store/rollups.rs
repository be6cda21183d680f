//! Daily and weekly roll-ups, and the days whose roll-ups are behind their runs.

use super::{RepoId, Result, history, locks, packed, repos::Repo};
use crate::model::rollup::{DatedRollup, Rollup, RollupSum};
use chrono::{Days, NaiveDate, NaiveTime, Weekday};
use futures_util::TryStreamExt;
use sqlx::{PgConnection, PgExecutor, Postgres, QueryBuilder};

#[derive(Clone, Copy, PartialEq)]
pub enum Grain {
    Day = 1,
    Week = 7,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Scope {
    AllRuns,
    DefaultBranch,
}

/// Takes a lock on each day, so that a roll-up that is being made waits for this transaction.
pub async fn mark_stale(tx: &mut PgConnection, repo: RepoId, days: &[NaiveDate]) -> Result<()> {
    sqlx::query!(
        "insert into stale_days select distinct $1::bigint, day from unnest($2::date[]) day
         order by day
         on conflict (repo_id, day) do update set day = excluded.day",
        repo.0,
        days,
    )
    .execute(tx)
    .await?;
    Ok(())
}

/// Makes the newest stale day and its week again.
pub async fn refresh_one(tx: &mut PgConnection, repo: &Repo) -> Result<()> {
    locks::rollups(tx, repo.id).await?;
    let taken = sqlx::query!(
        r#"delete from stale_days where repo_id = $1 and day = (select max(day) from stale_days
           where repo_id = $1)
           returning day, (select coalesce(day < pruned_before, false) from repos where id = $1)
               as "is_final!""#,
        repo.id.0
    );
    let Some(taken) = taken
        .fetch_optional(&mut *tx)
        .await?
        .filter(|taken| !taken.is_final)
    else {
        return Ok(());
    };

    let mut all = RollupSum::default();
    let mut default_branch = RollupSum::default();
    let mut query = QueryBuilder::<Postgres>::new(history::SELECT);
    query.push(
        " and repo_id = $1 and created_at >= $2 and created_at < $2 + interval '24 hours'
         order by created_at, id",
    );
    let start = taken.day.and_time(NaiveTime::MIN).and_utc();
    let mut rows = query
        .build_query_as::<history::Row>()
        .bind(repo.id)
        .bind(start)
        .fetch(&mut *tx);
    while let Some(row) = rows.try_next().await? {
        let on_default = row.branch.as_ref() == Some(&repo.default_branch);
        let run = row.into_run()?;
        if on_default && run.is_baseline {
            default_branch.add(Rollup::of_run(run.clone()));
        }
        all.add(Rollup::of_run(run));
    }
    drop(rows);

    let monday = taken.day.week(Weekday::Mon).first_day();
    for (scope, day) in [
        (Scope::AllRuns, all),
        (Scope::DefaultBranch, default_branch),
    ] {
        write(tx, repo.id, scope, Grain::Day, taken.day, day).await?;
        let mut week = RollupSum::default();
        for day in read(
            &mut *tx,
            repo.id,
            scope,
            Grain::Day,
            monday,
            monday + Days::new(6),
        )
        .await?
        {
            week.add(day.rollup);
        }
        write(tx, repo.id, scope, Grain::Week, monday, week).await?;
    }
    Ok(())
}

async fn write(
    tx: &mut PgConnection,
    repo: RepoId,
    scope: Scope,
    grain: Grain,
    start: NaiveDate,
    sum: RollupSum,
) -> Result<()> {
    sqlx::query!(
        "insert into rollups values ($1, $2, $3, $4, $5)
         on conflict (repo_id, default_branch_only, days, start) do update
             set body = excluded.body",
        repo.0,
        scope == Scope::DefaultBranch,
        grain as i32,
        start,
        packed::pack(&sum.finish())?,
    )
    .execute(tx)
    .await?;
    Ok(())
}

/// Oldest first, of those that start from `first` to `last`.
pub async fn read(
    db: impl PgExecutor<'_>,
    repo: RepoId,
    scope: Scope,
    grain: Grain,
    first: NaiveDate,
    last: NaiveDate,
) -> Result<Vec<DatedRollup>> {
    let query = sqlx::query!(
        "select start, body from rollups
         where repo_id = $1 and default_branch_only = $2 and days = $3 and start between $4
             and $5 order by start",
        repo.0,
        scope == Scope::DefaultBranch,
        grain as i32,
        first,
        last,
    );
    query
        .fetch_all(db)
        .await?
        .into_iter()
        .map(|row| {
            Ok(DatedRollup {
                start: row.start,
                rollup: packed::rollup(&row.body)?,
            })
        })
        .collect()
}

pub async fn any_stale(db: impl PgExecutor<'_>, repo: RepoId) -> Result<bool> {
    let query = sqlx::query_scalar!(
        r#"select exists (select from stale_days where repo_id = $1) as "found!""#,
        repo.0
    );
    Ok(query.fetch_one(db).await?)
}
