//! Every job that should have run has a result.

use super::*;
use crate::{
    analyses::plans,
    support::{Setup, has, scenario::verdicts, stderr_of_failure, until},
};
use reqwest::Method;

#[tokio::test(flavor = "multi_thread")]
async fn an_outage_is_no_result_and_one_that_only_this_change_meets_is_no_outage() {
    let app = guarded().await;
    let lost = format!("build: {OUTAGE}");
    app.run_main("base", &["build"]).await;
    let first = app.run_pull(&app.open_pull(1), &[&lost]).await;
    assert_eq!(app.outcome(1).await, "incomplete, failure");
    has(
        &app.github.only_comment(1),
        &["Not ready to merge: `build` met an outage", "Re-run"],
    );
    let second = app.end(first.rerun_failed("failure")).await;
    let third = app.end(second.rerun_failed("failure")).await;
    assert_eq!(
        verdicts(&app.report(first.id).await),
        ["build: unknown, none"]
    );
    app.run_main("later", &["build"]).await;
    assert_eq!(
        verdicts(&app.report(first.id).await),
        ["build: new, passes_on_base"]
    );
    assert_eq!(app.outcome(1).await, "blocked, failure");
    app.end(third.rerun_failed("success")).await;
    assert_eq!(app.outcome(1).await, "clear, success");
}

