//! The logs, notes and artifacts that we have fetched for each run, or tried to.

use crate::database::Result;
use matrixlens_core::model::{Job, Run, RunKey, Time};
use sqlx::PgExecutor;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, sqlx::Type)]
#[sqlx(type_name = "text", rename_all = "snake_case")]
pub enum FetchKind {
    Log,
    Notes,
    Artifact,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, sqlx::Type)]
#[sqlx(type_name = "text", rename_all = "snake_case")]
pub enum State {
    /// Read to its end, or known to be unreadable.
    Done,
    /// The forge does not have the log yet.
    Missing,
    /// The download did not come to its end.
    BrokeOff,
    /// We have read a part, and will get no more.
    Partial,
}

#[derive(Clone, Copy, Debug)]
pub struct Fetch {
    pub kind: FetchKind,
    /// The id of the job or of the artifact.
    pub forge_id: i64,
    /// The job's attempt if its id is the same in every attempt, and else the run's at the time.
    pub attempt: i32,
    pub state: State,
    pub first_tried_at: Time,
    pub tried_at: Time,
}

/// Tells one attempt of a job from every other.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Execution {
    pub job: i64,
    /// `None` where each attempt of a job has an id of its own.
    pub attempt: Option<i32>,
}

impl Execution {
    pub fn of(job: &Job, run: &Run) -> Option<Self> {
        Some(Self {
            job: job.id.as_ref()?.parse().ok()?,
            attempt: run.restarts_in_place().then(|| job.attempt()),
        })
    }
}

impl Fetch {
    /// Whose log or notes this is.
    pub fn execution(&self, run: &Run) -> Execution {
        Execution {
            job: self.forge_id,
            attempt: run.restarts_in_place().then_some(self.attempt),
        }
    }

    pub fn done(kind: FetchKind, forge_id: i64, attempt: i32) -> Self {
        let now = chrono::Utc::now();
        Self {
            kind,
            forge_id,
            attempt,
            state: State::Done,
            first_tried_at: now,
            tried_at: now,
        }
    }
}

pub async fn all(db: impl PgExecutor<'_>, key: RunKey) -> Result<Vec<Fetch>> {
    let query = sqlx::query_as!(
        Fetch,
        r#"select kind as "kind: _", github_id as forge_id, attempt, state as "state: _", first_tried_at, tried_at
        from examinations where repo_id = $1 and run_id = $2 order by attempt"#,
        key.repo.0,
        key.run.0
    );
    Ok(query.fetch_all(db).await?)
}

pub async fn save(db: impl PgExecutor<'_>, key: RunKey, tried: &[Fetch]) -> Result<()> {
    sqlx::query!(
        "insert into examinations (repo_id, run_id, kind, github_id, attempt, state, first_tried_at, tried_at)
        select $1, $2, * from unnest($3::text[], $4::bigint[], $5::int[], $6::text[],
            $7::timestamptz[], $8::timestamptz[])
        where exists (select from runs where repo_id = $1 and id = $2)
        on conflict (repo_id, run_id, kind, github_id, attempt) do update
        set state = excluded.state, tried_at = excluded.tried_at where examinations.state <> 'done'",
        key.repo.0,
        key.run.0,
        tried.iter().map(|one| one.kind).collect::<Vec<_>>() as _,
        &tried.iter().map(|one| one.forge_id).collect::<Vec<_>>(),
        &tried.iter().map(|one| one.attempt).collect::<Vec<_>>(),
        tried.iter().map(|one| one.state).collect::<Vec<_>>() as _,
        &tried.iter().map(|one| one.first_tried_at).collect::<Vec<_>>(),
        &tried.iter().map(|one| one.tried_at).collect::<Vec<_>>()
    )
    .execute(db)
    .await?;
    Ok(())
}
