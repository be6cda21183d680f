//! Every page and report, with a year of history: of 100,000 jobs, and of ten million.

use crate::{
    history::{self, JOBS},
    percentile, row,
    support::*,
};
use chrono::{SubsecRound, TimeDelta, Utc};
use reqwest::Method;
use serde_json::{Value, json};
use std::time::Instant;

const REPO: &str = "acme/large";
const RUNS: usize = 100_000_usize.div_ceil(JOBS);
const WIDE_RUNS: usize = 210;
const LEAST_REQUESTS: usize = 40;
/// A quick page gets more requests, or two slow moments of the machine would be its 95th
/// percentile.
const LEAST_MS: f64 = 1500.0;

/// The pages that a reader starts from, and the heaviest views of them. Each gets a row of its own.
const MAIN_PAGES: [&str; 12] = [
    "/",
    "/r/acme/large",
    "/r/acme/large/pulls",
    "/api/v1/repos/acme/large/pulls",
    "/r/acme/large/runs",
    "/r/acme/large/runs?tag.cxx=GCC13",
    "/r/acme/large/incidents",
    "/r/acme/large/tests",
    "/r/acme/large/trends?days=90&split=cxx",
    "/r/acme/large/trends?days=365&split=cxx",
    "/r/acme/large/costs?days=365",
    "/r/acme/large/machines",
];

struct Timed {
    path: String,
    small_ms: f64,
    large_ms: f64,
}

impl Timed {
    fn print(&self, work: &str, target: &str, is_met: bool) {
        row(
            &format!("{work}: `{}`", self.path),
            format!("p95 {:.1} ms", self.large_ms),
            format!("{:.1} ms with 100,000 jobs", self.small_ms),
            target,
            is_met,
        );
    }
}

async fn time(app: &TestApp, path: &str) -> f64 {
    let started = Instant::now();
    app.text(path).await;
    started.elapsed().as_secs_f64() * 1000.0
}

async fn fill(small: &TestApp, app: &TestApp, jobs: usize) {
    let (now, between) = (
        Utc::now().trunc_subsecs(0),
        TimeDelta::days(365) / RUNS as i32,
    );
    for app in [small, app] {
        app.admin(&["repo", "set", REPO, "--github", "none"]);
        app.put_config(REPO, &std::fs::read_to_string(history::CONFIG).unwrap())
            .await;
        for number in 0..RUNS {
            app.upload(history::run(
                REPO,
                number,
                (now - between * (RUNS - number) as i32).trunc_subsecs(0),
            ))
            .await;
        }
        app.settle().await;
    }
    multiply(app, jobs.div_ceil(RUNS * JOBS), between).await;
    for app in [small, app] {
        app.text(&format!("/r/{REPO}/trends")).await;
        app.sql("vacuum analyze").await;
        app.sql("checkpoint").await;
    }
}

/// A second server holds the small history. The two are asked in turns, so that they meet the same
/// machine.
pub async fn measure(app: &TestApp, jobs: usize) {
    let small = TestApp::start(Mode::NoGitHub).await;
    fill(&small, app, jobs).await;
    let mut pages = Vec::new();
    for path in paths(app).await {
        let (mut with_few, mut with_many) = (Vec::new(), Vec::new());
        while with_many.len() < LEAST_REQUESTS || with_many.iter().sum::<f64>() < LEAST_MS {
            with_few.push(time(&small, &path).await);
            with_many.push(time(app, &path).await);
        }
        let page = Timed {
            path,
            small_ms: percentile(with_few, 0.95),
            large_ms: percentile(with_many, 0.95),
        };
        eprintln!(
            "{}: p95 {:.1} ms, against {:.1} ms",
            page.path, page.large_ms, page.small_ms
        );
        pages.push(page);
    }
    let stored = app.count("jobs").await;
    print_pages(&pages, stored);
    search(app).await;
    let (path, first) = after_a_new_run(app).await;
    row(
        &format!("The slowest request just after a run has ended: `{path}`"),
        format!("{first:.0} ms"),
        String::new(),
        "under 100 ms",
        first < 100.0,
    );
    disk(app, stored).await;
    plan(app, stored).await;
}

