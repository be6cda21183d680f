//! What retention deletes, and what outlives it.

use crate::support::*;
use chrono::{TimeDelta, Utc};
use serde_json::{Value, json};

#[tokio::test(flavor = "multi_thread")]
async fn by_default_results_stay_and_retention_keeps_the_roll_ups() {
    let mut setup = Setup::new(Mode::NoGitHub).await;
    setup.set(&[("RECONCILE_SECONDS", "1")]);
    let mut app = setup.start();
    for days in [5, 50, 200] {
        let job = json!({
            "name": "a", "status": "passed", "duration_s": 3600,
            "steps": [{"name": "Build", "duration_s": 1}],
        });
        app.upload(json!({
            "id": days, "created_at": chrono::Utc::now() - chrono::TimeDelta::days(days),
            "finished": true, "jobs": [job],
        }))
        .await;
    }
    app.deliver("ping", json!({})).await;
    app.sql("update deliveries set received_at = now() - interval '8 days'")
        .await;
    until("pruned deliveries", async || {
        app.count("deliveries").await == 0
    })
    .await;
    assert_eq!(app.count("jobs where details is not null").await, 3);

    let year = app.text("/r/acme/widgets/trends?days=365&csv=data").await;
    app.setup
        .set(&[("KEEP_DETAILS_DAYS", "30"), ("KEEP_RUNS_DAYS", "100")]);
    app.restart();
    until("pruned runs", async || {
        [
            app.count("jobs").await,
            app.count("jobs where details is not null").await,
        ] == [2, 1]
    })
    .await;
    app.put_config(REPO, "# a change").await;
    assert_eq!(
        (
            year.lines().count(),
            app.text("/r/acme/widgets/trends?days=365&csv=data").await
        ),
        (4, year)
    );
}

/// An 8-day-old run of main that lost its runner in `a` and has an error in `b`, with its details
/// pruned.
pub async fn with_a_pruned_run() -> TestApp {
    let mut setup = Setup::new(Mode::NoGitHub).await;
    setup.set(&[("KEEP_DETAILS_DAYS", "7"), ("RECONCILE_SECONDS", "1")]);
    let app = setup.start();
    let jobs = json!([
        {"name": "a", "status": "failed", "error": {"line": "runner \
            lost", "kind": "infrastructure"}},
        {"name": "b", "status": "failed", "error": {"line": "b.c:1:1: error: old"},
         "steps": [{"name": "Link", "duration_s": 60}]},
    ]);
    let created_at = Utc::now() - TimeDelta::days(8);
    app.upload(json!({
        "id": "main", "branch": "main", "created_at": created_at, "finished": true, "jobs": jobs,
    }))
    .await;
    until("pruned details", async || {
        app.count("runs where details_pruned").await == 1
    })
    .await;

    let failing =
        |name: &str, line: &str| json!({"name": name, "status": "failed", "error": {"line": line}});
    let jobs = [
        failing("a", "a.c:1:1: error: fresh"),
        failing("b", "b.c:2:2: error: old"),
    ];
    app.upload(json!({"id": "change", "pr": 1, "finished": true, "jobs": jobs}))
        .await;
    app
}

pub async fn assert_the_pruned_run_still_tells(app: &TestApp) {
    let failures = app.report("change").await["failures"].take();
    let verdicts: Vec<Value> = [0, 1]
        .map(|n| json!([failures[n]["job"], failures[n]["verdict"]]))
        .into();
    assert_eq!(verdicts, [json!(["a", "unknown"]), json!(["b", "known"])]);
    has(
        failures[1]["reason"].as_str().unwrap(),
        &["with the same error"],
    );
    has(
        &app.text("/r/acme/widgets/slow?csv=steps").await,
        &["Link,work,60"],
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn what_pruned_details_told_is_carried_over_a_change_of_config() {
    let app = with_a_pruned_run().await;
    assert_the_pruned_run_still_tells(&app).await;
    for config in ["# a change", "[jobs]\nignore = ['a', 'b']", "# and back"] {
        app.put_config(REPO, config).await;
        until("new digests", async || {
            app.count("runs where stale").await == 0
        })
        .await;
    }
    assert_the_pruned_run_still_tells(&app).await;
    assert_eq!(app.count("failures where job = 'b'").await, 1);
}
