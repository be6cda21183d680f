//! Daily and weekly roll-ups, and the days whose roll-ups are behind their runs.

use crate::database::{Result, locks};
use crate::history::{self, packed};
use crate::repos::Repo;
use chrono::{Days, NaiveDate, NaiveTime, Weekday};
use futures_util::TryStreamExt;
use matrixlens_core::forge::Trigger;
use matrixlens_core::model::history::job_ends::JobEnds;
use matrixlens_core::model::history::rollup::{DatedRollup, Rollup, RollupSum};
use matrixlens_core::model::history::spending::Fate;
use matrixlens_core::model::{PastRun, RepoId, RunKey, Time};
use matrixlens_core::report::usage::date_range::DateRange;
use sqlx::{PgConnection, PgExecutor, Postgres, QueryBuilder};
use std::collections::HashMap;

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

#[derive(Default)]
struct Day {
    sum: RollupSum,
    job_ends: JobEnds,
}

impl Day {
    fn add(&mut self, run: &PastRun, rollup: &Rollup) {
        self.sum.add(rollup);
        self.job_ends.add(run);
    }
}

/// Makes a day and its week again, if the day is still stale.
pub async fn refresh(tx: &mut PgConnection, repo: &Repo, day: NaiveDate) -> Result<()> {
    locks::rollups(tx, repo.id).await?;
    let is_final = sqlx::query_scalar!(
        r#"delete from stale_days where repo_id = $1 and day = $2
           returning (select coalesce(day < pruned_before, false) from repo_states where repo_id = $1)
               as "is_final!""#,
        repo.id.0,
        day
    );
    // There is no row if another reader has made the day meanwhile.
    if is_final.fetch_optional(&mut *tx).await?.unwrap_or(true) {
        return Ok(());
    }

    let (mut all, mut default_branch) = (Day::default(), Day::default());
    let mut query = QueryBuilder::<Postgres>::new(history::SELECT_WHOLE);
    query.push(
        " and repo_id = $1 and created_at >= $2 and created_at < $2 + interval '24 hours'
         order by created_at, id",
    );
    let start = day.and_time(NaiveTime::MIN).and_utc();
    let next_pushes = next_pushes(&mut *tx, repo.id, start).await?;
    let mut rows = query
        .build_query_as::<history::WholeRow>()
        .bind(repo.id)
        .bind(start)
        .fetch(&mut *tx);
    while let Some(row) = rows.try_next().await? {
        let run = row.into_run()?;
        if run.event.as_deref() == Trigger::Probe.name() {
            all.sum.add(&Rollup::of_probe(&run));
            continue;
        }
        let rollup = Rollup::of_run(&run, Fate::of(&run, next_pushes.get(&run.arrival).copied()));
        if run.is_on(&repo.default_branch) {
            default_branch.add(&run, &rollup);
        }
        all.add(&run, &rollup);
    }
    drop(rows);

    let monday = day.week(Weekday::Mon).first_day();
    for (scope, made) in [
        (Scope::AllRuns, all),
        (Scope::DefaultBranch, default_branch),
    ] {
        write(
            tx,
            repo.id,
            scope,
            Grain::Day,
            day,
            made.sum,
            Some(&made.job_ends),
        )
        .await?;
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
            week.add(&day.rollup);
        }
        write(tx, repo.id, scope, Grain::Week, monday, week, None).await?;
    }
    Ok(())
}

/// For each run of the day from `start`, finds when its workflow next ran for another commit of the
/// same pull request or branch.
async fn next_pushes(
    db: impl PgExecutor<'_>,
    repo: RepoId,
    start: Time,
) -> Result<HashMap<i64, Time>> {
    let query = sqlx::query!(
        "select id, case when pr is not null then (
                select created_at from runs later
                where (repo_id, pr) = ($1, this.pr) and created_at > this.created_at
                    and workflow = this.workflow and event is not distinct from this.event
                    and (sha <> this.sha) is not false
                order by created_at limit 1
            ) when totals->'cancelled' > '0' then (
                select created_at from runs later
                where (repo_id, branch, workflow) = ($1, this.branch, this.workflow) and is_baseline
                    and created_at > this.created_at and sha <> this.sha
                order by created_at limit 1
            ) end as next_push
         from runs this
         where repo_id = $1 and created_at >= $2 and created_at < $2 + interval '24 hours'",
        repo.0,
        start,
    );
    let rows = query.fetch_all(db).await?.into_iter();
    Ok(rows
        .filter_map(|row| Some((row.id, row.next_push?)))
        .collect())
}

