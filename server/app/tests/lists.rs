//! The stored lists of the tests that jobs have run.

use super::names;
use crate::database::Result;
use crate::history::packed;
use matrixlens_core::model::failures::signature::Signature;
use matrixlens_core::model::{Digest, Outcome, RepoId, TestList, TestListId, TestLists};
use sqlx::PgConnection;
use std::collections::{HashMap, HashSet};

fn numbers<'a>(ids: impl IntoIterator<Item = &'a TestListId>) -> Vec<i64> {
    ids.into_iter().map(|id| id.0).collect()
}

/// Returns those of the lists that are stored, and notes that they are still in use.
pub async fn touch(
    tx: &mut PgConnection,
    repo: RepoId,
    ids: &[TestListId],
) -> Result<HashSet<TestListId>> {
    // Another upload that holds a row is noting the same, so there is no need to wait for it.
    let query = sqlx::query_scalar!(
        "with used as (
             update test_lists set used_on = current_date where repo_id = $1 and id = any(array(
                 select id from test_lists where repo_id = $1 and id = any($2)
                     and used_on < current_date for update skip locked)))
         select id from test_lists where repo_id = $1 and id = any($2)",
        repo.0,
        &numbers(ids),
    );
    Ok(query
        .fetch_all(tx)
        .await?
        .into_iter()
        .map(TestListId)
        .collect())
}

pub async fn insert(
    tx: &mut PgConnection,
    repo: RepoId,
    lists: &HashMap<TestListId, TestList>,
) -> Result<()> {
    if lists.is_empty() {
        return Ok(());
    }
    sqlx::query!(
        "insert into test_lists (repo_id, id, body)
         select $1, * from unnest($2::bigint[], $3::bytea[]) on conflict do nothing",
        repo.0,
        &numbers(lists.keys()),
        &lists
            .values()
            .map(packed::pack)
            .collect::<Result<Vec<_>>>()?,
    )
    .execute(tx)
    .await?;
    Ok(())
}

/// Adds the lists that `known` lacks.
pub async fn read(
    db: &mut PgConnection,
    repo: RepoId,
    mut ids: HashSet<TestListId>,
    known: &mut TestLists,
) -> Result<()> {
    ids.retain(|id| !known.lists.contains_key(id));
    if ids.is_empty() {
        return Ok(());
    }
    let query = sqlx::query!(
        "select id, body from test_lists where repo_id = $1 and id = any($2)",
        repo.0,
        &numbers(&ids),
    );
    for row in query.fetch_all(db).await? {
        known
            .lists
            .insert(TestListId(row.id), packed::unpack(&row.body)?);
    }
    Ok(())
}

/// Adds what it takes to tell whether the failed jobs of `results` ran the tests that failed in
/// `sought`.
pub async fn read_for_failures(
    db: &mut PgConnection,
    repo: RepoId,
    sought: &[&Digest],
    results: &[&Digest],
    known: &mut TestLists,
) -> Result<()> {
    let outcomes = results.iter().flat_map(|digest| &digest.outcomes);
    let attempts = outcomes.flat_map(Outcome::failed_attempts);
    let lists: HashSet<_> = attempts.flat_map(|one| &one.test_lists).copied().collect();
    let failed = sought.iter().flat_map(|digest| digest.failed_tests());
    let mut tests: HashSet<Signature> = failed.map(|test| test.signature).collect();
    tests.retain(|test| !known.ids.contains_key(test));
    if lists.is_empty() && known.lists.is_empty() || tests.is_empty() && known.ids.is_empty() {
        return Ok(());
    }
    let named = names::read(&mut *db, repo, Some(&Vec::from_iter(tests))).await?;
    known
        .ids
        .extend(named.iter().map(|test| (test.signature, test.id)));
    read(db, repo, lists, known).await
}
