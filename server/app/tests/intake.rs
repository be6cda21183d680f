//! Takes the passed tests out of the jobs that are being stored. A job keeps only the id of its list
//! of tests, and the durations go into daily sums.

use super::durations::{self, Sample};
use super::lists;
use super::names::{self, Name, Names};
use crate::compute;
use crate::database::Result;
use matrixlens_core::model::failures::signature::Signature;
use matrixlens_core::model::text::fingerprint;
use matrixlens_core::model::{Job, PassedTest, RepoId, Run, TestId, TestList, TestListId, Tests};
use matrixlens_core::report::test_results::durations::JobTimings;
use sqlx::PgConnection;
use std::collections::HashMap;

/// A job with more tests than this is timed once a day, so that its durations take little room.
const MAX_TESTS_TIMED_IN_EVERY_RUN: usize = 1000;

/// The tests that one job ran.
struct Ran<'a> {
    list: TestListId,
    tests: Vec<RanTest<'a>>,
    /// `None` if the tests have no durations.
    sample: Option<Sample>,
}

struct RanTest<'a> {
    signature: Signature,
    name: Name<'a>,
    duration_s: Option<f64>,
}

impl<'a> Ran<'a> {
    /// The list includes the failed tests, so that it stays the same when one fails.
    fn of(run: &Run, job: &'a Job) -> Option<Self> {
        let Tests {
            passes,
            failures,
            flakes,
            ..
        } = job.tests.as_deref()?;
        let first = passes.iter().map(|test| &test.name).min()?;
        let passed = passes
            .iter()
            .map(|test| (&test.name, &test.file, test.duration_s));
        // A failed test may have stopped early or hung, so it is not timed.
        let others = failures
            .iter()
            .chain(flakes)
            .map(|test| (&test.name, &test.file, None));
        let test = |(name, file, duration_s): (&'a String, &'a Option<String>, _)| RanTest {
            signature: Signature::of(name),
            name: Name {
                name,
                file: file.as_deref(),
            },
            duration_s,
        };
        let tests: Vec<RanTest> = passed.chain(others).map(test).collect();
        let has_durations = passes.iter().any(|test| test.duration_s.is_some());
        Some(Self {
            list: list_id(&tests),
            sample: has_durations.then(|| sample(run, job, first, passes)),
            tests,
        })
    }

    fn timings(&self, ids: &HashMap<Signature, TestId>) -> JobTimings {
        let timed = |test: &RanTest| Some((*ids.get(&test.signature)?, test.duration_s?));
        JobTimings::of(self.tests.iter().filter_map(timed).collect())
    }
}

/// Does not depend on the order of the tests. A list whose files have changed is a new one, so that
/// the files are stored.
fn list_id(tests: &[RanTest]) -> TestListId {
    let mut files: HashMap<&str, i64> = HashMap::new();
    let hashes = tests.iter().map(|test| {
        let file = test.name.file.unwrap_or_default();
        let of_file = *files.entry(file).or_insert_with(|| fingerprint([file]));
        test.signature.0.wrapping_mul(of_file | 1)
    });
    TestListId(hashes.fold(0, i64::wrapping_add))
}

fn sample(run: &Run, job: &Job, first_test: &str, passes: &[PassedTest]) -> Sample {
    let began = run.created_at.or(job.started_at);
    let day = began.unwrap_or_else(chrono::Utc::now).date_naive();
    let branch = if run.is_baseline() {
        run.branch.clone()
    } else {
        None
    };
    let occasion = if passes.len() > MAX_TESTS_TIMED_IN_EVERY_RUN {
        day.to_string()
    } else {
        format!("{} {} {first_test}", run.id, job.attempt())
    };
    // A job may report several suites, whose names begin differently.
    let suite = first_test.split(|c: char| !c.is_alphabetic()).next();
    let id = fingerprint([
        run.workflow(),
        job.key(),
        &occasion,
        suite.unwrap_or_default(),
    ]);
    Sample { id, day, branch }
}

/// Replaces the passed tests of each job by the id of its list.
pub async fn store_passes(
    tx: &mut PgConnection,
    repo: RepoId,
    run: &Run,
    jobs: &mut [Job],
) -> Result<()> {
    let has_passes = |job: &Job| {
        job.tests
            .as_ref()
            .is_some_and(|tests| !tests.passes.is_empty())
    };
    if !jobs.iter().any(has_passes) {
        return Ok(());
    }
    let all: Vec<Ran> = compute(|| jobs.iter().filter_map(|job| Ran::of(run, job)).collect());
    let list_ids: Vec<TestListId> = all.iter().map(|ran| ran.list).collect();
    store(tx, repo, &all, &list_ids).await?;
    let with_passes = jobs.iter_mut().filter(|job| has_passes(job));
    for (tests, list) in with_passes
        .filter_map(|job| job.tests.as_mut())
        .zip(list_ids)
    {
        tests.passes = Vec::new();
        tests.lists = vec![list];
    }
    Ok(())
}

/// Most jobs have a list that is stored and durations that are not wanted, and then no name is read.
async fn store(
    tx: &mut PgConnection,
    repo: RepoId,
    all: &[Ran<'_>],
    list_ids: &[TestListId],
) -> Result<()> {
    let stored = lists::touch(tx, repo, list_ids).await?;
    let samples: Vec<&Sample> = all.iter().filter_map(|ran| ran.sample.as_ref()).collect();
    let wanted = durations::wanted(tx, repo, &samples).await?;
    let is_timed = |ran: &&Ran| {
        ran.sample
            .as_ref()
            .is_some_and(|one| wanted.contains_key(&one.id))
    };
    let is_new = |ran: &&Ran| !stored.contains(&ran.list);
    let needed = all.iter().filter(|ran| is_new(ran) || is_timed(ran));
    let names: Names = needed
        .flat_map(|ran| &ran.tests)
        .map(|test| (test.signature, test.name))
        .collect();
    if names.is_empty() {
        return Ok(());
    }
    let ids = names::register(tx, repo, &names).await?;
    let mut new_lists: HashMap<TestListId, TestList> = HashMap::new();
    for ran in all.iter().filter(is_new) {
        let tests = ran.tests.iter().filter_map(|test| ids.get(&test.signature));
        new_lists
            .entry(ran.list)
            .or_insert_with(|| tests.copied().collect());
    }
    lists::insert(tx, repo, &new_lists).await?;
    let timed = all
        .iter()
        .filter_map(|ran| Some((wanted.get(&ran.sample.as_ref()?.id)?, ran)));
    let timings = timed
        .map(|(slot, ran)| (*slot, ran.timings(&ids)))
        .collect();
    durations::insert(tx, repo, timings).await
}
