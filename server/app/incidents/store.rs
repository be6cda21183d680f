//! Stores incidents, and the time from which they must be derived again.

use super::{StoredIncident, TrackedIncident};
use crate::database::Result;
use matrixlens_core::model::{IncidentId, RepoId, Time, owner_key};
use matrixlens_core::report::incidents::{IncidentState, Suspect};
use matrixlens_core::report::probes::Bisection;
use matrixlens_core::report::usage::date_range::DateRange;
use sqlx::types::Json;
use sqlx::{PgConnection, PgExecutor};

/// The repository must be the first parameter.
macro_rules! select {
    ($rest:literal) => {
        sqlx::query_as(concat!(
            "select id, state, found_state, corrections, owners, body, suspects, is_news, wants_suspects,
                 issue_number, issue_url, issue_state, issue_hash, bisection, cause_comment_hash,
                 (select coalesce(jsonb_agg(jsonb_build_object('id', id, 'sha', sha, 'job', job->'name', 'search', search,
                      'started_at', started_at, 'run', run, 'result', result) order by started_at), '[]')
                  from probes where repo_id = $1 and incident = incidents.id) as probes,
                 (select coalesce(jsonb_agg(jsonb_build_object('id', id, 'found_state', found_state, 'body', body) order by id), '[]')
                  from incidents part where repo_id = $1 and part.merged_into = incidents.id) as parts ",
            $rest
        ))
    };
}

pub async fn get(
    db: impl PgExecutor<'_>,
    repo: RepoId,
    id: IncidentId,
) -> Result<Option<StoredIncident>> {
    Ok(select!("from incidents where repo_id = $1 and id = $2")
        .bind(repo)
        .bind(id)
        .fetch_optional(db)
        .await?)
}

/// Open incidents first, then newest first. Without a state, lists all but the withdrawn.
pub async fn list(
    db: impl PgExecutor<'_>,
    repo: RepoId,
    state: Option<IncidentState>,
    owner: Option<&str>,
    skipped: usize,
    limit: usize,
) -> Result<Vec<StoredIncident>> {
    let query = select!(
        "from incidents where repo_id = $1 and coalesce(state = $2, state <> 'withdrawn')
             and ($5 = '' or exists (select from unnest(owners) owner where ltrim(lower(owner), '@') = $5))
         order by state = 'open' desc, began_at desc, id desc offset $3 limit $4"
    );
    Ok(query
        .bind(repo)
        .bind(state)
        .bind(skipped as i64)
        .bind(limit as i64)
        .bind(owner_key(owner.unwrap_or_default()))
        .fetch_all(db)
        .await?)
}

/// The latest incidents that began on these days, without the withdrawn.
pub async fn begun_within(
    db: impl PgExecutor<'_>,
    repo: RepoId,
    range: DateRange,
    limit: usize,
) -> Result<Vec<StoredIncident>> {
    let query = select!(
        "from incidents where repo_id = $1 and state <> 'withdrawn' and merged_into is null
             and (began_at at time zone 'UTC')::date between $2 and $3
         order by began_at desc limit $4"
    );
    Ok(query
        .bind(repo)
        .bind(range.first)
        .bind(range.last)
        .bind(limit as i64)
        .fetch_all(db)
        .await?)
}

/// The incidents whose jobs still fail, or did so until `time` or later, oldest first.
pub async fn lasting_until(
    db: impl PgExecutor<'_>,
    repo: RepoId,
    time: Time,
) -> Result<Vec<TrackedIncident>> {
    let query = select!(
        ", stretches as streaks from incidents
         where repo_id = $1 and found_state <> 'withdrawn' and (closed_at is null or closed_at >= $2) order by id"
    );
    Ok(query.bind(repo).bind(time).fetch_all(db).await?)
}

/// The next incident whose suspects we must ask the forge for, open incidents first.
pub async fn wanting_suspects(
    db: impl PgExecutor<'_>,
    repo: RepoId,
) -> Result<Option<TrackedIncident>> {
    let query = select!(
        ", stretches as streaks from incidents where repo_id = $1 and wants_suspects and state <> 'withdrawn'
         order by state = 'open' desc, began_at desc limit 1"
    );
    Ok(query.bind(repo).fetch_optional(db).await?)
}

/// The incidents that may need a notification, or that had one in the last hour.
pub async fn to_notify(db: impl PgExecutor<'_>, repo: RepoId) -> Result<Vec<StoredIncident>> {
    let query = select!(
        "from incidents where repo_id = $1 and is_news
           and (state = 'open' or issue_state = 'open'
                or exists (select from notices where repo_id = $1 and incident = incidents.id and channel <> 'pull' group by channel, recipient
                           having bool_and(event <> 'closed' and state <> 'refused') or max(begun_at) > now() - interval '1 hour'))
         order by id"
    );
    Ok(query.bind(repo).fetch_all(db).await?)
}

