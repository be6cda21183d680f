//! Nothing that was acknowledged is lost, whatever dies.

use crate::support::{network::Link, scenario::Run, *};
use futures_util::{StreamExt, stream};
use nix::sys::signal::Signal;
use serde_json::json;
use std::{
    io::{Read, Write},
    time::Duration,
};

/// Sends a run's job events and as many uploads, calls `fault` in the middle, and then checks on
/// what was acknowledged.
async fn burst(mut app: TestApp, fault: impl Fn(&TestApp), needs_restart: bool) {
    let run = (0..200).fold(Run::of("ci", &app.github.push(7, "aaa")), |run, n| {
        run.job(&format!("job {n}"), "success")
    });
    app.upload(json!({"id": "uploaded"})).await;
    let send = async |(n, job): (usize, &serde_json::Value)| {
        if n == 100 {
            fault(&app);
        }
        let event = app
            .github
            .envelope(json!({"workflow_job": job}))
            .to_string();
        let upload =
            json!({"repo": REPO, "id": "uploaded", "jobs": [{"name": job["name"]}]}).to_string();
        let request = match n % 2 {
            0 => app.delivery("workflow_job", &n.to_string(), event.into_bytes()),
            _ => app
                .anonymous(reqwest::Method::POST, "/api/v1/runs")
                .bearer_auth(ADMIN)
                .body(upload),
        };
        let status = request
            .send()
            .await
            .map_or(0, |response| response.status().as_u16());
        assert!([0, 200, 202, 503].contains(&status), "{status}");
        (status / 100 == 2).then(|| job["name"].to_string())
    };
    let acknowledged: Vec<Option<String>> = stream::iter(run.jobs.iter().enumerate())
        .map(send)
        .buffer_unordered(16)
        .collect()
        .await;
    assert!(acknowledged.iter().flatten().count() >= 80);
    if needs_restart {
        app.restart();
    }
    until("the database", async || {
        app.status("/readyz", None).await == 200
    })
    .await;

    // The fake lists none of these jobs, so only what we stored can account for them.
    app.deliver(
        "workflow_run",
        run.clone().finished().events().pop().unwrap().1,
    )
    .await;
    until("the comment", async || {
        app.github
            .comments(7)
            .iter()
            .any(|comment| comment.contains("CI finished"))
    })
    .await;
    app.github.only_comment(7);
    let stored = app.text(&format!("{R}/runs/{}", run.id)).await
        + &app.text(&format!("{R}/runs/uploaded")).await;
    has(
        &stored,
        &acknowledged
            .iter()
            .flatten()
            .map(String::as_str)
            .collect::<Vec<_>>(),
    );
}

fn postmaster(app: &TestApp) -> Option<u32> {
    std::fs::read_to_string(app.files.path().join("data/postgres/postmaster.pid"))
        .ok()?
        .lines()
        .next()?
        .parse()
        .ok()
}

