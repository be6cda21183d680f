//! Run documents: how they merge, how people write them, and what is refused.

use crate::support::*;
use serde_json::{Value, json};

#[tokio::test(flavor = "multi_thread")]
async fn a_document_is_read_as_people_write_it() {
    let app = TestApp::start(Mode::NoGitHub).await;
    let body = "\u{feff}{\"repo\": \"acme/widgets\", \"id\": 12.10, \"pr\": \"7\", \"colour\": 1, \"jobs\": [{\"name\": \"a\\u0000b\",\r\n\
        \"status\": \"SUCCESS\", \"started_at\": \"2026-01-01T12:00:00+02:00\", \"shade\": 2, \"tags\": {\"ctk\": 12.10, \"v\": 12.0, \"no\": null,\
        \"empty\": \"\", \"lto\": true, \"sm\": [80, \"90a\"], \"os\": {\"name\": \"linux\"}, \"runner\": [\"x\", \"a\"]}}, {\"name\": \"c\"}]}";
    let reply: Value = app.post(ADMIN, body).await.json().await.unwrap();
    assert_eq!(
        reply["warnings"],
        json!([
            "colour: unknown field, ignored",
            "jobs[0].shade: unknown field, ignored"
        ])
    );
    let run = app.get(&format!("{R}/runs/12.10")).await;
    assert_eq!(
        (&run["id"], &run["pr"], &run["created_at"]),
        (&json!("12.10"), &json!(7), &json!("2026-01-01T10:00:00Z"))
    );
    let tags = json!({
        "ctk": "12.10", "v": "12.0", "lto": "true", "sm": "80,90a", "os.name": "linux",
        "runner": "a,x",
    });
    assert_eq!(
        (
            &run["jobs"][0]["tags"],
            &run["jobs"][0]["status"],
            &run["jobs"][1]["status"]
        ),
        (&tags, &json!("passed"), &json!("running"))
    );

    let url = app.upload(json!({"id": "a/b c?#%é"})).await["url"]
        .as_str()
        .unwrap()
        .to_owned();
    has(
        &app.text(url.strip_prefix(&app.server.url).unwrap()).await,
        &["a/b c?#%é"],
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_bad_document_names_its_field_and_stores_nothing() {
    let app = TestApp::start(Mode::NoGitHub).await;
    for (bad, field, takes) in [
        (
            json!({"name": "b", "status": "fine"}),
            "jobs[1].status",
            "passed, failed",
        ),
        (json!({"status": "passed"}), "jobs[1].name", "required"),
        (
            json!({"name": "b", "started_at": "yesterday"}),
            "jobs[1].started_at",
            "RFC 3339",
        ),
        (
            json!({"name": "b", "cache": {"hits": -1}}),
            "jobs[1].cache.hits",
            "whole number",
        ),
        (
            json!({"name": "b", "tags": ["x"]}),
            "jobs[1].tags",
            "object",
        ),
        (json!({"name": "a"}), "jobs[1].key", "jobs[0] and jobs[1]"),
    ] {
        let response = app
            .post(
                ADMIN,
                json!({"repo": REPO, "id": "1", "jobs": [{"name": "a"}, bad]}).to_string(),
            )
            .await;
        assert_eq!(
            (
                response.status().as_u16(),
                &response.headers()["content-type"]
            ),
            (422, &"application/problem+json".parse().unwrap())
        );
        let problem: Value = response.json().await.unwrap();
        assert_eq!(problem["field"], field);
        has(problem["detail"].as_str().unwrap(), &[field, takes]);
    }
    assert_eq!(app.count("runs").await, 0);
}

#[tokio::test(flavor = "multi_thread")]
async fn nothing_goes_backwards_and_each_job_counts_once() {
    let app = TestApp::start(Mode::NoGitHub).await;
    let twins = json!([
        {"name": "t", "id": 1, "status": "passed", "duration_s": 10},
        {"name": "t", "id": 2, "status": "failed", "duration_s": 20},
    ]);
    app.upload(json!({"id": "1", "finished": true, "jobs": twins}))
        .await;
    app.upload(json!({
        "id": "1",
        "jobs": [{"name": "t", "id": 2, "status": "running", "duration_s": 1, "tags": {"os": "linux"}}],
    })).await;
    let report = app.report(1).await;
    assert_eq!(
        (
            &report["run"]["finished"],
            &report["totals"]["failed"],
            &report["totals"]["total_s"]
        ),
        (&json!(true), &json!(1), &json!(30.0))
    );
    assert_eq!(
        app.post(
            ADMIN,
            json!({"repo": REPO, "id": "1", "jobs": [{"name": "t"}]}).to_string()
        )
        .await
        .status(),
        422
    );

    app.upload(json!({
        "id": "1", "attempt": 2,
        "jobs": [{"name": "t", "id": 3, "status": "passed", "duration_s": 5}],
    }))
    .await;
    app.upload(json!({"id": "1", "finished": true})).await;
    let report = app.report(1).await;
    assert_eq!(
        (
            &report["run"]["finished"],
            &report["totals"]["jobs"],
            &report["totals"]["passed"]
        ),
        (&json!(false), &json!(2), &json!(2))
    );
    assert_eq!(
        app.get(&format!("{R}/runs/1")).await["jobs"]
            .as_array()
            .unwrap()
            .len(),
        3
    );
    app.admin(&["finish", "--repo", REPO, "--run", "1"]);
    assert_eq!(app.report(1).await["run"]["finished"], true);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_refused_upload_does_not_cost_those_that_share_its_transaction() {
    let app = TestApp::start(Mode::NoGitHub).await;
    app.upload(json!({"id": "1", "jobs": [{"name": "twin", "id": 1}, {"name": "twin", "id": 2}]}))
        .await;
    let name = |n: usize| {
        if n % 10 == 5 {
            "twin".to_owned()
        } else {
            format!("job {n}")
        }
    };
    let sends = (0..100).map(|n| {
        app.post(
            ADMIN,
            json!({"repo": REPO, "id": "1", "jobs": [{"name": name(n)}]}).to_string(),
        )
    });
    for (n, response) in futures_util::future::join_all(sends)
        .await
        .iter()
        .enumerate()
    {
        assert_eq!(response.status(), if name(n) == "twin" { 422 } else { 200 });
    }
    assert_eq!(app.report(1).await["totals"]["jobs"], 92);
}

#[tokio::test(flavor = "multi_thread")]
async fn runs_are_listed_newest_first_by_cursor_and_filter() {
    let app = TestApp::start(Mode::NoGitHub).await;
    let files: Vec<String> = (1..=5)
        .map(|n| {
            json!({
                "repo": REPO, "id": n, "pr": n % 2 + 1,
                "created_at": format!("2026-01-0{}T00:00:00Z", n.min(4)),
            })
        })
        .map(|document| app.file(&format!("{}.json", document["id"]), document.to_string()))
        .collect();
    app.admin(&[vec!["upload"], files.iter().map(String::as_str).collect()].concat());
    let (mut ids, mut cursor) = (Vec::new(), json!(""));
    while let Some(at) = cursor.as_str() {
        let page = app.get(&format!("{R}/runs?limit=1&pr=2&cursor={at}")).await;
        ids.extend(
            page["items"]
                .as_array()
                .unwrap()
                .iter()
                .map(|run| run["id"].clone()),
        );
        cursor = page["next"].clone();
    }
    assert_eq!(ids, ["5", "3", "1"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn the_config_applies_to_stored_runs_and_a_bad_one_names_its_line() {
    let app = TestApp::start(Mode::NoGitHub).await;
    let jobs =
        ["unit-gcc", "nightly-x", "gate"].map(|name| json!({"name": name, "status": "failed"}));
    app.upload(json!({"id": "1", "finished": true, "jobs": jobs}))
        .await;
    let config = "[jobs]\nignore = ['gate']\nallow_failure = ['nightly-*']\n[[tags]]\nmatch = \
                  '^(?<project>\\w+)-'\n[rename.project]\nunit = 'core'";
    assert_eq!(app.put_config(REPO, config).await.status(), 204);
    has(
        &app.put_config(REPO, "[jobs]\n\nignroe = []")
            .await
            .text()
            .await
            .unwrap(),
        &["line 3", "ignroe"],
    );
    assert_eq!(app.text(&format!("{R}/config")).await, config);
    let totals = app.get(&format!("{R}/runs")).await["items"][0]["totals"].take();
    assert_eq!(
        [
            &totals["jobs"],
            &totals["failed"],
            &totals["allowed_failures"]
        ],
        [2, 1, 1]
    );
    assert_eq!(app.report(1).await["projects"][0]["name"], "core");
}

#[test]
fn a_cancelled_or_unfinished_run_is_never_green() {
    for (finished, status, says) in [
        (false, "passed", "still running"),
        (true, "canceled", "1 cancelled"),
        (true, "pending", "1 pending"),
    ] {
        let jobs = json!([{"name": "a", "status": "passed"}, {"name": "b", "status": status}]);
        let document =
            json!({"repo": REPO, "id": 1, "finished": finished, "jobs": jobs}).to_string();
        for style in ["full", "brief", "classic", "counts"] {
            let report = stdout(cli(
                &["summarize", "-", "--style", style],
                &[],
                document.as_bytes(),
            ));
            let heading = report.lines().next().unwrap();
            assert!(
                heading.contains(says) && !heading.contains('🟩'),
                "{heading}"
            );
        }
    }
}

#[test]
fn summarize_reads_the_pages_of_github_s_job_list() {
    let run = scenario::Run::on_branch("ci", "main", "abc")
        .job("build (gcc-13, 17)", "success")
        .job("build (clang-18, 17)", "failure");
    let pages: String = run
        .jobs
        .iter()
        .map(|job| json!({"total_count": 2, "jobs": [job]}).to_string())
        .collect();
    has(
        &stdout(cli(&["summarize", "-"], &[], pages.as_bytes())),
        &["1 of 2 jobs failed", "🔥 clang-18", "`big,linux`"],
    );
}
