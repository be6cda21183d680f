//! Incidents, their issues and their alerts.

use crate::support::{
    ADMIN, Mode, R, REPO, Server, TestApp, has,
    scenario::{Run, stamp},
};
use chrono::{TimeDelta, Utc};
use reqwest::Method;
use serde_json::{Value, json};

/// The run of main's commit `cNUMBER`. A job with an error fails.
pub fn on_main(number: i64, jobs: &[(&str, &str)]) -> Value {
    let job = |(name, error): &(&str, &str)| match *error {
        "" => json!({"name": name, "status": "passed"}),
        "skipped" => json!({"name": name, "status": "skipped"}),
        line => json!({"name": name, "status": "failed", "error": {"line": line}}),
    };
    json!({
        "id": number, "branch": "main", "sha": format!("c{number}"), "finished": true, "workflow": "ci",
        "created_at": format!("2026-03-01T{:02}:{:02}:00Z", number / 60, number % 60),
        "jobs": jobs.iter().map(job).collect::<Vec<_>>(),
    })
}

const ERROR: &str = "a.h:1:1: error: no lanes";

async fn states(app: &TestApp) -> Vec<String> {
    let line = |one: &Value| {
        format!(
            "{} {} {} {}",
            one["id"], one["state"], one["last_good"], one["first_bad"]
        )
        .replace('"', "")
    };
    app.items("incidents").await.iter().map(line).collect()
}