fn print_pages(pages: &[Timed], stored: i64) {
    for page in pages {
        let work = format!("With {stored} jobs");
        if page.path.ends_with("/report") {
            page.print(&work, "p95 under 20 ms", page.large_ms < 20.0);
        } else if page.path.contains("/pulls/") {
            page.print(&work, "p95 under 40 ms", page.large_ms < 40.0);
        } else if page.path.ends_with("/costs?days=365") {
            page.print(&work, "at most twice", page.large_ms <= 2.0 * page.small_ms);
        } else if MAIN_PAGES.contains(&&*page.path) {
            page.print(&work, "p95 under 100 ms", page.large_ms < 100.0);
        }
    }
    let worst = |measure: fn(&Timed) -> f64| {
        pages
            .iter()
            .max_by(|a, b| measure(a).total_cmp(&measure(b)))
            .unwrap()
    };
    let (slowest, grown) = (
        worst(|page| page.large_ms),
        worst(|page| page.large_ms / page.small_ms),
    );
    for (page, what, target, is_met) in [
        (
            slowest,
            "The slowest",
            "p95 under 100 ms",
            slowest.large_ms < 100.0,
        ),
        (
            grown,
            "The most grown",
            "at most twice",
            grown.large_ms <= 2.0 * grown.small_ms,
        ),
    ] {
        let work = format!(
            "{what} of {} pages and reports with {stored} jobs",
            pages.len()
        );
        page.print(&work, target, is_met);
    }
}

/// From one run's error to a word that nearly all have, and the test that fails most.
async fn search(app: &TestApp) {
    let by_test = format!("test={}", history::FLAKY_TEST);
    let queries = [
        "q=lane_130",
        "q=dispatch_12.cuh",
        "q=was+not+declared",
        "q=error",
        "q=never+seen",
        "q=error&branch=main",
        "",
        &by_test,
    ];
    let mut slowest = (String::new(), 0.0);
    for path in queries.iter().flat_map(|query| {
        ["/r", "/api/v1/repos"].map(|root| format!("{root}/{REPO}/failures?{query}"))
    }) {
        let mut times = Vec::new();
        for _ in 0..LEAST_REQUESTS {
            times.push(time(app, &path).await);
        }
        let ms = percentile(times, 0.95);
        eprintln!("{path}: p95 {ms:.1} ms");
        if ms > slowest.1 {
            slowest = (path, ms);
        }
    }
    let (path, ms) = slowest;
    let failed = app.count("jobs where status = 3").await;
    let work = format!("The slowest search or test's page, with {failed} failed jobs: `{path}`");
    row(
        &work,
        format!("p95 {ms:.1} ms"),
        String::new(),
        "under 100 ms",
        ms < 100.0,
    );
}

/// For a workflow of 1,200 jobs, whose history is as long as a plan reads.
async fn plan(app: &TestApp, stored: i64) {
    let now = Utc::now().trunc_subsecs(0);
    let mut jobs = Value::Null;
    for number in 0..WIDE_RUNS {
        let at = now - TimeDelta::hours((WIDE_RUNS - number) as i64);
        let mut run = history::wide_run(REPO, number, at);
        app.upload(run.clone()).await;
        jobs = run["jobs"].take();
    }
    app.hurry().await;
    let jobs = jobs.as_array().unwrap().iter();
    let jobs: Vec<Value> = jobs
        .map(|job| json!({"name": job["name"], "tags": job["tags"]}))
        .collect();
    let mut times = Vec::new();
    for pr in 1..=LEAST_REQUESTS {
        times.push(time_plan(app, pr, &jobs).await);
    }
    let (first, ms) = (times[0], percentile(times, 0.95));
    row(
        &format!("A plan for {} jobs, with {stored} stored", jobs.len()),
        format!("p95 {ms:.0} ms"),
        String::new(),
        "under 200 ms",
        ms < 200.0,
    );
    app.sql("delete from findings").await;
    let unprepared = format!(
        "{:.0} ms if the worker has not prepared it",
        time_plan(app, 1, &jobs).await
    );
    row(
        "The workflow's first plan",
        format!("{first:.0} ms"),
        unprepared,
        "under 100 ms",
        first < 100.0,
    );
}

async fn time_plan(app: &TestApp, pr: usize, jobs: &[Value]) -> f64 {
    let body = json!({"workflow": "wide", "pr": pr, "changed_files": ["cub/a.cuh"], "jobs": jobs});
    let request = app.anonymous(Method::POST, &format!("/api/v1/repos/{REPO}/plan"));
    let request = request.bearer_auth(ADMIN).body(body.to_string());
    let started = Instant::now();
    let plan: Value = request.send().await.unwrap().json().await.unwrap();
    let ms = started.elapsed().as_secs_f64() * 1000.0;
    assert!(
        !plan["skip"].as_array().unwrap().is_empty(),
        "{}",
        plan["reason"]
    );
    ms
}

