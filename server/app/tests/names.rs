//! The names of tests, each stored once and numbered.

use crate::database::{Result, locks, replan_for_many};
use futures_util::TryStreamExt;
use indexmap::IndexMap;
use matrixlens_core::model::failures::signature::Signature;
use matrixlens_core::model::{Job, RepoId, TestId};
use matrixlens_core::report::Matrix;
use matrixlens_core::report::test_results::list::NamedTest;
use sqlx::{PgConnection, PgExecutor, PgPool};
use std::collections::HashMap;

#[derive(Clone, Copy)]
pub struct Name<'a> {
    pub name: &'a str,
    pub file: Option<&'a str>,
}

/// Tests in the order in which they were met, which becomes that of their ids.
pub type Names<'a> = IndexMap<Signature, Name<'a>>;

fn numbers<'a>(signatures: impl IntoIterator<Item = &'a Signature>) -> Vec<i64> {
    signatures
        .into_iter()
        .map(|signature| signature.0)
        .collect()
}

/// Returns the id of each test, and stores those that are new or have moved to another file.
pub async fn register(
    tx: &mut PgConnection,
    repo: RepoId,
    names: &Names<'_>,
) -> Result<HashMap<Signature, TestId>> {
    locks::tests(tx, repo).await?;
    replan_for_many(tx, names.len()).await?;
    let stored = sqlx::query!(
        "select signature, id, file from tests where repo_id = $1 and signature = any($2)",
        repo.0,
        &numbers(names.keys()),
    );
    let mut ids = HashMap::with_capacity(names.len());
    let mut changed = Vec::new();
    for row in stored.fetch_all(&mut *tx).await? {
        let signature = Signature(row.signature);
        ids.insert(signature, TestId(row.id));
        let file = names.get(&signature).and_then(|given| given.file);
        changed.extend((file.is_some() && file != row.file.as_deref()).then_some(signature));
    }
    if ids.len() < names.len() {
        let last = sqlx::query_scalar!("select max(id) from tests where repo_id = $1", repo.0);
        let mut last = last.fetch_one(&mut *tx).await?.unwrap_or_default();
        for signature in names.keys() {
            ids.entry(*signature).or_insert_with(|| {
                changed.push(*signature);
                last += 1;
                TestId(last)
            });
        }
    }
    if !changed.is_empty() {
        sqlx::query!(
            "insert into tests (repo_id, id, signature, name, file)
             select $1, * from unnest($2::int[], $3::bigint[], $4::text[], $5::text[])
             on conflict (repo_id, id) do update set file = excluded.file",
            repo.0,
            &changed.iter().map(|one| ids[one].0).collect::<Vec<_>>(),
            &numbers(&changed),
            changed
                .iter()
                .map(|one| names[one].name)
                .collect::<Vec<_>>() as _,
            changed
                .iter()
                .map(|one| names[one].file)
                .collect::<Vec<_>>() as _,
        )
        .execute(tx)
        .await?;
    }
    Ok(ids)
}

/// Stores the names of the run's failed and retried tests, which its digest knows only by signature.
pub async fn register_failed(pool: &PgPool, repo: RepoId, matrix: &Matrix) -> Result<()> {
    let attempts = matrix.jobs.iter().flat_map(|counted| counted.attempts());
    let tests = attempts.flat_map(|job: &Job| job.failed_tests().iter().chain(job.flaky_tests()));
    let in_jobs = tests.map(|test| (&test.name, test.file.as_deref()));
    // Once retention has deleted the details, only the digest has some of the names.
    let kept = matrix.outcomes().flat_map(|outcome| {
        let failed = outcome.failed_attempts().flat_map(|attempt| &attempt.tests);
        failed.chain(&outcome.flaky_tests)
    });
    let all = kept.map(|name| (name, None)).chain(in_jobs);
    let names: Names = all
        .map(|(name, file)| (Signature::of(name), Name { name, file }))
        .collect();
    if names.is_empty() {
        return Ok(());
    }
    let mut tx = pool.begin().await?;
    register(&mut tx, repo, &names).await?;
    sqlx::query!(
        "update tests set seen_on = current_date
         where repo_id = $1 and signature = any($2) and seen_on < current_date",
        repo.0,
        &numbers(names.keys()),
    )
    .execute(&mut *tx)
    .await?;
    Ok(tx.commit().await?)
}

/// Reads these tests, or all of them.
pub async fn read(
    db: impl PgExecutor<'_>,
    repo: RepoId,
    only: Option<&[Signature]>,
) -> Result<Vec<NamedTest>> {
    let mut query = sqlx::QueryBuilder::new("select id, signature, name, file from tests");
    query.push(" where repo_id = ").push_bind(repo);
    if let Some(signatures) = only {
        query
            .push(" and signature = any(")
            .push_bind(numbers(signatures))
            .push(")");
    }
    let rows = query.build_query_as().fetch(db);
    let tests = rows.map_ok(|(id, signature, name, file)| NamedTest {
        id,
        signature: Signature(signature),
        name,
        file,
    });
    Ok(tests.try_collect().await?)
}
