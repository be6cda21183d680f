//! Taking results in, and getting the comment out.

use crate::{
    history::{self, JOBS},
    load::{self, CONNECTIONS},
    row,
    support::{scenario::Run, *},
};
use futures_util::TryStreamExt;
use serde_json::json;
use std::time::Instant;

/// Transactions a second for one statement.
fn pgbench(app: &TestApp, statement: &str) -> f64 {
    let mut pgbench = command(matrixlens::cluster::programs(None).unwrap().join("pgbench").to_str().unwrap());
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
    let output =
        stdout(pgbench.args(["-f", &app.file("pgbench.sql", statement), &app.variables[0].1]).output().unwrap());
    output.split("tps = ").nth(1).unwrap().split(' ').next().unwrap().parse().unwrap()
}

pub async fn measure(app: &TestApp) {
    let bearer = |repo: &str| format!("authorization: Bearer {}", app.admin(&["token", "create", repo]).trim());
    let against =
        |work: &str, ours: f64, baseline: (&str, f64), more: String, target: &str, is_met: &dyn Fn(f64) -> bool| {
            let share = ours / baseline.1;
            row(
                work,
                format!("{ours:.0} a second: {share:.2}{more}"),
                format!("{} {:.0} a second", baseline.0, baseline.1),
                target,
                is_met(share),
            );
        };

    // GitHub's job events are about 10 kB, most of it fields that we pass over. A run has 400 jobs.
    let mut event =
        app.github.envelope(Run::on_branch("ci", "load", "abc").job("build (@JOB@)", "success").events().remove(2).1);
    (event["workflow_job"]["id"], event["workflow_job"]["run_id"]) = (json!("@ID@"), json!("@RUN@"));
    event["organization"] = (0..120)
        .map(|n| (format!("field_{n}_url"), json!("https://api.github.com/repos/acme/widgets/something{/id}")))
        .collect();
    let (event, stored) = (
        event.to_string(),
        matrixlens::github::event::Event::parse(
            "workflow_job",
            event.to_string().replace("\"@ID@\"", "1").replace("\"@RUN@\"", "1").as_bytes(),
        ),
    );
    let stored = hex::encode(serde_json::to_vec(&stored.unwrap()).unwrap());
    let baseline = pgbench(
        app,
        &format!(
            "insert into deliveries (guid, github_repo_id, label, event) values (gen_random_uuid(), -1, 'workflow_job completed acme/widgets run 1', decode('{stored}', 'hex'))"
        ),
    );
    app.sql("truncate deliveries").await;
    let (envelope, job) = event.split_at(event.find("\"workflow_job\"").unwrap());
    let ours = load::post(&app.server.url, "/webhooks/github", CONNECTIONS, usize::MAX, |n| {
        let job = job.replace("\"@ID@\"", &n.to_string()).replace("\"@RUN@\"", &(n / 400).to_string());
        let body = format!("{envelope}{}", job.replace("@JOB@", &(n % 400).to_string()));
        (
            format!(
                "x-github-event: workflow_job\r\nx-github-delivery: {:032x}\r\nx-hub-signature-256: {}",
                rand::random::<u128>(),
                signature(body.as_bytes())
            ),
            body,
        )
    });
    let is_met = |share| share >= 0.4 && ours.p99_ms < 50.0;
    against(
        "Webhook acknowledgements, 16 connections",
        ours.per_second,
        ("`pgbench`", baseline),
        format!(", p99 {:.0} ms", ours.p99_ms),
        "0.4, p99 under 50 ms",
        &is_met,
    );
    app.settle().await;

    let one_row = "insert into jobs (repo_id, run_id, tags_id, key_hash, number, attempt, origin, status, name, duration_s) \
                   values (-1, 1, 1, (random() * 2e9)::int, (random() * 2e9)::int, 1, 0, 2, 'cub / GCC13 C++17', 60)";
    let (baseline, token) = (pgbench(app, one_row), bearer("acme/single"));
    let matrix = history::run("", 0, chrono::Utc::now())["jobs"].take();
    let tags: Vec<String> = matrix.as_array().unwrap().iter().map(|job| job["tags"].to_string()).collect();
    let ours = load::post(&app.server.url, "/api/v1/runs", CONNECTIONS, 50_000, |n| {
        let job = format!(r#"{{"name": "job {n}", "status": "passed", "duration_s": 60, "tags": {}}}"#, tags[n % JOBS]);
        (token.clone(), format!(r#"{{"repo": "acme/single", "id": "1", "jobs": [{job}]}}"#))
    });
    against(
        "One-job uploads into one run, 16 connections",
        ours.per_second,
        ("`pgbench`", baseline),
        String::new(),
        "0.25",
        &|share| share >= 0.25,
    );
    app.settle().await;

    let (token, template) =
        (bearer("acme/whole"), history::run("acme/whole", 987_654_321, chrono::Utc::now()).to_string());
    let (before, after) = template.split_once("\"id\":987654321").unwrap();
    let (between, after) = after.split_once("\"sha\":\"").unwrap();
    let ours = load::post(&app.server.url, "/api/v1/runs", 4, usize::MAX, |n| {
        (token.clone(), format!("{before}\"id\":{n}{between}\"sha\":\"{n}{after}"))
    });
    app.settle().await;
    against(
        "Whole 372-job runs, in rows",
        ours.per_second * JOBS as f64,
        ("`COPY`", copy_rate(app).await),
        String::new(),
        "0.3",
        &|share| share >= 0.3,
    );
}

/// Copies the rows that the whole runs made back into the same table, on one connection.
async fn copy_rate(app: &TestApp) -> f64 {
    let (rows, mut db) =
        ("jobs where repo_id = (select id from repos where name = 'acme/whole')", app.db.acquire().await.unwrap());
    let chunks: Vec<_> =
        db.copy_out_raw(&format!("copy (select * from {rows}) to stdout")).await.unwrap().try_collect().await.unwrap();
    let text = String::from_utf8(chunks.concat()).unwrap();
    let for_another_repository: String = text.lines().map(|line| format!("-{line}\n")).collect();
    let started = Instant::now();
    let mut copy = db.copy_in_raw("copy jobs from stdin").await.unwrap();
    for part in for_another_repository.as_bytes().chunks(1 << 20) {
        copy.send(part).await.unwrap();
    }
    copy.finish().await.unwrap() as f64 / started.elapsed().as_secs_f64()
}

pub async fn comments(app: &TestApp) {
    for (runs, target) in [(1, 5.0), (20, 45.0)] {
        let numbers = runs * 100..runs * 101;
        let mut running = Vec::new();
        for pr in numbers.clone() {
            let run = Run::of("ci", &app.github.push(pr, &format!("sha{pr}")));
            running.push(
                (0..JOBS)
                    .fold(run, |run, n| run.job(&format!("build (gcc-{}, {n})", n % 9), "success"))
                    .play(app)
                    .await
                    .finished(),
            );
        }
        let mut last_events = Vec::new();
        for run in &running {
            run.store(&app.github);
            last_events.extend(run.events().pop());
        }
        let (started, writes) = (Instant::now(), app.github.writes());
        futures_util::future::join_all(last_events.into_iter().map(|(event, payload)| app.deliver(event, payload)))
            .await;
        until("the comments", async || numbers.clone().all(|pr| app.github.comments(pr).len() == 1)).await;
        let (seconds, writes) = (started.elapsed().as_secs_f64(), app.github.writes() - writes);
        let work = if runs == 1 {
            "A 372-job run's last delivery to its comment"
        } else {
            "The same when 20 such runs end at once"
        };
        row(
            work,
            format!("{seconds:.1} s"),
            format!("{writes} by then, as an App, of one write a second"),
            &format!("under {target} s"),
            seconds < target,
        );
        app.settle().await;
    }
}
