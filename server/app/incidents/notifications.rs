//! Records each write about an incident, such as its issue or an alert, before it is made.

use crate::database::Result;
use matrixlens_core::model::{IncidentId, RepoId, Time};
use sqlx::PgExecutor;
use std::time::Duration;

#[derive(Clone, Copy, PartialEq, sqlx::Type)]
#[sqlx(type_name = "text", rename_all = "snake_case")]
pub enum Channel {
    Issue,
    Alert,
    /// A comment on the pull request that caused the incident.
    Pull,
}

#[derive(Clone, Copy, PartialEq, sqlx::Type)]
#[sqlx(type_name = "text", rename_all = "snake_case")]
pub enum Event {
    Opened,
    Updated,
    Closed,
    /// Probes have shown what caused it.
    Cause,
}

#[derive(Clone, Copy, PartialEq, sqlx::Type)]
#[sqlx(type_name = "text", rename_all = "snake_case")]
pub enum State {
    /// The write may or may not have arrived.
    Begun,
    Done,
    Refused,
}

#[derive(Clone)]
pub struct Notification {
    pub incident: IncidentId,
    pub channel: Channel,
    /// The owner whose address an alert went to, or else the empty text.
    pub recipient: String,
    pub event: Event,
    pub state: State,
    pub begun_at: Time,
    pub refusal: Option<String>,
}

/// One write, about some incidents.
#[derive(Clone, Copy)]
pub struct Write<'a> {
    pub repo: RepoId,
    pub incidents: &'a [IncidentId],
    pub channel: Channel,
    pub recipient: &'a str,
    pub event: Event,
}

/// The notifications about these incidents, oldest first.
pub async fn about(
    db: impl PgExecutor<'_>,
    repo: RepoId,
    incidents: &[IncidentId],
) -> Result<Vec<Notification>> {
    let query = sqlx::query_as!(
        Notification,
        r#"select incident, channel as "channel: _", recipient, event as "event: _", state as "state: _", begun_at, refusal
           from notices where repo_id = $1 and incident = any($2) order by begun_at"#,
        repo.0,
        incidents as _,
    );
    Ok(query.fetch_all(db).await?)
}

/// When we asked for the latest issue but `n - 1`, if we have asked for that many.
pub async fn nth_latest_issue(
    db: impl PgExecutor<'_>,
    repo: RepoId,
    n: i64,
) -> Result<Option<Time>> {
    let query = sqlx::query_scalar!(
        "select begun_at from notices
         where repo_id = $1 and channel = 'issue' and event = 'opened' and state <> 'refused'
         order by begun_at desc offset $2 limit 1",
        repo.0,
        n - 1,
    );
    Ok(query.fetch_optional(db).await?)
}

impl Write<'_> {
    /// Claims a write that cannot be looked up afterwards. Returns the incidents that were
    /// unclaimed.
    pub async fn begin_once(self, db: impl PgExecutor<'_>) -> Result<Vec<IncidentId>> {
        let query = sqlx::query_scalar!(
            r#"insert into notices (repo_id, incident, channel, event, state, recipient)
               select $1, incident, $3, $4, 'begun', $5 from unnest($2::bigint[]) incident order by incident
               on conflict do nothing returning incident as "id: IncidentId""#,
            self.repo.0,
            self.incidents as _,
            self.channel as _,
            self.event as _,
            self.recipient,
        );
        Ok(query.fetch_all(db).await?)
    }

    /// Takes a lease on the write. Returns false if another replica holds it.
    pub async fn begin(self, db: impl PgExecutor<'_>, lease: Duration) -> Result<bool> {
        let query = sqlx::query!(
            "insert into notices (repo_id, incident, channel, event, state, writing_until)
             select $1, unnest($2::bigint[]), $3, $4, 'begun', now() + make_interval(secs => $5)
             on conflict (repo_id, incident, channel, event, recipient) do update
             set state = 'begun', writing_until = excluded.writing_until, refusal = null,
                 begun_at = case when notices.state = 'begun' then notices.begun_at else excluded.begun_at end
             where coalesce(notices.writing_until < excluded.begun_at, true) and (notices.state, notices.event) <> ('done', 'opened')",
            self.repo.0, self.incidents as _, self.channel as _, self.event as _, lease.as_secs_f64(),
        );
        Ok(query.execute(db).await?.rows_affected() > 0)
    }

    pub async fn end(self, db: impl PgExecutor<'_>, refusal: Option<&str>) -> Result<()> {
        sqlx::query!(
            "update notices set state = case when $5::text is null then 'done' else 'refused' end, refusal = $5, writing_until = null
             where repo_id = $1 and incident = any($2) and channel = $3 and event = $4 and recipient = $6",
            self.repo.0, self.incidents as _, self.channel as _, self.event as _, refusal, self.recipient,
        ).execute(db).await?;
        Ok(())
    }

    /// Forgets a write that certainly did not arrive.
    pub async fn take_back(self, db: impl PgExecutor<'_>) -> Result<()> {
        sqlx::query!(
            "delete from notices where repo_id = $1 and incident = any($2) and channel = $3 and event = $4 and recipient = $5",
            self.repo.0, self.incidents as _, self.channel as _, self.event as _, self.recipient,
        ).execute(db).await?;
        Ok(())
    }
}

/// Forgets the refused writes, so that they are tried again.
pub async fn forget_refused(db: impl PgExecutor<'_>, repo: RepoId) -> Result<()> {
    sqlx::query!(
        "delete from notices where repo_id = $1 and state = 'refused'",
        repo.0
    )
    .execute(db)
    .await?;
    Ok(())
}