/// The day of the run that this one may have replaced.
pub async fn day_of_the_push_before(
    db: impl PgExecutor<'_>,
    key: RunKey,
    began: Time,
) -> Result<Option<NaiveDate>> {
    let query = sqlx::query_scalar!(
        "select case when pr is not null then (
                select digested_day from runs earlier
                where (repo_id, pr) = ($1, this.pr) and workflow = this.workflow and created_at < $3
                order by created_at desc limit 1
            ) else (
                select digested_day from runs earlier
                where (repo_id, branch, workflow) = ($1, this.branch, this.workflow) and is_baseline
                    and created_at < $3
                order by created_at desc limit 1
            ) end
         from runs this where repo_id = $1 and id = $2",
        key.repo.0,
        key.run.0,
        began,
    );
    Ok(query.fetch_optional(db).await?.flatten())
}

async fn write(
    tx: &mut PgConnection,
    repo: RepoId,
    scope: Scope,
    grain: Grain,
    start: NaiveDate,
    sum: RollupSum,
    job_ends: Option<&JobEnds>,
) -> Result<()> {
    sqlx::query!(
        "insert into rollups values ($1, $2, $3, $4, $5, $6)
         on conflict (repo_id, default_branch_only, days, start) do update
             set body = excluded.body, job_ends = excluded.job_ends",
        repo.0,
        scope == Scope::DefaultBranch,
        grain as i32,
        start,
        packed::pack(&sum.finish())?,
        job_ends.map(packed::pack).transpose()?,
    )
    .execute(tx)
    .await?;
    Ok(())
}

/// The roll-ups that start from `first` to `last`, oldest first.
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

/// Covers exactly these days with roll-ups: whole weeks where they fit, and single days around.
pub async fn covering(
    db: impl PgExecutor<'_> + Copy,
    repo: RepoId,
    scope: Scope,
    DateRange { first, last }: DateRange,
) -> Result<Vec<DatedRollup>> {
    let monday_of = |day: NaiveDate| day.week(Weekday::Mon).first_day();
    let (weeks_begin, weeks_end) = (
        monday_of(first + Days::new(6)),
        monday_of(last + Days::new(1)),
    );
    if weeks_begin >= weeks_end {
        return read(db, repo, scope, Grain::Day, first, last).await;
    }
    let mut rollups = Vec::new();
    for (grain, from, to) in [
        (Grain::Day, first, weeks_begin - Days::new(1)),
        (Grain::Week, weeks_begin, weeks_end - Days::new(1)),
        (Grain::Day, weeks_end, last),
    ] {
        rollups.extend(read(db, repo, scope, grain, from, to).await?);
    }
    Ok(rollups)
}

/// Passes on each day's job ends as they are read. A day has `None` if they are not known.
pub async fn read_job_ends(
    db: impl PgExecutor<'_>,
    repo: RepoId,
    scope: Scope,
    range: DateRange,
    mut take: impl FnMut(NaiveDate, Option<&JobEnds>),
) -> Result<()> {
    let query = sqlx::query!(
        r#"select start, coalesce(job_ends, body) as "body!" from rollups
           where repo_id = $1 and default_branch_only = $2 and days = 1 and start between $3 and $4"#,
        repo.0,
        scope == Scope::DefaultBranch,
        range.first,
        range.last,
    );
    let mut days = query.fetch(db);
    while let Some(day) = days.try_next().await? {
        take(day.start, packed::job_ends(&day.body)?.as_ref());
    }
    Ok(())
}

/// The newest comes first.
pub async fn stale_days(db: impl PgExecutor<'_>, repo: RepoId) -> Result<Vec<NaiveDate>> {
    let query = sqlx::query_scalar!(
        "select day from stale_days where repo_id = $1 order by day desc",
        repo.0
    );
    Ok(query.fetch_all(db).await?)
}
