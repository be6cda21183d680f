//! Finding failures across runs.

use crate::database::Result;
use matrixlens_core::model::failures::signature::Signature;
use matrixlens_core::model::{CommitSha, ConfigurationId, PullNumber, RepoId, RunId, Time};
use serde::Serialize;
use sqlx::{PgExecutor, PgPool, Postgres, QueryBuilder};

/// Up to this many matches are read through the unordered text index, and then sorted. More
/// frequent ones are found sooner by reading in order of time.
const MAX_SORTED: usize = 5000;

#[derive(Clone, Copy, Default)]
pub struct FailureQuery<'a> {
    /// Text in an error's line or a test's name, in any letter case.
    pub text: Option<&'a str>,
    /// Failures with this signature match too, even if their text differs.
    pub like_the_text: Option<Signature>,
    pub signature: Option<Signature>,
    pub test: Option<&'a str>,
    pub branch: Option<&'a str>,
    pub pr: Option<PullNumber>,
    pub before: Option<FailurePosition>,
}

/// Where a failure stands in the order of failures.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, sqlx::FromRow)]
pub struct FailurePosition {
    pub created_at: Time,
    pub run_id: i64,
    pub id: i64,
}

impl FailurePosition {
    pub fn as_cursor(self) -> String {
        format!(
            "{}_{}_{}",
            self.created_at.timestamp_micros(),
            self.run_id,
            self.id
        )
    }

    pub fn from_cursor(cursor: &str) -> Option<Self> {
        let numbers: Option<Vec<i64>> = cursor.split('_').map(|part| part.parse().ok()).collect();
        match numbers?[..] {
            [micros, run_id, id] if micros >= 0 => Some(Self {
                created_at: Time::from_timestamp_micros(micros)?,
                run_id,
                id,
            }),
            _ => None,
        }
    }
}

#[derive(sqlx::FromRow)]
pub struct Match {
    #[sqlx(flatten)]
    pub place: FailurePosition,
    pub configuration: i64,
    pub branch: Option<String>,
    pub pr: Option<PullNumber>,
}

#[derive(Default)]
pub struct Matches {
    /// Newest first.
    pub latest: Vec<Match>,
    pub is_all: bool,
}

impl FailureQuery<'_> {
    fn query(&self, columns: &str, repo: RepoId) -> QueryBuilder<Postgres> {
        let mut query =
            QueryBuilder::new(format!("select {columns} from failures where repo_id = "));
        query.push_bind(repo);
        if let Some(text) = self.text {
            let pattern = format!(
                "%{}%",
                text.replace('\\', r"\\")
                    .replace('%', r"\%")
                    .replace('_', r"\_")
            );
            query.push(" and (line ilike ").push_bind(&pattern);
            query.push(" or test ilike ").push_bind(&pattern);
            if let Some(signature) = self.like_the_text {
                query.push(" or signature = ").push_bind(signature.0);
            }
            query.push(")");
        }
        if let Some(signature) = self.signature {
            query.push(" and signature = ").push_bind(signature.0);
        }
        for (column, value) in [("test", self.test), ("branch", self.branch)] {
            if let Some(value) = value {
                query.push(format!(" and {column} = ")).push_bind(value);
            }
        }
        if let Some(pr) = self.pr {
            query.push(" and pr = ").push_bind(pr);
        }
        if let Some(FailurePosition {
            created_at,
            run_id,
            id,
        }) = self.before
        {
            query.push(" and (created_at, run_id, id) < (");
            query
                .separated(", ")
                .push_bind(created_at)
                .push_bind(run_id)
                .push_bind(id);
            query.push(")");
        }
        query
    }

    /// The best query plan depends on the text, so the statement is not cached.
    async fn read(
        &self,
        pool: &PgPool,
        repo: RepoId,
        order: &str,
        limit: usize,
    ) -> Result<Vec<Match>> {
        let mut query = self.query("created_at, run_id, id, configuration, branch, pr", repo);
        query.push(format!("{order} limit {limit}"));
        Ok(query
            .build_query_as()
            .persistent(false)
            .fetch_all(pool)
            .await?)
    }

    /// Returns all matches, or the latest `at_least` if there are very many.
    pub async fn matches(&self, pool: &PgPool, repo: RepoId, at_least: usize) -> Result<Matches> {
        if self.text.is_some() {
            let mut latest = self.read(pool, repo, "", MAX_SORTED + 1).await?;
            if latest.len() <= MAX_SORTED {
                latest.sort_by_key(|found| std::cmp::Reverse(found.place));
                return Ok(Matches {
                    latest,
                    is_all: true,
                });
            }
        }
        let newest_first = " order by created_at desc, run_id desc, id desc";
        let mut latest = self.read(pool, repo, newest_first, at_least + 1).await?;
        let is_all = latest.len() <= at_least;
        latest.truncate(at_least);
        Ok(Matches { latest, is_all })
    }

    pub async fn matches_any(&self, pool: &PgPool, repo: RepoId) -> Result<bool> {
        // With a small limit, Postgres would read every failure in the hope of an early match.
        Ok(!self.read(pool, repo, "", MAX_SORTED).await?.is_empty())
    }

    pub async fn earliest(&self, pool: &PgPool, repo: RepoId) -> Result<Option<Match>> {
        Ok(self
            .read(pool, repo, " order by created_at", 1)
            .await?
            .pop())
    }

    /// Counts each job's matching attempts, and finds when the latest of their runs began.
    pub async fn by_job(&self, pool: &PgPool, repo: RepoId) -> Result<Vec<JobMatches>> {
        let mut query = self.query(
            "job, count(distinct (run_id, attempt)) as attempts, max(created_at) as last_at",
            repo,
        );
        query.push(" group by job");
        Ok(query
            .build_query_as()
            .persistent(false)
            .fetch_all(pool)
            .await?)
    }
}

