//! Verdicts from a failure's history.

use super::{Project, passed, with, with_error, with_tests};
use crate::merging::clearance;
use crate::support::has;
use serde_json::json;

/// Main has `runs` runs, and `tests` fail in each `every`th.
async fn with_flaky(tests: &[&str], every: usize, runs: usize) -> Project {
    let project = Project::start().await;
    for run in 0..runs {
        let failed = if run % every == 2 { tests } else { &[] };
        project.main(&[with_tests("unit", failed)]).await;
    }
    project
}

#[tokio::test(flavor = "multi_thread")]
async fn the_one_new_failure_among_flaky_ones_is_named() {
    let flaky = ["Net.Connect", "Net.Listen", "Net.Close"];
    let project = with_flaky(&flaky, 5, 15).await;
    project.pull(1, &[with_tests("unit", &flaky)]).await;
    assert_eq!(project.last_verdicts().await, ["unit: flaky, intermittent"]);
    assert_eq!(clearance(&project.app, 1).await, "clear");

    let all = [&flaky[..], &["Sort.Stable"]].concat();
    project.pull(2, &[with_tests("unit", &all)]).await;
    let report = project.last_report().await;
    let [new, excused] = [0, 1].map(|position| &report["failures"][0]["verdicts"][position]);
    assert_eq!(
        (&new["verdict"], &new["names"]),
        (&json!("new"), &json!(["Sort.Stable"]))
    );
    assert_eq!(
        (&excused["verdict"], &excused["count"]),
        (&json!("flaky"), &json!(3))
    );
    let markdown = project.last_markdown().await;
    let lead = markdown.split("<details>").next().unwrap();
    has(lead, &["Sort.Stable", "also has 3 flaky failures"]);
    assert!(!lead.contains("Net.Listen"), "{lead}");
    assert_eq!(clearance(&project.app, 2).await, "blocked");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_rare_flake_that_fails_on_every_push_counts_against_the_change() {
    let project = with_flaky(&["Net.Connect"], 25, 75).await;
    let mut verdicts = Vec::new();
    for _ in 0..4 {
        project
            .pull(1, &[with_tests("unit", &["Net.Connect"])])
            .await;
        verdicts.push(project.last_report().await["failures"][0]["verdict"].take());
    }
    assert_eq!(verdicts, ["flaky", "unknown", "unknown", "new"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_flaky_test_with_another_message_is_not_excused() {
    let project = with_flaky(&["Net.Connect"], 5, 15).await;
    let mut job = with_tests("unit", &["Net.Connect"]);
    job["tests"]["failures"][0]["message"] = json!("null pointer in Socket::open");
    project.pull(1, &[job]).await;
    assert_eq!(clearance(&project.app, 1).await, "blocked");
}

#[tokio::test(flavor = "multi_thread")]
async fn changes_that_break_a_whole_suite_do_not_make_its_tests_flaky() {
    let project = Project::start().await;
    let names: Vec<String> = (0..30)
        .map(|number| format!("Suite.Case{number}"))
        .collect();
    let suite: Vec<&str> = names.iter().map(String::as_str).collect();
    for pr in 1..=3 {
        project.main(&[with_tests("unit", &[])]).await;
        project.pull(pr, &[with_tests("unit", &suite)]).await;
    }
    assert_eq!(clearance(&project.app, 3).await, "blocked");
    assert!(project.app.items("tests?state=flaky").await.is_empty());
}

#[tokio::test(flavor = "multi_thread")]
async fn a_job_that_main_never_runs_is_judged_by_other_pull_requests() {
    let project = Project::start().await;
    let lint = with_error("lint", "a.py:1:1: error: unused import");
    project.pull(1, &[lint]).await;
    assert_eq!(project.last_verdicts().await, ["lint: unknown, none"]);
    for pr in [2, 3] {
        project.pull(pr, &[passed("lint")]).await;
    }
    project
        .pull(4, &[with_error("lint", "b.py:2:1: error: line too long")])
        .await;
    assert_eq!(
        project.last_verdicts().await,
        ["lint: new, passes_in_other_pulls"]
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_nightly_is_not_spoken_of_as_a_change() {
    let project = Project::start().await;
    project.main(&[passed("build")]).await;
    let nightly = project.document(None, &[with_error("build", "a.c:1:1: error: no")]);
    project
        .app
        .upload(with(nightly, json!({"event": "schedule"})))
        .await;
    let markdown = project.last_markdown().await;
    has(&markdown, &["1 new problem", "It passed on main at"]);
    assert!(!markdown.contains("this change"), "{markdown}");
}

#[tokio::test(flavor = "multi_thread")]
async fn different_tests_with_one_message_are_one_problem() {
    let project = Project::start().await;
    let jobs = ["api", "lora", "quant", "spec"];
    project.main(&jobs.map(|job| with_tests(job, &[]))).await;
    let failing = |job| {
        let mut failed = with_tests(job, &[&format!("test_{job}")]);
        if job != "spec" {
            failed["tests"]["failures"][0]["message"] = json!("Server exited unexpectedly");
        }
        failed
    };
    project.pull(1, &jobs.map(failing)).await;
    let report = project.last_report().await;
    let problems = report["problems"].as_array().unwrap();
    let jobs: Vec<_> = problems.iter().map(|one| &one["jobs"]).collect();
    assert_eq!(jobs, [&json!(["api", "lora", "quant"]), &json!(["spec"])]);
    assert_eq!(problems[0]["message"], "Server exited unexpectedly");
}