#[tokio::test(flavor = "multi_thread")]
async fn the_server_is_killed_in_a_burst() {
    let app = Setup::new(Mode::Token).await.with_private_cluster().start();
    burst(
        app,
        |app| signal(app.server.process.id(), Signal::SIGKILL),
        true,
    )
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn postgres_is_killed_in_a_burst() {
    let app = Setup::new(Mode::Token).await.with_private_cluster().start();
    burst(
        app,
        |app| signal(postmaster(app).unwrap(), Signal::SIGKILL),
        false,
    )
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn while_postgres_is_away_we_answer_503_and_then_recover() {
    let app = Setup::new(Mode::Token).await.with_private_cluster().start();
    // Without this file Postgres cannot be started again.
    let (control, aside) = (
        app.files.path().join("data/postgres/PG_VERSION"),
        app.files.path().join("aside"),
    );
    std::fs::rename(&control, &aside).unwrap();
    signal(postmaster(&app).unwrap(), Signal::SIGQUIT);
    until("the outage", async || {
        app.status("/readyz", None).await == 503
    })
    .await;
    let refused = app
        .post(ADMIN, json!({"repo": REPO, "id": 1}).to_string())
        .await;
    assert_eq!(
        (
            refused.status().as_u16(),
            refused.headers().contains_key("retry-after"),
            app.status("/healthz", None).await
        ),
        (503, true, 200)
    );

    std::fs::rename(&aside, &control).unwrap();
    until("the database", async || {
        app.status("/readyz", None).await == 200
    })
    .await;
    Run::of("ci", &app.github.push(7, "aaa"))
        .job("a", "success")
        .finished()
        .send(&app)
        .await;
    until("the comment", async || app.github.comments(7).len() == 1).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_postgres_that_falls_silent_gets_503_too_and_its_successor_is_used() {
    let mut setup = Setup::new(Mode::Token).await;
    let link = Link::install(&mut setup).await;
    let app = setup.start();
    let run = Run::of("ci", &app.github.push(7, "aaa"))
        .job("a", "success")
        .finished();
    let event = app.github.envelope(run.events().remove(0).1).to_string();
    let statuses = async || {
        let delivery = app
            .delivery("workflow_job", "one", event.clone().into_bytes())
            .send();
        let upload = app.post(ADMIN, json!({"repo": REPO, "id": 1}).to_string());
        let all = async {
            tokio::join!(
                delivery,
                upload,
                app.status("/", None),
                app.status("/readyz", None)
            )
        };
        let (delivery, upload, page, ready) = tokio::time::timeout(Duration::from_secs(60), all)
            .await
            .expect("answers");
        [
            delivery.unwrap().status().as_u16(),
            upload.status().as_u16(),
            page,
            ready,
        ]
    };
    assert_eq!(statuses().await, [202, 200, 200, 200]);

    link.cut();
    let (refused, metrics) = tokio::join!(statuses(), app.text("/metrics"));
    assert_eq!(
        (refused, app.status("/healthz", None).await),
        ([503; 4], 200)
    );
    has(&metrics, &["matrixlens_database_up 0"]);

    link.mend();
    until("the database", async || {
        statuses().await == [202, 200, 200, 200]
    })
    .await;
    run.send(&app).await;
    until("the comment", async || app.github.comments(7).len() == 1).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_delivery_that_postgres_always_refuses_is_set_aside_and_blocks_no_other() {
    let app = TestApp::start(Mode::NoGitHub).await;
    app.sql("alter table jobs add constraint picky check (name <> 'bad')")
        .await;
    let run = Run::on_branch("ci", "main", "aaa")
        .job("bad", "success")
        .job("good", "success")
        .play(&app)
        .await;
    assert_eq!(app.report(run.id).await["totals"]["passed"], 1);
    has(&app.admin(&["status"]), &["set aside: ", "picky"]);

    app.sql("alter table jobs drop constraint picky").await;
    app.admin(&["status", "--retry"]);
    app.settle().await;
    assert_eq!(app.report(run.id).await["totals"]["passed"], 2);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_run_that_cannot_be_digested_costs_no_page_and_no_other_run() {
    let app = TestApp::start(Mode::NoGitHub).await;
    app.sql(
        "alter table runs add constraint picky check (external_id <> 'bad' or \
             digested_version = 0)",
    )
    .await;
    for id in ["good", "bad"] {
        app.upload(json!({
            "id": id, "branch": "main", "finished": true,
            "jobs": [{"name": "a", "status": "passed"}],
        }))
        .await;
    }
    for page in [
        "/",
        "/r/acme/widgets",
        "/r/acme/widgets/trends",
        "/r/acme/widgets/runs/bad",
    ] {
        app.text(page).await;
    }
    app.put_config(REPO, "# a change").await;
    app.quiet().await;
    assert_eq!(app.count("runs where stale").await, 1);
    has(&app.admin(&["status"]), &["acme/widgets digest", "picky"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn comments_catch_up_after_an_outage_of_github() {
    let app = TestApp::start(Mode::Token).await;
    app.github.fail("", usize::MAX, 503, "");
    for pr in [1, 2] {
        Run::of("ci", &app.github.push(pr, &format!("sha{pr}")))
            .job("a", "success")
            .finished()
            .send(&app)
            .await;
    }
    app.quiet().await;
    has(
        &app.admin(&["status"]),
        &["will be tried again): GitHub is unavailable: 503"],
    );
    app.github.world().troubles.clear();
    until("both comments", async || {
        app.github.comments(1).len() + app.github.comments(2).len() == 2
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_task_that_always_fails_is_set_aside_visibly_and_blocks_no_other() {
    let app = TestApp::start(Mode::Token).await;
    app.github.fail("/issues/1/", usize::MAX, 500, "");
    Run::of("ci", &app.github.push(1, "aaa"))
        .job("a", "success")
        .finished()
        .send(&app)
        .await;
    app.quiet().await;
    until("its last try", async || {
        let last_try =
            "update graphile_worker._private_jobs set attempts = max_attempts - 1, run_at = now()";
        app.sql(&format!(
            "{last_try} where attempts between 1 and max_attempts - 2 and locked_at is null"
        ))
        .await;
        app.text("/metrics")
            .await
            .contains("matrixlens_queue_set_aside 1")
    })
    .await;
    Run::of("ci", &app.github.push(2, "bbb"))
        .job("a", "success")
        .finished()
        .send(&app)
        .await;
    app.quiet().await;
    app.github.only_comment(2);
    has(
        &app.admin(&["status"]),
        &["acme/widgets publish", "set aside"],
    );
    app.github.world().troubles.clear();
    app.admin(&["status", "--retry"]);
    until("the comment", async || app.github.comments(1).len() == 1).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn sigterm_drains_and_ends_the_cluster_and_a_second_server_is_refused() {
    let mut app = Setup::new(Mode::NoGitHub)
        .await
        .with_private_cluster()
        .start();
    has(
        &stderr_of_failure(app.serve(&[]).output().unwrap()),
        &["already using the data directory"],
    );

    let (address, body) = (
        app.server.url.replace("http://", ""),
        json!({"repo": REPO, "id": 1}).to_string(),
    );
    let mut socket = std::net::TcpStream::connect(&address).unwrap();
    write!(
        socket,
        "POST /api/v1/runs HTTP/1.1\r\nhost: x\r\nauthorization: Bearer \
                    {ADMIN}\r\nexpect: 100-continue\r\ncontent-length: \
                    {}\r\n\r\n",
        body.len()
    )
    .unwrap();
    socket.read_exact(&mut [0; 25]).unwrap();
    signal(app.server.process.id(), Signal::SIGTERM);
    until("no new connections", async || {
        std::net::TcpStream::connect(&address).is_err()
    })
    .await;
    socket.write_all(body.as_bytes()).unwrap();
    has(&std::io::read_to_string(socket).unwrap(), &["200 OK"]);
    assert!(app.server.process.wait().unwrap().success());
    assert_eq!(postmaster(&app), None);
    app.restart();
    assert_eq!(app.report(1).await["run"]["id"], "1");
}

#[tokio::test(flavor = "multi_thread")]
async fn applying_events_while_their_repository_is_reconciled_never_deadlocks() {
    let app = TestApp::start(Mode::Token).await;
    Run::on_branch("ci", "main", "aaa").play(&app).await;
    let waiting = async |tasks: i64| {
        let blocked =
            "pg_stat_activity where datname = current_database() and wait_event_type = 'Lock'";
        until("tasks that wait", async || {
            app.count(blocked).await >= tasks
        })
        .await;
    };
    // With the repository's row held, each takes its other locks first, and reconciling gets the
    // row before applying.
    let mut holder = app.db.begin().await.unwrap();
    sqlx::query("select from repos for no key update")
        .execute(&mut *holder)
        .await
        .unwrap();
    let missing = format!("{R}/backfill?days=1");
    let events = async {
        waiting(1).await;
        Run::on_branch("ci", "main", "bbb").send(&app).await;
        waiting(2).await;
        holder.commit().await.unwrap();
    };
    tokio::join!(app.get(&missing), events);
    app.settle().await;
    assert!(
        !app.server.log().contains("deadlock"),
        "{}",
        app.server.log()
    );
}
