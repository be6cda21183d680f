//! What was tested: a head, together with its base.

use super::*;
use crate::support::scenario::{stamp, verdicts};

#[tokio::test(flavor = "multi_thread")]
async fn a_pass_from_before_main_moved_excuses_nothing_and_leaves_no_flake() {
    let app = guarded().await;
    let broken = format!("build: {ERROR}");
    app.run_main("base", &["build"]).await;
    let pull = app.open_pull(1);
    app.run_pull(&pull, &["build"]).await;
    // GitHub still names the old commit as the base.
    app.run_main("moved", &["build"]).await;
    let again = app.run_pull(&pull, &[&broken]).await;
    assert_eq!(
        verdicts(&app.report(again.id).await),
        ["build: new, passes_on_base"]
    );
    assert_eq!(app.outcome(1).await, "blocked, failure");
    app.run_pull(&app.open_pull(2), &[&broken]).await;
    assert_eq!(app.outcome(2).await, "blocked, failure");

    let on_one_base = app.open_pull(3);
    app.run_pull(&on_one_base, &["build"]).await;
    app.run_pull(&on_one_base, &[&format!("build: {TEST}")])
        .await;
    assert_eq!(app.outcome(3).await, "clear, success");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_run_of_main_that_arrives_late_takes_back_what_seemed_a_flake() {
    let app = TestApp::start(Mode::NoGitHub).await;
    app.upload_run(None, json!([passed("unit")])).await;
    let [mut first, mut main, mut second] = [Some(1), None, Some(1)].map(document);
    second["sha"] = first["sha"].clone();
    first["jobs"] = json!([passed("unit")]);
    main["jobs"] = json!([passed("unit")]);
    second["jobs"] = json!([failed("unit", TEST)]);
    app.upload(first).await;
    app.upload(second).await;
    app.upload_run(Some(2), json!([failed("unit", TEST)])).await;
    assert_eq!(clearance(&app, 2).await, "clear");
    app.upload(main).await;
    app.settle().await;
    assert_eq!(clearance(&app, 2).await, "blocked");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_pass_on_another_base_branch_proves_nothing() {
    let app = guarded().await;
    app.run_main("base", &["build"]).await;
    app.end(with_jobs(Run::on_branch("ci", "release", "r1"), &["build"]))
        .await;
    let pull = app.open_pull(1);
    app.run_pull(&pull, &["build"]).await;
    assert_eq!(app.outcome(1).await, "clear, success");
    let pull = app.retarget(pull, "release").await;
    assert_eq!(app.outcome(1).await, "incomplete, failure");
    let again = app.run_pull(&pull, &[&format!("build: {ERROR}")]).await;
    assert_eq!(
        verdicts(&app.report(again.id).await),
        ["build: new, passes_on_base"]
    );
    assert_eq!(app.outcome(1).await, "blocked, failure");
    app.run_pull(&pull, &["build"]).await;
    assert_eq!(app.outcome(1).await, "clear, success");
}

#[tokio::test(flavor = "multi_thread")]
async fn running_an_old_run_again_does_not_test_the_new_base() {
    let app = guarded().await;
    let pull = app.with_base(app.open_pull(1), "release", "base");
    let run = with_jobs(Run::of("ci", &pull), &[&format!("build: {ERROR}")]);
    let run = app.end(run).await;
    let pull = app.retarget(pull, "main").await;
    // GitHub lists the pull request as it is today, and tests the old merge.
    let listed = Run::of("ci", &pull).fields["pull_requests"].take();
    app.end(run.rerun_failed("success").with("pull_requests", listed))
        .await;
    assert_eq!(app.outcome(1).await, "incomplete, failure");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_stacked_pull_request_is_judged_against_the_base_that_it_has_now() {
    let app = guarded().await;
    let broken = format!("build: {ERROR}");
    app.run_main("base", &["build"]).await;
    app.run_pull(&app.open_pull(1), &[&broken]).await;
    let stacked = app.with_base(app.open_pull(2), "change-1", "head-1");
    let run = app.run_pull(&stacked, &[&broken]).await;
    assert_eq!(app.outcome(2).await, "clear, success");
    app.retarget(stacked, "main").await;
    assert_eq!(app.outcome(2).await, "blocked, failure");
    assert_eq!(
        verdicts(&app.report(run.id).await),
        ["build: new, passes_on_base"]
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn an_attempt_that_names_another_base_tests_other_code() {
    let app = TestApp::start(Mode::NoGitHub).await;
    app.upload_run(None, json!([passed("build")])).await;
    for (pr, second_base, outcome) in [(1, "moved", "blocked"), (2, "base", "clear")] {
        let mut run = document(Some(pr));
        for (attempt, base, job) in [
            (1, "base", passed("build")),
            (2, second_base, failed("build", ERROR)),
        ] {
            (run["attempt"], run["base_sha"], run["jobs"]) =
                (json!(attempt), json!(base), json!([job]));
            app.upload(run.clone()).await;
        }
        assert_eq!(clearance(&app, pr).await, outcome);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn an_earlier_push_decides_nothing_while_the_head_has_yet_to_run() {
    let app = guarded().await;
    app.run_pull(&app.open_pull(1), &[&format!("build: {ERROR}")])
        .await;
    let pushed = json!({"action": "synchronize", "pull_request": app.github.push(1, "next")});
    app.deliver("pull_request", pushed).await;
    app.hurry().await;
    assert_eq!(app.outcome(1).await, "pending, no check");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_push_that_names_no_pull_request_still_changes_its_check() {
    let app = guarded().await;
    let pull = app.open_pull(1);
    app.run_pull(&pull, &["build"]).await;
    let push = Run::of("ci", &pull)
        .with("event", "push")
        .with("pull_requests", json!([]));
    app.end(with_jobs(push, &[&format!("build: {ERROR}")]))
        .await;
    assert_eq!(app.outcome(1).await, "blocked, failure");
}

/// Proposes the head of `first` to the branch `release` too. Gives how GitHub lists the two.
fn propose_twice(app: &TestApp, first: &Value, second: i64) -> Value {
    let mut twin = first.clone();
    twin["number"] = json!(second);
    let twin = app.with_base(twin, "release", "base");
    [first, &twin]
        .map(|pull| Run::of("ci", pull).fields["pull_requests"][0].take())
        .into()
}

#[tokio::test(flavor = "multi_thread")]
async fn of_two_pull_requests_from_one_branch_neither_is_green_until_both_runs_pass() {
    let app = guarded().await;
    app.run_main("base", &["build"]).await;
    let pull = app.open_pull(1);
    let listed = propose_twice(&app, &pull, 2);
    let run = |job: &str| {
        with_jobs(
            Run::of("ci", &pull).with("pull_requests", listed.clone()),
            &[job],
        )
    };
    let failing = app.end(run(&format!("build: {ERROR}"))).await;
    app.end(run("build")).await;
    assert_eq!(app.outcome(1).await, "blocked, failure");
    assert_eq!(app.outcome(2).await, "blocked, failure");
    assert!(!app.github.only_comment(2).contains("### 🟩"));
    app.end(failing.rerun_failed("success")).await;
    assert_eq!(app.outcome(1).await, "clear, success");
    assert_eq!(app.outcome(2).await, "clear, success");

    let pull = app.open_pull(3);
    let listed = propose_twice(&app, &pull, 4);
    app.end(with_jobs(
        Run::of("ci", &pull).with("pull_requests", listed),
        &["build"],
    ))
    .await;
    assert_eq!(app.outcome(4).await, "incomplete, failure");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_commit_s_check_speaks_for_every_pull_request_that_has_it() {
    let app = guarded().await;
    app.run_main("base", &["build"]).await;
    let failing = app.github.push(1, "shared");
    app.run_pull(&failing, &[&format!("build: {ERROR}")]).await;
    let other = app.with_base(app.github.push(2, "shared"), "release", "base");
    app.run_pull(&other, &["build"]).await;
    assert_eq!(app.outcome(1).await, "blocked, failure");
    let mut closed = failing;
    closed["closed_at"] = json!(stamp(Utc::now() - TimeDelta::seconds(1)));
    app.github.world().pulls.insert(1, closed.clone());
    app.deliver(
        "pull_request",
        json!({"action": "closed", "pull_request": closed}),
    )
    .await;
    app.hurry().await;
    assert_eq!(app.outcome(2).await, "clear, success");
}

#[tokio::test(flavor = "multi_thread")]
async fn the_plain_check_has_the_gravest_result_of_a_push_and_its_skipped_double() {
    let app = guarded().await;
    let broken = format!("build: {ERROR}");
    app.run_main("base", &["build"]).await;
    for (pr, event, is_open_at_the_push, job, outcome) in [
        (1, "pull_request", true, &*broken, "blocked, failure"),
        (2, "pull_request_target", true, &broken, "blocked, failure"),
        (3, "pull_request", false, &broken, "blocked, failure"),
        (4, "pull_request", true, "build", "clear, success"),
        (5, "pull_request_target", false, "build", "clear, success"),
    ] {
        let pull = app.open_pull(pr);
        let mut push = Run::of("ci", &pull).with("event", "push");
        if !is_open_at_the_push {
            push = push.with("pull_requests", json!([]));
        }
        app.end(with_jobs(push, &[job])).await;
        app.end(with_jobs(
            Run::of("ci", &pull).with("event", event),
            &["build: skipped"],
        ))
        .await;
        assert_eq!(app.outcome(pr).await, outcome, "pull request {pr}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn child_pipelines_replace_nothing_of_each_other_s() {
    let app = TestApp::start(Mode::NoGitHub).await;
    let child = |id, merge_request| Pipeline {
        source: "parent_pipeline",
        ..Pipeline::of(id, merge_request)
    };
    let (first, second) = (child("11", "1"), child("12", "1"));
    for (pipeline, job, command) in [(&first, "1 test", FAIL), (&second, "2 test", PASS)] {
        app.in_gitlab(pipeline, job, command);
        app.in_gitlab(pipeline, "9 finish", FINISH);
    }
    assert_eq!(clearance(&app, 1).await, "blocked");
    app.in_gitlab(&first, "3 test", PASS);
    assert_eq!(clearance(&app, 1).await, "clear");

    for (id, job, command) in [("21", "4 test", FAIL), ("22", "5 test", PASS)] {
        app.in_gitlab(&child(id, ""), job, command);
        app.in_gitlab(&child(id, ""), "9 finish", FINISH);
    }
    assert!(
        app.text(&format!("/r/{REPO}/badge.svg"))
            .await
            .contains("fail")
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_job_s_second_command_does_not_undo_the_failure_of_its_first() {
    let app = TestApp::start(Mode::NoGitHub).await;
    let pipeline = Pipeline::of("11", "1");
    app.in_gitlab(&pipeline, "1 test", FAIL);
    app.in_gitlab(&pipeline, "1 test", PASS);
    app.in_gitlab(&pipeline, "1 test", &["report", "--status", "0"]);
    app.in_gitlab(&pipeline, "9 finish", FINISH);
    assert_eq!(clearance(&app, 1).await, "blocked");
    assert_eq!(
        app.report(11).await["failures"][0]["error"]["line"],
        "a.c:1:1: error: no"
    );
    app.in_gitlab(&pipeline, "2 test", PASS);
    app.in_gitlab(&pipeline, "2 test", PASS);
    assert_eq!(clearance(&app, 1).await, "clear");
}
