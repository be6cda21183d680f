//! What the server makes of the errors that it finds in logs.

use crate::support::{
    Mode, REPO, TestApp, has,
    scenario::{Run, verdicts},
};
use serde_json::json;

#[tokio::test(flavor = "multi_thread")]
async fn a_guess_is_shown_as_one_and_excuses_nothing() {
    let app = TestApp::start(Mode::Token).await;
    let log = |page: &str| format!("looking at {page}\nthe check is not satisfied");
    for (number, is_broken) in [true, false, true, false].into_iter().enumerate() {
        let run =
            Run::on_branch("ci", "main", &format!("m{number}")).failing("broken", &log("index"));
        let run = if is_broken {
            run.failing("flaky", &log("index"))
        } else {
            run.job("flaky", "success")
        };
        run.finished().send(&app).await;
    }
    let run = Run::of("ci", &app.github.push(7, "aaa"))
        .failing("broken", &log("manual"))
        .failing("flaky", &log("index"));
    let report = run.report(&app).await;
    assert_eq!(
        verdicts(&report),
        ["broken: unknown, none", "flaky: unknown, none"]
    );
    assert_eq!(report["failures"][0]["error"]["guess"], true);
    has(
        &app.github.only_comment(7),
        &["A guess at the error", "the check is not satisfied"],
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_log_gives_its_failed_tests_unless_the_job_has_reported_them() {
    let app = TestApp::start(Mode::Token).await;
    let log = "FAILED t.py::test_a - assert 0\nFAILED t.py::test_b - assert 1";
    let run = Run::on_branch("ci", "main", "m1")
        .failing("from the log", log)
        .failing("reported", log);
    let job = json!({"name": "reported", "id": run.job_id(1), "tests": {"failed": 1, "failures": [{"name": "t.test_a"}]}});
    app.upload(json!({"id": run.id, "jobs": [job]})).await;
    let failures = run.report(&app).await["failures"].take();
    assert_eq!(
        [
            &failures[0]["tests"][1]["name"],
            &failures[1]["tests"][0]["name"]
        ],
        ["t.py::test_b", "t.test_a"]
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_rule_for_errors_applies_to_what_is_kept_of_earlier_logs() {
    let app = TestApp::start(Mode::Token).await;
    let run = Run::on_branch("ci", "main", "m1")
        .failing("a", "no seat is free\na.c:1:1: error: no compiler")
        .finished()
        .play(&app)
        .await;
    assert_eq!(verdicts(&app.report(run.id).await), ["a: unknown, none"]);
    app.put_config(
        REPO,
        "[[errors]]\nmatch = '^no seat'\nkind = 'infrastructure'",
    )
    .await;
    let report = app.report(run.id).await;
    assert_eq!(verdicts(&report), ["a: infrastructure, error_kind"]);
    assert_eq!(report["failures"][0]["error"]["line"], "no seat is free");
    app.settle().await;
    assert_eq!(app.count("failures where infrastructure").await, 1);
}
