//! Reading runs back.

use super::jobs;
use crate::database::{Error, Result};
use crate::repos::{self, Repo};
use matrixlens_core::model::{
    CommitSha, Document, Moment, Origin, PastRun, PullNumber, RepoId, Run, RunId, RunKey,
    RunNumber, Time, Totals,
};
use sqlx::types::Json;
use sqlx::{PgConnection, PgExecutor, Postgres, QueryBuilder};

pub async fn find(db: impl PgExecutor<'_>, repo: RepoId, id: &RunId) -> Result<Option<RunKey>> {
    let query = sqlx::query_as!(
        RunKey,
        "select repo_id as repo, id as run from runs where repo_id = $1 and external_id = $2",
        repo.0,
        id.as_str(),
    );
    Ok(query.fetch_optional(db).await?)
}

pub struct StoredRun {
    pub run: Run,
    /// Jobs that are read afterwards are at least as new as this.
    pub version: i64,
}

pub async fn get(db: &mut PgConnection, key: RunKey) -> Result<StoredRun> {
    let query = sqlx::query!(
        r#"select info as "info: Json<Run>", origin as "origin: Origin", changed_files,
                  created_at, version
           from runs where repo_id = $1 and id = $2"#,
        key.repo.0,
        key.run.0,
    );
    let row = query.fetch_optional(&mut *db).await?.ok_or(Error::Gone)?;
    let run = Run {
        repo: repos::name(db, key.repo).await?,
        origin: row.origin,
        changed_files: row.changed_files,
        ..row.info.0
    };
    Ok(StoredRun {
        run: run.with_defaults(Some(row.created_at)),
        version: row.version,
    })
}

/// The version goes up with every change to the run.
pub async fn version(db: impl PgExecutor<'_>, key: RunKey) -> Result<i64> {
    let query = sqlx::query_scalar!(
        "select version from runs where repo_id = $1 and id = $2",
        key.repo.0,
        key.run.0
    );
    query.fetch_optional(db).await?.ok_or(Error::Gone)
}

pub struct Loaded {
    /// Every attempt of every job, including jobs that the forge has yet to list.
    pub document: Document,
    pub version: i64,
}

pub async fn load(db: &mut PgConnection, key: RunKey) -> Result<Loaded> {
    let StoredRun { run, version } = get(&mut *db, key).await?;
    let jobs = jobs::all(db, key).await?;
    Ok(Loaded {
        document: Document { run, jobs },
        version,
    })
}

/// Where a run stands in the order of runs.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub struct Position {
    pub created_at: Time,
    pub run: RunNumber,
}

impl Position {
    pub fn of(run: &PastRun) -> Self {
        Self {
            created_at: run.created_at,
            run: RunNumber(run.arrival),
        }
    }

    pub fn moment(self) -> Moment {
        Moment {
            created_at: self.created_at,
            arrival: self.run.0,
        }
    }

    /// The position after every run that began at this time.
    pub fn just_after(created_at: Time) -> Self {
        Self {
            created_at,
            run: RunNumber(i64::MAX),
        }
    }

    pub fn next(self) -> Self {
        Self {
            run: RunNumber(self.run.0.saturating_add(1)),
            ..self
        }
    }

    pub fn as_cursor(self) -> String {
        format!("{}_{}", self.created_at.timestamp_micros(), self.run)
    }

    pub fn from_cursor(cursor: &str) -> Option<Self> {
        let (micros, run) = cursor.split_once('_')?;
        let micros = micros.parse().ok().filter(|micros| *micros >= 0)?;
        Some(Self {
            created_at: Time::from_timestamp_micros(micros)?,
            run: run.parse().ok()?,
        })
    }
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Order {
    #[default]
    NewestFirst,
    OldestFirst,
}

#[derive(Clone, Copy, Default)]
pub struct Filter<'a> {
    pub branch: Option<&'a str>,
    pub sha: Option<&'a CommitSha>,
    pub pr: Option<PullNumber>,
    pub other_than_pr: Option<PullNumber>,
    /// The workflow's key.
    pub workflow: Option<&'a str>,
    /// The workflow's name or key, as a user gives it.
    pub workflow_named: Option<&'a str>,
    pub only_pulls: bool,
    pub without_forks: bool,
    pub only_failed: bool,
    pub only_finished: bool,
    /// Only runs that say how their branch itself is doing.
    pub only_baseline: bool,
    pub since: Option<Time>,
    pub before: Option<Position>,
    pub after: Option<Position>,
    /// Which end of the matching runs is wanted.
    pub order: Order,
}

impl<'a> Filter<'a> {
    pub fn baseline(branch: &'a str, workflow: &'a str) -> Self {
        Self {
            branch: Some(branch),
            workflow: Some(workflow),
            only_baseline: true,
            ..Self::default()
        }
    }

