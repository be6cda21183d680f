//! Finding runs at Gitea, and writing about them.

use crate::forge::stories::{
    BROKEN, GOOD, SHAKY, SOURCE, compiling, green_project, passing_at_the_third_try,
};
use crate::support::forges::on_gitea::{BOT, OnGitea, WIDGETS};
use crate::support::forges::{Forge, Workflow};
use crate::support::gitea::Gitea;
use crate::support::{R, REPO, has, until};
use base64::prelude::*;
use chrono::{TimeDelta, Utc};
use serde_json::{Value, json};

async fn troubles(forge: &OnGitea) -> String {
    forge.app.get("/api/v1/status").await["troubles"].to_string()
}

/// Uses up an id, as the site's other repositories do.
async fn run_elsewhere(forge: &mut OnGitea, name: &str) {
    forge
        .gitea
        .call("POST /user/repos", json!({"name": name}))
        .await;
    let workflow = Workflow {
        matrix: vec![("n", vec!["1".into()])],
        script: "true".into(),
    };
    let file = json!({"content": BASE64_STANDARD.encode(workflow.file()), "new_branch": "main"});
    forge
        .gitea
        .call(
            &format!("POST /repos/boss/{name}/contents/.gitea/workflows/ci.yml"),
            file,
        )
        .await;
    forge.run_jobs().await;
}

