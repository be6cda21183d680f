//! Advice on what to drop from a pull request's matrix for good.

use crate::{
    analyses::plans::{names, run},
    support::*,
};
use serde_json::{Value, json};

fn listed(advice: &Value, list: &str) -> Vec<String> {
    let jobs = advice[list].as_array().unwrap().iter();
    jobs.map(|job| job["name"].as_str().unwrap().to_owned())
        .collect()
}

fn add_job(document: &mut Value, job: Value) {
    document["jobs"].as_array_mut().unwrap().push(job);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_gate_catches_nothing_and_a_retired_job_is_not_recommended() {
    let app = TestApp::start(Mode::NoGitHub).await;
    for id in 1..=26 {
        let failed = if id <= 20 { "core a" } else { "core e" };
        let mut document = run(id, Some(id), &names(), &[failed]);
        add_job(
            &mut document,
            json!({"name": "all checks passed", "status": "failed", "duration_s": 2}),
        );
        if id <= 22 {
            add_job(
                &mut document,
                json!({"name": "retired", "status": "failed", "duration_s": 2}),
            );
        }
        app.upload(document).await;
    }
    let advice = app.get(&format!("{R}/advice?budget=0.2")).await;
    assert_eq!(
        [
            &advice["caught"],
            &advice["newer_runs"],
            &advice["configurations"]
        ],
        [2, 8, 10]
    );
    let keep = listed(&advice, "keep");
    assert!(
        keep.len() == 2 && keep[0].starts_with("app") && keep[1] == "core a",
        "{keep:?}"
    );
    assert_eq!(listed(&advice, "drop").len(), 8);
    let point = &advice["curve"][2];
    assert_eq!([&point["budget"], &point["catch_rate"]], [0.2, 0.25]);
    assert!((point["random_catch_rate"].as_f64().unwrap() - 0.2).abs() < 1e-6);
    has(
        &app.text(&format!("/r/{REPO}/advice?budget=0.2")).await,
        &["exclude:\n", "  - { cc: b, project: core }\n"],
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn only_one_workflow_s_pull_requests_count_and_each_project_keeps_a_test() {
    let app = TestApp::start(Mode::NoGitHub).await;
    let mut with_tests = names();
    with_tests.extend(["core tests".to_owned(), "app tests".to_owned()]);
    for id in (3..=45).step_by(3) {
        app.upload(run(id, Some(id), &with_tests, &["core a"]))
            .await;
        app.upload(run(id + 1, None, &names(), &["app e"])).await;
        let mut docs = run(id + 2, Some(id), &names()[5..], &["app d"]);
        docs["workflow"] = json!("docs");
        app.upload(docs).await;
    }
    let advice = app.get(&format!("{R}/advice?budget=0.25")).await;
    assert_eq!(
        listed(&advice, "keep"),
        ["app tests", "core a", "core tests"]
    );
    assert_eq!(
        [
            &advice["older_runs"],
            &advice["newer_runs"],
            &advice["caught"]
        ],
        [10, 5, 5]
    );
    let keep = listed(&app.get(&format!("{R}/advice")).await, "keep");
    assert!(
        with_tests[10..].iter().all(|test| keep.contains(test)),
        "{keep:?}"
    );

    let docs = app
        .get(&format!("{R}/advice?workflow=docs&budget=0.21"))
        .await;
    assert_eq!(listed(&docs, "keep"), ["app d"]);
    assert_eq!(
        app.status(&format!("{R}/advice?budget=2"), Some(ADMIN))
            .await
            / 100,
        4
    );
}