#[derive(sqlx::FromRow)]
pub struct JobMatches {
    pub job: String,
    pub attempts: i64,
    pub last_at: Time,
}

/// One distinct error or one failed test of one attempt of a job.
#[derive(Serialize, utoipa::ToSchema)]
pub struct FoundFailure {
    pub run: RunId,
    pub job: String,
    pub attempt: i32,
    pub sha: Option<CommitSha>,
    /// `None` for a run from a fork.
    pub branch: Option<String>,
    pub pr: Option<PullNumber>,
    /// When its run began.
    #[schema(value_type = String, format = DateTime)]
    pub created_at: Time,
    pub line: Option<String>,
    pub test: Option<String>,
    #[serde(skip)]
    configuration: i64,
}

impl FoundFailure {
    pub fn configuration(&self) -> ConfigurationId {
        ConfigurationId(self.configuration)
    }
}

/// The first of these signatures that a stored failure has.
pub async fn first_stored(
    db: impl PgExecutor<'_>,
    repo: RepoId,
    signatures: &[Signature],
) -> Result<Option<Signature>> {
    let query = sqlx::query_scalar!(
        r#"select wanted.signature as "signature!" from unnest($2::bigint[]) with ordinality wanted (signature, position),
               lateral (select from failures where repo_id = $1 and signature = wanted.signature limit 1) stored
           order by position limit 1"#,
        repo.0,
        &signatures
            .iter()
            .map(|signature| signature.0)
            .collect::<Vec<_>>(),
    );
    Ok(query.fetch_optional(db).await?.map(Signature))
}

/// Reads the failures at these positions, in the order given.
pub async fn at(
    db: impl PgExecutor<'_>,
    repo: RepoId,
    places: impl IntoIterator<Item = FailurePosition>,
) -> Result<Vec<FoundFailure>> {
    let (runs, ids): (Vec<i64>, Vec<i64>) = places
        .into_iter()
        .map(|place| (place.run_id, place.id))
        .unzip();
    let query = sqlx::query_as!(
        FoundFailure,
        r#"select external_id as "run: _", job, failures.attempt, sha as "sha: _", failures.branch,
                  failures.pr as "pr: _", failures.created_at, line, test, configuration
           from unnest($2::bigint[], $3::bigint[]) with ordinality wanted (run_id, id, position)
           join failures on (failures.repo_id, failures.run_id, failures.id) = ($1, wanted.run_id, wanted.id)
           join runs on (runs.repo_id, runs.id) = ($1, wanted.run_id)
           order by position"#,
        repo.0,
        &runs,
        &ids,
    );
    Ok(query.fetch_all(db).await?)
}
