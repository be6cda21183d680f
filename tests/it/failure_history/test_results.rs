//! The list of tests, and one test's history.

use super::{Project, with};
use crate::support::{ADMIN, Mode, R, REPO, Setup, has, until};
use chrono::{TimeDelta, Utc};
use serde_json::{Value, json};

/// A job on one GPU. `Scan` fails or passes, and `Sort` takes `sort_s` seconds.
fn job(sm: &str, scan_fails: bool, sort_s: f64) -> Value {
    let sort = json!({"name": "Sort <b>", "file": "tests/sort.cu", "duration_s": sort_s});
    let scan = json!({"name": "Scan", "file": "tests/scan.cu", "duration_s": 0.25});
    let tests = if scan_fails {
        let scan = with(scan, json!({"message": "illegal address"}));
        json!({"passes": [sort], "failures": [scan]})
    } else {
        json!({"passes": [sort, scan]})
    };
    let status = if scan_fails { "failed" } else { "passed" };
    json!({"name": format!("test {sm}"), "tags": {"sm": sm}, "status": status, "tests": tests})
}

/// Twelve runs of main in six days. `Scan` fails in every third on `sm=90`, and `Sort` takes three
/// times as long on the last three days.
async fn project() -> Project {
    let project = Project::start().await;
    for run in 0..12 {
        let sort_s = if run < 6 { 2.0 } else { 6.0 };
        let jobs = ["70", "80", "90"].map(|sm| job(sm, sm == "90" && run % 3 == 0, sort_s));
        let began = Utc::now() - TimeDelta::days(6 - run / 2);
        let began = began
            .date_naive()
            .and_hms_opt(run as u32, 0, 0)
            .unwrap()
            .and_utc();
        let document = with(project.document(None, &jobs), json!({"created_at": began}));
        project.app.upload(document).await;
    }
    project.app.hurry().await;
    project
}

fn pick(value: &Value, fields: &[&str]) -> Value {
    fields.iter().map(|field| value[field].clone()).collect()
}