/// The open incidents whose search goes on or has yet to begin, oldest first. The config asks for a
/// search only once a live run has failed.
pub async fn to_bisect(db: impl PgExecutor<'_>, repo: RepoId) -> Result<Vec<TrackedIncident>> {
    let query = select!(
        ", stretches as streaks from incidents
         where repo_id = $1 and state = 'open' and (is_news or bisection is not null) order by id"
    );
    let mut all: Vec<TrackedIncident> = query.bind(repo).fetch_all(db).await?;
    all.retain(|one| {
        one.incident
            .bisection
            .as_ref()
            .is_none_or(|search| search.state.goes_on())
    });
    Ok(all)
}

/// The incidents that may be told, and whose search has changed in the last 30 days.
pub async fn lately_bisected(db: impl PgExecutor<'_>, repo: RepoId) -> Result<Vec<StoredIncident>> {
    let query = select!(
        "from incidents where repo_id = $1 and is_news
           and (bisection->>'since')::timestamptz > now() - interval '30 days' order by id"
    );
    Ok(query.bind(repo).fetch_all(db).await?)
}

pub async fn save_bisection(
    db: impl PgExecutor<'_>,
    repo: RepoId,
    id: IncidentId,
    bisection: &Bisection,
) -> Result<()> {
    sqlx::query!(
        "update incidents set bisection = $3 where repo_id = $1 and id = $2",
        repo.0,
        id.0,
        Json(bisection) as _,
    )
    .execute(db)
    .await?;
    Ok(())
}

pub async fn set_cause_comment_hash(
    db: impl PgExecutor<'_>,
    repo: RepoId,
    ids: &[IncidentId],
    hash: i64,
) -> Result<()> {
    sqlx::query!(
        "update incidents set cause_comment_hash = $3 where repo_id = $1 and id = any($2)",
        repo.0,
        ids as _,
        hash,
    )
    .execute(db)
    .await?;
    Ok(())
}

/// Saves what the runs say of an incident. Its `state` is then for `settle_states` to set.
pub async fn save(
    tx: &mut PgConnection,
    repo: RepoId,
    TrackedIncident { incident, streaks }: &TrackedIncident,
    suspects: Suspects,
) -> Result<()> {
    sqlx::query!(
        "insert into incidents (repo_id, id, state, found_state, began_at, closed_at, body, stretches, is_news, suspects, wants_suspects)
         values ($1, $2, $3, $3, $4, $5, $6, $7, $8, $9, $10)
         on conflict (repo_id, id) do update
         set found_state = $3, owners_hash = null, began_at = $4, closed_at = $5, body = $6, stretches = $7, is_news = $8,
             suspects = case when $11 then $9 else incidents.suspects end,
             wants_suspects = case when $11 then $10 else incidents.wants_suspects end",
        repo.0, incident.id.0, incident.found_state as _, incident.body.began_at, incident.body.closed_at,
        Json(&incident.body) as _, Json(streaks) as _, incident.is_news, Json(&incident.suspects) as _,
        incident.wants_suspects, suspects == Suspects::Replaced,
    ).execute(tx).await?;
    Ok(())
}

/// These incidents, and those that they were merged into.
pub async fn with_their_wholes(
    db: impl PgExecutor<'_>,
    repo: RepoId,
    ids: &[IncidentId],
) -> Result<Vec<StoredIncident>> {
    let query = select!(
        "from incidents where repo_id = $1
           and id = any($2 || array(select merged_into from incidents where repo_id = $1 and id = any($2)))"
    );
    Ok(query.bind(repo).bind(ids).fetch_all(db).await?)
}

/// Saves an incident's corrections, and the state that follows from them.
pub async fn save_corrections(
    db: impl PgExecutor<'_>,
    repo: RepoId,
    incident: &StoredIncident,
) -> Result<()> {
    sqlx::query!(
        "update incidents set corrections = $3, merged_into = $4, state = $5, owners_hash = null where repo_id = $1 and id = $2",
        repo.0, incident.id.0, Json(&incident.corrections) as _, incident.corrections.merged_into() as _, incident.corrected_state() as _,
    ).execute(db).await?;
    Ok(())
}

/// Of the open incidents and the latest others, those whose owners do not come from these rules.
pub async fn wanting_owners(
    db: impl PgExecutor<'_>,
    repo: RepoId,
    rules: i64,
) -> Result<Vec<TrackedIncident>> {
    let query = select!(
        ", stretches as streaks from incidents where repo_id = $1 and owners_hash is distinct from $2
           and (state = 'open' or owners_hash is null or id > (select max(id) - 100 from incidents where repo_id = $1))
         order by state = 'open' desc, id desc limit 500"
    );
    Ok(query.bind(repo).bind(rules).fetch_all(db).await?)
}

