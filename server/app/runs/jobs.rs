//! The rows of jobs, and the tag sets that they point at.

use crate::database::{Result, replan_for_many};
use futures_util::TryStreamExt;
use matrixlens_core::model::text::fingerprint;
use matrixlens_core::model::{
    Cache, Command, Job, JobError, JobId, NumberedJob, Origin, RepoId, RunKey, Status, Tags,
    TestListId, Tests, Time, Timing,
};
use serde::{Deserialize, Serialize};
use sqlx::postgres::PgArguments;
use sqlx::query::QueryAs;
use sqlx::types::Json;
use sqlx::{PgConnection, Postgres};
use std::collections::{BTreeMap, HashMap, HashSet};

#[serde_with::apply(
    Vec => #[serde(skip_serializing_if = "Vec::is_empty")],
    Option => #[serde(skip_serializing_if = "Option::is_none")],
)]
#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct Details {
    steps: Vec<Timing>,
    targets: Vec<Timing>,
    tests: Option<Box<Tests>>,
    test_lists: Vec<TestListId>,
    error: Option<Box<JobError>>,
    errors: Vec<JobError>,
    failed_step: Option<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    partial: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    quarantined: bool,
    commands: Vec<Command>,
    needs: Option<Vec<String>>,
}

impl Details {
    /// Moves the details out of a job. `None` if it has none.
    fn take_from(job: &mut Job) -> Option<Json<Self>> {
        let details = Self {
            steps: std::mem::take(&mut job.steps),
            targets: std::mem::take(&mut job.targets),
            test_lists: job.test_lists().to_vec(),
            tests: job.tests.take(),
            error: job.error.take(),
            errors: std::mem::take(&mut job.errors),
            failed_step: job.failed_step.take(),
            partial: job.partial,
            quarantined: job.quarantined,
            commands: std::mem::take(&mut job.commands),
            needs: job.needs.take(),
        };
        (details != Self::default()).then_some(Json(details))
    }
}

#[derive(sqlx::FromRow)]
struct Row {
    number: i32,
    tags_id: i64,
    name: String,
    key: Option<String>,
    external_id: Option<JobId>,
    attempt: i32,
    origin: Origin,
    status: Option<Status>,
    allow_failure: Option<bool>,
    gate: Option<bool>,
    url: Option<String>,
    runner_name: Option<String>,
    queued_at: Option<Time>,
    started_at: Option<Time>,
    completed_at: Option<Time>,
    duration_s: Option<f64>,
    cache_hits: Option<i64>,
    cache_misses: Option<i64>,
    details: Option<Json<Details>>,
}

/// The job's tags are added afterwards.
impl From<Row> for Job {
    fn from(row: Row) -> Self {
        let Details {
            steps,
            targets,
            tests,
            test_lists,
            error,
            errors,
            failed_step,
            partial,
            quarantined,
            commands,
            needs,
        } = row.details.map(|json| json.0).unwrap_or_default();
        let cache = row.cache_hits.zip(row.cache_misses);
        Job {
            name: row.name,
            key: row.key,
            id: row.external_id,
            attempt: Some(row.attempt),
            status: row.status,
            allow_failure: row.allow_failure,
            gate: row.gate,
            url: row.url,
            tags: Tags::default(),
            runner_name: row.runner_name,
            queued_at: row.queued_at,
            started_at: row.started_at,
            completed_at: row.completed_at,
            duration_s: row.duration_s,
            cache: cache.map(|(hits, misses)| Cache {
                hits: hits as u64,
                misses: misses as u64,
            }),
            steps,
            targets,
            tests: tests.map(|mut tests| {
                tests.lists = test_lists;
                tests
            }),
            error,
            errors,
            failed_step,
            partial,
            quarantined,
            commands,
            needs,
            origin: row.origin,
        }
    }
}