    /// `select` must end in a condition, and can name the repository as `$1`.
    /// Only used filters are added, so each can use its index.
    pub fn query(&self, select: &str, repo: RepoId, limit: usize) -> QueryBuilder<Postgres> {
        let mut query = QueryBuilder::new(select);
        query.push(" and repo_id = ").push_bind(repo);
        if let Some(branch) = self.branch {
            query.push(" and branch = ").push_bind(branch);
        }
        if let Some(sha) = self.sha {
            query.push(" and sha = ").push_bind(sha.as_str());
        }
        if let Some(pr) = self.pr {
            query.push(" and pr = ").push_bind(pr);
        }
        if let Some(pr) = self.other_than_pr {
            query.push(" and pr <> ").push_bind(pr);
        }
        if let Some(workflow) = self.workflow {
            query.push(" and workflow = ").push_bind(workflow);
        }
        if let Some(name) = self.workflow_named {
            query
                .push(" and workflow = any(array(select key from workflows where repo_id = ")
                .push_bind(repo);
            query
                .push(" and name = ")
                .push_bind(name)
                .push(") || ")
                .push_bind(name)
                .push(")");
        }
        if let Some(since) = self.since {
            query.push(" and created_at >= ").push_bind(since);
        }
        for (comparison, bound) in [("<", self.before), (">", self.after)] {
            if let Some(Position { created_at, run }) = bound {
                query
                    .push(format!(" and (created_at, id) {comparison} ("))
                    .push_bind(created_at);
                query.push(", ").push_bind(run).push(")");
            }
        }
        let conditions = [
            (
                self.only_failed,
                " and (totals->'failed' > '0' or totals ? 'failed_runs')",
            ),
            (self.only_finished, " and finished"),
            (self.only_baseline, " and is_baseline"),
            (self.only_pulls, " and pr is not null"),
            (self.without_forks, " and not is_fork"),
        ];
        for (_, condition) in conditions.iter().filter(|(is_wanted, _)| *is_wanted) {
            query.push(condition);
        }
        query.push(match self.order {
            Order::NewestFirst => " order by created_at desc, id desc limit ",
            Order::OldestFirst => " order by created_at, id limit ",
        });
        query.push_bind(limit as i64);
        query
    }
}

pub struct Listed {
    pub key: RunKey,
    /// Without `changed_files`.
    pub run: Run,
    pub created_at: Time,
    pub totals: Totals,
    pub wall_s: Option<f64>,
}

impl Listed {
    pub fn position(&self) -> Position {
        Position {
            created_at: self.created_at,
            run: self.key.run,
        }
    }
}

/// The matching runs, newest first.
pub async fn list(
    db: impl PgExecutor<'_>,
    repo: &Repo,
    filter: &Filter<'_>,
    limit: usize,
) -> Result<Vec<Listed>> {
    #[derive(sqlx::FromRow)]
    struct Row {
        id: RunNumber,
        info: Json<Run>,
        origin: Origin,
        created_at: Time,
        totals: Json<Totals>,
        wall_s: Option<f64>,
    }
    let select = "select id, info, origin, created_at, totals, wall_s from runs where not ignored";
    let rows: Vec<Row> = filter
        .query(select, repo.id, limit)
        .build_query_as()
        .fetch_all(db)
        .await?;
    let listed = rows.into_iter().map(|row| {
        let run = Run {
            repo: repo.name.clone(),
            origin: row.origin,
            ..row.info.0
        };
        Listed {
            key: RunKey {
                repo: repo.id,
                run: row.id,
            },
            run: run.with_defaults(Some(row.created_at)),
            created_at: row.created_at,
            totals: row.totals.0,
            wall_s: row.wall_s,
        }
    });
    Ok(listed.collect())
}

/// Counts the matching runs, up to a bound that no history is read to.
pub async fn count(db: impl PgExecutor<'_>, repo: RepoId, filter: &Filter<'_>) -> Result<usize> {
    let select = "select count(*) from (select from runs where not ignored";
    let mut query = filter.query(select, repo, 100_000);
    let count: i64 = query
        .push(") matching")
        .build_query_scalar()
        .fetch_one(db)
        .await?;
    Ok(count as usize)
}

/// When the latest run began. Periods count back from this time.
pub async fn latest_time(db: impl PgExecutor<'_>, repo: RepoId) -> Result<Time> {
    let query = sqlx::query_scalar!(
        r#"select coalesce(max(created_at), now()) as "latest!" from runs
           where repo_id = $1 and created_at < now() + interval '7 days'"#,
        repo.0
    );
    Ok(query.fetch_one(db).await?)
}

/// When the commit that the run was built on was made, if we know.
pub async fn base_committed_at(db: impl PgExecutor<'_>, key: RunKey) -> Result<Option<Time>> {
    let query = sqlx::query_scalar!(
        "select base_committed_at from runs where repo_id = $1 and id = $2",
        key.repo.0,
        key.run.0
    );
    Ok(query.fetch_optional(db).await?.flatten())
}

pub async fn set_base_committed_at(db: impl PgExecutor<'_>, key: RunKey, time: Time) -> Result<()> {
    sqlx::query!(
        "update runs set base_committed_at = $3 where repo_id = $1 and id = $2",
        key.repo.0,
        key.run.0,
        time
    )
    .execute(db)
    .await?;
    Ok(())
}

/// The names of the machines that took jobs of these runs.
pub async fn machine_names(
    db: impl PgExecutor<'_>,
    repo: RepoId,
    runs: &[RunNumber],
) -> Result<Vec<String>> {
    let query = sqlx::query_scalar!(
        r#"select distinct runner_name as "name!" from jobs where repo_id = $1 and run_id = any($2) and runner_name is not null"#,
        repo.0,
        runs as _,
    );
    Ok(query.fetch_all(db).await?)
}
