//! Writing down what history needs of a run.

use super::{RepoId, Result, RunKey, history, queue, queue::Task};
use crate::model::{
    Run, Time,
    digest::{Configuration, ConfigurationId, Digest, Flake},
};
use serde::Serialize;
use sqlx::{PgConnection, PgExecutor, types::Json};
use std::collections::BTreeMap;

/// Postgres tells every replica which run changed on this channel.
pub const CHANGES_CHANNEL: &str = "matrixlens_runs";

pub struct Digested<'a, Totals> {
    pub key: RunKey,
    /// The version of the run that it was made from.
    pub version: i64,
    pub run: &'a Run,
    pub digest: &'a Digest,
    pub totals: Totals,
    pub wall_s: Option<f64>,
    pub ignored: bool,
}

impl<Totals> Digested<'_, Totals> {
    /// A run counts once no job is pending, or a busy default branch would void the findings every few seconds.
    fn changes_findings(&self, has_flakes: bool) -> bool {
        let is_settled = self.digest.outcomes.iter().all(|outcome| outcome.status.is_finished());
        self.run.finished || (is_settled && (has_flakes || self.run.is_baseline()))
    }
}

/// Newest first. With `for_run`, only other runs that have ended or that say how a branch is doing.
pub async fn stale(db: impl PgExecutor<'_>, repo: RepoId, for_run: Option<RunKey>, limit: i64) -> Result<Vec<RunKey>> {
    let query = sqlx::query_scalar!(
        "select id from runs where repo_id = $1 and stale and ($2::bigint is null or (id <> $2 and (finished or is_baseline)))
         order by created_at desc limit $3",
        repo.0,
        for_run.map(|key| key.run),
        limit,
    );
    Ok(query.fetch_all(db).await?.into_iter().map(|run| RunKey { repo, run }).collect())
}

pub async fn is_stale(db: impl PgExecutor<'_>, key: RunKey) -> Result<bool> {
    let query = sqlx::query_scalar!("select stale from runs where repo_id = $1 and id = $2", key.repo.0, key.run);
    Ok(query.fetch_optional(db).await?.unwrap_or_default())
}

/// Stores a digest unless a newer one is there, and starts what follows from it.
/// `configuration` describes the job at a place in the digest.
pub async fn save<T: Serialize + Sync>(
    tx: &mut PgConnection,
    new: Digested<'_, T>,
    configuration: impl Fn(usize) -> Configuration,
) -> Result<()> {
    let RunKey { repo, run } = new.key;
    super::lock(tx, "digests", repo).await?;
    let row = sqlx::query!(
        r#"select created_at, digested_day, wants_comment and changed_version > digested_version as "wants_comment!"
           from runs where repo_id = $1 and id = $2 and digested_version < $3"#,
        repo.0,
        run,
        new.version,
    );
    let Some(row) = row.fetch_optional(&mut *tx).await? else { return Ok(()) };
    let day = row.created_at.date_naive();

    sqlx::query!(
        "insert into digests values ($1, $2, $3) on conflict (repo_id, run_id) do update set body = excluded.body",
        repo.0,
        run,
        postcard::to_stdvec(new.digest)?,
    )
    .execute(&mut *tx)
    .await?;
    let places = (0..).zip(&new.digest.outcomes).map(|(place, outcome)| (outcome.configuration(), place));
    store_configurations(tx, repo, places.collect(), configuration).await?;

    let mut others = history::same_commit(&mut *tx, new.key).await?;
    let flakes = Flake::find(new.digest, others.iter().map(|(_, other)| &other.digest));
    let mut has_flakes = !flakes.is_empty();
    store_flakes(tx, new.key, row.created_at, flakes).await?;
    // A pass here may turn a failure in another run of this commit into a flake.
    for _ in 0..others.len() {
        let ((key, run), rest) = (&others[0], others[1..].iter().map(|(_, other)| &other.digest));
        if run.digest.outcomes.iter().any(|outcome| outcome.failure.is_some() || !outcome.retried.is_empty()) {
            let flakes = Flake::find(&run.digest, rest.chain([new.digest]));
            has_flakes |= !flakes.is_empty();
            store_flakes(tx, *key, run.created_at, flakes).await?;
        }
        others.rotate_left(1);
    }

    // The update takes a lock, so that a roll-up that is being made waits for this digest.
    sqlx::query!(
        "with days as (insert into stale_days select distinct $1::bigint, day from unnest($2::date[]) day order by day
                       on conflict (repo_id, day) do update set day = excluded.day),
              history as (update repos set history_version = history_version + 1 where id = $1 and $3)
         select from pg_notify($4, $5)",
        repo.0,
        &[day, row.digested_day.unwrap_or(day)],
        new.changes_findings(has_flakes),
        CHANGES_CHANNEL,
        run.to_string(),
    )
    .execute(&mut *tx)
    .await?;

    // Last, since uploads to this run wait from here until the commit.
    let is_behind = sqlx::query_scalar!(
        "update runs set digested_version = $3, stale = version > $3, totals = $4, wall_s = $5, ignored = $6, digested_day = $7
         where repo_id = $1 and id = $2 returning stale",
        repo.0,
        run,
        new.version,
        Json(&new.totals) as _,
        new.wall_s,
        new.ignored,
        day,
    );
    let is_behind = is_behind.fetch_one(&mut *tx).await?;
    queue::add(&mut *tx, &Task::RollUp { repo }).await?;
    if is_behind {
        queue::add_digest(&mut *tx, new.key, new.digest.outcomes.len()).await?;
    }
    match new.run.pr.filter(|_| row.wants_comment) {
        Some(pr) => queue::add(tx, &Task::Publish { repo, pr }).await,
        None => Ok(()),
    }
}

