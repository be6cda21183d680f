//! Verdicts, and the findings over history.

use crate::support::*;
use serde_json::{Value, json};

/// Each job is a name and its error, if it failed.
fn run(id: usize, pr: Option<i32>, jobs: &[(&str, Option<&str>)]) -> Value {
    let job = |(name, error): &(&str, Option<&str>)| {
        let kind = if error.is_some_and(|line| line.contains("space")) {
            "infrastructure"
        } else {
            "code"
        };
        let status = if error.is_some() { "failed" } else { "passed" };
        json!({
            "name": format!("{name} / id{id}"), "tags": {"job": name}, "status": status,
            "duration_s": 600, "error": error.map(|line| json!({"line": line, "kind": kind})),
        })
    };
    let branch = if pr.is_some() { "change" } else { "main" };
    let jobs: Vec<Value> = jobs.iter().map(job).collect();
    json!({
        "id": id, "sha": format!("sha{id}"), "branch": branch, "pr": pr, "finished": true,
        "created_at": format!("2026-03-{id:02}T00:00:00Z"), "jobs": jobs,
    })
}

#[tokio::test(flavor = "multi_thread")]
async fn each_failure_gets_its_verdict_and_a_flaky_job_with_a_new_error_is_new() {
    let app = TestApp::start(Mode::NoGitHub).await;
    let (old, race) = (Some("/a/x.h:1:1: error: old"), Some("race at 0x7ffe1234"));
    app.upload(run(
        1,
        None,
        &[("known", None), ("flaky", race), ("was flaky", race)],
    ))
    .await;
    let mut retry = run(2, None, &[("flaky", None), ("was flaky", None)]);
    retry["sha"] = json!("sha1");
    app.upload(retry).await;
    app.upload(run(
        3,
        None,
        &[
            ("known", old),
            ("differs", old),
            ("new", None),
            ("retried", None),
        ],
    ))
    .await;
    app.upload(run(4, None, &[("known", old)])).await;
    let fresh = Some("y.h:1:1: error: fresh");
    let jobs = [
        ("known", Some("/b/x.h:9:9: error: old")),
        ("differs", fresh),
        ("new", fresh),
        ("flaky", Some("race at 0x55aa9876")),
        ("was flaky", fresh),
        ("disk", Some("no space left")),
        ("never ran", fresh),
        ("retried", fresh),
    ];
    app.upload(run(5, Some(7), &jobs)).await;
    let mut again = run(6, Some(7), &[("retried", None)]);
    again["sha"] = json!("sha5");
    app.upload(again).await;
    // What main does afterwards does not count.
    app.upload(run(7, None, &[("new", fresh)])).await;
    app.settle().await;

    insta::assert_snapshot!(
        app.text(&format!("{R}/runs/5/report?format=md&style=brief"))
            .await
            .replace(&app.server.url, "https://lens.example")
            .replace(&app.github.url, "https://github.example")
    );
    let flaky = app.get(&format!("{R}/flaky")).await;
    let found = flaky["items"]
        .as_array()
        .unwrap()
        .iter()
        .find(|item| item["tags"]["job"] == "flaky")
        .unwrap();
    assert_eq!(
        [
            &found["flakes"],
            &found["runs"],
            &found["wasted_s"],
            &found["last_run"]
        ],
        [&json!(1), &json!(3), &json!(600.0), &json!("1")]
    );
    has(
        app.get(&format!("{R}/advice")).await["reason"]
            .as_str()
            .unwrap(),
        &["too few failures"],
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn advice_is_chosen_on_older_runs_and_judged_on_newer_ones() {
    let app = TestApp::start(Mode::NoGitHub).await;
    for id in 1..=20 {
        let breaks = if id == 20 {
            ("gcc", "windows")
        } else {
            ("clang", "windows")
        };
        let job = |place @ (cxx, os): (&str, &str)| {
            let (status, seconds) = (
                if place == breaks { "failed" } else { "passed" },
                if os == "linux" { 100 } else { 300 },
            );
            json!({
                "name": format!("{cxx} {os}"), "status": status, "duration_s": seconds,
                "tags": {"cxx": cxx, "os": os},
            })
        };
        let mut document = run(id, Some(id as i32), &[]);
        document["jobs"] = [
            ("gcc", "linux"),
            ("gcc", "windows"),
            ("clang", "linux"),
            ("clang", "windows"),
        ]
        .map(job)
        .into();
        app.upload(document).await;
    }
    let advice = app.get(&format!("{R}/advice")).await;
    let kept: Vec<&Value> = advice["keep"]
        .as_array()
        .unwrap()
        .iter()
        .map(|kept| &kept["tags"])
        .collect();
    assert_eq!(
        kept,
        [
            &json!({"cxx": "clang", "os": "windows"}),
            &json!({"cxx": "gcc", "os": "linux"})
        ]
    );
    assert_eq!(
        (&advice["caught"], &advice["missed"]),
        (
            &json!(5),
            &json!([{"run": "20", "job": "gcc windows", "created_at": "2026-03-20T00:00:00Z", "error": null}])
        )
    );
    assert_eq!([&advice["saved_s"], &advice["saved_share"]], [2400.0, 0.5]);
}

#[tokio::test(flavor = "multi_thread")]
async fn the_demo_s_real_cases_and_planted_findings_each_take_one_look() {
    let app = Setup::new(Mode::Token)
        .await
        .start_with(|setup| setup.serve(&["--demo"]));
    // On a busy machine the demo has more to digest than a reader waits for.
    app.settle().await;
    let brief = async |repo: &str| {
        app.text(&format!(
            "/api/v1/repos/_demo/{repo}/runs/before/report?format=md&style=brief"
        ))
        .await
    };
    has(
        &brief("llama.cpp").await,
        &[
            "`windows-cuda (12.4)` (52m 20s",
            "`windows-cuda (11.7)`",
            "`Install CUDA` 13m 00s",
            "29m 00s sooner",
        ],
    );
    has(
        &brief("intel-llvm").await,
        &["`libclc/libspirv-amdgcn--amdhsa.bc` 13m 00s"],
    );
    has(
        &brief("rccl").await,
        &[
            "`sm=gfx11xx` (`gfx1100, gfx1101, gfx1102`): +3",
            "mostly in the step `Build`",
        ],
    );
    let compare = async |repo: &str, table: &str| {
        app.text(&format!(
            "/r/_demo/{repo}/compare?base=before&head=after&csv={table}"
        ))
        .await
    };
    has(
        &compare("llama.cpp", "summary").await,
        &["Wall time,3140,710,-2430"],
    );
    has(
        &compare("intel-llvm", "by-tag").await,
        &["build_type=Debug,904,287,-617"],
    );
    has(
        compare("rccl", "by-tag").await.lines().nth(1).unwrap(),
        &["sm=gfx110", ",-"],
    );

    let found = app.get("/api/v1/repos/_demo/generated/regressions").await["items"].take();
    assert_eq!(
        (
            found.as_array().unwrap().len(),
            &found[0]["cause"],
            &found[1]["cause"]
        ),
        (2, &json!("slower"), &json!("cold_cache"))
    );
    assert_eq!(
        (&found[0]["when"]["compiler"], &found[1]["when"]),
        (
            &json!(["clang-17", "clang-19"]),
            &json!({"compiler": ["msvc-19"]})
        )
    );
    assert_eq!(
        app.get("/api/v1/repos/_demo/generated/flaky").await["items"][0]["test"],
        "Sort.ConcurrentStreams"
    );
    has(
        &app.text("/r/_demo/generated/trends?days=90").await,
        &["Generated data", "mark warning", "mark failed"],
    );
    app.settle().await;
    assert_eq!(app.github.requests(""), 0);
}

#[test]
fn a_hold_up_is_followed_back_through_the_build_that_it_needed() {
    let job = |name: &str, cxx: &str, minutes: [u32; 3]| {
        let [queued, started, completed] =
            minutes.map(|minute| format!("2026-01-01T10:{minute:02}:00Z"));
        json!({
            "name": name, "status": "passed", "tags": {"cxx": cxx}, "queued_at": queued,
            "started_at": started, "completed_at": completed,
        })
    };
    let jobs = [
        job("build a", "a", [0, 1, 20]),
        job("build b", "b", [0, 1, 20]),
        job("test a", "a", [20, 30, 50]),
        job("lint", "c", [0, 0, 5]),
    ];
    let document = json!({"repo": REPO, "id": 1, "finished": true, "jobs": jobs}).to_string();
    let report: Value = serde_json::from_str(&stdout(cli(
        &["summarize", "-", "--format", "json"],
        &[],
        document.as_bytes(),
    )))
    .unwrap();
    let chain: Vec<Value> = report["holdups"]
        .as_array()
        .unwrap()
        .iter()
        .map(|link| json!([link["job"], link["queue_s"], link["needed_by"]]))
        .collect();
    assert_eq!(
        chain,
        [
            json!(["test a", 600.0, null]),
            json!(["build a", 60.0, "test a"])
        ]
    );
    assert_eq!(report["holdup_s"], 1800.0);
}

#[tokio::test(flavor = "multi_thread")]
async fn findings_are_worked_out_ahead_and_outlast_a_run_that_is_still_going() {
    let app = TestApp::start(Mode::NoGitHub).await;
    let flake = |id: usize, other: &str| {
        let attempts = [(1, "failed"), (2, "passed")]
            .map(|(attempt, status)| json!({"name": "a", "attempt": attempt, "status": status}));
        json!({
            "id": id, "branch": "main",
            "jobs": [attempts[0], attempts[1], {"name": "b", "status": other}],
        })
    };
    let flakes = async || app.get(&format!("{R}/flaky")).await["items"][0]["flakes"].take();
    app.upload(flake(1, "passed")).await;
    app.settle().await;
    app.later().await;
    assert_eq!((app.count("findings").await, flakes().await), (5, json!(1)));

    app.upload(flake(2, "running")).await;
    assert_eq!(flakes().await, 1);
    app.upload(flake(2, "passed")).await;
    assert_eq!(flakes().await, 2);

    // One that never ends counts once the findings have aged.
    app.upload(flake(3, "running")).await;
    app.settle().await;
    app.sql("update findings set made_at = now() - interval '11 minutes'")
        .await;
    app.later().await;
    assert_eq!(flakes().await, 3);

    // A pull request's second run of one commit shows a flake too, though neither has ended.
    for (id, status) in [(4, "failed"), (5, "passed")] {
        app.upload(
            json!({"id": id, "pr": 1, "sha": "aaa", "jobs": [{"name": "a", "status": status}]}),
        )
        .await;
    }
    assert_eq!(flakes().await, 4);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_regression_that_is_read_back_keeps_the_wording_of_its_range() {
    let app = TestApp::start(Mode::NoGitHub).await;
    for id in 1..=20 {
        let job = |n: usize| {
            let version = 7 + n / 4;
            let seconds = if id > 12 && version <= 9 { 900 } else { 600 };
            let tags = json!({"cxx": format!("gcc-{version}"), "os": n % 4});
            json!({"name": n, "status": "passed", "duration_s": seconds, "tags": tags})
        };
        let mut document = run(id, None, &[]);
        document["jobs"] = (0..24).map(job).collect();
        app.upload(document).await;
    }
    app.settle().await;
    for _worked_out_then_read_back in 0..2 {
        has(
            &app.text("/r/acme/widgets/slow?csv=regressions").await,
            &["cxx up to gcc-9,slower"],
        );
    }
}
