//! A row for each failure of each job, and for each test that passed on its runner's retry.

use crate::database::Result;
use matrixlens_core::model::failures::signature::Signature;
use matrixlens_core::model::text::{clip, fingerprint};
use matrixlens_core::model::{
    Counted, Digest, ErrorKind, Failure, Job, PullNumber, RepoId, Run, RunId, RunKey, RunNumber,
    SIGNATURE_VERSION, Time, TimeSpan,
};
use matrixlens_core::report::test_results::history::Message;
use serde::Serialize;
use sqlx::{PgConnection, PgExecutor};

/// Past this many failures, each failed attempt keeps an equal share, and at least one.
const MAX_IN_A_RUN: usize = 50_000;
/// An index entry takes at most about 2,700 bytes.
const TEXT_BYTES: usize = 2000;

#[derive(Serialize)]
struct Row<'a> {
    created_at: Time,
    configuration: i64,
    signature: Option<Signature>,
    signature_version: i32,
    attempt: i32,
    infrastructure: bool,
    job: &'a str,
    step: Option<&'a str>,
    test: Option<String>,
    line: Option<String>,
    normalised: Option<String>,
    branch: Option<&'a str>,
    pr: Option<PullNumber>,
    #[serde(skip_serializing_if = "Option::is_none")]
    let_pass_s: Option<f64>,
}

/// A run's failures, ready to be stored.
#[derive(Default)]
pub struct FailureRows {
    ids: Vec<i64>,
    json: Vec<String>,
}

impl FailureRows {
    /// `digest` must have been made from `jobs`.
    pub fn of(run: &Run, jobs: &[Counted], digest: &Digest) -> Result<Self> {
        let mut attempts = Vec::new();
        for (counted, outcome) in jobs.iter().zip(&digest.outcomes) {
            let has_failures =
                |job: &&Job| job.status().is_failure() || !job.flaky_tests().is_empty();
            let failed = counted.attempts().filter(has_failures);
            attempts.extend(failed.map(|job| (job, outcome.configuration())));
        }
        let share = (MAX_IN_A_RUN / attempts.len().max(1)).max(1);
        let clipped = |text: Option<&str>| text.map(|text| clip(text, TEXT_BYTES));

        let is_fork = run.fork == Some(true);
        let branch = if is_fork { None } else { run.branch.as_deref() };
        let mut rows = Self::default();
        for (job, configuration) in attempts {
            for failure in Failure::with_flakes(job).into_iter().take(share) {
                let is_let_pass = job.quarantined
                    && job
                        .failed_tests()
                        .iter()
                        .any(|test| Some(&*test.name) == failure.test);
                let row = Row {
                    let_pass_s: is_let_pass.then(|| job.seconds_spent()),
                    created_at: run.created_at.unwrap_or_default(),
                    branch,
                    pr: run.pr,
                    configuration: configuration.0,
                    signature: failure.signature(),
                    signature_version: SIGNATURE_VERSION,
                    attempt: job.attempt(),
                    infrastructure: failure.kind == ErrorKind::Infrastructure,
                    job: &job.name,
                    step: failure.step,
                    test: clipped(failure.test),
                    line: clipped(failure.line),
                    normalised: clipped(failure.normalised.as_deref()),
                };
                let json = serde_json::to_string(&row)?;
                rows.ids
                    .push(fingerprint([&json, job.id.as_deref().unwrap_or_default()]));
                rows.json.push(json);
            }
        }
        Ok(rows)
    }
}

pub async fn replace(tx: &mut PgConnection, key: RunKey, rows: &FailureRows) -> Result<()> {
    sqlx::query!(
        "with gone as (delete from failures where repo_id = $1 and run_id = $2 and id = any(array(
                           select id from failures where repo_id = $1 and run_id = $2
                           except select unnest($3::bigint[]))))
         insert into failures
         select $1, $2, given.id, created_at, configuration, signature, signature_version, attempt,
                infrastructure, job, step, test, line, normalised, branch, pr, let_pass_s
         from unnest($3, $4::text[]) given (id, fields), json_populate_record(null::failures,
             fields::json)
         on conflict do nothing",
        key.repo.0,
        key.run.0,
        &rows.ids,
        &rows.json,
    )
    .execute(tx)
    .await?;
    Ok(())
}

