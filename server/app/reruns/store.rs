//! Requests to run failed jobs again. An attempt has at most one.

use crate::database::Result;
use matrixlens_core::model::{Asker, Rerun, RerunState, RunKey};
use sqlx::PgExecutor;
use sqlx::types::Json;
use std::time::Duration;

/// The run's requests, oldest first.
pub async fn of_run(db: impl PgExecutor<'_>, key: RunKey) -> Result<Vec<Rerun>> {
    let query = sqlx::query!(
        r#"select attempt, asker as "asker: Json<Asker>", asked_at, state as "state: RerunState", refusal
           from reruns where repo_id = $1 and run_id = $2 order by attempt"#,
        key.repo.0,
        key.run.0,
    );
    let reruns = query.map(|row| Rerun {
        attempt: row.attempt,
        asker: row.asker.0,
        asked_at: row.asked_at,
        state: row.state,
        refusal: row.refusal,
    });
    Ok(reruns.fetch_all(db).await?)
}

/// Records a request, unless the attempt already has one that was not refused.
pub async fn add(db: impl PgExecutor<'_>, key: RunKey, rerun: &Rerun) -> Result<()> {
    sqlx::query!(
        "insert into reruns (repo_id, run_id, attempt, asker, state, asked_at, refusal) values ($1, $2, $3, $4, $5, $6, $7)
         on conflict (repo_id, run_id, attempt) do update
         set asker = $4, state = $5, asked_at = $6, refusal = $7, sending_until = null
         where reruns.state = 'refused'",
        key.repo.0, key.run.0, rerun.attempt, Json(&rerun.asker) as _, rerun.state as _, rerun.asked_at, rerun.refusal,
    ).execute(db).await?;
    Ok(())
}

pub struct Unanswered {
    pub asker: Json<Asker>,
    /// The forge may have received the request, though we have no answer.
    pub was_sent: bool,
}

pub async fn unanswered(
    db: impl PgExecutor<'_>,
    key: RunKey,
    attempt: i32,
) -> Result<Option<Unanswered>> {
    let query = sqlx::query_as!(
        Unanswered,
        r#"select asker as "asker: _", sending_until is not null as "was_sent!" from reruns
           where repo_id = $1 and run_id = $2 and attempt = $3 and state = 'asked'"#,
        key.repo.0,
        key.run.0,
        attempt,
    );
    Ok(query.fetch_optional(db).await?)
}

/// Takes a lease on the request. Returns false if it is answered or another replica is sending.
pub async fn begin_sending(
    db: impl PgExecutor<'_>,
    key: RunKey,
    attempt: i32,
    lease: Duration,
) -> Result<bool> {
    let query = sqlx::query!(
        "update reruns set sending_until = now() + make_interval(secs => $4)
         where repo_id = $1 and run_id = $2 and attempt = $3 and state = 'asked' and (sending_until is null or sending_until < now())",
        key.repo.0, key.run.0, attempt, lease.as_secs_f64(),
    );
    Ok(query.execute(db).await?.rows_affected() > 0)
}

/// Records the forge's answer. Without a `refusal`, the re-run has started.
pub async fn answer(
    db: impl PgExecutor<'_>,
    key: RunKey,
    attempt: i32,
    refusal: Option<&str>,
) -> Result<()> {
    sqlx::query!(
        "update reruns set state = case when $4::text is null then 'started' else 'refused' end, refusal = $4
         where repo_id = $1 and run_id = $2 and attempt = $3 and state <> 'started'",
        key.repo.0, key.run.0, attempt, refusal,
    ).execute(db).await?;
    Ok(())
}