async fn disk(app: &TestApp, stored: i64) {
    let bytes = crate::database_bytes(app).await;
    row(
        "Disk, the whole database",
        format!("{} bytes a job", bytes / stored),
        String::new(),
        "under 500",
        bytes / stored < 500,
    );
}

async fn paths(app: &TestApp) -> Vec<String> {
    let failing = (0..RUNS).rfind(|number| number % 3 == 1).unwrap();
    let (run, pull, compare) = (
        format!("/runs/{failing}"),
        format!("/pulls/{}", (failing - 3) / 3 + 1),
        format!("/compare?base={}&head={failing}", failing - 1),
    );
    let page = app.text(&format!("/r/{REPO}{run}")).await;
    let job = page
        .split('"')
        .find(|part| part.contains("/jobs/"))
        .unwrap()
        .replace(&format!("/r/{REPO}"), "");
    let pages = [
        "?group=*",
        &run,
        &job,
        &pull,
        &compare,
        "/trends",
        "/trends?days=365",
        "/flaky",
        "/slow",
        "/costs",
        "/advice",
        "/badge.svg",
        "/known",
    ];
    let api = [
        "/runs",
        "/runs?pr=5",
        &run,
        &format!("{run}/report"),
        &format!("{run}/report?format=md"),
        "/regressions",
        "/flaky",
        "/advice",
    ];
    let paths = (pages.iter().map(|page| format!("/r/{REPO}{page}"))).chain(
        api.iter()
            .map(|route| format!("/api/v1/repos/{REPO}{route}")),
    );
    paths.chain(MAIN_PAGES.map(str::to_owned)).collect()
}

/// Before the worker has digested it or renewed the findings.
async fn after_a_new_run(app: &TestApp) -> (&'static str, f64) {
    app.upload(history::run(
        REPO,
        RUNS.next_multiple_of(3),
        Utc::now().trunc_subsecs(0),
    ))
    .await;
    let mut slowest = ("", 0.0);
    for page in ["/trends", "/flaky", "/advice"] {
        let ms = time(app, &format!("/r/{REPO}{page}")).await;
        if ms > slowest.1 {
            slowest = (page, ms);
        }
    }
    slowest
}

/// Fills the time between the uploaded runs with copies of them, made in SQL, which takes minutes
/// and not an hour. Equal digests would share a place in the server's cache, so each copy's differs
/// in the lowest byte of its last field, which is the time that the run waited.
async fn multiply(app: &TestApp, copies: usize, between: TimeDelta) {
    let columns = async |table: &str, except: &str| -> String {
        let query = "select string_agg(column_name, ', ') from information_schema.columns
                     where table_schema = 'public' and table_name = $1
                         and column_name <> all(string_to_array($2, ' '))";
        sqlx::query_scalar(query)
            .bind(table)
            .bind(except)
            .fetch_one(&app.db)
            .await
            .unwrap()
    };
    let (run, job) = (
        columns("runs", "id external_id sha pr created_at digested_day").await,
        columns("jobs", "run_id").await,
    );
    let failure = columns("failures", "run_id created_at pr").await;
    let own = format!("repo_id = {}", crate::repo_id(app, REPO).await);
    for copy in 1..copies {
        let (shift, offset) = (
            between.num_seconds() as usize * copy / copies,
            copy * 1_000_000,
        );
        let (at, originals) = (
            format!("created_at - interval '{shift} seconds'"),
            "between 0 and 999999",
        );
        app.sql(&format!(
            "insert into runs (id, external_id, sha, pr, created_at, digested_day,
             {run})
                 select id + {offset}, external_id || '-{copy}', sha || '{copy}', pr + {offset},
                     {at}, ({at})::date, {run} from runs where {own} and id {originals};
             insert into jobs (run_id, {job}) select run_id + {offset}, {job} from jobs
                 where {own} and run_id {originals};
             insert into failures (run_id, created_at, pr, {failure})
             select run_id + {offset}, {at}, pr + {offset}, {failure} from failures where {own} and run_id {originals};
             insert into digests select repo_id, run_id + {offset}, set_byte(body, length(body) - 4, {copy} % 256)
                 from digests where {own} and run_id {originals}"
        ))
        .await;
    }
    app.sql(&format!(
        "insert into stale_days select distinct repo_id, digested_day from runs where {own}
         on conflict do nothing"
    ))
    .await;
    app.sql("update repo_states set history_version = history_version + 1")
        .await;
}