/// The pull requests that had one of these failures in the period.
pub async fn pulls_with(
    db: impl PgExecutor<'_>,
    repo: RepoId,
    signatures: &[i64],
    period: TimeSpan,
) -> Result<Vec<PullNumber>> {
    let query = sqlx::query_scalar!(
        r#"select distinct pr as "pr!: PullNumber" from failures
           where repo_id = $1 and signature = any($2) and created_at between $3 and $4 and pr is not null"#,
        repo.0,
        signatures,
        period.start,
        period.end,
    );
    Ok(query.fetch_all(db).await?)
}

/// The latest runs of a workflow in the period that had one of these failures, each followed by the
/// next run of its kind, which shows whether the failure went away.
pub async fn runs_around(
    db: impl PgExecutor<'_>,
    repo: RepoId,
    workflow: &str,
    signatures: &[i64],
    period: TimeSpan,
    limit: usize,
) -> Result<Vec<RunNumber>> {
    let query = sqlx::query_scalar!(
        r#"with found as (
               select distinct runs.id, runs.created_at, runs.branch, runs.pr
               from unnest($3::bigint[]) sought, lateral (
                   select run_id from failures
                   where repo_id = $1 and signature = sought and created_at >= $4 and created_at < $5
                   order by created_at desc limit 200) latest
               join runs on (runs.repo_id, runs.id) = ($1, run_id) and runs.workflow = $2
               order by runs.created_at desc limit $6)
           select id as "id!: RunNumber" from found
           union select next.id from found, lateral (
               select id from runs
               where repo_id = $1 and workflow = $2 and (created_at, id) > (found.created_at, found.id)
                   and created_at < $5 and case when found.pr is null
                       then is_baseline and branch = found.branch else pr <> found.pr end
               order by created_at, id limit 1) next"#,
        repo.0,
        workflow,
        signatures,
        period.start,
        period.end,
        limit as i64,
    );
    Ok(query.fetch_all(db).await?)
}

/// The first lines of a test's latest messages since this time, newest first.
pub async fn messages_of(
    db: impl PgExecutor<'_>,
    repo: RepoId,
    test: Signature,
    since: Time,
) -> Result<Vec<Message>> {
    let query = sqlx::query!(
        r#"select line as "line!", count as "count!", latest as "latest!", external_id
           from (select line, count(*), max(created_at) as latest,
                        (array_agg(run_id order by created_at desc))[1] as run_id
                 from (select * from failures
                       where repo_id = $1 and signature = $2 and created_at >= $3 and line is not null
                       order by created_at desc limit 10000) recent
                 group by line order by latest desc limit 1000) lines
           join runs on (runs.repo_id, runs.id) = ($1, run_id) order by latest desc"#,
        repo.0,
        test.0,
        since,
    );
    let messages = query.map(|row| Message {
        message: row.line,
        count: row.count as usize,
        last_run: row.external_id.into(),
        last_seen: row.latest,
    });
    Ok(messages.fetch_all(db).await?)
}

/// One failure of a job's latest failed attempt in a run: an error's line, or else a test's name.
pub async fn text_of_job(
    db: impl PgExecutor<'_>,
    repo: RepoId,
    run: &RunId,
    job: &str,
) -> Result<Option<String>> {
    let query = sqlx::query_scalar!(
        "select coalesce(test, line) from failures
         where repo_id = $1 and job = $3 and signature is not null
           and run_id = (select id from runs where repo_id = $1 and external_id = $2)
         order by attempt desc, test nulls first, line limit 1",
        repo.0,
        run.as_str(),
        job,
    );
    Ok(query.fetch_optional(db).await?.flatten())
}

/// One text for each signature among the latest failures: the test's name, or the error's line.
pub async fn latest_texts(db: impl PgExecutor<'_>, repo: RepoId) -> Result<Vec<String>> {
    let query = sqlx::query_scalar!(
        r#"select distinct on (signature) concat_ws(' ', test, line) as "text!"
           from (select * from failures where repo_id = $1 and signature is not null
                 order by created_at desc limit 10000) latest"#,
        repo.0,
    );
    Ok(query.fetch_all(db).await?)
}
