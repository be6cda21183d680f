//! Several servers on one database.

use crate::support::{scenario::Run, *};
use nix::sys::signal::Signal;
use serde_json::json;

#[tokio::test(flavor = "multi_thread")]
async fn replicas_that_start_together_migrate_once_and_write_one_comment() {
    let setup = Setup::new(Mode::Token).await;
    let starts = ["worker", "worker", "web"]
        .map(|role| setup.serve(&["--role", role]))
        .map(|serve| std::thread::spawn(|| Server::start(serve)));
    let app = setup.start_with(|setup| setup.serve(&["--role", "web"]));
    let replicas = starts.map(|start| start.join().unwrap());
    assert_eq!(
        replicas
            .iter()
            .chain([&app.server])
            .filter(|server| server.greeting.contains("Sign in"))
            .count(),
        1
    );

    let pull = app.github.push(7, "aaa");
    let runs = (0..6).map(|n| {
        Run::of(&format!("workflow {n}"), &pull)
            .job("a", "failure")
            .finished()
            .send(&app)
    });
    let uploads = (0..60).map(|n| {
        let url = [&app.server.url, &replicas[2].url][n % 2];
        let body = json!({
            "repo": REPO, "id": "shared",
            "jobs": [{"name": n / 3, "tags": {format!("t{}", n % 3): 1}}],
        });
        app.http
            .post(format!("{url}/api/v1/runs"))
            .bearer_auth(ADMIN)
            .json(&body)
            .send()
    });
    tokio::join!(
        futures_util::future::join_all(runs),
        futures_util::future::join_all(uploads)
    );
    app.settle().await;
    has(
        &app.github.only_comment(7),
        &["6 problems may come from this change · 6 of 6 jobs failed"],
    );
    assert_eq!(app.github.requests("POST /repos"), 1);
    let jobs = app.get(&format!("{R}/runs/shared")).await["jobs"].take();
    assert_eq!(
        jobs.as_array()
            .unwrap()
            .iter()
            .map(|job| job["tags"].as_object().unwrap().len())
            .collect::<Vec<_>>(),
        [3; 20]
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_replica_that_was_given_up_for_dead_writes_no_second_comment() {
    let app = TestApp::start(Mode::Token).await;
    // It stops at the budget, after it has seen that there is no comment and before it posts one.
    app.sql("insert into github_budgets (account) values (0)")
        .await;
    let mut holder = app.db.begin().await.unwrap();
    sqlx::query("select from github_budgets for update")
        .execute(&mut *holder)
        .await
        .unwrap();
    Run::of("ci", &app.github.push(7, "aaa"))
        .job("a", "failure")
        .finished()
        .send(&app)
        .await;
    app.until_blocked_in("github_budgets").await;
    // And in the search for dead workers, whose lock keeps its successor from finding it dead.
    sqlx::query("lock table graphile_worker._private_workers")
        .execute(&mut *holder)
        .await
        .unwrap();
    let in_the_search = "pg_locks join pg_stat_activity using (pid)
        where datname = current_database() and locktype = 'advisory' and wait_event = 'relation'";
    until("a search for dead workers", async || {
        app.count(in_the_search).await == 1
    })
    .await;
    freeze(app.server.process.id());
    holder.commit().await.unwrap();

    let _successor = Server::start(app.serve(&["--role", "worker"]));
    until("the successor's comment", async || {
        app.github.comments(7).len() == 1
    })
    .await;
    let looks = app.github.requests("GET /repos/acme/widgets/pulls/7");
    signal(app.server.process.id(), Signal::SIGCONT);
    until("its next move", async || {
        app.github.requests("POST /repos") > 1
            || app.github.requests("GET /repos/acme/widgets/pulls/7") > looks
    })
    .await;
    app.quiet().await;
    assert_eq!(app.github.requests("POST /repos"), 1);
}
