//! The check that can be required, and `show` as a merge gate.

use crate::{
    analyses::incidents::on_main,
    support::{
        BINARY, Mode, REPO, TestApp, cli, command, has, scenario::Run, stderr_of_failure, stdout,
        until,
    },
};
use serde_json::{Value, json};
use std::{
    io::{BufRead, BufReader},
    process::Stdio,
};

const OLD: &str = "a.h:1:1: error: old";

/// Of the commit's latest check run.
async fn conclusion(app: &TestApp, run: &Run) -> String {
    run.send_only_results(app).await;
    app.hurry().await;
    let world = app.github.world();
    let check = world
        .checks
        .iter()
        .rfind(|check| check["head_sha"] == run.fields["head_sha"])
        .unwrap();
    check["conclusion"]
        .as_str()
        .or(check["status"].as_str())
        .unwrap()
        .to_owned()
}

#[tokio::test(flavor = "multi_thread")]
async fn it_passes_only_when_every_result_is_there_and_every_failure_is_excused() {
    let app = TestApp::start(Mode::App).await;
    app.github.world().config = Some("[check]\nblocking = true".into());
    Run::on_branch("ci", "main", "base")
        .failing("a", OLD)
        .job("b", "success")
        .finished()
        .play(&app)
        .await;
    let run = |pr, b: &str| {
        Run::of("ci", &app.github.push(pr, &format!("head-{pr}")))
            .failing("a", OLD)
            .job("b", b)
    };
    for (pr, b) in [(1, "failure"), (2, "cancelled"), (3, "skipped")] {
        assert_eq!(
            conclusion(&app, &run(pr, b).finished()).await,
            "failure",
            "{b}"
        );
    }
    assert_eq!(
        conclusion(&app, &run(4, "success").finished()).await,
        "success"
    );
    assert_eq!(
        conclusion(&app, &run(4, "in_progress")).await,
        "in_progress"
    );

    // GitHub's list lacks a failed job whose events were lost.
    let mut unlisted = run(5, "failure").finished();
    unlisted.store(&app.github);
    unlisted.jobs.pop();
    app.github.world().short_job_lists = usize::MAX;
    unlisted.send_only_results(&app).await;
    let of_it = || {
        app.github
            .world()
            .checks
            .iter()
            .rfind(|check| check["head_sha"] == "head-5")
            .cloned()
    };
    until("its check", async || of_it().is_some()).await;
    assert_eq!(of_it().unwrap()["status"], "in_progress");
    app.github.world().short_job_lists = 0;

    for (pr, b, wanted) in [(6, "success", "success"), (7, "failure", "failure")] {
        app.github.push(pr, "aaa");
        let queued = Run::on_branch(
            "ci",
            &format!("gh-readonly-queue/main/pr-{pr}-base"),
            &format!("queued-{pr}"),
        );
        let queued = queued
            .with("event", "merge_group")
            .failing("a", OLD)
            .job("b", b)
            .finished();
        assert_eq!(conclusion(&app, &queued).await, wanted);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn show_prints_waits_and_fails_as_it_is_told() {
    let app = TestApp::start(Mode::NoGitHub).await;
    app.upload(on_main(1, &[("a", OLD), ("b", "")])).await;
    let pull = |pr: i64, b: &str, finished: bool| {
        let mut run = on_main(10 + pr, &[("a", OLD), ("b", b)]);
        (run["pr"], run["branch"], run["finished"]) = (json!(pr), json!("change"), json!(finished));
        run
    };
    for run in [
        pull(1, "", true),
        pull(2, "b.h:1:1: error: new", true),
        pull(3, "", false),
    ] {
        app.upload(run).await;
    }
    let common = ["show", "--server", &app.server.url, "--repo", REPO];
    let show = |args: &str| {
        cli(
            &[&common[..], &args.split(' ').collect::<Vec<_>>()].concat(),
            &[],
            b"",
        )
    };
    has(&stderr_of_failure(show("--pr 1")), &["MATRIXLENS_TOKEN"]);
    app.admin(&["repo", "set", REPO, "--public"]);
    has(
        &stdout(show("--pr 1 --fail-on new")),
        &["not from this change", "incident 1"],
    );
    let report: Value = serde_json::from_str(&stdout(show("--run 12 --format json"))).unwrap();
    assert_eq!(report["problems"][0]["verdict"], "new");
    for (args, why) in [
        ("--pr 1 --fail-on any", "1 of 2 jobs failed"),
        ("--run 12 --fail-on new", "new or unknown"),
        ("--pr 3 --fail-on new", "has not ended"),
        ("--pr 1 --sha c99 --wait --timeout 0", "has not ended after"),
    ] {
        let output = show(args);
        assert_eq!(output.status.code(), Some(1));
        has(&stderr_of_failure(output), &[why]);
    }

    let mut waiting = command(BINARY);
    waiting
        .args(common)
        .args(["--pr", "3", "--wait", "--fail-on", "new"]);
    let mut waiting = waiting
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut progress = String::new();
    BufReader::new(waiting.stderr.as_mut().unwrap())
        .read_line(&mut progress)
        .unwrap();
    has(&progress, &["Waiting: 1 of 2 jobs failed"]);
    app.upload(pull(3, "", true)).await;
    has(
        &stdout(waiting.wait_with_output().unwrap()),
        &["CI finished"],
    );
}
