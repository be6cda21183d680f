//! One installation's requests an hour, shared by all its repositories and all replicas.

use crate::support::{
    day::Day,
    fake_github::{REPO_ID, moods::Quota},
    scenario::{Run, stamp},
    *,
};
use chrono::Utc;
use reqwest::Method;
use serde_json::json;

fn leave(app: &TestApp, remaining: i64) {
    let mut world = app.github.world();
    let quota = world.quota.get_or_insert(Quota::of(1000));
    quota.used = quota.allowed - remaining;
}

fn failing(app: &TestApp, pr: i64) -> Run {
    Run::of("ci", &app.github.push(pr, &format!("sha{pr}")))
        .failing("build", "a.c:1:1: error: broken")
        .finished()
}

/// `make bench` plays the whole day, with 2,000 repositories.
#[tokio::test(flavor = "multi_thread")]
async fn idle_repositories_take_under_half_and_the_busy_lose_no_comment() {
    let day = Day {
        repos: 60,
        busy: 2,
        hours: 2,
        steps_an_hour: 2,
        requests_an_hour: 260,
    };
    let spent = day.play().await;
    assert_eq!(
        (spent.refused, spent.runs, spent.true_comments),
        (0, 8, 8),
        "{spent:?}"
    );
    assert!(
        spent.on_idle.iter().all(|used| (1..130).contains(used)),
        "{spent:?}"
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_quiet_repository_is_asked_about_rarely_and_for_nothing() {
    let mut setup = Setup::new(Mode::Token).await;
    setup.set(&[("RECONCILE_SECONDS", "1")]);
    let app = setup.start();
    app.github.world().quota = Some(Quota::of(1000));
    app.deliver("repository", json!({"action": "edited"})).await;
    until("a first list", async || {
        app.count("repos where runs_etag is not null").await == 1
    })
    .await;
    app.quiet().await;
    let used = || app.github.world().quota.as_ref().unwrap().used;
    let (before, looks) = (used(), app.github.requests("/actions/runs"));
    until("another look", async || {
        app.github.requests("/actions/runs") > looks
    })
    .await;
    assert_eq!(used(), before);

    // A lively one would be due after 3 seconds, and the idlest after 240.
    app.sql("update repos set created_at = now() - interval '1 day'")
        .await;
    app.quiet().await;
    failing(&app, 7).store(&app.github);
    app.sql("update repos set caught_up_to = now() - interval '1 minute'")
        .await;
    app.until_swept().await;
    assert_eq!(app.count("runs").await, 0);
    app.sql("update repos set caught_up_to = now() - interval '4 minutes'")
        .await;
    until("the comment", async || app.github.comments(7).len() == 1).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn an_app_makes_up_for_its_failed_deliveries() {
    let mut app = TestApp::start(Mode::App).await;
    failing(&app, 7).announce(&app, &app.github).await;
    app.hurry().await;
    let late = app.delivery("ping", "answered-late", b"{}".to_vec());
    late.send().await.unwrap();
    let sent = |id, guid, event, status| {
        json!({
            "id": id, "guid": guid, "event": event, "status_code": status, "redelivery": false,
            "delivered_at": stamp(Utc::now()), "repository_id": REPO_ID,
        })
    };
    app.github.world().failed_deliveries = vec![
        sent(1, "a", "repository", 502),
        sent(2, "b", "workflow_job", 0),
        sent(3, "c", "pull_request", 202),
        sent(4, "answered-late", "ping", 504),
    ];
    failing(&app, 8).store(&app.github);
    // So that polling cannot be what finds the run.
    app.sql("update repos set sends_events = false").await;
    app.restart();
    until("the comment", async || app.github.comments(8).len() == 1).await;
    app.settle().await;
    let asked = ["/1/attempts", "POST /app/hook"].map(|request| app.github.requests(request));
    assert_eq!(asked, [1, 1]);
}

#[tokio::test(flavor = "multi_thread")]
async fn history_stops_first_then_artifacts_then_logs_and_nobody_calls_at_zero() {
    let mut app = TestApp::start(Mode::Token).await;
    let artifacts = (0..100).map(|n| (format!("matrixlens-{n}"), b"{}".to_vec()));
    app.github.world().artifacts = artifacts.collect();
    leave(&app, 400);
    failing(&app, 7).announce(&app, &app.github).await;
    app.hurry().await;
    has(&app.github.only_comment(7), &["error: broken"]);
    assert!((10..50).contains(&app.github.requests("/zip")));

    // Another process knows it too, without asking.
    app.restart();
    app.hurry().await;
    let before = app.github.requests("");
    let backfill = app.anonymous(Method::GET, &format!("{R}/backfill?days=1"));
    assert_eq!(
        backfill.bearer_auth(ADMIN).send().await.unwrap().status(),
        429
    );
    assert_eq!(app.github.requests(""), before);
    has(&app.admin(&["status"]), &["acme/*", "the less urgent wait"]);

    leave(&app, 150);
    app.sql("update github_quotas set remaining = 150").await;
    failing(&app, 8).announce(&app, &app.github).await;
    until("a comment without the log", async || {
        app.github.comments(8).len() == 1
    })
    .await;
    assert_eq!(app.github.requests("/logs"), 1);

    leave(&app, 3);
    failing(&app, 9).send(&app).await;
    app.hurry().await;
    assert_eq!(app.github.world().quota.as_ref().unwrap().refused, 0);

    app.github.world().artifacts.truncate(1);
    app.github.world().quota.as_mut().unwrap().start_next_hour();
    app.later().await;
    app.hurry().await;
    for pr in [8, 9] {
        has(&app.github.only_comment(pr), &["error: broken"]);
    }
}