#[tokio::test(flavor = "multi_thread")]
#[cfg_attr(not(feature = "gitea-tests"), ignore = "needs Gitea")]
async fn history_is_imported_in_silence_with_or_without_the_right_to_list_runs() {
    let mut forge =
        OnGitea::without_a_webhook(OnGitea::setup().await, Gitea::start("").await, compiling())
            .await;
    forge.push_first("", &[(SOURCE, GOOD)]).await;
    forge.run_jobs().await;
    run_elsewhere(&mut forge, "gadgets").await;
    forge.push("old", "Try a size", &[(SOURCE, BROKEN)]).await;
    let pull = forge.open_pull("old").await;
    let broken = forge.run_jobs().await;
    let first_steps = forge.app.text("/setup").await;
    has(
        &first_steps,
        &[
            "Set up Gitea",
            "/webhooks/gitea",
            r#"id="delivery" data-done="false""#,
        ],
    );

    // A run that began a moment before the repository's first event counts as a live one.
    let ended_at = Utc::now();
    until("the run is in the past", async || {
        Utc::now() - ended_at > TimeDelta::seconds(2)
    })
    .await;
    forge.send_events().await;
    forge
        .gitea
        .call(
            &format!("POST {WIDGETS}/issues/{pull}/comments"),
            json!({"body": "Only a remark"}),
        )
        .await;
    forge
        .push(
            "main",
            "Explain widgets [skip ci]",
            &[("README.md", "Widgets.")],
        )
        .await;
    let report = forge.report(broken).await;
    assert_eq!(
        [&report["run"]["pr"], &report["run"]["workflow"]],
        [&json!(pull), &json!("CI")]
    );
    has(
        &report["problems"].to_string(),
        &["missing_size", r#""verdict":"new""#],
    );
    assert_eq!(forge.app.items("runs").await.len(), 2);
    assert_eq!(forge.our_comments(pull).await, []);
    has(&troubles(&forge).await, &["may not list its runs"]);
    has(
        &forge.app.text("/setup").await,
        &[
            r#"id="history" data-done="true""#,
            r#"id="permissions" data-done="false""#,
        ],
    );

    let owners = forge.gitea.get("/orgs/acme/teams").await[0]["id"].take();
    forge
        .gitea
        .call(&format!("PUT /teams/{owners}/members/{BOT}"), Value::Null)
        .await;
    forge.app.sql("delete from runs").await;
    forge.app.admin(&["backfill", REPO, "--days", "1"]);
    assert_eq!(forge.app.items("runs").await.len(), 2);
    assert_eq!(troubles(&forge).await, "[]");
}

#[tokio::test(flavor = "multi_thread")]
#[cfg_attr(not(feature = "gitea-tests"), ignore = "needs Gitea")]
async fn reruns_of_an_older_run_are_caught_up_on_with_their_attempts() {
    let mut forge: OnGitea = green_project(passing_at_the_third_try(), "").await;
    forge.push("shaky", "Add a part", &[(SOURCE, SHAKY)]).await;
    let pull = forge.open_pull("shaky").await;
    let run = forge.run_jobs().await;
    forge.until_said(pull, "failure", "first trouble").await;
    let listed = forge.runs().await.remove(0);
    forge
        .push("main", "Explain widgets", &[("README.md", "Widgets.")])
        .await;
    let later = forge.run_jobs().await;
    forge.report(later).await;

    forge.stop_server();
    for _ in 0..2 {
        forge.rerun_failed_jobs_of(&listed).await;
        forge.run_jobs().await;
    }
    forge.start_server().await;
    forge.until_said(pull, "success", "passed").await;
    let stored = forge.app.get(&format!("{R}/runs/{run}")).await;
    let describe = |job: &Value| {
        format!("{} {} {}", job["name"], job["attempt"], job["status"]).replace('"', "")
    };
    let mut attempts: Vec<String> = stored["jobs"]
        .as_array()
        .unwrap()
        .iter()
        .map(describe)
        .collect();
    attempts.sort();
    assert_eq!(
        attempts,
        [
            "build (shaky) 1 failed",
            "build (shaky) 2 failed",
            "build (shaky) 3 passed",
            "build (steady) 1 passed"
        ]
    );
}

#[tokio::test(flavor = "multi_thread")]
#[cfg_attr(not(feature = "gitea-tests"), ignore = "needs Gitea")]
async fn a_branch_from_before_main_broke_is_not_excused_and_a_cancelled_run_cannot_merge() {
    let mut forge: OnGitea = green_project(compiling(), "").await;
    forge
        .push(
            "early",
            "Take the size from the header",
            &[(SOURCE, BROKEN)],
        )
        .await;
    forge
        .push("main", "Make the same mistake", &[(SOURCE, BROKEN)])
        .await;
    let on_main = forge.run_jobs().await;
    forge.report(on_main).await;
    // Gitea tests the head alone, so main's commit has no part in this failure.
    let pull = forge.open_pull("early").await;
    let run = forge.run_jobs().await;
    forge.until_said(pull, "failure", "missing_size").await;
    assert_ne!(forge.report(run).await["problems"][0]["verdict"], "known");

    forge
        .push("early", "Mend the size", &[(SOURCE, GOOD)])
        .await;
    forge
        .until("the check runs", async |forge| {
            forge.check(pull).await == "pending"
        })
        .await;
    forge.press(&forge.runs().await[0], "cancel").await;
    forge.until_said(pull, "failure", "cancelled").await;
    assert!(!forge.merge(pull).await);
}

#[tokio::test(flavor = "multi_thread")]
#[cfg_attr(not(feature = "gitea-tests"), ignore = "needs Gitea")]
async fn users_text_stays_text_in_a_workflow_that_only_the_pull_request_has() {
    let mut forge: OnGitea = green_project(compiling(), "").await;
    let hostile = "@alice #1 !1 acme/widgets#1 $x$ :smile: <b>b</b> [a](http://127.0.0.1/) `";
    let workflow = Workflow {
        matrix: vec![("what", vec![hostile.into(), "plain".into()])],
        script: "echo 'a.c:1:1: error: ${{ matrix.what }}'; exit 1".into(),
    };
    let file = format!(
        "name: Extra\n{}",
        serde_yaml_ng::to_string(&serde_json::from_str::<Value>(&workflow.file()).unwrap())
            .unwrap()
            .replace("name: CI\n", "")
    );
    forge
        .push(
            "odd",
            "Add a workflow",
            &[(".gitea/workflows/extra.yml", &file)],
        )
        .await;
    let pull = forge.open_pull("odd").await;
    until("both runs", async || forge.runs().await.len() == 3).await;
    forge.run_jobs().await;
    let comment = forge.until_said(pull, "success", ":smile:").await;
    has(&comment.body, &["Extra"]);
    assert!(!forge.merge(pull).await);

    let page = forge
        .gitea
        .sign_in(BOT)
        .await
        .get(&format!("/{REPO}/pulls/{pull}"))
        .await
        .text()
        .await
        .unwrap();
    let shown = page
        .split(&format!("id=\"issuecomment-{}\"", comment.id))
        .nth(1)
        .unwrap();
    let shown = shown
        .split("render-content markup")
        .nth(1)
        .unwrap()
        .split("raw-content")
        .next()
        .unwrap();
    has(shown, &["@alice #1 !1", "<table"]);
    for markup in [
        "class=\"mention\"",
        "ref-issue",
        "language-math",
        "aria-label=\"smil",
        "<b>b",
        "href=\"http://127.0.0.1/\"",
    ] {
        assert!(!shown.contains(markup), "{markup} is in {shown}");
    }
}

#[tokio::test(flavor = "multi_thread")]
#[cfg_attr(not(feature = "gitea-tests"), ignore = "needs Gitea")]
async fn a_job_that_was_skipped_counts_once_a_rerun_lets_it_run() {
    let workflow = "name: CI\non: [pull_request]\njobs:
  build: {runs-on: linux, steps: [{run: 'cc -DATTEMPT=$((GITHUB_RUN_ATTEMPT + 1)) -fsyntax-only src/*.c'}]}
  test: {runs-on: linux, needs: build, steps: [{run: 'cc -DATTEMPT=$GITHUB_RUN_ATTEMPT -fsyntax-only src/*.c'}]}";
    let mut forge = OnGitea::start(compiling()).await;
    let files = [
        (".gitea/workflows/ci.yml", workflow),
        (".github/matrixlens.toml", "check.blocking = false"),
    ];
    forge.push("main", "Start the project", &files).await;
    forge.push("shaky", "Add a part", &[(SOURCE, SHAKY)]).await;
    let pull = forge.open_pull("shaky").await;
    let run = forge.run_jobs().await;
    forge.until_said(pull, "warning", "second trouble").await;

    // This file wins over the other, and by default the status blocks.
    forge
        .push(
            "main",
            "Add a config",
            &[(".gitea/matrixlens.toml", "# Only defaults")],
        )
        .await;
    forge.until_said(pull, "failure", "second trouble").await;

    // `build` passes in its second attempt, and `test` then fails in its first.
    forge.rerun_failed_jobs().await;
    forge.run_jobs().await;
    forge.until_said(pull, "failure", "first trouble").await;
    let totals = forge.report(run).await["totals"].take();
    assert_eq!(
        [&totals["jobs"], &totals["passed"], &totals["failed"]],
        [2, 1, 1]
    );

    // Its second attempt leaves the run's highest attempt as it was.
    forge.rerun_failed_jobs().await;
    forge
        .until("the status waits", async |forge| {
            forge.check(pull).await == "pending"
        })
        .await;
    forge.run_jobs().await;
    forge.until_said(pull, "failure", "second trouble").await;
    assert!(!forge.merge(pull).await);
}