#[derive(Debug, Deserialize)]
struct StoredTags(#[serde(deserialize_with = "Tags::stored")] Tags);

fn distinct<T: Ord>(mut values: Vec<T>) -> Vec<T> {
    values.sort_unstable();
    values.dedup();
    values
}

fn short_hash(text: &str) -> i32 {
    fingerprint([text]) as i32
}

/// All of a run's jobs, in order of arrival.
pub async fn all(db: &mut PgConnection, key: RunKey) -> Result<Vec<Job>> {
    let query =
        sqlx::query_as("select * from jobs where repo_id = $1 and run_id = $2 order by number");
    let jobs = read(db, key.repo, query.bind(key.repo).bind(key.run)).await?;
    Ok(jobs.into_iter().map(|numbered| numbered.job).collect())
}

/// Every attempt of the stored jobs that have the key of one of these.
pub async fn namesakes(
    db: &mut PgConnection,
    key: RunKey,
    parts: impl Iterator<Item = &Job>,
) -> Result<Vec<NumberedJob>> {
    let only_the_key = |part: &Job| Job {
        name: part.key().to_owned(),
        ..Job::default()
    };
    let keys: Vec<Job> = parts.map(only_the_key).collect();
    if keys.is_empty() {
        return Ok(Vec::new());
    }
    related(db, key, &keys.iter().collect::<Vec<_>>()).await
}

/// The stored jobs that one of these parts might join.
pub async fn related(
    db: &mut PgConnection,
    key: RunKey,
    parts: &[&Job],
) -> Result<Vec<NumberedJob>> {
    let (with_id, without_id): (Vec<&Job>, Vec<&Job>) =
        parts.iter().partition(|part| part.id.is_some());
    let keys = |parts: &[&Job]| parts.iter().map(|part| short_hash(part.key())).collect();
    let ids: Vec<i32> = parts
        .iter()
        .filter_map(|part| part.id.as_deref().map(short_hash))
        .collect();
    // The query forces three index scans. A run grows faster than the planner's statistics, so the
    // planner would otherwise read the whole run.
    let query = sqlx::query_as(
        "select found.* from unnest($3) hash, lateral
             (select * from jobs where repo_id = $1 and run_id = $2
                 and id_hash = hash offset 0) found
         union all select found.* from unnest($4) hash, lateral
             (select * from jobs where repo_id = $1 and run_id = $2 and key_hash = hash
                 and id_hash is null offset 0) found
         union all select found.* from unnest($5) hash, lateral
             (select * from jobs where repo_id = $1 and run_id = $2
                 and key_hash = hash offset 0) found",
    );
    let query = query
        .bind(key.repo)
        .bind(key.run)
        .bind(distinct(ids))
        .bind(distinct(keys(&with_id)))
        .bind(distinct(keys(&without_id)));
    read(db, key.repo, query).await
}

/// Reads the query's jobs row by row, so that a large run is in memory only once.
async fn read(
    db: &mut PgConnection,
    repo: RepoId,
    query: QueryAs<'_, Postgres, Row, PgArguments>,
) -> Result<Vec<NumberedJob>> {
    let rows = query.fetch(&mut *db).map_ok(|row| {
        (
            row.tags_id,
            NumberedJob {
                number: row.number,
                job: row.into(),
            },
        )
    });
    let (tags_ids, mut jobs): (Vec<i64>, Vec<NumberedJob>) = rows.try_collect().await?;
    if !jobs.is_empty() {
        let wanted = distinct(tags_ids.clone());
        replan_for_many(db, wanted.len()).await?;
        let query = sqlx::query!(
            r#"select id, tags as "tags: Json<StoredTags>" from tag_sets where repo_id = $1
               and id = any($2)"#,
            repo.0,
            &wanted,
        );
        let tag_sets: HashMap<i64, Tags> = query
            .fetch(db)
            .map_ok(|row| (row.id, row.tags.0.0))
            .try_collect()
            .await?;
        for (NumberedJob { job, .. }, id) in jobs.iter_mut().zip(&tags_ids) {
            job.tags = tag_sets.get(id).cloned().unwrap_or_default();
        }
    }
    Ok(jobs)
}

pub async fn delete(tx: &mut PgConnection, key: RunKey, jobs: &[NumberedJob]) -> Result<()> {
    if jobs.is_empty() {
        return Ok(());
    }
    sqlx::query!(
        "delete from jobs where ctid = any(array(
             select (select ctid from jobs where repo_id = $1 and run_id = $2
                 and key_hash = gone.hash and number = gone.number)
             from unnest($3::int[], $4::int[]) gone (hash, number))) and repo_id = $1",
        key.repo.0,
        key.run.0,
        &column(jobs, |job| short_hash(job.key())),
        &jobs
            .iter()
            .map(|numbered| numbered.number)
            .collect::<Vec<_>>(),
    )
    .execute(tx)
    .await?;
    Ok(())
}

fn column<'a, T>(jobs: &'a [NumberedJob], field: impl Fn(&'a Job) -> T) -> Vec<T> {
    jobs.iter().map(|numbered| field(&numbered.job)).collect()
}

