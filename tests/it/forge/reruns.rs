//! Asking GitHub to run failed jobs again.

use crate::{
    forge::signing_in::sign_in,
    support::{Mode, R, REPO, TestApp, fake_github::REPO_ID, has, scenario::Run},
};
use reqwest::Method;
use serde_json::json;

const OUTAGE: &str = "curl: (6) Could not resolve host: cache.example.com";

pub async fn comment(app: &TestApp, pr: i64, login: &str, body: &str) {
    let comment =
        json!({"id": 1, "body": body, "user": {"login": login}, "author_association": "OWNER"});
    app.deliver(
        "issue_comment",
        json!({"action": "created", "issue": {"number": pr}, "comment": comment}),
    )
    .await;
    app.hurry().await;
}

async fn play(app: &TestApp, run: Run) -> Run {
    run.announce(app, &app.github).await;
    app.hurry().await;
    run
}

fn failing(app: &TestApp, pr: i64, sha: &str, error: &str) -> Run {
    Run::of("ci", &app.github.push(pr, sha))
        .failing("a", error)
        .job("b", "success")
        .finished()
}

#[tokio::test(flavor = "multi_thread")]
async fn only_those_who_may_write_get_one_from_a_comment_or_the_check() {
    let app = TestApp::start(Mode::App).await;
    app.github.world().writers = vec!["ada"];
    let mut run = play(&app, failing(&app, 7, "aaa", OUTAGE)).await;
    comment(&app, 7, "ada", "Try this:\n/matrixlens rerun").await;
    comment(&app, 7, "stranger", "/matrixlens rerun").await;
    has(
        &app.github.only_comment(7),
        &["`stranger` in a comment", "only those who may write"],
    );
    assert!(app.github.world().reruns.is_empty());

    comment(&app, 7, "ada", "/MatrixLens  rerun \r\nPlease.").await;
    comment(&app, 7, "ada", "/matrixlens rerun").await;
    assert_eq!(app.github.world().reruns, [run.id]);
    has(
        &app.github.only_comment(7),
        &["`ada` in a comment", "Attempt 2 is under way"],
    );

    for (event, action) in [
        ("check_run", "requested_action"),
        ("check_run", "rerequested"),
        ("check_suite", "rerequested"),
    ] {
        run = play(&app, run.rerun_failed("failure")).await;
        let check = app.github.world().checks.last().unwrap().clone();
        let press = json!({
            "action": action, "sender": {"login": "ada"},
            "requested_action": {"identifier": check["actions"][0]["identifier"]},
            event: {"id": 99, "head_sha": "aaa", "external_id": check["external_id"]},
        });
        app.deliver(event, press).await;
        app.hurry().await;
    }
    assert_eq!(app.github.world().reruns.len(), 4);
    play(&app, run.rerun_failed("success")).await;
    has(
        &app.github.only_comment(7),
        &["`ada` on the check", "They passed in attempt 5"],
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn the_route_and_the_page_need_write_access_and_explain_a_refusal() {
    let app = TestApp::start(Mode::App).await;
    app.github.world().user_sees = vec![REPO_ID];
    let run = play(&app, failing(&app, 7, "aaa", OUTAGE)).await;
    let route = format!("runs/{}/rerun", run.id);
    let reader = app.admin(&["token", "create", REPO, "--read-only"]);
    let ask = || app.anonymous(Method::POST, &format!("{R}/{route}"));
    assert_eq!(ask().send().await.unwrap().status(), 401);
    assert_eq!(
        ask()
            .bearer_auth(reader.trim())
            .send()
            .await
            .unwrap()
            .status(),
        403
    );
    for (message, advice) in [
        ("Resource not accessible by integration", "Actions: write"),
        ("This workflow run cannot be retried", "30 days"),
    ] {
        app.github.fail("rerun-failed-jobs", 1, 403, message);
        let (status, refusal) = app.send(Method::POST, &route, json!({})).await;
        assert_eq!(status, 409);
        has(refusal["detail"].as_str().unwrap(), &[message, advice]);
    }

    let (session, page) = (sign_in(&app).await, format!("/r/{REPO}/runs/{}", run.id));
    let action = format!("{page}/rerun");
    assert_eq!(
        app.submit(&page, &action, &session, &[]).await.status(),
        403
    );
    app.github.world().writers = vec!["reader"];
    let forged = app
        .anonymous(Method::POST, &action)
        .header("cookie", &session)
        .form(&[("csrf", "x")]);
    assert_eq!(forged.send().await.unwrap().status(), 403);
    assert!(app.github.world().reruns.is_empty());
    assert_eq!(
        app.submit(&page, &action, &session, &[]).await.status(),
        303
    );
    let (status, again) = app.send(Method::POST, &route, json!({})).await;
    assert_eq!(
        (status, &again["asker"]),
        (202, &json!({"who": "reader", "via": "page"}))
    );
    assert_eq!(app.github.world().reruns, [run.id]);
}

#[tokio::test(flavor = "multi_thread")]
async fn by_itself_it_re_runs_no_real_failure_and_no_replaced_head() {
    let app = TestApp::start(Mode::Token).await;
    app.github.world().config = Some("[retry]\nattempts = 2".into());
    play(
        &app,
        failing(&app, 5, "aaa", OUTAGE).failing("c", "a.h:1:1: error: real"),
    )
    .await;
    let replaced = failing(&app, 6, "bbb", OUTAGE);
    app.github.push(6, "ccc");
    play(&app, replaced).await;
    assert!(app.github.world().reruns.is_empty());

    let run = play(&app, failing(&app, 7, "ddd", OUTAGE)).await;
    play(&app, run.rerun_failed("success")).await;
    assert_eq!(app.github.world().reruns, [run.id]);
    has(
        &app.github.only_comment(7),
        &["automatically", "They passed in attempt 2"],
    );
}
