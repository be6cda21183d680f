//! One quiet, true comment.

use crate::support::{fake_github::Trouble, scenario::Run, *};
use serde_json::{Value, json};

fn failing(pull: &Value) -> Run {
    Run::of("ci", pull)
        .job("build (gcc-13, 17)", "success")
        .job("build (clang-18, 17)", "failure")
        .finished()
}

fn passing(pull: &Value) -> Run {
    Run::of("ci", pull)
        .job("build (gcc-13, 17)", "success")
        .job("build (clang-18, 17)", "success")
        .finished()
}

#[tokio::test(flavor = "multi_thread")]
async fn there_is_one_comment_and_a_second_run_edits_it() {
    let app = TestApp::start(Mode::Token).await;
    let impostor =
        json!({"id": 1, "body": "<!-- matrixlens -->\nmine", "user": {"login": "someone"}});
    app.github.world().comments.insert(1, (7, impostor));
    let run = failing(&app.github.push(7, "aaaaaaa111")).play(&app).await;
    let ours = app
        .github
        .comments(7)
        .remove(1)
        .replace(&app.server.url, "https://lens.example");
    insta::assert_snapshot!(
        ours.replace(&run.id.to_string(), "RUN")
            .replace(&run.job_id(1).to_string(), "JOB")
    );

    let run = passing(&app.github.push(7, "bbbbbbb222")).play(&app).await;
    let comments = app.github.comments(7);
    assert_eq!(
        (comments.len(), &*comments[0]),
        (2, "<!-- matrixlens -->\nmine")
    );
    has(
        &comments[1],
        &["🟩 CI finished in 1m 00s: all 2 jobs passed", "`bbbbbbb`"],
    );
    let writes = app.github.writes();
    run.play(&app).await;
    assert_eq!(
        (app.github.writes(), app.github.requests("POST /repos")),
        (writes, 1)
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn it_appears_at_the_first_failure_and_progress_waits_for_its_minute() {
    let app = TestApp::start(Mode::Token).await;
    let run = Run::of("ci", &app.github.push(7, "aaa"))
        .job("a", "success")
        .play(&app)
        .await;
    assert_eq!(app.github.writes(), 0);
    let run = run.job("b", "failure").play(&app).await;
    has(
        &app.github.only_comment(7),
        &["still running: 1 of 2 jobs failed"],
    );
    let run = run.job("c", "success").play(&app).await;
    assert_eq!(app.github.writes(), 1);
    app.later().await;
    has(
        &app.github.only_comment(7),
        &["still running: 1 of 3 jobs failed"],
    );
    run.finished().play(&app).await;
    has(&app.github.only_comment(7), &["CI finished"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn it_covers_every_workflow_of_the_head_and_an_older_commit_never_overwrites_it() {
    let app = TestApp::start(Mode::Token).await;
    let old = app.github.push(7, "aaaaaaa1");
    failing(&old).play(&app).await;
    let new = app.github.push(7, "bbbbbbb2");
    app.deliver(
        "pull_request",
        json!({"action": "synchronize", "pull_request": new}),
    )
    .await;
    app.settle().await;
    has(
        &app.github.only_comment(7),
        &[
            "for commit [`aaaaaaa`]",
            "The pull request is now at [`bbbbbbb`]",
        ],
    );

    Run::of("lint", &new)
        .job("format", "in_progress")
        .send(&app)
        .await;
    passing(&new).play(&app).await;
    Run::of("docs", &old)
        .job("late", "failure")
        .finished()
        .play(&app)
        .await;
    let comment = app.github.only_comment(7);
    has(
        &comment,
        &[
            "⏳ CI is still running: 2 of 3 jobs passed, 1 pending",
            "`lint`",
            "`ci`",
            "Commit [`bbbbbbb`]",
        ],
    );
    assert!(
        !comment.contains("late") && !comment.contains("aaaaaaa"),
        "{comment}"
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_lost_reply_does_not_double_it_and_a_deleted_one_is_made_again() {
    let app = TestApp::start(Mode::Token).await;
    app.github.world().troubles.push(Trouble {
        matching: "POST /repos",
        times: 1,
        status: 502,
        after_effect: true,
        ..Trouble::default()
    });
    failing(&app.github.push(7, "aaa")).send(&app).await;
    app.quiet().await;
    app.later().await;
    assert_eq!((app.github.comments(7).len(), app.github.writes()), (1, 1));

    let (id, _) = app.github.world().comments.pop_first().unwrap();
    app.deliver(
        "issue_comment",
        json!({"action": "deleted", "issue": {"number": 7}, "comment": {"id": id}}),
    )
    .await;
    app.settle().await;
    has(&app.github.only_comment(7), &["1 of 2 jobs failed"]);
    app.github.world().comments.clear();
    passing(&app.github.push(7, "bbb")).play(&app).await;
    has(&app.github.only_comment(7), &["all 2 jobs passed"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn each_mode_does_what_it_says() {
    let app = TestApp::start(Mode::Token).await;
    let set = |mode: &str| app.github.world().config = Some(format!("[comment]\nmode = '{mode}'"));
    set("off");
    failing(&app.github.push(1, "a1")).play(&app).await;
    set("failures");
    passing(&app.github.push(2, "a2")).play(&app).await;
    assert_eq!(app.github.writes(), 0);
    failing(&app.github.push(2, "b2")).play(&app).await;
    passing(&app.github.push(2, "c2")).play(&app).await;
    has(&app.github.only_comment(2), &["all 2 jobs passed"]);

    set("recreate");
    let run = failing(&app.github.push(2, "d2")).play(&app).await;
    run.rerun_failed("success").play(&app).await;
    has(&app.github.only_comment(2), &["all 2 jobs passed", "`d2`"]);
    assert_eq!(
        [
            app.github.requests("POST /repos"),
            app.github.requests("DELETE")
        ],
        [2, 1]
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_rate_limit_in_any_form_postpones_it() {
    let app = TestApp::start(Mode::Token).await;
    let reset = (chrono::Utc::now().timestamp() + 600).to_string();
    let forms = [
        (403, "You have exceeded a secondary rate limit", vec![]),
        (429, "", vec![("retry-after", "120".to_owned())]),
        (
            403,
            "",
            vec![
                ("x-ratelimit-remaining", "0".to_owned()),
                ("x-ratelimit-reset", reset),
            ],
        ),
    ];
    for (pr, (status, message, headers)) in (1..).zip(forms) {
        app.github.world().troubles.push(Trouble {
            matching: "POST /repos",
            times: 1,
            status,
            message,
            headers,
            ..Trouble::default()
        });
        failing(&app.github.push(pr, &format!("sha{pr}")))
            .play(&app)
            .await;
        assert_eq!(app.github.comments(pr).len(), 0);
        // The pause is this repository's alone, unless the hour's requests are all spent.
        let asked = app.github.requests("/repos/acme/other");
        app.upload(json!({"repo": "acme/other", "id": pr, "pr": pr, "finished": true}))
            .await;
        app.settle().await;
        assert_eq!(app.github.requests("/repos/acme/other") > asked, pr < 3);
        app.later().await;
        assert_eq!(app.github.comments(pr).len(), 1);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_locked_pull_request_or_a_missing_permission_is_reported_once() {
    let app = TestApp::start(Mode::App).await;
    app.github.fail(
        "POST /repos/acme/widgets/issues/7",
        usize::MAX,
        403,
        "Unable to create comment because issue is locked.",
    );
    app.github.fail(
        "POST /repos/acme/widgets/check-runs",
        usize::MAX,
        403,
        "Resource not accessible by integration",
    );
    failing(&app.github.push(7, "aaa")).play(&app).await;
    failing(&app.github.push(8, "bbb")).play(&app).await;
    app.later().await;
    assert_eq!(
        [
            app.github.requests("POST /repos/acme/widgets/issues/7"),
            app.github.requests("POST /repos/acme/widgets/check-runs")
        ],
        [1, 2]
    );
    has(&app.github.only_comment(8), &["1 of 2"]);
    has(
        &app.admin(&["status"]),
        &[
            "acme/widgets #7: GitHub refused: 403 Forbidden: Unable to create",
            "no check run",
        ],
    );
    has(&app.text("/status").await, &["issue is locked"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn an_uploaded_run_gets_its_comment_if_the_pull_request_is_real() {
    let app = TestApp::start(Mode::Token).await;
    app.github.push(7, "aaa");
    for pr in [7, 8] {
        app.upload(json!({
            "id": pr, "pr": pr, "finished": true, "jobs": [{"name": "a", "status": "passed"}],
        }))
        .await;
    }
    app.settle().await;
    has(&app.github.only_comment(7), &["1 job passed"]);
    assert_eq!(
        (
            app.github.writes(),
            app.status("/r/acme/widgets", None).await
        ),
        (1, 404)
    );

    app.admin(&["repo", "set", REPO, "--github", "none"]);
    let before = app.github.requests("");
    app.upload(json!({"id": 9, "pr": 7, "finished": true}))
        .await;
    app.settle().await;
    assert_eq!(app.github.requests(""), before);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_broken_config_keeps_the_last_good_one_and_shows_its_error() {
    let app = TestApp::start(Mode::Token).await;
    app.github.world().config = Some("[comment]\nstyle = 'counts'".into());
    failing(&app.github.push(7, "aaa")).play(&app).await;
    app.github.world().config = Some("[comment]\nstlye = 'brief'".into());
    failing(&app.github.push(7, "bbb")).play(&app).await;
    has(
        &app.github.only_comment(7),
        &["CI Results [ Failed: 1", "line 2", "stlye"],
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn ten_thousand_jobs_fit_and_green_tables_go_first() {
    let app = TestApp::start(Mode::Token).await;
    app.github.push(7, "aaa");
    let job = |n: usize| {
        let tags = json!({"project": format!("p{}", n % 50), "shard": n / 50, "os": n % 7});
        json!({
            "name": format!("job {n}"), "status": if n % 50 == 49 { "failed" } else { "passed" },
            "duration_s": 60, "tags": tags,
        })
    };
    app.upload(json!({
        "id": "1", "pr": 7, "finished": true, "jobs": (0..10_000).map(job).collect::<Vec<_>>(),
    }))
    .await;
    app.settle().await;
    let comment = app.github.only_comment(7);
    assert!(comment.len() <= 65_000);
    has(
        &comment,
        &[
            "**`p49`**, all 200 jobs",
            "<h3>🟥 p49",
            "<li>🟩 p8",
            "left out to fit",
            "/r/acme/widgets/runs/1",
        ],
    );
    assert_eq!(
        comment.matches("<details>").count(),
        comment.matches("</details>").count()
    );
}