#[tokio::test(flavor = "multi_thread")]
async fn the_list_gives_each_test_s_state_rate_and_duration() {
    let app = project().await.app;
    let tests = app.items("tests").await;
    let fields = ["name", "state", "results", "failures", "duration_s", "file"];
    let rows: Vec<Value> = tests.iter().map(|test| pick(test, &fields)).collect();
    assert_eq!(
        json!(rows),
        json!([
            ["Scan", "flaky", 36, 4, 0.25, "tests/scan.cu"],
            ["Sort <b>", "healthy", 36, 0, 4.0, "tests/sort.cu"],
        ])
    );
    assert_eq!(tests[0]["rate"], 4.0 / 36.0);
    assert_eq!(
        pick(&tests[1]["slower"], &["before_s", "after_s"]),
        json!([2.0, 6.0])
    );
    for (query, name) in [("state=Flaky", "Scan"), ("q=SORT.cu", "Sort <b>")] {
        let found = app.items(&format!("tests?{query}")).await;
        assert_eq!(
            (found.len(), &found[0]["name"]),
            (1, &json!(name)),
            "{query}"
        );
    }
    assert_eq!(
        app.status(&format!("{R}/tests?state=red"), Some(ADMIN))
            .await,
        422
    );

    let page = app.text("/r/acme/widgets/tests").await;
    has(
        &page,
        &[
            "Sort &#60;b&#62;",
            "11.1%",
            "id=\"slowest\"",
            "id=\"slower\"",
        ],
    );
    let csv = app
        .text("/r/acme/widgets/tests?sort=duration&csv=tests")
        .await;
    assert!(csv.lines().nth(1).unwrap().starts_with("Sort"), "{csv}");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_test_s_history_says_where_it_fails() {
    let app = project().await.app;
    let history = app.get(&format!("{R}/tests/history?name=Scan")).await;
    assert_eq!(history["when"], json!({"sm": ["90"]}));
    assert_eq!(history["days"].as_array().unwrap().len(), 6);
    let first = |list: &str, fields| pick(&history[list][0], fields);
    assert_eq!(
        first("branches", &["branch", "results", "failures"]),
        json!(["main", 36, 4])
    );
    assert_eq!(
        first("messages", &["message", "count"]),
        json!(["illegal address", 4])
    );
    assert_eq!(
        pick(&history["tags"][2], &["value", "results", "failures"]),
        json!(["90", 12, 4])
    );
    assert_eq!(
        app.status(&format!("{R}/tests/history?name=Sca"), Some(ADMIN))
            .await,
        404
    );

    let list = app.text("/r/acme/widgets/tests?q=scan").await;
    let link = list
        .split('"')
        .find(|part| part.starts_with("/r/acme/widgets/tests/"));
    has(
        &app.text(link.unwrap()).await,
        &["sm=90", "illegal address"],
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_flake_inside_a_passing_job_is_listed_and_has_a_page() {
    let project = Project::start().await;
    let tests =
        json!({"passed": 9, "flaky": 1, "flakes": [{"name": "Net", "message": "no reply"}]});
    project
        .main(&[json!({"name": "unit", "status": "passed", "tests": tests})])
        .await;
    project.app.hurry().await;
    let app = &project.app;
    let listed = pick(
        &app.items("tests").await[0],
        &["name", "state", "failures", "flakes"],
    );
    assert_eq!(listed, json!(["Net", "flaky", 0, 1]));
    let flaky = app.text("/r/acme/widgets/flaky").await;
    let link = flaky
        .split('"')
        .find(|part| part.starts_with("/r/acme/widgets/tests/"));
    has(&app.text(link.unwrap()).await, &["Net", "no reply"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_list_is_stored_once_and_a_repeated_upload_counts_once() {
    let project = Project::start().await;
    let run = project.document(None, &[job("70", false, 1.0), job("90", true, 1.0)]);
    for _ in 0..2 {
        project.app.upload(run.clone()).await;
    }
    project.app.hurry().await;
    assert_eq!(project.app.count("test_lists").await, 1);
    assert_eq!(project.app.items("tests").await[0]["results"], 2);
}

#[tokio::test(flavor = "multi_thread")]
async fn too_many_passes_are_refused_and_nothing_is_stored() {
    let project = Project::start().await;
    let passes = vec![json!({"name": "t"}); 200_001];
    let run = project.document(None, &[json!({"name": "a", "tests": {"passes": passes}})]);
    let run = with(run, json!({"repo": REPO}));
    let response = project.app.post(ADMIN, run.to_string()).await;
    assert_eq!(response.status(), 422);
    has(&response.text().await.unwrap(), &["passes", "200000"]);
    assert_eq!(project.app.count("runs").await, 0);
}

#[tokio::test(flavor = "multi_thread")]
async fn retention_deletes_the_lists_and_names_that_no_job_needs() {
    let mut setup = Setup::new(Mode::NoGitHub).await;
    setup.set(&[("KEEP_DETAILS_DAYS", "30"), ("RECONCILE_SECONDS", "1")]);
    let app = setup.start();
    let run = |id: i64, test: &str| {
        let tests = json!({"passes": [{"name": test}, {"name": "Kept"}]});
        json!({"id": id, "finished": true, "jobs": [{"name": "a", "status": "passed", "tests": tests}]})
    };
    app.upload(run(1, "Removed")).await;
    app.sql(
        "update test_lists set used_on = used_on - 40; update tests set seen_on = seen_on - 40",
    )
    .await;
    app.upload(run(2, "Added")).await;
    until("a pruned list", async || app.count("test_lists").await == 1).await;
    assert_eq!(app.count("tests where name in ('Kept', 'Added')").await, 2);
    assert_eq!(app.count("tests").await, 2);
}
