//! The check says what is so, whatever GitHub makes of our writes.

use super::*;
use crate::support::{fake_github::Trouble, has};

#[tokio::test(flavor = "multi_thread")]
async fn the_check_follows_every_run_though_github_refuses_the_comment() {
    let app = guarded().await;
    app.run_main("base", &["build"]).await;
    let locked = "Unable to create comment because issue is locked.";
    app.github.fail(
        "POST /repos/acme/widgets/issues/1/comments",
        usize::MAX,
        403,
        locked,
    );
    let pull = app.open_pull(1);
    app.run_pull(&pull, &["build"]).await;
    assert_eq!(app.outcome(1).await, "clear, success");
    let moved = app.with_base(pull, "main", "moved");
    let running = Run::of("ci", &moved).job("build", "in_progress");
    running.send_only_results(&app).await;
    app.hurry().await;
    assert_eq!(app.outcome(1).await, "pending, in_progress");
    app.run_pull(&moved, &[&format!("build: {ERROR}")]).await;
    assert_eq!(app.outcome(1).await, "blocked, failure");
    assert_eq!(app.github.comments(1).len(), 0);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_lost_reply_leaves_one_check_run_and_so_does_a_lost_request() {
    let app = guarded().await;
    for (pr, after_effect) in [(1, true), (2, false)] {
        app.github.world().troubles.push(Trouble {
            matching: "POST /repos/acme/widgets/check-runs",
            times: 1,
            status: 502,
            after_effect,
            ..Trouble::default()
        });
        app.run_pull(&app.open_pull(pr), &["build"]).await;
        assert_eq!(app.github.world().checks.len(), pr as usize);
        assert_eq!(app.outcome(pr).await, "clear, success");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn in_every_style_the_comment_says_whether_the_change_can_merge() {
    let app = TestApp::start(Mode::NoGitHub).await;
    app.upload_run(None, json!([failed("a", ERROR), passed("b")]))
        .await;
    for (pr, b, line) in [
        (
            1,
            passed("b"),
            "✅ Ready to merge: every failure is excused",
        ),
        (
            2,
            failed("b", TEST),
            "⛔ Not ready to merge: 1 failed job is not excused.",
        ),
        (
            3,
            json!({"name": "b", "status": "cancelled"}),
            "⛔ Not ready to merge: `b` was cancelled.",
        ),
    ] {
        app.upload_run(Some(pr), json!([failed("a", ERROR), b]))
            .await;
        for style in ["full", "brief", "classic", "counts"] {
            let path = format!("{R}/pulls/{pr}/report?format=md&style={style}");
            has(&app.text(&path).await, &[line]);
        }
    }
}