pub async fn insert(tx: &mut PgConnection, key: RunKey, mut jobs: Vec<NumberedJob>) -> Result<()> {
    if jobs.is_empty() {
        return Ok(());
    }
    let details: Vec<_> = jobs
        .iter_mut()
        .map(|numbered| Details::take_from(&mut numbered.job))
        .collect();
    let tags_ids = column(&jobs, |job| job.tags.fingerprint());
    // Mostly all tag sets are known, so only those that the statement returns are sent.
    let query = sqlx::query_scalar!(
        r#"with added as (insert into jobs (repo_id, run_id, number, tags_id, details, key_hash, id_hash, name,
             key, external_id, attempt,
                           origin, status, allow_failure, url, runner_name, queued_at,
                               started_at, completed_at,
                           duration_s, cache_hits, cache_misses, gate)
         select $1, $2, unnest($3::int[]), unnest($4::bigint[]), unnest($5::jsonb[]),
             unnest($6::int[]), unnest($7::int[]),
                unnest($8::text[]), unnest($9::text[]), unnest($10::text[]), unnest($11::int[]),
                    unnest($12::smallint[]),
                unnest($13::smallint[]), unnest($14::boolean[]), unnest($15::text[]),
                    unnest($16::text[]),
                unnest($17::timestamptz[]), unnest($18::timestamptz[]),
                    unnest($19::timestamptz[]), unnest($20::float8[]),
                unnest($21::bigint[]), unnest($22::bigint[]),
            unnest($23::boolean[]))
         select wanted as "id!" from unnest($4) wanted
         where not exists (select from tag_sets where repo_id = $1 and id = wanted offset 0)"#,
        key.repo.0,
        key.run.0,
        &jobs
            .iter()
            .map(|numbered| numbered.number)
            .collect::<Vec<_>>(),
        &tags_ids,
        details as _,
        &column(&jobs, |job| short_hash(job.key())),
        column(&jobs, |job| job.id.as_deref().map(short_hash)) as _,
        column(&jobs, |job| &*job.name) as _,
        column(&jobs, |job| job.key.as_deref()) as _,
        column(&jobs, |job| job.id.as_deref()) as _,
        &column(&jobs, Job::attempt),
        &column(&jobs, |job| job.origin as i16),
        column(&jobs, |job| job.status.map(|status| status as i16)) as _,
        column(&jobs, |job| job.allow_failure) as _,
        column(&jobs, |job| job.url.as_deref()) as _,
        column(&jobs, |job| job.runner_name.as_deref()) as _,
        column(&jobs, |job| job.queued_at) as _,
        column(&jobs, |job| job.started_at) as _,
        column(&jobs, |job| job.completed_at) as _,
        column(&jobs, |job| job.duration_s) as _,
        column(&jobs, |job| job.cache.map(|cache| cache.hits as i64)) as _,
        column(&jobs, |job| job.cache.map(|cache| cache.misses as i64)) as _,
        column(&jobs, |job| job.gate) as _,
    );
    let new_ids: HashSet<i64> = query.fetch(&mut *tx).try_collect().await?;
    let sets = tags_ids.into_iter().zip(column(&jobs, |job| &job.tags));
    add_tag_sets(
        tx,
        key.repo,
        sets.filter(|(id, _)| new_ids.contains(id)).collect(),
    )
    .await
}

/// They are inserted in order of id, so that two uploads with new tag sets cannot deadlock.
async fn add_tag_sets(
    tx: &mut PgConnection,
    repo: RepoId,
    sets: BTreeMap<i64, &Tags>,
) -> Result<()> {
    if sets.is_empty() {
        return Ok(());
    }
    let texts: Result<Vec<_>, _> = sets.values().map(serde_json::to_string).collect();
    sqlx::query!(
        "insert into tag_sets select $1, id, tags::json from unnest($2::bigint[], $3::text[]) given (id, tags)
         on conflict do nothing",
        repo.0,
        &sets.keys().copied().collect::<Vec<_>>(),
        &texts?,
    )
    .execute(tx)
    .await?;
    Ok(())
}

/// Whether a job is queued or running, in any attempt.
pub async fn any_unfinished(db: &mut PgConnection, key: RunKey) -> Result<bool> {
    let query = sqlx::query_scalar!(
        r#"select exists (select from jobs where repo_id = $1 and run_id = $2 and status < $3) as "found!""#,
        key.repo.0,
        key.run.0,
        Status::Passed as i16,
    );
    Ok(query.fetch_one(db).await?)
}
