//! Taking results in.

use crate::{
    history::{self, JOBS},
    load::{self, CONNECTIONS, Measured, Until},
    row,
    support::{scenario::Run, *},
};
use futures_util::TryStreamExt;
use matrixlens_app::Delivery;
use serde_json::{Value, json};
use std::time::Instant;

/// A shared machine's speed drifts, so each rate is taken several times, right beside its baseline.
const ROUNDS: usize = 3;

/// Transactions a second for one statement.
fn pgbench(app: &TestApp, statement: &str) -> f64 {
    let mut pgbench = command(
        matrixlens_app::cluster::programs(None)
            .unwrap()
            .join("pgbench")
            .to_str()
            .unwrap(),
    );
    pgbench.args([
        "-n",
        "-M",
        "prepared",
        "-j",
        "2",
        "-c",
        &CONNECTIONS.to_string(),
        "-T",
        &load::LASTS.as_secs().to_string(),
    ]);
    let output = stdout(
        pgbench
            .args([
                "-f",
                &app.file("pgbench.sql", statement),
                app.database_url(),
            ])
            .output()
            .unwrap(),
    );
    output
        .split("tps = ")
        .nth(1)
        .unwrap()
        .split(' ')
        .next()
        .unwrap()
        .parse()
        .unwrap()
}

pub async fn measure(app: &TestApp) {
    let hooks = rounds(async |round| {
        let baseline = deliveries_by_pgbench(app).await;
        (webhooks(app, round).await, baseline)
    })
    .await;
    let p99_ms = hooks
        .iter()
        .map(|(ours, _)| ours.p99_ms)
        .fold(0.0, f64::max);
    against(
        "Webhook acknowledgements, 16 connections",
        &hooks,
        "`pgbench`",
        0.45,
    );
    row(
        "Their 99th percentile, in the worst round",
        format!("{p99_ms:.0} ms"),
        String::new(),
        "under 50 ms",
        p99_ms < 50.0,
    );

    let one_row = "insert into jobs (repo_id, run_id, tags_id, key_hash, number, attempt,
                   origin, status, name, duration_s) \
                   values (-1, 1, 1, (random() * 2e9)::int, (random() * 2e9)::int, 1, 0, 2,
                       'cub / GCC13 C++17', 60)";
    let singles = rounds(async |round| {
        (
            one_by_one(app, round, Until::TimeIsUp).await,
            pgbench(app, one_row),
        )
    })
    .await;
    against(
        "One-job uploads into one run, 16 connections",
        &singles,
        "`pgbench`",
        0.25,
    );
    let long = one_by_one(app, ROUNDS, Until::Sent(50_000)).await;
    let stored = app
        .count(&format!(
            "jobs join runs using (repo_id) where run_id = id and runs.external_id = 'single {ROUNDS}'"
        ))
        .await;
    row(
        "The same until the run has 50,000 jobs",
        format!("{:.0} a second", long.per_second),
        String::new(),
        "all stored",
        stored == 50_000,
    );

    against(
        "Whole 372-job runs, in rows",
        &rounds(async |round| whole_runs_and_copy(app, round).await).await,
        "`COPY`",
        0.6,
    );
}

/// Each with its baseline, in order of their ratio.
async fn rounds(measure: impl AsyncFn(usize) -> (Measured, f64)) -> Vec<(Measured, f64)> {
    let mut rounds = Vec::new();
    for round in 0..ROUNDS {
        rounds.push(measure(round).await);
    }
    rounds.sort_by(|a, b| share(a).total_cmp(&share(b)));
    rounds
}

fn share((ours, baseline): &(Measured, f64)) -> f64 {
    ours.per_second / baseline
}

fn against(work: &str, rounds: &[(Measured, f64)], tool: &str, target: f64) {
    let (middle, least, most) = (
        &rounds[ROUNDS / 2],
        share(&rounds[0]),
        share(&rounds[ROUNDS - 1]),
    );
    let measured = format!(
        "{:.0} a second: {:.2} ({least:.2} to {most:.2})",
        middle.0.per_second,
        share(middle)
    );
    row(
        work,
        measured,
        format!("{tool}, {:.0} a second", middle.1),
        &target.to_string(),
        share(middle) >= target,
    );
}

fn bearer(app: &TestApp, repo: &str) -> String {
    format!(
        "authorization: Bearer {}",
        app.admin(&["token", "create", repo]).trim()
    )
}

/// GitHub's job events are about 10 kB, most of it fields that we pass over.
fn job_event(app: &TestApp) -> Value {
    let mut event = app.github.envelope(
        Run::on_branch("ci", "load", "@SHA@")
            .job("build (@JOB@)", "success")
            .events()
            .remove(2)
            .1,
    );
    event["organization"] = (0..120)
        .map(|n| {
            (
                format!("field_{n}_url"),
                json!("https://api.github.com/repos/acme/widgets/something{/id}"),
            )
        })
        .collect();
    event
}

