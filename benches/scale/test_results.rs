//! A repository with 20,000 tests in each of 100 jobs a run, and a commit that breaks many targets.

use crate::{percentile, row, support::*};
use chrono::{DateTime, TimeDelta, Utc};
use rand::{RngExt, SeedableRng, rngs::ChaCha8Rng};
use serde_json::{Value, json};
use std::time::Instant;

const TESTS: usize = 20_000;
const JOBS: usize = 100;
const RUNS: usize = 100;
/// The jobs fall into this many groups, each of which leaves out other tests.
const GROUPS: usize = 10;
/// Each commit removes this many tests and adds as many.
const CHANGED_TESTS: usize = 3;
const FLAKY_TESTS: usize = 50;
/// The share of the jobs in which one of them fails.
const FLAKY_JOBS: f64 = 0.03;
const REQUESTS: usize = 60;

fn name(test: usize) -> String {
    format!(
        "tests.module_{}.TestSuite{}.test_case_{test}",
        test / 400,
        test / 40
    )
}

/// The tests that a group of jobs runs at a commit, each as an entry of `passes`.
fn passes(run: usize, group: usize) -> Vec<(usize, String)> {
    let mut random = ChaCha8Rng::seed_from_u64((run * GROUPS + group) as u64);
    // The removed tests lie scattered among the others.
    let is_removed = |test: usize| test % 61 == 60 && test / 61 < run * CHANGED_TESTS;
    let is_left_out = |test: usize| test >= FLAKY_TESTS && test % 997 == group;
    let tests = (0..).filter(|&test| !is_removed(test) && !is_left_out(test));
    let entry = |test: usize| {
        let seconds = (1 + test % 300) as f64 * random.random_range(9.0..11.0_f64).round() / 1000.0;
        let file = format!("tests/module_{}.py", test / 400);
        (
            test,
            json!({"name": name(test), "file": file, "duration_s": seconds}).to_string(),
        )
    };
    tests.take(TESTS).map(entry).collect()
}

/// Every third run is on `main`.
fn run_fields(run: usize, at: DateTime<Utc>) -> Value {
    let pr = (!run.is_multiple_of(3)).then_some(run / 3 + 1);
    json!({
        "repo": REPO, "id": run, "workflow": "ci", "sha": format!("{run:040x}"), "created_at": at,
        "branch": pr.map_or("main".into(), |pr| format!("change-{pr}")), "pr": pr,
    })
}

/// Uploads each job by itself, as jobs do. Returns how long each upload took, in milliseconds.
async fn upload_run(app: &TestApp, run: usize, at: DateTime<Utc>) -> Vec<f64> {
    let mut random = ChaCha8Rng::seed_from_u64(run as u64);
    let lists: Vec<_> = (0..GROUPS).map(|group| passes(run, group)).collect();
    let mut times = Vec::new();
    for job in 0..JOBS {
        let failed = random
            .random_bool(FLAKY_JOBS)
            .then(|| random.random_range(0..FLAKY_TESTS));
        let passed = lists[job % GROUPS]
            .iter()
            .filter(|(test, _)| Some(*test) != failed);
        let passed: Vec<&str> = passed.map(|(_, entry)| entry.as_str()).collect();
        let failures = failed.map(|test| json!({"name": name(test), "message": "timed out"}));
        let mut document = run_fields(run, at);
        document["finished"] = json!(job == JOBS - 1);
        document["jobs"] = json!([{
            "name": format!("test {job}"), "duration_s": 600,
            "tags": {"group": job % GROUPS, "platform": job / GROUPS},
            "status": if failed.is_some() { "failed" } else { "passed" },
            "tests": {"passes": "PASSES", "failures": Vec::from_iter(failures)},
        }]);
        let body = document
            .to_string()
            .replace("\"PASSES\"", &format!("[{}]", passed.join(",")));
        let sent = Instant::now();
        assert_eq!(app.post(ADMIN, body).await.status(), 200);
        times.push(milliseconds_since(sent));
    }
    times
}

fn milliseconds_since(start: Instant) -> f64 {
    start.elapsed().as_secs_f64() * 1000.0
}

async fn bytes_stored(app: &TestApp) -> i64 {
    app.sql("vacuum analyze").await;
    crate::database_bytes(app).await
}

fn timing_row(work: &str, times: Vec<f64>, beside: String) {
    let p95 = percentile(times, 0.95);
    row(
        work,
        format!("p95 {p95:.0} ms"),
        beside,
        "p95 under 100 ms",
        p95 < 100.0,
    );
}

pub async fn measure() {
    let app = TestApp::start(Mode::NoGitHub).await;
    let empty = bytes_stored(&app).await;
    let at = |run: usize| Utc::now() - TimeDelta::hours(6 * (RUNS - run) as i64);
    let mut uploads = Vec::new();
    for run in 0..RUNS {
        uploads.extend(upload_run(&app, run, at(run)).await);
    }
    app.hurry().await;
    let results = RUNS * JOBS * TESTS;
    let each = (bytes_stored(&app).await - empty) as f64 / results as f64;
    let work = format!("Disk for each of {results} test results, with all else that is stored");
    row(
        &work,
        format!("{each:.2} bytes"),
        String::new(),
        "under 2 bytes",
        each < 2.0,
    );
    timing_row(
        "Acknowledging a job with 20,000 results",
        uploads,
        String::new(),
    );

    let list = format!("/r/{REPO}/tests");
    let page = app.text(&format!("{list}?state=flaky")).await;
    let link = page
        .split('"')
        .find(|part| part.starts_with(&format!("{list}/")));
    let pages = [
        (
            "The report of such a run",
            format!("{R}/runs/{}/report", RUNS - 2),
        ),
        ("The list of its tests, as a page", list.clone()),
        ("The list of its tests, from the API", format!("{R}/tests")),
        ("A test's page", link.unwrap().to_owned()),
    ];
    for (number, (work, path)) in pages.into_iter().enumerate() {
        upload_run(&app, RUNS + number, Utc::now()).await;
        app.hurry().await;
        let mut times = Vec::new();
        for _ in 0..REQUESTS {
            let sent = Instant::now();
            app.text(&path).await;
            times.push(milliseconds_since(sent));
        }
        let first = format!("{:.0} ms for the first after a new run", times[0]);
        timing_row(work, times, first);
    }
    many_targets(&app).await;
}

async fn many_targets(app: &TestApp) {
    let time = async |jobs: usize| {
        let repo = format!("acme/targets-{jobs}");
        let run = |id: i64, status: &str| {
            let job = |job: usize| {
                let line = format!("target_{job}.cpp:1:1: error: no lanes_{job}");
                let error = (status == "failed").then(|| json!({"line": line}));
                json!({"name": format!("build {job}"), "status": status, "error": error})
            };
            json!({
                "repo": repo, "id": id, "branch": "main", "sha": format!("c{id}"), "finished": true,
                "jobs": (0..jobs).map(job).collect::<Vec<_>>(),
            })
        };
        app.upload(run(1, "passed")).await;
        app.hurry().await;
        let (broken, sent) = (run(2, "failed"), Instant::now());
        app.upload(broken).await;
        let incidents = app.get(&format!("/api/v1/repos/{repo}/incidents")).await;
        assert_eq!(incidents["items"].as_array().unwrap().len(), 1);
        milliseconds_since(sent)
    };
    let (few, many) = (time(100).await, time(1000).await);
    row(
        "From the upload of a commit that breaks 1,000 targets to its one incident",
        format!("{many:.0} ms"),
        format!("{few:.0} ms for 100"),
        "at most ten times",
        many <= 10.0 * few,
    );
}