async fn store_configurations(
    tx: &mut PgConnection,
    repo: RepoId,
    places: BTreeMap<ConfigurationId, usize>,
    configuration: impl Fn(usize) -> Configuration,
) -> Result<()> {
    let query = sqlx::query_scalar!(
        r#"select wanted as "id!" from unnest($2::bigint[]) wanted
           where not exists (select from configurations where repo_id = $1 and id = wanted offset 0)"#,
        repo.0,
        &places.keys().map(|id| id.0).collect::<Vec<_>>(),
    );
    let new = query.fetch_all(&mut *tx).await?;
    if !new.is_empty() {
        let bodies: Vec<_> = new.iter().map(|id| Json(configuration(places[&ConfigurationId(*id)]))).collect();
        sqlx::query!(
            "insert into configurations select $1, * from unnest($2::bigint[], $3::jsonb[])",
            repo.0,
            &new,
            bodies as _
        )
        .execute(tx)
        .await?;
    }
    Ok(())
}

async fn store_flakes(tx: &mut PgConnection, key: RunKey, created_at: Time, flakes: Vec<Flake>) -> Result<()> {
    sqlx::query!("delete from flakes where repo_id = $1 and run_id = $2", key.repo.0, key.run)
        .execute(&mut *tx)
        .await?;
    if !flakes.is_empty() {
        let row =
            |flake: &Flake| serde_json::json!([flake.configuration.0, flake.symptom, flake.tests, flake.wasted_s]);
        sqlx::query!(
            "insert into flakes select $1, $2, number, $3, (flake->>0)::bigint, flake->1,
                                       array(select jsonb_array_elements_text(flake->2)), (flake->>3)::float8
             from jsonb_array_elements($4) with ordinality found (flake, number)",
            key.repo.0,
            key.run,
            created_at,
            flakes.iter().map(row).collect::<serde_json::Value>(),
        )
        .execute(tx)
        .await?;
    }
    Ok(())
}

/// Repositories with runs whose digest no task has brought up to date.
pub async fn overdue_repos(db: impl PgExecutor<'_>) -> Result<Vec<RepoId>> {
    let query = sqlx::query_scalar!(
        "select distinct repo_id from runs where stale and changed_at < now() - interval '1 minute'"
    );
    Ok(query.fetch_all(db).await?.into_iter().map(RepoId).collect())
}