/// The rate at which `pgbench` inserts the row that we store of a delivery.
async fn deliveries_by_pgbench(app: &TestApp) -> f64 {
    let stored = Delivery::parse("workflow_job", job_event(app).to_string().as_bytes()).unwrap();
    let stored = hex::encode(serde_json::to_vec(&stored).unwrap());
    let baseline = pgbench(
        app,
        &format!(
            "insert into deliveries (guid, github_repo_id, label, event) \
             values (gen_random_uuid(), -1, 'workflow_job completed acme/widgets run 1',
                 decode('{stored}', 'hex'))"
        ),
    );
    app.sql("truncate deliveries").await;
    baseline
}

/// A run has 400 jobs.
pub async fn webhooks(app: &TestApp, round: usize) -> Measured {
    let mut event = job_event(app);
    (event["workflow_job"]["id"], event["workflow_job"]["run_id"]) =
        (json!("@ID@"), json!("@RUN@"));
    let event = event.to_string();
    let (envelope, job) = event.split_at(event.find("\"workflow_job\"").unwrap());
    let ours = load::post(
        &app.server.url,
        "/webhooks/github",
        CONNECTIONS,
        Until::TimeIsUp,
        |n| {
            let (id, run) = (n.to_string(), (round * 1_000_000 + n / 400).to_string());
            let job = job
                .replace("\"@ID@\"", &id)
                .replace("\"@RUN@\"", &run)
                .replace("@SHA@", &run);
            let body = format!("{envelope}{}", job.replace("@JOB@", &(n % 400).to_string()));
            let (guid, signature) = (rand::random::<u128>(), signature(body.as_bytes()));
            (
                format!(
                    "x-github-event: workflow_job\r\nx-github-delivery: \
                     {guid:032x}\r\nx-hub-signature-256: {signature}"
                ),
                body,
            )
        },
    );
    app.settle().await;
    ours
}

pub async fn one_by_one(app: &TestApp, round: usize, until: Until) -> Measured {
    let (token, matrix) = (
        bearer(app, "acme/single"),
        history::run("", 0, chrono::Utc::now())["jobs"].take(),
    );
    let tags: Vec<String> = matrix
        .as_array()
        .unwrap()
        .iter()
        .map(|job| job["tags"].to_string())
        .collect();
    let ours = load::post(&app.server.url, "/api/v1/runs", CONNECTIONS, until, |n| {
        let job = format!(
            r#"{{"name": "job {n}", "status": "passed", "duration_s": 60, "tags": {}}}"#,
            tags[n % JOBS]
        );
        (
            token.clone(),
            format!(r#"{{"repo": "acme/single", "id": "single {round}", "jobs": [{job}]}}"#),
        )
    });
    app.settle().await;
    ours
}

async fn whole_runs_and_copy(app: &TestApp, round: usize) -> (Measured, f64) {
    let repo = format!("acme/whole-{round}");
    let ours = whole_runs(app, &repo).await;
    let per_second = ours.per_second * JOBS as f64;
    (Measured { per_second, ..ours }, copy_rate(app, &repo).await)
}

pub async fn whole_runs(app: &TestApp, repo: &str) -> Measured {
    let (token, mut run) = (bearer(app, repo), history::run(repo, 0, chrono::Utc::now()));
    (run["id"], run["sha"]) = (json!("@RUN@"), json!("@RUN@"));
    let run = run.to_string();
    let around: Vec<&str> = run.split("@RUN@").collect();
    let ours = load::post(&app.server.url, "/api/v1/runs", 4, Until::TimeIsUp, |n| {
        (token.clone(), around.join(&n.to_string()))
    });
    app.settle().await;
    ours
}

/// Copies a repository's rows back into the same table, on one connection.
async fn copy_rate(app: &TestApp, repo: &str) -> f64 {
    let out = format!(
        "copy (select * from jobs where repo_id = {}) to stdout",
        crate::repo_id(app, repo).await
    );
    let mut db = app.db.acquire().await.unwrap();
    let chunks: Vec<_> = db
        .copy_out_raw(&out)
        .await
        .unwrap()
        .try_collect()
        .await
        .unwrap();
    let text = String::from_utf8(chunks.concat()).unwrap();
    let for_another_repository: String = text.lines().map(|line| format!("-{line}\n")).collect();
    let started = Instant::now();
    let mut copy = db.copy_in_raw("copy jobs from stdin").await.unwrap();
    for part in for_another_repository.as_bytes().chunks(1 << 20) {
        copy.send(part).await.unwrap();
    }
    copy.finish().await.unwrap() as f64 / started.elapsed().as_secs_f64()
}
