//! Deletes the lists, the names and the durations that no stored job needs.

use crate::database::locks;
use crate::history::packed;
use crate::queue::{Lane, Outcome, Priority, Task};
use crate::{Result, Service};
use futures_util::TryStreamExt;
use matrixlens_core::model::{RepoId, TestList};
use matrixlens_core::report::failure_history::HISTORY_DAYS;
use serde::{Deserialize, Serialize};
use sqlx::PgPool;
use std::collections::BTreeSet;

/// How long a job's timings are remembered as taken. An upload is repeated within hours, if at all.
const TIMINGS_DAYS: i32 = 2;

#[derive(Debug, Serialize, Deserialize)]
pub struct PruneTests {
    pub repo: RepoId,
}

impl PruneTests {
    /// Forgets which timings were taken some days ago, and returns a task for each repository with
    /// a list that is no longer needed.
    pub async fn due(pool: &PgPool, repos: &[RepoId], keep_days: Option<i32>) -> Result<Vec<Self>> {
        sqlx::query!(
            "delete from test_timings
             where repo_id = any($1) and body is null and received_on < current_date - $2::int",
            repos as _,
            TIMINGS_DAYS,
        )
        .execute(pool)
        .await?;
        let query = sqlx::query_scalar!(
            r#"select distinct repo_id as "id: RepoId" from test_lists
               where repo_id = any($1) and used_on < current_date - $2::int"#,
            repos as _,
            keep_days.map(days_kept),
        );
        let repos = query.fetch_all(pool).await?;
        Ok(repos.into_iter().map(|repo| Self { repo }).collect())
    }
}

/// The pages of tests show their whole history, however soon the details of runs are deleted.
fn days_kept(keep_days: i32) -> i32 {
    keep_days.max(HISTORY_DAYS as i32)
}

impl Task for PruneTests {
    const KIND: &str = "prune_tests";
    const PRIORITY: Priority = Priority::Upkeep;

    fn lane(&self) -> Option<(RepoId, Lane)> {
        Some((self.repo, Lane::History))
    }

    async fn run(&self, service: &Service) -> Result<Outcome> {
        let Some(days) = service.settings.keep_tests_days().map(days_kept) else {
            return Ok(Outcome::Done);
        };
        let repo = self.repo.0;
        let mut tx = service.pool.begin().await?;
        // Merges look lists up without the lock on tests, so wait for those too.
        locks::merges(&mut tx, self.repo).await?;
        locks::tests(&mut tx, self.repo).await?;
        sqlx::query!(
            "with old as (delete from test_durations where repo_id = $1 and day < current_date - $2::int)
             delete from test_lists where repo_id = $1 and used_on < current_date - $2::int",
            repo,
            days,
        )
        .execute(&mut *tx)
        .await?;
        let mut ranges = BTreeSet::new();
        let bodies = sqlx::query_scalar!("select body from test_lists where repo_id = $1", repo);
        let mut bodies = bodies.fetch(&mut *tx);
        while let Some(body) = bodies.try_next().await? {
            let list: TestList = packed::unpack(&body)?;
            ranges.extend(list.ranges().iter().map(|range| (range.start, range.end)));
        }
        drop(bodies);
        let listed = TestList::union(ranges.into_iter().map(|(start, end)| start..end));
        // The highest id stays, so that no id is given out twice.
        sqlx::query!(
            "delete from tests where repo_id = $1 and seen_on < current_date - $2::int
                 and id < (select max(id) from tests where repo_id = $1)
                 and not exists (select from unnest($3::int[], $4::int[]) listed (first, last),
                                 generate_series(first, last - 1) used where used = tests.id)",
            repo,
            days,
            &listed
                .ranges()
                .iter()
                .map(|range| range.start)
                .collect::<Vec<_>>(),
            &listed
                .ranges()
                .iter()
                .map(|range| range.end)
                .collect::<Vec<_>>(),
        )
        .execute(&mut *tx)
        .await?;
        tx.commit().await?;
        Ok(Outcome::Done)
    }
}
