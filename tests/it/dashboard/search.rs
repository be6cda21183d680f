//! Has this happened before, and on which machines?

use crate::{
    analyses::incidents::on_main,
    support::{ADMIN, Mode, R, REPO, TestApp, has},
};
use serde_json::json;

const LINE: &str = r"C:\src\scan.h:3:1: error: 100% <b>of</b> lane_id";

/// Errors on main in run 1. One of them again, and a failed test, in a fork's run 2.
async fn with_failures() -> TestApp {
    let app = TestApp::start(Mode::NoGitHub).await;
    app.upload(on_main(
        1,
        &[("a", LINE), ("b", "b.h:1:1: error: 1000 laneXid")],
    ))
    .await;
    let test = |os| json!({"name": os, "status": "failed", "tags": {"os": os}, "tests": {"failed": 1, "failures": [{"name": "Sort.Pairs", "message": "3 != 4"}]}});
    let mut fork = on_main(2, &[("a", LINE)]);
    (fork["pr"], fork["fork"]) = (json!(7), json!(true));
    fork["jobs"]
        .as_array_mut()
        .unwrap()
        .extend([test("linux"), test("mac")]);
    app.upload(fork).await;
    app
}

#[tokio::test(flavor = "multi_thread")]
async fn failures_are_found_by_text_test_branch_and_pull_request() {
    let app = with_failures().await;

    let found = async |query: &str| {
        let items = app.items(&format!("failures?{query}")).await;
        let mut places: Vec<_> = items
            .iter()
            .map(|one| format!("{} {}", one["run"], one["job"]).replace('"', ""))
            .collect();
        assert!(places.is_sorted_by_key(|place| std::cmp::Reverse(&place[..1])));
        places.sort();
        places
    };
    for text in [
        "LANE_ID",
        "100%25",
        "src%5Cscan",
        "%0A/other/scan.h:9:9:+error:+100%25+%3Cb%3Eof%3C/b%3E+lane_id%0Amore",
    ] {
        assert_eq!(found(&format!("q={text}")).await, ["1 a", "2 a"], "{text}");
    }
    assert_eq!(found("q=lane&branch=main").await, ["1 a", "1 b"]);
    assert_eq!(found("q=lane&pr=7").await, ["2 a"]);
    for query in ["test=Sort.Pairs", "q=sort.p", "q=3+!%3D"] {
        assert_eq!(found(query).await, ["2 linux", "2 mac"]);
    }
    assert!(found("test=Sort").await.is_empty());
    for filter in ["", "q=r&"] {
        let first = app.get(&format!("{R}/failures?{filter}limit=3")).await;
        assert_eq!(
            found(&format!(
                "{filter}cursor={}",
                first["next"].as_str().unwrap()
            ))
            .await,
            ["1 a", "1 b"]
        );
    }
    for query in ["pr=x", "cursor=1", "signature=z"] {
        assert_eq!(
            app.status(&format!("{R}/failures?{query}"), Some(ADMIN))
                .await,
            422
        );
    }

    // The report's links lead to each one's page.
    let report = app.text(&format!("{R}/runs/2/report?format=md")).await;
    let mut pages = String::new();
    let links = report.split("/r/acme/widgets").skip(1);
    for link in links.filter(|link| link.starts_with("/failures?") || link.starts_with("/tests/")) {
        pages += &app
            .text(&format!("/r/{REPO}{}", link.split(')').next().unwrap()))
            .await;
    }
    has(
        &pages,
        &[
            "<h1>Sort.Pairs",
            "os=mac",
            "lane_id",
            "2026-03-01 00:01",
            "#7",
        ],
    );
    assert!(!pages.contains("<b>"));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_bad_machine_comes_first_and_short_lived_runners_are_one_row() {
    let app = TestApp::start(Mode::NoGitHub).await;
    for number in 0..10 {
        let mut run = on_main(number, &[]);
        let job = |job: i64| {
            let machine = (number + job) % 4;
            let (name, label) = if machine == 0 {
                (format!("pod-{number}"), "pods")
            } else {
                (format!("box-{machine}"), "boxes")
            };
            json!({"name": job, "runner_name": name, "tags": {"runner": label}, "status": if machine == 2 { "failed" } else { "passed" }})
        };
        run["jobs"] = (0..4).map(job).collect();
        app.upload(run).await;
    }
    let rows: Vec<_> = app
        .items("machines")
        .await
        .iter()
        .map(|one| json!([one["name"], one["jobs"], one["failed"], one["suspect"]]))
        .collect();
    assert_eq!(
        json!(rows),
        json!([
            ["box-2", 10, 10, true],
            ["box-1", 10, 0, false],
            ["box-3", 10, 0, false],
            ["pods", 10, 0, false]
        ])
    );
    has(
        &app.text(&format!("/r/{REPO}/machines")).await,
        &["suspect", "pods (10 short-lived runners)"],
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn an_error_is_found_as_it_is_pasted_and_a_mistyped_number_keeps_the_form() {
    let app = with_failures().await;
    for pasted in [
        format!("2026-03-05T10:00:00.1234567Z {LINE}"),
        format!("{LINE}     3 | int lane = lane_id();"),
    ] {
        let query = url::form_urlencoded::byte_serialize(pasted.as_bytes()).collect::<String>();
        assert_eq!(
            app.items(&format!("failures?q={query}")).await.len(),
            2,
            "{pasted}"
        );
    }
    let mistyped = format!("/r/{REPO}/failures?q=lane_id&pr=7x");
    let page = app.visit(&mistyped, &app.sign_in_as_admin().await).await;
    has(
        &page.text().await.unwrap(),
        &[
            "value=\"lane_id\"",
            "value=\"7x\"",
            "The field <code>pr</code>",
        ],
    );
}