/// Sets the owners, unless the incident has changed since it was read.
pub async fn set_owners(
    db: impl PgExecutor<'_>,
    repo: RepoId,
    incident: &StoredIncident,
    rules: i64,
) -> Result<()> {
    sqlx::query!(
        "update incidents set owners = $3, owners_hash = $4 where repo_id = $1 and id = $2 and body->'jobs' = $5",
        repo.0, incident.id.0, &incident.owners, rules, Json(&incident.body.jobs) as _,
    ).execute(db).await?;
    Ok(())
}

/// Whether to overwrite the suspects, which the forge may have supplied since they were read.
#[derive(Clone, Copy, PartialEq)]
pub enum Suspects {
    Kept,
    Replaced,
}

pub async fn last_id(db: impl PgExecutor<'_>, repo: RepoId) -> Result<IncidentId> {
    let query = sqlx::query_scalar!("select max(id) from incidents where repo_id = $1", repo.0);
    Ok(IncidentId(query.fetch_one(db).await?.unwrap_or_default()))
}

/// Sets the suspects, unless the incident's commits have changed since it was read.
pub async fn set_suspects(
    db: impl PgExecutor<'_>,
    repo: RepoId,
    incident: &StoredIncident,
    suspects: &[Suspect],
) -> Result<()> {
    sqlx::query!(
        "update incidents set suspects = $3, wants_suspects = false
         where repo_id = $1 and id = $2 and (body->>'last_good', body->>'first_bad') is not distinct from ($4::text, $5::text)",
        repo.0, incident.id.0, Json(suspects) as _, incident.body.last_good.as_deref(), incident.body.first_bad.as_deref(),
    ).execute(db).await?;
    Ok(())
}

pub async fn save_issue(
    db: impl PgExecutor<'_>,
    repo: RepoId,
    incident: &StoredIncident,
) -> Result<()> {
    sqlx::query!(
        "update incidents set issue_number = $3, issue_url = $4, issue_state = $5, issue_hash = $6 where repo_id = $1 and id = $2",
        repo.0, incident.id.0, incident.issue_number as _, incident.issue_url, incident.issue_state as _, incident.issue_hash,
    ).execute(db).await?;
    Ok(())
}

/// Whether an incident lasts until `time`, so that even a passing run could change it.
pub async fn any_lasts_until(db: impl PgExecutor<'_>, repo: RepoId, time: Time) -> Result<bool> {
    let query = sqlx::query_scalar!(
        r#"select exists (select from incidents where repo_id = $1 and found_state <> 'withdrawn'
                          and (closed_at is null or closed_at >= $2)) as "found!""#,
        repo.0,
        time,
    );
    Ok(query.fetch_one(db).await?)
}

/// What has changed since the incidents were last worked out.
pub struct StaleRange {
    /// When the earliest of the changed runs began.
    pub stale_since: Time,
    /// When the earliest changed run began that was not imported.
    pub news_since: Option<Time>,
    changes: i64,
    saves: i64,
}

pub async fn mark_stale(
    db: impl PgExecutor<'_>,
    repo: RepoId,
    since: Time,
    news_since: Option<Time>,
) -> Result<()> {
    sqlx::query!(
        "insert into incident_marks as mark (repo_id, stale_since, news_since) values ($1, $2, $3)
         on conflict (repo_id) do update
         set stale_since = least(mark.stale_since, $2), news_since = least(mark.news_since, $3), changes = mark.changes + 1",
        repo.0, since, news_since,
    ).execute(db).await?;
    Ok(())
}

/// `None` if the incidents are up to date.
pub async fn mark(db: impl PgExecutor<'_>, repo: RepoId) -> Result<Option<StaleRange>> {
    let query = sqlx::query_as!(
        StaleRange,
        r#"select stale_since as "stale_since!", news_since, changes, saves from incident_marks
           where repo_id = $1 and stale_since is not null"#,
        repo.0,
    );
    Ok(query.fetch_optional(db).await?)
}

/// Whether there is more to do after this save.
#[derive(Clone, Copy, PartialEq)]
pub enum Progress {
    Whole,
    Partial,
}

/// Claims the right to save. Returns false if another replica has saved since `mark` was read.
pub async fn begin_saving(
    tx: &mut PgConnection,
    repo: RepoId,
    mark: &StaleRange,
    progress: Progress,
) -> Result<bool> {
    let query = sqlx::query!(
        "update incident_marks set saves = saves + 1,
             stale_since = case when changes = $2 and $4 then null else stale_since end,
             news_since = case when changes = $2 and $4 then null else news_since end
         where repo_id = $1 and saves = $3",
        repo.0,
        mark.changes,
        mark.saves,
        progress == Progress::Whole,
    );
    Ok(query.execute(tx).await?.rows_affected() > 0)
}
