//! A job's set of failures, from the document to the table.

use crate::support::{scenario::Run, *};
use serde_json::json;

async fn rows(app: &TestApp) -> Vec<String> {
    let query =
        "select concat_ws(' | ', job, attempt, step, test, normalised, signature is not null)
                 from failures order by 1";
    sqlx::query_scalar(query).fetch_all(&app.db).await.unwrap()
}

#[tokio::test(flavor = "multi_thread")]
async fn each_distinct_error_and_each_failed_test_is_a_row_that_follows_its_job() {
    let app = TestApp::start(Mode::NoGitHub).await;
    let job = json!({
        "name": "a", "status": "failed", "failed_step": "Build",
        "error": {"line": "/w/x.c:1:1: error: bad"},
        "errors": [{"line": "/v/x.c:7:7: error: bad"}, {"line": "exit status 2"}],
        "tests": {"failed": 1, "failures": [{"name": "Sort.Big"}]},
    });
    let passed = json!({"name": "b", "status": "passed", "error": {"line": "survived"}});
    let reply = app
        .upload(json!({"id": 1, "base_sha": "abc", "jobs": [job, passed]}))
        .await;
    app.settle().await;
    assert_eq!(reply["warnings"], json!([]));
    assert_eq!(
        rows(&app).await,
        [
            "a | 1 | Build | Sort.Big | Sort.Big | t",
            "a | 1 | Build | f",
            "a | 1 | Build | x.c: error: bad | t"
        ]
    );
    let stored = app.get(&format!("{R}/runs/1")).await;
    assert_eq!(stored["base_sha"], "abc");
    assert_eq!(stored["jobs"][0]["errors"], job["errors"]);
    assert_eq!(
        app.count("pg_indexes where indexname = 'failures_by_text'")
            .await,
        1
    );

    let corrected = json!({"name": "a", "errors": [{"line": "no scan"}], "tests": {}});
    app.upload(json!({"id": 1, "jobs": [corrected]})).await;
    app.settle().await;
    assert_eq!(
        rows(&app).await,
        [
            "a | 1 | Build | no scan | t",
            "a | 1 | Build | x.c: error: bad | t"
        ]
    );
    app.admin(&["repo", "delete", REPO]);
    assert_eq!(app.count("failures").await, 0);
}

#[tokio::test(flavor = "multi_thread")]
async fn github_tells_which_step_failed_and_when_each_began() {
    let app = TestApp::start(Mode::Token).await;
    let mut run = Run::on_branch("ci", "main", "aaa").job("a", "failure");
    run.jobs[0]["steps"][0]["conclusion"] = json!("failure");
    let run = run.finished().play(&app).await;
    let job = app.get(&format!("{R}/runs/{}", run.id)).await["jobs"][0].take();
    assert_eq!(job["failed_step"], "Build");
    assert_eq!(
        job["steps"][0]["started_at"],
        run.jobs[0]["steps"][0]["started_at"]
    );
}
