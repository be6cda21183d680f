//! Plans and advice know what a job needs, and spend nothing on excused failures.

use crate::analyses::plans::{chosen, names, run, with_history};
use crate::support::{project::*, *};
use chrono::TimeDelta;
use reqwest::Method;
use serde_json::{Value, json};

/// Four tests start when the build ends. `test a` is the one that catches failures.
async fn with_a_build() -> Project {
    let project = Project::start().await;
    for pr in 1..=24 {
        let at = |seconds: i64| {
            project.began + TimeDelta::minutes(10 * pr) + TimeDelta::seconds(seconds)
        };
        let timed = |job, start, end| {
            with(
                job,
                json!({"started_at": at(start), "completed_at": at(end)}),
            )
        };
        let test = |name: &str| match name == "test a" && pr % 2 == 0 {
            true => with_error(name, &format!("error: no member named m{pr}x")),
            false => passed(name),
        };
        let built = 90 + pr;
        let tests = ["test a", "test b", "test c", "test d"]
            .map(|name| timed(test(name), built, built + 100));
        project
            .pull(
                pr,
                &[
                    &[
                        timed(passed("compile"), 0, built),
                        timed(passed("docs"), 0, 40),
                    ],
                    &tests[..],
                ]
                .concat(),
            )
            .await;
    }
    project
}

async fn plan(app: &TestApp, budget: f64, needs_of_a: Value) -> Value {
    let mut jobs = ["compile", "docs", "test a", "test b", "test c", "test d"]
        .map(|name| json!({"name": name}));
    jobs[2]["needs"] = needs_of_a;
    app.send(
        Method::POST,
        "plan",
        json!({"budget": budget, "jobs": jobs}),
    )
    .await
    .1
}

#[tokio::test(flavor = "multi_thread")]
async fn a_test_brings_the_build_that_it_follows_or_what_it_says_that_it_needs() {
    let app = with_a_build().await.app;
    let learned = plan(&app, 0.38, Value::Null).await;
    assert_eq!(
        json!([learned["run"], learned["over_budget"]]),
        json!([[0, 2], false])
    );
    assert_eq!(plan(&app, 0.3, json!(["docs"])).await["run"], json!([1, 2]));
    let small = plan(&app, 0.05, Value::Null).await;
    assert_eq!(
        json!([small["run"], small["over_budget"]]),
        json!([[0, 2], true])
    );
    has(
        small["reason"].as_str().unwrap(),
        &["exceed the budget of 5%"],
    );

    let advice = app.get(&format!("{R}/advice?budget=0.4")).await;
    let kept = advice["keep"].as_array().unwrap().iter();
    assert_eq!(
        kept.map(|job| json!([job["name"], job["needs"]]))
            .collect::<Value>(),
        json!([["compile", []], ["test a", ["compile"]]])
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_job_that_only_flaked_on_the_last_push_need_not_run_again() {
    let app = with_history().await;
    let with_a_race = |id, pr| {
        let mut document = run(id, pr, &names(), &["app e"]);
        document["jobs"][9] = with(
            document["jobs"][9].take(),
            with(
                with_tests("app e", &["race"]),
                json!({"error": null, "duration_s": 100}),
            ),
        );
        document
    };
    for id in 31..=35 {
        app.upload(if id % 2 == 0 {
            with_a_race(id, None)
        } else {
            run(id, None, &names(), &[])
        })
        .await;
    }
    app.upload(with_a_race(36, Some(77))).await;
    let planned = chosen(&app, json!({"pr": 77, "run_id": "37"})).await;
    assert_eq!(planned, ["core a", "app c"]);
    app.upload(run(37, Some(77), &planned, &[])).await;
    assert_eq!(app.report(37).await["clearance"], "clear");
}

#[tokio::test(flavor = "multi_thread")]
async fn advice_states_its_period_and_each_miss_with_its_date_and_error() {
    let app = TestApp::start(Mode::NoGitHub).await;
    for id in 1..=26 {
        app.upload(run(
            id,
            Some(id),
            &names(),
            &[if id < 26 { "core a" } else { "core e" }],
        ))
        .await;
    }
    has(
        &app.text(&format!("/r/{REPO}/advice?budget=0.1")).await,
        &["2026-03-01", "2026-03-02 02:00", "no member named m26x"],
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn an_empty_value_of_a_matrix_is_a_value() {
    let app = TestApp::start(Mode::NoGitHub).await;
    app.admin(&["repo", "set", REPO]);
    let matrix = app.file("matrix.json", r#"{"flags": ["", "-O2"]}"#);
    let plan: Value =
        serde_json::from_str(&app.admin(&["plan", &matrix, "--repo", REPO, "--strict"])).unwrap();
    assert_eq!(plan["run"], json!([{"flags": ""}, {"flags": "-O2"}]));
}
