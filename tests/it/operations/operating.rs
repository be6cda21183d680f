//! Metrics, logs, and the Postgres underneath.

use crate::{
    client::published::path,
    support::{scenario::Run, *},
};
use serde_json::{Value, json};
use std::time::{Duration, Instant};

#[tokio::test(flavor = "multi_thread")]
async fn metrics_and_logs_tell_how_it_is_doing() {
    let mut setup = Setup::new(Mode::Token).await;
    setup.set(&[("LOG", "matrixlens=debug")]);
    let app = setup.start();
    Run::on_branch("ci", "main", "aaa").play(&app).await;
    let names = [
        "queue_depth ",
        "queue_age_seconds ",
        "delivery_lag_seconds 0",
        "github_rate_limit_remaining 4321",
        "route=\"/webhooks/github\",status=\"202\"} 1",
    ];
    has(&app.text("/metrics").await, &names);
    let id = app
        .anonymous(reqwest::Method::GET, "/healthz")
        .send()
        .await
        .unwrap()
        .headers()["x-request-id"]
        .to_str()
        .unwrap()
        .to_owned();
    let lines: Vec<Value> = app
        .server
        .log()
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    assert!(lines.iter().any(|line| line["request_id"] == id
        && line["path"] == "/healthz"
        && line["status"] == 200));
    for span in ["request", "task"] {
        let names_the_repo =
            |line: &Value| line["span"]["name"] == span && line["span"]["repo"] == REPO;
        assert!(lines.iter().any(names_the_repo), "{span}");
    }
    assert!(
        [SECRET, fake_github::TOKEN]
            .iter()
            .all(|secret| !app.server.log().contains(secret))
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn jobs_can_be_partitioned_as_the_manual_says() {
    let mut app = Setup::empty(postgres::Postgres::shared().await)
        .await
        .start();
    let run = |repo: &str, status: &str| {
        json!({
            "repo": repo, "id": 1, "jobs": [{"name": "a", "id": 1, "status": status}],
        })
    };
    for repo in [REPO, "acme/second", "acme/third"] {
        app.upload(run(repo, "running")).await;
    }
    let manual = std::fs::read_to_string(path("docs/guides/operating.md")).unwrap();
    app.server.kill();
    app.sql(
        manual
            .split("```sql")
            .nth(1)
            .unwrap()
            .split("```")
            .next()
            .unwrap(),
    )
    .await;
    app.restart();
    app.upload(run(REPO, "passed")).await;
    app.settle().await;
    assert_eq!(app.report(1).await["totals"]["passed"], 1);
    assert_eq!(
        [
            app.count("jobs").await,
            app.count("(select distinct tableoid from jobs) used").await
        ],
        [3, 2]
    );
}

#[test]
fn without_postgres_s_programs_the_command_that_installs_them_is_named() {
    let dir = open_dir();
    std::fs::create_dir(dir.path().join("postgres")).unwrap();
    std::fs::write(dir.path().join("postgres/PG_VERSION"), "99\n").unwrap();
    let output = cli(
        &[
            "serve",
            "--listen",
            "127.0.0.1:0",
            "--data-dir",
            dir.path().to_str().unwrap(),
        ],
        &[],
        b"",
    );
    has(
        &stderr_of_failure(output),
        &["apt-get install postgresql-99"],
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn an_idle_server_does_not_look_for_tasks_without_pause() {
    let app = TestApp::start(Mode::NoGitHub).await;
    let transactions = async || -> i64 {
        let query = "select xact_commit from pg_stat_database where datname = current_database()";
        sqlx::query_scalar(query).fetch_one(&app.db).await.unwrap()
    };
    // Postgres reports a connection's counts once a second, and those of the start come first.
    tokio::time::sleep(Duration::from_secs(2)).await;
    let (before, started) = (transactions().await, Instant::now());
    tokio::time::sleep(Duration::from_secs(3)).await;
    let a_second = (transactions().await - before) as f64 / started.elapsed().as_secs_f64();
    assert!(a_second < 300.0, "{a_second:.0} transactions a second");
}
