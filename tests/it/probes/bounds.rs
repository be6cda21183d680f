//! No more probes than allowed, each started once, and none that waits for ever.

use super::*;
use crate::support::{REPO, Server, has, until};
use reqwest::Method;

async fn troubles(app: &TestApp) -> String {
    app.get("/api/v1/status").await["troubles"].to_string()
}

async fn five_minutes_after_a_lost_request() -> TestApp {
    let app = project(PROBES_ON).await;
    nightly(&app, "c0", None).await;
    app.github.fail("/dispatches", 1, 502, "Bad gateway");
    Run::on_branch("Nightly", "main", "c8")
        .failing("build (gcc)", ERROR)
        .finished()
        .send(&app)
        .await;
    until("a request", async || {
        app.github.requests("/dispatches") == 1
    })
    .await;
    pass_time(&app, "5 minutes").await;
    app
}

#[tokio::test(flavor = "multi_thread")]
async fn two_replicas_keep_to_the_day_s_budget_and_go_on_when_it_has_room() {
    let app = project(&format!("{PROBES_ON}probes.per_day = 2")).await;
    let _replica = Server::start(app.serve(&[]));
    nightly(&app, "c0", None).await;
    nightly(&app, "c8", Some(ERROR)).await;
    answer_all(&app, broken_from(2)).await;
    assert_eq!(
        app.send(Method::POST, "incidents/1/probe", json!({}))
            .await
            .0,
        202
    );
    pass_time(&app, "23 hours").await;
    assert_eq!(dispatched(&app, "sha"), ["c4", "c2"]);
    assert_eq!(incident(&app).await["bisection"]["state"], "budget_spent");
    has(
        &app.github.world().issues[0]["body"].to_string(),
        &["budget of probes is spent"],
    );

    pass_time(&app, "1 hour").await;
    answer_all(&app, broken_from(2)).await;
    assert_eq!(incident(&app).await["cause"]["sha"], "c2");
    assert!(dispatched(&app, "sha").len() <= 4);
}

#[tokio::test(flavor = "multi_thread")]
async fn no_probe_starts_without_a_workflow_or_after_the_incident_has_closed() {
    let app = broken_project("").await;
    assert_eq!(incident(&app).await["probes"], json!([]));
    app.configure(PROBES_ON).await;
    app.hurry().await;
    nightly(&app, "c9", None).await;
    answer_all(&app, broken_from(2)).await;
    let closed = incident(&app).await;
    assert_eq!(
        (results(&closed), &closed["bisection"]["state"]),
        (vec!["failed_alike"], &json!("stopped"))
    );
    assert_eq!(
        app.send(Method::POST, "incidents/1/probe", json!({}))
            .await
            .0,
        409
    );
    assert_eq!(dispatched(&app, "sha").len(), 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_probe_that_never_starts_or_never_ends_is_given_up() {
    let app = five_minutes_after_a_lost_request().await;
    assert_eq!(
        (
            app.github.requests("/dispatches"),
            results(&incident(&app).await)
        ),
        (1, vec!["waiting"])
    );

    // The next probe's run is found in the list, though no event tells of it.
    pass_time(&app, "6 minutes").await;
    let searching = incident(&app).await;
    assert_eq!(results(&searching), ["never_started", "waiting"]);
    assert!(searching["probes"][1]["run"].is_string());
    pass_time(&app, "6 hours").await;
    assert_eq!(
        results(&incident(&app).await),
        ["never_started", "never_ended", "waiting"]
    );

    answer_all(&app, broken_from(6)).await;
    let found = incident(&app).await;
    assert_eq!(
        (&found["cause"]["sha"], results(&found)[1]),
        (&json!("c6"), "passed")
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_missing_workflow_or_permission_is_shown_with_what_to_do() {
    let app = project(PROBES_ON).await;
    app.github.world().dispatchable.clear();
    nightly(&app, "c0", None).await;
    nightly(&app, "c8", Some(ERROR)).await;
    has(
        &app.text("/status").await,
        &["no workflow probe.yml. Add it to the default branch"],
    );
    let blocked = incident(&app).await;
    assert_eq!(
        (&blocked["bisection"]["state"], &blocked["probes"]),
        (&json!("blocked"), &json!([]))
    );

    app.github.world().dispatchable = vec!["probe.yml"];
    app.github.fail(
        "/dispatches",
        100,
        403,
        "Resource not accessible by integration",
    );
    app.later().await;
    has(&troubles(&app).await, &[REPO, "Actions: write"]);

    app.github.world().troubles.clear();
    app.admin(&["status", "--retry"]);
    app.hurry().await;
    assert_eq!(
        (dispatched(&app, "sha").len(), troubles(&app).await),
        (1, "[]".to_owned())
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn only_the_default_branch_s_own_dispatch_can_answer_a_probe() {
    let app = five_minutes_after_a_lost_request().await;
    let title = format!(
        "matrixlens probe {}",
        incident(&app).await["probes"][0]["id"].as_str().unwrap()
    );
    let pushed = Run::on_branch("CI", "main", "c8");
    let elsewhere = Run::on_branch("Probe", "other", "x").with("event", "workflow_dispatch");
    for run in [pushed, elsewhere] {
        passing(run.with("display_title", &*title)).play(&app).await;
    }
    assert_eq!(incident(&app).await["probes"][0]["run"], json!(null));

    app.github.fail("/dispatches", 1, 502, "Bad gateway");
    app.sql(&format!(
        "update probes set {}",
        crate::support::queue::earlier("started_at", "6 minutes")
    ))
    .await;
    app.sql("update graphile_worker._private_jobs set run_at = now() where locked_at is null")
        .await;
    until("a trouble", async || {
        troubles(&app).await.contains("run-name")
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn commits_that_have_left_the_default_branch_are_not_probed() {
    let app = project(PROBES_ON).await;
    app.github
        .world()
        .merge_bases
        .insert("c8".into(), json!({"sha": "c0"}));
    nightly(&app, "c0", None).await;
    nightly(&app, "c8", Some(ERROR)).await;
    assert_eq!(incident(&app).await["bisection"]["state"], "impossible");
    assert!(dispatched(&app, "sha").is_empty());
}