#[tokio::test(flavor = "multi_thread")]
async fn one_stays_itself_through_late_runs_a_long_skip_and_a_new_config() {
    let app = TestApp::start(Mode::NoGitHub).await;
    let run = |number, error| on_main(number, &[("build (gcc, 17)", error), ("lint", "")]);
    app.upload(run(3, ERROR)).await;
    assert_eq!(states(&app).await, ["1 open null c3"]);
    app.upload(run(1, "")).await;
    app.upload(run(2, ERROR)).await;
    assert_eq!(states(&app).await, ["1 open c1 c2"]);

    // More runs than are read again for one change.
    for number in 4..50 {
        app.upload(run(number, "skipped")).await;
    }
    app.put_config(REPO, "[jobs]\ninfer_tags = false").await;
    app.hurry().await;
    app.upload(run(50, "skipped")).await;
    assert_eq!(states(&app).await, ["1 open c1 c2"]);
    has(
        &app.text("/r/acme/widgets").await,
        &["Open incidents (1)", "/incidents/1"],
    );
    app.upload(run(51, "")).await;
    assert_eq!(states(&app).await, ["1 closed c1 c2"]);
    has(
        &app.text("/r/acme/widgets/incidents").await,
        &["median time to repair", "49m 00s"],
    );
    has(
        &app.text("/r/acme/widgets/incidents/1").await,
        &["Repaired at c51", "no lanes"],
    );
    for (path, status) in [
        ("/r/acme/widgets/incidents/2", 404),
        (&format!("{R}/incidents?state=red"), 400),
    ] {
        assert_eq!(app.status(path, Some(ADMIN)).await, status);
    }
    for below in ["incidents", "failures", "known", "machines"] {
        assert_eq!(app.status(&format!("{R}/{below}"), None).await, 404);
        assert_eq!(app.status(&format!("/r/{REPO}/{below}"), None).await, 404);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn two_at_once_are_one_alert_from_two_replicas_and_the_address_stays_secret() {
    let app = TestApp::start(Mode::NoGitHub).await;
    let replica = Server::start(app.serve(&["--role", "worker"]));
    let url = app.github.chat_url();
    let listed = app.admin(&["repo", "set", REPO, "--alert-url", &url]);
    let errors: Vec<_> = (0..2)
        .map(|n| {
            (
                format!("job {n}"),
                format!("a.h:1:1: error: no {}", ["scan", "sort"][n]),
            )
        })
        .collect();
    let run = |number, fails: bool| {
        let jobs: Vec<_> = errors
            .iter()
            .map(|(job, error)| (&**job, if fails { &**error } else { "" }))
            .collect();
        on_main(number, &jobs)
    };
    app.github.world().chat_refusals = vec![503];
    app.upload(run(1, false)).await;
    app.upload(run(2, true)).await;
    app.hurry().await;
    // Another workflow of the same commit ends later.
    let mut docs = on_main(3, &[("docs", ERROR)]);
    (docs["sha"], docs["workflow"]) = (json!("c2"), json!("docs"));
    app.upload(docs).await;
    app.hurry().await;
    assert_eq!(app.github.world().alerts.len(), 1);
    has(
        &app.github.world().alerts[0],
        &["2 incidents", "no scan", "no sort"],
    );
    app.sql(&format!(
        "update notices set {}",
        crate::support::queue::earlier("begun_at", "11 minutes")
    ))
    .await;
    app.later().await;
    assert_eq!(app.github.world().alerts.len(), 2);

    app.github.world().chat_refusals = vec![410];
    app.upload(run(4, false)).await;
    app.hurry().await;
    let status = app.text("/api/v1/status").await;
    has(
        &status,
        &["an alert was not taken: 410 Gone channel_is_archived"],
    );
    app.admin(&["status", "--retry"]);
    app.admin(&["repo", "set", REPO, "--alert-url", &url]);
    app.hurry().await;
    assert_eq!(app.github.world().alerts.len(), 3);
    let repos = app.text("/api/v1/repos").await;
    for text in [listed, status, repos, app.server.log(), replica.log()] {
        assert!(
            !text.contains("secret-") && !text.contains("chat-s"),
            "{text}"
        );
    }
    let refused = app
        .send(Method::PATCH, "", json!({"alert_url": "file:///etc"}))
        .await;
    assert_eq!((refused.0, &refused.1["field"]), (422, &json!("alert_url")));
}

#[tokio::test(flavor = "multi_thread")]
async fn backfill_tells_nobody_and_an_issue_that_a_person_closes_is_left_alone() {
    let app = TestApp::start(Mode::App).await;
    app.github.world().config = Some("[alerts]\nissues = true".into());
    app.admin(&["repo", "set", REPO, "--alert-url", &app.github.chat_url()]);
    let run = |number: i64, errors: [&str; 2]| {
        let began = Utc::now() - TimeDelta::hours(20 - number);
        let run =
            Run::on_branch("ci", "main", &format!("c{number}")).with("created_at", stamp(began));
        let add = |run: Run, (job, error): (&str, &str)| {
            if error.is_empty() {
                run.job(job, "success")
            } else {
                run.failing(job, error)
            }
        };
        ["a", "b"].into_iter().zip(errors).fold(run, add).finished()
    };
    let play = async |run: Run| {
        run.announce(&app, &app.github).await;
        app.hurry().await;
    };
    run(1, ["", ""]).store(&app.github);
    run(2, [ERROR, ""]).store(&app.github);
    app.admin(&["backfill", REPO, "--days", "2"]);
    app.hurry().await;
    assert_eq!(states(&app).await, ["1 open c1 c2"]);
    assert_eq!(
        (app.github.writes(), app.github.world().alerts.len()),
        (0, 0)
    );

    app.github.fail(
        "POST /repos/acme/widgets/issues?",
        1,
        403,
        "Resource not accessible by integration",
    );
    play(run(3, [ERROR, ""])).await;
    has(&app.admin(&["status"]), &["Issues: write"]);
    app.admin(&["status", "--retry"]);
    app.hurry().await;
    app.github.world().issues[0]["state"] = json!("closed");

    // A failure that passes on a retry was no breakage after all.
    let flaky = run(4, ["", "b.h:1:1: error: by chance"]);
    play(flaky.clone()).await;
    play(flaky.rerun_failed("success")).await;
    play(run(5, ["", ""])).await;
    assert_eq!(states(&app).await.len(), 1);
    let world = app.github.world();
    let reasons: Vec<_> = world
        .issues
        .iter()
        .map(|issue| issue["state_reason"].as_str())
        .collect();
    assert_eq!(reasons, [None, Some("not_planned")]);
}