#[tokio::test(flavor = "multi_thread")]
async fn the_check_waits_for_our_own_retry() {
    let app = guarded().await;
    app.github.world().config = Some(format!("{BLOCKING}[retry]\nattempts = 1"));
    let killed = "build: g++: fatal error: Killed signal terminated program cc1plus";
    app.run_main("base", &["build"]).await;
    for (pr, retried, outcome) in [
        (1, "failure", "blocked, failure"),
        (2, "success", "clear, success"),
    ] {
        let run = app.run_pull(&app.open_pull(pr), &[killed]).await;
        assert!(app.github.world().reruns.contains(&run.id));
        assert_eq!(app.outcome(pr).await, "pending, in_progress");
        app.end(run.rerun_failed(retried)).await;
        assert_eq!(app.outcome(pr).await, outcome);
        app.run_main(&format!("after-{pr}"), &["build"]).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_job_that_an_excused_failure_held_back_is_missed_though_it_was_skipped_before() {
    let app = guarded().await;
    let broken = format!("build: {ERROR}");
    app.run_main("m1", &["build", "test", "deploy: skipped"])
        .await;
    app.run_main("docs", &["build", "test: skipped", "deploy: skipped"])
        .await;
    app.run_main("base", &[&broken, "test", "deploy: skipped"])
        .await;
    app.run_pull(
        &app.open_pull(1),
        &[&broken, "test: skipped", "deploy: skipped"],
    )
    .await;
    assert_eq!(app.outcome(1).await, "incomplete, failure");
    app.run_pull(&app.open_pull(2), &[&broken, "test", "deploy: skipped"])
        .await;
    assert_eq!(app.outcome(2).await, "clear, success");
    has(
        &app.github.only_comment(1),
        &["`test` was skipped after a failure"],
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn the_rest_of_a_planned_matrix_is_missed_though_whole_runs_skip_that_job() {
    let app = guarded().await;
    let legs: Vec<String> = (0..10).map(|leg| format!("build ({leg})")).collect();
    let legs: Vec<&str> = legs.iter().map(String::as_str).collect();
    let (broken, lost) = (
        format!("build (0): {ERROR}"),
        format!("build (0): {OUTAGE}"),
    );
    app.run_main("m1", &[&legs[..], &["rest: skipped"]].concat())
        .await;
    app.run_main("base", &[&legs[1..], &[&broken, "rest: skipped"]].concat())
        .await;
    for (pr, first) in [(1, &lost), (2, &broken)] {
        app.run_pull(&app.open_pull(pr), &[first, "build (1)", "rest: skipped"])
            .await;
        assert_eq!(app.outcome(pr).await, "incomplete, failure");
    }
    app.run_pull(&app.open_pull(3), &legs).await;
    assert_eq!(app.outcome(3).await, "clear, success");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_job_that_failed_runs_again_before_anything_is_clear() {
    let app = plans::with_history().await;
    let names = plans::names();
    let nine: Vec<&str> = names[..9].iter().map(String::as_str).collect();
    let mut broken = plans::run(40, Some(40), &names, &nine);
    for (n, job) in broken["jobs"].as_array_mut().unwrap()[..9]
        .iter_mut()
        .enumerate()
    {
        job["error"] = json!({"line": format!("error: no member named e{n}x")});
    }
    app.upload(broken).await;
    let vouched = |id, ran| {
        let mut run = plans::run(id, Some(40), ran, &[]);
        run["conclusion"] = json!("passed");
        run
    };
    app.upload(vouched(41, &names[..5])).await;
    assert_eq!(clearance(&app, 40).await, "incomplete");

    let jobs: Vec<Value> = names.iter().map(|name| json!({"name": name})).collect();
    let request = json!({"workflow": "ci", "pr": 40, "run_id": "42", "budget": 0.1, "jobs": jobs});
    assert_eq!(
        app.send(Method::POST, "plan", request).await.1["run"],
        json!([5, 6, 7, 8])
    );
    let mut planned = vouched(42, &names[5..9]);
    planned["conclusion"] = Value::Null;
    app.upload(planned).await;
    assert_eq!(clearance(&app, 40).await, "clear");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_failed_job_is_let_go_if_the_change_removes_it_or_no_longer_reaches_it() {
    let app = TestApp::start(Mode::NoGitHub).await;
    app.upload_run(None, json!([passed("core"), passed("docs")]))
        .await;
    let skipped = json!([passed("docs"), {"name": "core", "status": "skipped"}]);
    for (pr, files, jobs, outcome) in [
        (1, json!(["core.c", "a.md"]), skipped.clone(), "incomplete"),
        (2, json!(["a.md"]), skipped, "clear"),
        (
            3,
            json!(["core.c", "a.md", ".gitlab-ci.yml"]),
            json!([passed("docs")]),
            "clear",
        ),
    ] {
        let [mut first, mut second] = [Some(pr); 2].map(document);
        first["changed_files"] = json!(["core.c", "a.md"]);
        first["jobs"] = json!([failed("core", ERROR), passed("docs")]);
        (
            second["changed_files"],
            second["jobs"],
            second["conclusion"],
        ) = (files, jobs, json!("passed"));
        app.upload(first).await;
        app.upload(second).await;
        assert_eq!(clearance(&app, pr).await, outcome, "pull request {pr}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_short_last_job_is_a_gate_only_by_the_config_or_its_history() {
    let app = guarded().await;
    let broken = format!("build: {ERROR}");
    let ending_with =
        |run: Run, last: &str| with_jobs(run, &[&broken, "unit", last]).after_the_others();
    app.end(ending_with(Run::on_branch("ci", "main", "base"), "sum: "))
        .await;
    app.end(ending_with(Run::of("ci", &app.open_pull(1)), "format: "))
        .await;
    assert_eq!(app.outcome(1).await, "incomplete, failure");
    app.end(ending_with(Run::of("ci", &app.open_pull(2)), "sum: "))
        .await;
    assert_eq!(app.outcome(2).await, "clear, success");
    app.put_config(REPO, &format!("{BLOCKING}[jobs]\ngates = ['format']"))
        .await;
    app.hurry().await;
    assert_eq!(app.outcome(1).await, "clear, success");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_draft_that_skips_its_jobs_has_tested_nothing() {
    let app = guarded().await;
    let ending_with = |run: Run, jobs: [&str; 3]| with_jobs(run, &jobs).after_the_others();
    app.end(ending_with(
        Run::on_branch("ci", "main", "base"),
        ["build", "unit", "finish"],
    ))
    .await;
    for (pr, gate) in [
        (1, "finish"),
        (2, "finish: Error: not all is well"),
        (3, "finish: skipped"),
    ] {
        let pull = app.open_pull(pr);
        app.end(Run::of("title", &pull).job("title", "success"))
            .await;
        let run = ending_with(
            Run::of("ci", &pull),
            ["build: skipped", "unit: skipped", gate],
        );
        let run = app.end(run).await;
        assert_eq!(app.outcome(pr).await, "incomplete, failure", "{gate}");
        assert_eq!(app.report(run.id).await["failures"], json!([]));
        let comment = app.github.only_comment(pr);
        assert!(
            comment.contains("nothing was tested") && !comment.contains("### 🟩"),
            "{comment}"
        );
    }
    let ready = app.open_pull(1);
    app.end(ending_with(
        Run::of("ci", &ready),
        ["build", "unit: skipped", "finish"],
    ))
    .await;
    app.end(Run::of("benchmarks", &ready).job("on request", "skipped"))
        .await;
    assert_eq!(app.outcome(1).await, "clear, success");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_gate_that_fails_after_a_cancellation_breaks_nothing() {
    let app = guarded().await;
    app.github.world().config = Some(format!("{BLOCKING}[alerts]\nissues = true"));
    let ending_with = |run: Run, jobs: [&str; 3]| with_jobs(run, &jobs).after_the_others();
    let gate = "summary: ##[error]a job that this one needs did not succeed";
    let cancelled = |run: Run| {
        let run = ending_with(run, ["a: cancelled", "b: cancelled", gate]);
        run.finished().with("conclusion", "cancelled")
    };
    app.end(ending_with(
        Run::on_branch("ci", "main", "base"),
        ["a", "b", "summary"],
    ))
    .await;
    let run = app.end(cancelled(Run::on_branch("ci", "main", "m2"))).await;
    assert_eq!(app.report(run.id).await["failures"], json!([]));
    assert_eq!(app.github.world().issues.len(), 0);
    has(&app.text(&format!("/r/{REPO}/badge.svg")).await, &["pass"]);

    let pull = app.open_pull(1);
    app.end(cancelled(Run::of("ci", &pull))).await;
    assert_eq!(app.outcome(1).await, "incomplete, failure");
    app.end(ending_with(Run::of("ci", &pull), ["a", "b", "summary"]))
        .await;
    assert_eq!(app.outcome(1).await, "clear, success");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_job_that_dies_before_it_reports_is_missed_unless_finish_vouches_for_the_run() {
    let app = TestApp::start(Mode::NoGitHub).await;
    for id in ["1", "2"] {
        for (job, command) in [("1 build", PASS), ("2 test", PASS), ("3 finish", FINISH)] {
            app.in_gitlab(&Pipeline::of(id, ""), job, command);
        }
    }
    let pipeline = Pipeline::of("11", "1");
    app.in_gitlab(&pipeline, "4 build", PASS);
    app.in_gitlab(&pipeline, "5 finish", FINISH);
    assert_eq!(clearance(&app, 1).await, "incomplete");
    let shown = app.in_gitlab(&pipeline, "6 show", &["show", "--fail-on", "new"]);
    assert!(String::from_utf8_lossy(&shown.stdout).starts_with("### ⬜"));
    has(&stderr_of_failure(shown), &["test did not run"]);
    has(
        &app.text(&format!("/r/{REPO}/pulls/1")).await,
        &["Not ready to merge: test did not run"],
    );
    app.in_gitlab(&pipeline, "5 finish", &["finish", "--status", "success"]);
    assert_eq!(clearance(&app, 1).await, "clear");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_retry_after_the_end_is_pending_until_the_later_stages_have_run() {
    let app = TestApp::start(Mode::NoGitHub).await;
    for (job, command) in [("1 build", PASS), ("2 test", PASS), ("3 finish", FINISH)] {
        app.in_gitlab(&Pipeline::of("1", ""), job, command);
    }
    let pipeline = Pipeline::of("11", "1");
    app.in_gitlab(&pipeline, "4 build", FAIL);
    app.in_gitlab(&pipeline, "5 finish", FINISH);
    for (job, command, outcome) in [
        ("6 build", PASS, "pending"),
        ("7 test", &["report", "--status", "running"], "pending"),
        ("7 test", PASS, "clear"),
    ] {
        app.in_gitlab(&pipeline, job, command);
        assert_eq!(clearance(&app, 1).await, outcome, "{job}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_failed_run_holds_the_merge_after_retention_has_deleted_it() {
    let mut setup = Setup::new(Mode::NoGitHub).await;
    setup.set(&[("RECONCILE_SECONDS", "1"), ("KEEP_RUNS_DAYS", "30")]);
    let app = setup.start();
    let run = |pr: i64, workflow: &str, days: i64, job: Value| {
        let mut run = document(Some(pr));
        (run["sha"], run["workflow"], run["jobs"]) =
            (json!(format!("head-{pr}")), json!(workflow), json!([job]));
        run["created_at"] = json!(Utc::now() - TimeDelta::days(days));
        run
    };
    for (pr, job) in [(1, failed("build", ERROR)), (2, passed("build"))] {
        app.upload(run(pr, "ci", 40, job)).await;
        app.upload(run(pr, "title", 1, passed("title"))).await;
    }
    until("the old runs are deleted", async || {
        app.count("runs").await == 2
    })
    .await;
    assert_eq!(clearance(&app, 1).await, "incomplete");
    assert_eq!(clearance(&app, 2).await, "clear");
    app.upload(run(1, "ci", 0, passed("build"))).await;
    assert_eq!(clearance(&app, 1).await, "clear");
}
